//! One meter's answer, made ready to book: cleaned, matched to pods, and tied to its cursors.

use std::collections::{HashMap, HashSet};

use super::{
    Meter, PodFacts, Run,
    counter::CounterLine,
    gauge::Steps,
    meter::{MeterKind, gauge_step},
    progress::{Membership, MeterState},
    reading::{MeterAnswer, Reading},
};
use crate::{
    engine::{Amount, Millis, Smoothing},
    prometheus::{Sample, Series},
};

/// Time for a container's last scrape to be stored, before its tail is estimated.
const LAST_SCRAPE_WITHIN: Millis = 5000;
/// The cursor of an ended series outlives every query that could still show the series.
const KEEP_ENDED_CURSORS: Millis = 900_000;
/// Any other series may come back from a gap of this length, and be charged for it.
const KEEP_CURSORS: Millis = 7 * 86_400_000;
const MAX_ABSENT_CURSORS: usize = 5000;

pub(super) struct Track<'a> {
    pub series: &'a Series,
    pub smoothing: Smoothing,
    /// Only usage between these is this Capacity's.
    from: Millis,
    until: Millis,
    shape: Shape,
}

enum Shape {
    Counter(CounterLine),
    Gauge(Steps),
}

pub(super) struct Tracks<'a> {
    pub meter: &'a Meter,
    pub queried: &'a MeterAnswer,
    pub reading: &'a Reading,
    pub tracks: Vec<Track<'a>>,
    pub newest_sample: Millis,
    /// The newest point of each series that may get more, sorted.
    pub awaited: Vec<Millis>,
    /// The times of samples that were dropped.
    pub dropped: Vec<Millis>,
    /// The start of the oldest container that still runs.
    pub running_since: Option<Millis>,
    /// Containers that ended without a sample.
    pub unseen: Vec<Run>,
}

impl<'a> Tracks<'a> {
    pub fn new(meter: &'a Meter, queried: &'a MeterAnswer, reading: &'a Reading) -> Self {
        Self {
            meter,
            queried,
            reading,
            tracks: Vec::new(),
            newest_sample: Millis::MIN,
            awaited: Vec::new(),
            dropped: Vec::new(),
            running_since: None,
            unseen: Vec::new(),
        }
    }

    pub fn add_namespace(
        &mut self,
        namespace: &str,
        membership: Membership,
        state: &MeterState,
        reading: &Reading,
        pods: &dyn PodFacts,
    ) {
        let (meter, all_series) = (self.meter, self.queried.answer.in_namespace(namespace));
        let runs = self.match_runs(namespace, membership, all_series, pods);
        for (series, run) in all_series.iter().zip(runs) {
            let (samples, unsound): (Vec<Sample>, Vec<Sample>) =
                series.samples.iter().partition(|sample| meter.is_sound(sample.value));
            self.dropped.extend(unsound.iter().map(|sample| sample.time));
            self.newest_sample =
                self.newest_sample.max(series.samples.last().map_or(0, |last| last.time));
            let ended = pods.ended(namespace, &series.pod);
            let mut until = membership.left.unwrap_or(Millis::MAX);
            let shape = if meter.kind == MeterKind::Gauge {
                until = until.min(ended.unwrap_or(Millis::MAX));
                Shape::Gauge(Steps { samples, step: gauge_step(reading.timepoint) })
            } else {
                let is_past = |end: &Millis| end + LAST_SCRAPE_WITHIN <= self.queried.to;
                let run = run.map(|run| Run { finished: run.finished.filter(is_past), ..run });
                let cursor = state.cursors.get(&series.identity).copied();
                let Some(mut path) =
                    CounterLine::new(meter, cursor, &samples, run, &mut self.dropped)
                else {
                    continue;
                };
                let end = run.and_then(|run| run.finished).or(ended).or(membership.left);
                path.cursor.ended = end.filter(is_past).is_some();
                Shape::Counter(path)
            };
            let smoothing =
                meter.smooth_as.unwrap_or_else(|| pods.smoothing(namespace, &series.pod));
            let from = membership.joined.max(state.since);
            self.tracks.push(Track { series, smoothing, from, until, shape });
        }
    }

