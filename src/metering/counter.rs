//! Charges one counter series exactly once, by following it with a cursor.
//!
//! The counter is taken to rise in a straight line between samples, so a gap never makes a spike.

use std::collections::VecDeque;

use super::{Ends, Meter};
use crate::{
    engine::{Amount, Millis},
    prometheus::Sample,
};

/// A container whose first sample comes later than this after its start is not new to Prometheus.
const NEW_CONTAINER_WITHIN: Millis = 300_000;
/// The most of a container's end that is estimated from its last samples: a scrape every minute, of
/// a reading that is 20 s old. A longer end was not measured.
pub(super) const MAX_TAIL: Millis = 90_000;
/// The least time that a rate is taken from.
pub(super) const MIN_RATE_SPAN: Millis = 2000;

/// The point up to which a series has been charged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cursor {
    pub time: Millis,
    pub(crate) value: f64,
    /// Its container or pod has ended: no sample is waited for.
    pub ended: bool,
}

/// What is known of a counter besides its samples.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counting {
    /// Of the container that it counts for, from zero.
    pub ends: Ends,
    /// None of the container's life has been measured, however long that is.
    pub is_uncharged: bool,
    pub can_reset: bool,
    /// The most that it can rise by in a second.
    pub max_rate: f64,
    /// How much older than its timestamp a value may be.
    pub max_age: Millis,
}

impl Counting {
    pub fn of(meter: &Meter) -> Self {
        let (ends, max_rate) = (Ends::default(), meter.max_rate);
        Self { ends, is_uncharged: false, can_reset: true, max_rate, max_age: 0 }
    }

    fn can_follow(self, from: Sample, to: Sample) -> bool {
        let seconds = ((to.time - from.time + self.max_age) as f64 / 1000.0).max(1.0);
        (0.0..=self.max_rate * seconds).contains(&(to.value - from.value))
    }
}

/// The next point on the line. `restart` is where the line starts if not at the point before.
#[derive(Clone, Copy, Debug)]
struct Point {
    sample: Sample,
    restart: Option<f64>,
}

#[derive(Debug)]
pub(super) struct CounterLine {
    pub cursor: Cursor,
    points: VecDeque<Point>,
}

impl CounterLine {
    /// `samples` are sound and not empty; `dropped` gets the times of those that do not fit.
    pub fn new(
        counting: Counting,
        cursor: Option<Cursor>,
        samples: &[Sample],
        dropped: &mut Vec<Millis>,
    ) -> Option<Self> {
        let first = *samples.first()?;
        let Ends { started, finished } = counting.ends;
        let birth = started.map(|time| Sample { time: time.min(first.time - 1), value: 0.0 });
        let cursor = cursor.unwrap_or_else(|| {
            let is_new = |birth: &Sample| {
                (counting.is_uncharged || first.time - birth.time <= NEW_CONTAINER_WITHIN)
                    && counting.can_follow(*birth, first)
            };
            let Sample { time, value } = birth.filter(is_new).unwrap_or(first);
            Cursor { time, value, ended: false }
        });
        let mut path = Self { cursor, points: VecDeque::new() };
        let fresh = &samples[samples.partition_point(|sample| sample.time <= cursor.time)..];
        for (index, sample) in fresh.iter().enumerate() {
            match next_point(counting, path.last(), *sample, fresh.get(index + 1)) {
                NextPoint::Point(point) => path.points.push_back(point),
                NextPoint::Drop => dropped.push(sample.time),
                NextPoint::Wait => {}
            }
        }
        if let Some(finished) = finished {
            path.add_tail(counting, birth, samples, finished);
        }
        Some(path)
    }

    /// No series tells what a container used after its last sample, so it goes on at its last rate.
    fn add_tail(
        &mut self,
        counting: Counting,
        birth: Option<Sample>,
        samples: &[Sample],
        time: Millis,
    ) {
        let Some(&last) = samples.last().filter(|last| time - last.time <= MAX_TAIL) else {
            return;
        };
        // A cursor that has passed the last sample is on the tail, and so tells its rate.
        let cursor = Sample { time: self.cursor.time, value: self.cursor.value };
        let mut others = samples.iter().rev().chain([&cursor]).chain(&birth);
        let Some(&before) = others.find(|it| (last.time - it.time).abs() >= MIN_RATE_SPAN) else {
            return;
        };
        let rate = (last.value - before.value) / (last.time - before.time) as f64;
        let sample = Sample { time, value: last.value + rate * (time - last.time) as f64 };
        if time > self.last().time && counting.can_follow(self.last(), sample) {
            self.points.push_back(Point { sample, restart: None });
        }
    }

    /// The newest point that is known.
    pub fn last(&self) -> Sample {
        let Cursor { time, value, .. } = self.cursor;
        self.points.back().map_or(Sample { time, value }, |point| point.sample)
    }

    /// Moves the cursor towards `until`, and returns what the counter rose by on the way.
    pub fn advance(&mut self, meter: &Meter, until: Millis) -> Amount {
        let mut rise = 0;
        while let Some(point) = self.points.front_mut().filter(|_| self.cursor.time < until) {
            let from = point.restart.take().unwrap_or(self.cursor.value);
            let Sample { mut time, mut value } = point.sample;
            if until < time {
                let share = (until - self.cursor.time) as f64 / (time - self.cursor.time) as f64;
                (time, value) = (until, (from + (value - from) * share).min(value));
            } else {
                self.points.pop_front();
            }
            // Rounding the ends, not the difference, makes the parts add up to the whole.
            rise += meter.amount(value) - meter.amount(from);
            (self.cursor.time, self.cursor.value) = (time, value);
        }
        rise
    }
}

enum NextPoint {
    Point(Point),
    Drop,
    Wait,
}

/// A sample that falls or leaps is judged by the one after it: a glitch comes back, a reset does not.
fn next_point(
    counting: Counting,
    last: Sample,
    sample: Sample,
    after: Option<&Sample>,
) -> NextPoint {
    let point = |restart| NextPoint::Point(Point { sample, restart });
    if counting.can_follow(last, sample) {
        return point(None);
    }
    let reset_below = if counting.can_reset { last.value / 2.0 } else { 0.0 };
    let is_step_back = (reset_below..last.value).contains(&sample.value);
    match after {
        _ if is_step_back => NextPoint::Drop,
        None => NextPoint::Wait,
        Some(after) if counting.can_follow(last, *after) => NextPoint::Drop,
        Some(_) if counting.can_follow(Sample { value: 0.0, ..last }, sample) => point(Some(0.0)),
        // It has moved for good, by more than could have been used: go on from there.
        Some(_) => point(Some(sample.value)),
    }
}
