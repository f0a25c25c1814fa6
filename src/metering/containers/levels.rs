//! Charges a container's memory: each sample for the time since the one before.

use std::ops::Range;

use super::unmeasured::merged;
use crate::{
    engine::{Amount, Millis},
    metering::{Ends, Meter, counter::MAX_TAIL},
    prometheus::Sample,
};

/// The longest time that one sample stands for: a scrape every minute may fail once.
pub(super) const MAX_STEP: Millis = 150_000;
/// What a first sample stands for if the container's start is not known.
const FIRST_STEP: Millis = 15_000;

#[derive(Debug)]
pub(in crate::metering) struct Levels {
    steps: Vec<(Range<Millis>, f64)>,
    /// Closed time that had no samples then, and is still to be charged for what it has now.
    unmeasured: Vec<Range<Millis>>,
}

impl Levels {
    /// `samples` are sound, and in order. Also returns all the time that they account for.
    pub(super) fn new(
        samples: &[Sample],
        ends: Ends,
        unmeasured: Vec<Range<Millis>>,
        closed_until: Millis,
    ) -> (Self, Vec<Range<Millis>>) {
        let mut steps = steps_of(samples, ends).unwrap_or_default();
        let measured = merged(steps.iter().map(|(span, _)| span.clone()).collect());
        let earliest = unmeasured.first().map_or(closed_until, |first| first.start);
        steps.retain(|(span, _)| span.end > earliest);
        steps.shrink_to_fit();
        (Self { steps, unmeasured }, measured)
    }

    /// Returned only once.
    pub fn take_unmeasured(&mut self) -> Vec<Range<Millis>> {
        std::mem::take(&mut self.unmeasured)
    }

    pub fn between(&self, meter: &Meter, from: Millis, to: Millis) -> Amount {
        let of_step = |(span, value): &(Range<Millis>, f64)| {
            let until = |time: Millis| {
                let length = time.clamp(span.start, span.end) - span.start;
                meter.amount(value * length as f64 / 1000.0)
            };
            until(to.max(from)) - until(from)
        };
        self.steps.iter().map(of_step).sum()
    }
}

fn steps_of(samples: &[Sample], ends: Ends) -> Option<Vec<(Range<Millis>, f64)>> {
    let (first, last) = samples.first().zip(samples.last())?;
    let started = ends.started.unwrap_or(first.time - FIRST_STEP);
    let finished = ends.finished.unwrap_or(Millis::MAX);
    let head = (started..first.time, first.value);
    let between = samples.windows(2).map(|pair| (pair[0].time..pair[1].time, pair[1].value));
    let tail = (finished <= last.time + MAX_TAIL).then_some((last.time..finished, last.value));
    let steps = [head].into_iter().chain(between).chain(tail);
    let steps = steps.filter(|(span, _)| span.end - span.start <= MAX_STEP);
    let steps = steps.map(|(span, value)| (span.start.max(started)..span.end.min(finished), value));
    Some(steps.filter(|(span, _)| !span.is_empty()).collect())
}
