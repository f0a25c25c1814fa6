//! Makes tracks of one namespace's series, and finds the runs that they leave unmeasured.

use std::{collections::BTreeMap, ops::Range};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Candidate, Levels, Price, Resource, RunId, UnmeasuredRun,
    runs::{READ_EVERY, is_measurement, run_at, shows_usage},
    unmeasured::{MAX_BACKDATING, merged, without},
};
use crate::{
    engine::Millis,
    metering::{
        Ends, PodFacts, Run,
        counter::{CounterLine, Counting},
        progress::MeterState,
        tracks::{Shape, Tracks},
    },
    prometheus::{Sample, Series},
};

/// A kubelet reports a container a little after it has started. Its series would still be in the
/// answer after this long, so if there is none, nothing has been charged for it.
const REPORTED_WITHIN: Millis = 45_000;

/// Something that is known of a container. A pod's own cgroup has no `container`.
struct Fact<'a, 'p> {
    pod: &'p str,
    container: &'p str,
    what: What<'a, 'p>,
}

enum What<'a, 'p> {
    Series(&'a Series),
    Run(Run),
    Stretches(Millis, &'p UnmeasuredRun),
}

/// One run of one container.
#[derive(Clone, Copy)]
struct Life<'p> {
    container: &'p str,
    run: Run,
    unmeasured: Option<&'p UnmeasuredRun>,
    /// Its pod is forgotten, and only its stretches are left to correct.
    is_forgotten: bool,
}

/// What some samples measure: a container's run, a sandbox with all its runs, or else unknown runs.
#[derive(Clone, Copy)]
struct Subject<'s, 'p> {
    lives: &'s [Life<'p>],
    is_sandbox: bool,
}

pub(in crate::metering) struct Matcher<'a, 'p> {
    pub tracks: &'p mut Tracks<'a>,
    pub resource: Resource,
    pub state: &'p MeterState,
    pub pods: &'p dyn PodFacts,
    pub namespace: &'p str,
    /// When the namespace's usage is this meter's.
    pub span: Range<Millis>,
}

