//! What a [`super::Batch`] books from: one meter's usage, a timepoint at a time.

use std::ops::Range;

use super::{Gap, progress::MeterState, refused::Refused, reserved::UnwatchedTime};
use crate::{
    engine::{Amount, Millis, Smoothing},
    prometheus::Error,
};

/// What one series used in a timepoint.
#[derive(Clone, Copy, Debug)]
pub struct SeriesUsage<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    /// Empty unless the series itself names one.
    pub user: &'a str,
    pub meter: &'a str,
    pub smoothing: Smoothing,
    pub amount: Amount,
    /// The part of `amount` that makes no debt.
    pub late: Amount,
    pub basis: Basis,
}

/// What a charge rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// Samples, or what the API server says that a pod reserves.
    Measured,
    /// The container's request, for want of samples.
    Request,
    /// The amount is negative, and takes back a charge by request for this time. `confirmed` of
    /// that charge is matched by the late part of what is measured in the same timepoint.
    Refund { from: Millis, until: Millis, confirmed: Amount },
}

/// What one meter could not charge as usual, in the timepoints that a batch booked.
#[derive(Clone, Debug, Default)]
pub struct MeterAnomalies {
    /// NaN, infinite, negative or impossible.
    pub dropped_samples: usize,
    /// Container time that had no samples, what it was charged by request, and what was refunded.
    pub unmeasured_time: Millis,
    pub by_request: Amount,
    pub refunded: Amount,
    /// Usage that came so late that it is billed, but makes no debt.
    pub late: Amount,
    pub skipped: Vec<Refused>,
    pub unwatched: Option<UnwatchedTime>,
    /// Those that hold now, the gravest first.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Readiness {
    Complete,
    /// The rest is on its way, and the other meters wait for it.
    Waiting,
    /// The other meters wait only for `settle`.
    Failing,
}

pub(super) trait Source {
    fn readiness(&self, timepoint: &Range<Millis>) -> Readiness;

    /// Gives what is still uncharged up to the end of `timepoint`. Usage from before `recent` is late.
    fn take(
        &mut self,
        timepoint: &Range<Millis>,
        recent: Millis,
        charge: &mut dyn FnMut(SeriesUsage),
    );

    /// What is wrong, once all that can be booked has been.
    fn fault(&self, _booked_until: Millis) -> Option<Error> {
        None
    }

    /// Whether there is more of the past to read at once.
    fn is_behind(&self) -> bool {
        false
    }

    /// Stores how far it has got, and tells what was unusual in the time that was `booked`.
    fn finish(&mut self, _state: &mut MeterState, _booked: &Range<Millis>) -> MeterAnomalies {
        MeterAnomalies::default()
    }
}

/// A meter that Prometheus did not answer for.
impl Source for &Error {
    fn readiness(&self, _: &Range<Millis>) -> Readiness {
        Readiness::Failing
    }

    fn take(&mut self, _: &Range<Millis>, _: Millis, _: &mut dyn FnMut(SeriesUsage)) {}

    fn fault(&self, _: Millis) -> Option<Error> {
        Some((*self).clone())
    }
}