    /// For each series of cAdvisor's, the run of its container that it measures.
    fn match_runs(
        &mut self,
        namespace: &str,
        membership: Membership,
        all_series: &[Series],
        pods: &dyn PodFacts,
    ) -> Vec<Option<Run>> {
        let mut runs: Vec<Option<Run>> = vec![None; all_series.len()];
        if !self.meter.from_cadvisor {
            return runs;
        }
        let mut by_container: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
        for (index, series) in all_series.iter().enumerate() {
            by_container.entry((&series.pod, &series.container)).or_default().push(index);
        }
        pods.each_run(namespace, &mut |pod, container, run| {
            let indexes = by_container.get(&(pod, container)).map_or(&[][..], Vec::as_slice);
            if run.finished.is_none() && membership.left.is_none() {
                self.running_since =
                    Some(self.running_since.unwrap_or(run.started).min(run.started));
            } else if indexes.is_empty() && self.meter.kind != MeterKind::Gauge {
                self.unseen.push(run);
            }
            for &index in indexes {
                // Kubernetes keeps whole seconds, so a run may seem to start after its first sample.
                let last = all_series[index].samples.last().map_or(0, |last| last.time + 1000);
                if run.started <= last
                    && runs[index].is_none_or(|other| other.started < run.started)
                {
                    runs[index] = Some(run);
                }
            }
        });
        runs
    }

    fn paths(&self) -> impl Iterator<Item = (u64, &CounterLine)> {
        self.tracks.iter().filter_map(|track| match &track.shape {
            Shape::Counter(path) => Some((track.series.identity, path)),
            Shape::Gauge(_) => None,
        })
    }

    /// Notes which series may still get samples, and forgets those that are long gone.
    pub fn review(&mut self, state: &mut MeterState, closed_until: Millis) {
        let present: HashSet<u64> = self.paths().map(|(identity, _)| identity).collect();
        let absent = state.cursors.iter().filter(|(identity, _)| !present.contains(identity));
        let mut absent: Vec<_> = absent.map(|(identity, cursor)| (*identity, *cursor)).collect();
        absent.sort_unstable_by_key(|(_, cursor)| std::cmp::Reverse(cursor.time));

        let live = self.paths().filter(|(_, path)| !path.cursor.ended);
        let mut awaited: Vec<Millis> = live.map(|(_, path)| path.last().time).collect();
        for (rank, (identity, cursor)) in absent.into_iter().enumerate() {
            let keep_for = if cursor.ended { KEEP_ENDED_CURSORS } else { KEEP_CURSORS };
            let age = closed_until - cursor.time;
            if age > keep_for || (rank >= MAX_ABSENT_CURSORS && age > KEEP_ENDED_CURSORS) {
                state.cursors.remove(&identity);
            } else if !cursor.ended {
                awaited.push(cursor.time);
            }
        }
        awaited.sort_unstable();
        self.awaited = awaited;
    }

    pub fn save_cursors(&self, state: &mut MeterState) {
        state.cursors.extend(self.paths().map(|(identity, path)| (identity, path.cursor)));
    }
}

impl Track<'_> {
    /// What is still uncharged up to `end`: the part from `recent` on, and the part before it.
    pub fn take(
        &mut self,
        meter: &Meter,
        recent: Millis,
        start: Millis,
        end: Millis,
    ) -> (Amount, Amount) {
        let end = end.min(self.until);
        match &mut self.shape {
            Shape::Gauge(steps) => (steps.between(meter, start.max(self.from), end), 0),
            Shape::Counter(path) => {
                path.advance(meter, self.from.min(end));
                let old = path.advance(meter, recent.min(end));
                (path.advance(meter, end), old)
            }
        }
    }
}
