//! Books one meter of reservations.

use std::{ops::Range, rc::Rc};

use super::{Unwatched, Watched, overlap};
use crate::{
    engine::{Millis, Smoothing},
    metering::{
        Basis, Gap, Meter, MeterAnomalies, MeterState, Reading, SeriesUsage,
        source::{Readiness, Source},
    },
    prometheus::Error,
};

/// The kubelet reports a container's exit up to 4 s after it.
const EXIT_REPORTED_WITHIN: Millis = 6000;

/// A time for which deleted pods were unknown, and that has begun to be booked.
#[derive(Clone, Debug)]
pub struct UnwatchedTime {
    pub time: Range<Millis>,
    /// Why kube-state-metrics did not make up for it.
    pub missed_because: Option<String>,
}

pub(super) struct Charge {
    pub namespace: Rc<str>,
    pub pod: Box<str>,
    pub smoothing: Smoothing,
    pub units: f64,
    pub during: Range<Millis>,
}

pub(in crate::metering) struct Reserved<'a> {
    pub(super) charges: Vec<Charge>,
    pub(super) gap: Option<Gap>,
    meter: &'a Meter,
    reading: &'a Reading,
    unwatched: Range<Millis>,
    /// Up to here, the watch has seen all that there is to see.
    seen_until: Millis,
    /// A kind that one of the meters needs, and that has not been listed.
    unlisted: Option<&'static str>,
}

impl<'a> Reserved<'a> {
    pub(super) fn new(
        meter: &'a Meter,
        reading: &'a Reading,
        watched: Option<Watched>,
        unwatched: Range<Millis>,
        unlisted: Option<&'static str>,
    ) -> Self {
        let seen_until = match watched {
            None => reading.now,
            Some(Watched { deletions_seen_since: None, .. }) => Millis::MIN,
            Some(_) => reading.now - EXIT_REPORTED_WITHIN,
        };
        Self { charges: Vec::new(), gap: None, meter, reading, unwatched, seen_until, unlisted }
    }

    /// Whether kube-state-metrics has been asked about all of `timepoint` that the watch missed.
    fn is_recovered(&self, timepoint: &Range<Millis>) -> bool {
        let needed = overlap(timepoint, &self.unwatched);
        let covers = |it: &Unwatched| overlap(&it.asked, &needed) == needed;
        needed.is_empty() || self.reading.unwatched.as_ref().is_some_and(covers)
    }

    /// A list that has only just begun is no fault.
    fn has_waited(&self, booked_until: Millis) -> bool {
        booked_until + self.reading.timepoint + self.reading.settle <= self.reading.now
    }
}

impl Source for Reserved<'_> {
    fn readiness(&self, timepoint: &Range<Millis>) -> Readiness {
        let is_known = timepoint.end <= self.seen_until && self.is_recovered(timepoint);
        match self.unlisted {
            None if is_known => Readiness::Complete,
            Some(_) if self.fault(timepoint.start).is_some() => Readiness::Failing,
            _ => Readiness::Waiting,
        }
    }

    fn take(&mut self, timepoint: &Range<Millis>, _: Millis, charge: &mut dyn FnMut(SeriesUsage)) {
        for Charge { namespace, pod, smoothing, units, during } in &self.charges {
            let Range { start, end } = overlap(during, timepoint);
            let amount = self.meter.amount(units * (end - start).max(0) as f64 / 1000.0);
            if amount > 0 {
                let (meter, smoothing) = (&*self.meter.name, *smoothing);
                charge(SeriesUsage {
                    namespace,
                    pod,
                    user: "",
                    meter,
                    smoothing,
                    amount,
                    late: 0,
                    basis: Basis::Measured,
                });
            }
        }
    }

    fn fault(&self, booked_until: Millis) -> Option<Error> {
        let is_starting = self.seen_until == Millis::MIN;
        self.unlisted
            .filter(|_| !is_starting && self.has_waited(booked_until))
            .map(Error::NotListed)
    }

    fn is_behind(&self) -> bool {
        let asked_until = self.reading.unwatched.as_ref().map(|it| it.asked.end);
        asked_until.is_some_and(|until| until < self.unwatched.end.min(self.reading.now))
    }

    fn finish(&mut self, _: &mut MeterState, booked: &Range<Millis>) -> MeterAnomalies {
        let asked = self.reading.unwatched.as_ref();
        let unwatched =
            asked.filter(|_| !overlap(booked, &self.unwatched).is_empty()).map(|asked| {
                UnwatchedTime { time: self.unwatched.clone(), missed_because: asked.shortcoming() }
            });
        MeterAnomalies { gaps: Vec::from_iter(self.gap.clone()), unwatched, ..Default::default() }
    }
}
