//! One meter's answer, made ready to book: cleaned, matched to pods, and tied to its cursors.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    Basis, Meter, PodFacts, SeriesUsage,
    clock::AnswerClock,
    containers::{ByRequest, Levels, Matcher},
    counter::{CounterLine, Counting},
    gauge::Steps,
    meter::{MeterKind, gauge_step},
    progress::{Membership, MeterState},
    reading::{MeterAnswer, Reading},
};
use crate::{
    engine::{Amount, Millis, Smoothing},
    prometheus::{Sample, Series},
};

/// The cursor of an ended series outlives every query that could still show the series.
const KEEP_ENDED_CURSORS: Millis = 900_000;
/// Any other series may come back from a gap of this length, and be charged for it.
const KEEP_CURSORS: Millis = 7 * 86_400_000;
const MAX_ABSENT_CURSORS: usize = 5000;

pub(super) struct Track<'a> {
    pub series: &'a Series,
    smoothing: Smoothing,
    /// Only usage in this time is this Capacity's.
    span: Range<Millis>,
    shape: Shape,
}

pub(super) enum Shape {
    /// With the key of its cursor.
    Counter(u64, CounterLine),
    Gauge(Steps),
    Levels(Levels),
}

pub(super) struct Tracks<'a> {
    pub meter: &'a Meter,
    pub queried: &'a MeterAnswer,
    pub reading: &'a Reading,
    pub clock: AnswerClock,
    pub tracks: Vec<Track<'a>>,
    pub by_request: ByRequest,
    pub newest_sample: Millis,
    /// The newest point of each series that may get more, sorted.
    pub awaited: Vec<Millis>,
    /// The times of samples that were dropped.
    pub dropped: Vec<Millis>,
    /// The start of the oldest container that still runs.
    pub running_since: Option<Millis>,
    /// By name. The empty name stands for the largest.
    pub node_sizes: HashMap<&'a str, f64>,
}

impl<'a> Tracks<'a> {
    pub fn new(
        meter: &'a Meter,
        queried: &'a MeterAnswer,
        booked_until: Millis,
        reading: &'a Reading,
    ) -> Self {
        let Reading { timepoint, settle, .. } = *reading;
        let mut node_sizes: HashMap<&str, f64> = queried.details.node_sizes().collect();
        let largest = node_sizes.values().copied().reduce(f64::max);
        node_sizes.extend(largest.map(|size| ("", size)));
        Self {
            meter,
            queried,
            reading,
            clock: AnswerClock::new(&queried.answer, booked_until, queried.to, timepoint, settle),
            tracks: Vec::new(),
            by_request: ByRequest::default(),
            newest_sample: Millis::MIN,
            awaited: Vec::new(),
            dropped: Vec::new(),
            running_since: None,
            node_sizes,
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
        let meter = self.meter;
        let span = membership.joined.max(state.since)..membership.left.unwrap_or(Millis::MAX);
        if let Some(resource) = meter.resource {
            return Matcher { tracks: self, resource, state, pods, namespace, span }.run();
        }
        for series in self.queried.answer.in_namespace(namespace) {
            let samples = self.sound_samples(series, f64::MAX);
            let (ended, mut span) = (pods.ended(namespace, &series.pod), span.clone());
            let shape = if meter.kind == MeterKind::Gauge {
                span.end = span.end.min(ended.unwrap_or(Millis::MAX));
                Shape::Gauge(Steps { samples, step: gauge_step(reading.timepoint) })
            } else {
                let cursor = state.cursors.get(&series.identity).copied();
                let line =
                    CounterLine::new(Counting::of(meter), cursor, &samples, &mut self.dropped);
                let Some(mut line) = line else { continue };
                line.cursor.ended = self.clock.is_past(ended.unwrap_or(span.end));
                Shape::Counter(series.identity, line)
            };
            self.add(series, shape, span, pods);
        }
    }

    pub fn add(
        &mut self,
        series: &'a Series,
        shape: Shape,
        span: Range<Millis>,
        pods: &dyn PodFacts,
    ) {
        let smoothing = self.meter.smoothing(pods, &series.namespace, &series.pod);
        self.tracks.push(Track { series, smoothing, span, shape });
    }

    /// The others are noted as dropped.
    pub fn sound_samples(&mut self, series: &Series, most: f64) -> Vec<Sample> {
        let newest = series.samples.last().map_or(Millis::MIN, |last| last.time);
        self.newest_sample = self.newest_sample.max(newest);
        let is_sound = |sample: &&Sample| self.meter.is_sound(sample.value) && sample.value <= most;
        let (sound, unsound): (Vec<Sample>, Vec<Sample>) =
            series.samples.iter().partition(is_sound);
        // VictoriaMetrics shows the end of a series as NaN, and cAdvisor gives no other.
        let is_end =
            |it: &Sample| it.value.is_nan() && (self.meter.from_cadvisor || it.time == newest);
        self.dropped.extend(unsound.iter().filter(|it| !is_end(it)).map(|sample| sample.time));
        sound
    }

    /// Records all that is uncharged up to `end`. What is from before `recent` is late.
    pub fn charge(
        &mut self,
        recent: Millis,
        start: Millis,
        end: Millis,
        record: &mut dyn FnMut(SeriesUsage<'_>),
    ) {
        let (meter, mut late_by_pod) = (&*self.meter.name, HashMap::new());
        for track in &mut self.tracks {
            let (amount, late) = track.take(self.meter, recent, start, end);
            let Series { namespace, pod, user, .. } = track.series;
            if late > 0 {
                *late_by_pod.entry((&**namespace, &**pod)).or_default() += late;
            }
            if amount + late > 0 {
                let (smoothing, amount, basis) = (track.smoothing, amount + late, Basis::Measured);
                record(SeriesUsage { namespace, pod, user, meter, smoothing, amount, late, basis });
            }
        }
        self.by_request.close(meter, recent, end, late_by_pod, record);
    }

    fn paths(&self) -> impl Iterator<Item = (u64, &CounterLine)> {
        self.tracks.iter().filter_map(|track| match &track.shape {
            Shape::Counter(key, path) => Some((*key, path)),
            Shape::Gauge(_) | Shape::Levels(_) => None,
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
        self.awaited.append(&mut awaited);
        self.awaited.sort_unstable();
        self.by_request.unmeasured = std::mem::take(&mut state.unmeasured);
    }

    pub fn save(&mut self, state: &mut MeterState, closed_until: Millis) {
        state.unmeasured = std::mem::take(&mut self.by_request).finish(closed_until);
        state.cursors.extend(self.paths().map(|(identity, path)| (identity, path.cursor)));
    }
}

impl Track<'_> {
    /// What is still uncharged up to `end`: the part from `recent` on, and the part before it.
    fn take(
        &mut self,
        meter: &Meter,
        recent: Millis,
        start: Millis,
        end: Millis,
    ) -> (Amount, Amount) {
        let (from, end) = (self.span.start, end.min(self.span.end));
        match &mut self.shape {
            Shape::Gauge(steps) => (steps.between(meter, start.max(from), end), 0),
            Shape::Levels(levels) => {
                let (mut amount, mut late) = (levels.between(meter, start.max(from), end), 0);
                for span in levels.take_unmeasured() {
                    late += levels.between(meter, span.start, span.end.min(recent));
                    amount += levels.between(meter, span.start.max(recent), span.end);
                }
                (amount, late)
            }
            Shape::Counter(_, path) => {
                path.advance(meter, from.min(end));
                let old = path.advance(meter, recent.min(end));
                (path.advance(meter, end), old)
            }
        }
    }
}