impl<'a: 'p, 'p> Matcher<'a, 'p> {
    pub fn run(mut self) {
        let (queried, namespace) = (self.tracks.queried, self.namespace);
        let series = queried.answer.in_namespace(namespace).iter();
        let series = series.chain(queried.details.in_namespace(namespace));
        let fact = |pod, container, what| Fact { pod, container, what };
        let mut facts: Vec<Fact> = series
            .map(|series| fact(&series.pod, &series.container, What::Series(series)))
            .collect();
        self.pods.each_run(namespace, &mut |pod, container, run| {
            facts.push(fact(pod, container, What::Run(run)));
        });
        for (id, run) in self.state.unmeasured.in_namespace(namespace) {
            facts.push(fact(&id.pod, &id.container, What::Stretches(id.started, run)));
        }
        facts.sort_unstable_by_key(|fact| (fact.pod, fact.container));
        facts.chunk_by(|a, b| a.pod == b.pod).for_each(|pod| self.add_pod(pod));
    }

    fn add_pod(&mut self, facts: &[Fact<'a, 'p>]) {
        let (cgroup, containers) =
            facts.split_at(facts.partition_point(|it| it.container.is_empty()));
        let (pod, by_container) =
            (facts[0].pod, containers.chunk_by(|a, b| a.container == b.container));
        if cgroup.is_empty() || series_of(containers).any(|series| shows_usage(&series.samples)) {
            return by_container.for_each(|facts| self.add_container(pod, facts));
        }
        let mut lives: Vec<Life> = by_container.flat_map(lives_of).collect();
        let has_runs = !lives.is_empty();
        // The pod's cgroup also counts runs that were charged by series of their own.
        lives.retain(|life| life.unmeasured.is_some() || !self.ahead(life, false).is_empty());
        if has_runs && lives.is_empty() {
            return;
        }
        let subject = Subject { lives: &lives, is_sandbox: true };
        let started = subject.ends().started.unwrap_or(Millis::MIN);
        let pieces = self.timelines(cgroup).into_iter().map(|(series, mut samples)| {
            samples.retain(|sample| started <= sample.time);
            (series, samples)
        });
        let measured = self.measure(pieces.collect(), subject);
        lives.iter().for_each(|life| self.add_life(pod, life, &measured));
    }

    fn add_container(&mut self, pod: &str, facts: &[Fact<'a, 'p>]) {
        let lives = lives_of(facts);
        let runs: Vec<Run> = lives.iter().map(|life| life.run).collect();
        let mut pieces: BTreeMap<Option<usize>, Vec<_>> = BTreeMap::new();
        for (series, samples) in self.timelines(facts) {
            let run_of = |sample: &Sample| run_at(&runs, sample.time);
            // Without its `id`, one series goes through all the runs of a container.
            let mut by_run: BTreeMap<Option<usize>, Vec<Sample>> = BTreeMap::new();
            if series.has_id {
                by_run.insert(samples.iter().rev().find_map(run_of), samples);
            } else {
                samples.into_iter().for_each(|it| by_run.entry(run_of(&it)).or_default().push(it));
            }
            by_run
                .into_iter()
                .for_each(|(run, it)| pieces.entry(run).or_default().push((series, it)));
        }
        let mut pieces_of = |run| pieces.remove(&run).unwrap_or_default();
        self.measure(pieces_of(None), Subject { lives: &[], is_sandbox: false });
        for (index, life) in lives.iter().enumerate() {
            let subject = Subject { lives: std::slice::from_ref(life), is_sandbox: false };
            let measured = self.measure(pieces_of(Some(index)), subject);
            self.add_life(pod, life, &measured);
        }
    }

    /// The sound samples of each series, which may be in more than one answer.
    fn timelines(&mut self, facts: &[Fact<'a, 'p>]) -> Vec<(&'a Series, Vec<Sample>)> {
        let mut timelines: Vec<(&Series, Vec<Sample>)> = Vec::new();
        for series in series_of(facts) {
            let most =
                if self.resource == Resource::Memory { self.limit(series) } else { f64::MAX };
            let samples = self.tracks.sound_samples(series, most);
            match timelines.iter_mut().find(|(other, _)| other.identity == series.identity) {
                Some((_, known)) => *known = in_order([std::mem::take(known), samples].concat()),
                None => timelines.push((series, samples)),
            }
        }
        timelines
    }

    /// What the series' node has.
    fn limit(&self, series: &Series) -> f64 {
        self.tracks.node_sizes.get(&*series.node).copied().unwrap_or(self.tracks.meter.max_rate)
    }

    /// Adds the tracks, and returns the time that they account for.
    fn measure(
        &mut self,
        mut pieces: Vec<(&'a Series, Vec<Sample>)>,
        subject: Subject,
    ) -> Vec<Range<Millis>> {
        pieces.retain(|(_, samples)| !samples.is_empty());
        if self.resource == Resource::Cpu {
            let lines = pieces.iter().filter_map(|(series, it)| self.add_line(series, it, subject));
            return merged(lines.collect());
        }
        // A container that is scraped twice has one working set.
        let Some(&(series, _)) = pieces.first() else { return Vec::new() };
        let samples = in_order(pieces.into_iter().flat_map(|(_, samples)| samples).collect());
        let (mut ends, has_ended) = self.ends(series, &samples, subject);
        if subject.lives.is_empty() {
            ends.finished = ends.finished.or(self.pods.ended(self.namespace, &series.pod));
        }
        self.tracks.awaited.extend(samples.last().filter(|_| !has_ended).map(|last| last.time));
        if subject.is_measured_by(&samples) == Some(false) {
            return Vec::new();
        }
        let stretches =
            subject.lives.iter().flat_map(|it| it.unmeasured).flat_map(|it| &it.stretches);
        let stretches = merged(stretches.map(|stretch| stretch.span.clone()).collect());
        let (levels, measured) =
            Levels::new(&samples, ends, stretches, self.tracks.clock.closed_until);
        self.add_track(series, Shape::Levels(levels), measured.last().map(|last| last.end));
        measured
    }

    fn add_line(
        &mut self,
        series: &'a Series,
        samples: &[Sample],
        subject: Subject,
    ) -> Option<Range<Millis>> {
        let (meter, closed_until) = (self.tracks.meter, self.tracks.clock.closed_until);
        let (ends, has_ended) = self.ends(series, samples, subject);
        let run = subject.lives.first().filter(|_| !subject.is_sandbox).map(|life| life.run);
        let key = run.filter(|_| !series.has_id).map_or(series.identity, |run| {
            xxh3_64_with_seed(&run.started.to_le_bytes(), series.identity)
        });
        // Until its run was known, the series had one cursor for all runs.
        let shared = self.state.cursors.get(&series.identity);
        let shared = shared.filter(|cursor| run.is_some_and(|run| run.started < cursor.time));
        let mut cursor = self.state.cursors.get(&key).or(shared).copied();

        // Closed time may have been charged under another key, or by a request that is forgotten.
        let since = subject.lives.iter().filter_map(|it| it.unmeasured?.since(closed_until)).min();
        let has_own_key = !subject.is_sandbox && (series.has_id || run.is_some());
        let floor = since.unwrap_or(closed_until - if has_own_key { MAX_BACKDATING } else { 0 });
        cursor.take_if(|cursor| subject.is_sandbox && cursor.time < floor);
        let has_floor = cursor.is_none() || run.is_some_and(|run| run.finished.is_some());

        let is_known_sample = |time| samples.iter().any(|sample| sample.time == time);
        let was_measured = cursor.is_some_and(|it| it.value > 0.0 && !is_known_sample(it.time));
        let is_usable = match subject.is_measured_by(samples) {
            Some(is_measured) => was_measured || is_measured,
            // A cursor at the first sample would lose the start, which a second sample may tell.
            None => {
                cursor.is_some()
                    || samples.len() > 1
                    || self.tracks.clock.is_settled(samples[0].time)
            }
        };
        if !is_usable {
            self.tracks.awaited.extend(samples.last().filter(|_| !has_ended).map(|it| it.time));
            return None;
        }
        let counting = Counting {
            ends,
            is_uncharged: since.is_some_and(|since| Some(since) <= ends.started),
            can_reset: run.is_none(),
            max_rate: self.limit(series),
            max_age: READ_EVERY,
        };
        let mut line = CounterLine::new(counting, cursor, samples, &mut self.tracks.dropped)?;
        line.cursor.ended = has_ended;
        if has_floor {
            line.advance(meter, floor);
        }
        let measured = line.cursor.time..line.last().time;
        self.add_track(series, Shape::Counter(key, line), Some(measured.end));
        Some(measured)
    }

    /// Also whether no more samples are to be expected.
    fn ends(&self, series: &Series, samples: &[Sample], subject: Subject) -> (Ends, bool) {
        let (to, is_unknown) = (self.tracks.clock.until, subject.lives.is_empty());
        let mut ends = subject.ends();
        let mut end = ends.finished;
        if is_unknown {
            ends = self.pods.guess_ends(series, samples, self.resource, to);
            end = ends.finished.or(self.pods.ended(self.namespace, &series.pod));
        }
        ends.finished.take_if(|finished| !self.tracks.clock.is_past(*finished));
        (ends, self.tracks.clock.is_past(end.unwrap_or(self.span.end)))
    }

    fn add_track(&mut self, series: &'a Series, shape: Shape, measured_until: Option<Millis>) {
        // A container's last seconds come after its last sample, and must be closed too.
        let newest = &mut self.tracks.newest_sample;
        *newest = measured_until.map_or(*newest, |until| until.max(*newest));
        self.tracks.add(series, shape, self.span.clone(), self.pods);
    }

    /// The part of a life that is this meter's and has not been looked at.
    fn ahead(&self, life: &Life, is_measured: bool) -> Range<Millis> {
        let (Run { started, finished, .. }, closed_until) =
            (life.run, self.tracks.clock.closed_until);
        let is_news = life.unmeasured.is_none() && closed_until - started <= REPORTED_WITHIN;
        let from = if is_news && !is_measured { started } else { started.max(closed_until) };
        let until = if life.is_forgotten { from } else { finished.unwrap_or(Millis::MAX) };
        from.max(self.span.start)..until.min(self.span.end)
    }

    fn add_life(&mut self, pod: &str, life: &Life, measured: &[Range<Millis>]) {
        let (Run { started, finished, request }, meter) = (life.run, self.tracks.meter);
        let ahead = self.ahead(life, !measured.is_empty());
        if ahead.end == Millis::MAX {
            self.tracks.running_since =
                self.tracks.running_since.into_iter().chain([started]).min();
        }
        if !ahead.is_empty() {
            self.tracks.by_request.lives.push(ahead.clone());
        }
        let can_close = ahead.start..ahead.end.min(self.tracks.clock.can_close_until);
        if life.unmeasured.is_none() && without(can_close, measured).is_empty() {
            return;
        }
        let units = if self.resource == Resource::Cpu { request.cores } else { request.bytes };
        let per_second =
            (units > 0.0).then(|| if meter.charges_requests { meter.amount(units) } else { 0 });
        let (namespace, pod, container) =
            (self.namespace.into(), pod.into(), life.container.into());
        let id = RunId { namespace, pod, container, started };
        self.tracks.by_request.candidates.push(Candidate {
            price: Price {
                per_second,
                smoothing: meter.smoothing(self.pods, &id.namespace, &id.pod),
            },
            due_before: self.tracks.clock.due_before(finished),
            measured: measured.to_vec(),
            id,
            finished,
            ahead,
        });
    }
}

impl Subject<'_, '_> {
    /// `None` if its runs are unknown.
    fn is_measured_by(self, samples: &[Sample]) -> Option<bool> {
        let Ends { started, finished } = self.ends();
        Some(is_measurement(samples, started?, finished))
    }

    fn ends(self) -> Ends {
        let runs = || self.lives.iter().map(|life| life.run);
        let finishes: Option<Vec<Millis>> = runs().map(|run| run.finished).collect();
        Ends {
            started: runs().map(|run| run.started).min(),
            finished: finishes.and_then(|all| all.into_iter().max()),
        }
    }
}

fn series_of<'a>(facts: &[Fact<'a, '_>]) -> impl Iterator<Item = &'a Series> {
    facts.iter().filter_map(|fact| match fact.what {
        What::Series(series) => Some(series),
        _ => None,
    })
}

/// The runs of one container, in order.
fn lives_of<'p>(facts: &[Fact<'_, 'p>]) -> Vec<Life<'p>> {
    let mut lives: Vec<Life> = Vec::new();
    for &Fact { container, ref what, .. } in facts {
        let (run, unmeasured) = match *what {
            What::Series(_) => continue,
            What::Run(run) => (run, None),
            What::Stretches(started, it) => {
                let finished = it.finished.or(Some(it.until()));
                (Run { started, finished, ..Run::default() }, Some(it))
            }
        };
        let is_forgotten = unmeasured.is_some();
        match lives.iter_mut().find(|life| life.run.started == run.started) {
            Some(life) if is_forgotten => life.unmeasured = unmeasured,
            Some(life) => (life.run, life.is_forgotten) = (run, false),
            None => lives.push(Life { container, run, unmeasured, is_forgotten }),
        }
    }
    lives.sort_unstable_by_key(|life| life.run.started);
    lives
}

/// Of two samples at one time, the higher is kept.
fn in_order(mut samples: Vec<Sample>) -> Vec<Sample> {
    samples.sort_by(|a, b| a.time.cmp(&b.time).then(b.value.total_cmp(&a.value)));
    samples.dedup_by_key(|sample| sample.time);
    samples
}
