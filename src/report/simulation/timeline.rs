//! A run in a fixed number of slices, so that a year makes no larger a page than an hour.

use super::{Operations, Timepoint};
use crate::engine::{Amount, Millis, Reason, Stage, cu_seconds};

const MAX_SLICES: i64 = 480;

/// Whole timepoints. Levels are the highest in it, so that no throttle is averaged away.
#[derive(Clone, Debug, Default)]
pub struct TimeSlice {
    pub timepoints: i64,
    pub smoothed_cu: f64,
    pub sku_cu: f64,
    pub percents: [f64; 3],
    pub carry_cu_hours: f64,
    pub added_cu_hours: f64,
    pub paid_cu_hours: f64,
    pub operations: Operations,
    /// The gravest stage, and why work was held back in it.
    pub throttle: Option<(Stage, Reason)>,
}

pub struct Timeline {
    pub start: Millis,
    pub timepoint: Millis,
    /// Of each slice but the last, which may be shorter.
    pub width: Millis,
    pub slices: Vec<TimeSlice>,
    carry: Amount,
}

/// What one workspace, or all the rest, asked for in each slice: in CU, on average.
pub struct Band {
    pub name: String,
    pub cu: Vec<f64>,
}

impl Timeline {
    pub fn new(start: Millis, end: Millis, timepoint: Millis) -> Self {
        let needed = (end - start) / MAX_SLICES;
        // Slices that divide a day keep an hourly or daily rhythm from beating against them.
        let even = [1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 480, 720, 1440];
        let widths = even.into_iter().chain((2..).map(|days| days * 1440)).map(|min| min * 60_000);
        let width = [timepoint].into_iter().chain(widths).find(|width| *width >= needed);
        let width = (width.unwrap_or(needed) + timepoint - 1) / timepoint * timepoint;
        Self { start, timepoint, width, slices: Vec::new(), carry: 0 }
    }

    pub fn add(&mut self, timepoint: &Timepoint) {
        let closed = &timepoint.closed;
        let index = self.slice_at(closed.end - 1);
        self.slices.resize_with(index + 1, TimeSlice::default);
        let slice = &mut self.slices[index];
        let raise = |level: &mut f64, to: f64| *level = level.max(to);
        let hours = |amount: Amount| cu_seconds(amount.max(0)) / 3600.0;

        slice.timepoints += 1;
        let smoothed = cu_seconds(closed.utilization.owed) * 1000.0 / self.timepoint as f64;
        raise(&mut slice.smoothed_cu, smoothed);
        raise(&mut slice.sku_cu, closed.sku_during.units().into());
        for (percent, load) in slice.percents.iter_mut().zip(closed.loads) {
            raise(percent, load.percent());
        }
        raise(&mut slice.carry_cu_hours, hours(closed.carry));
        slice.added_cu_hours += hours(closed.carry - self.carry);
        slice.paid_cu_hours += hours(self.carry - closed.carry);
        self.carry = closed.carry;
        slice.operations += timepoint.operations;
        if let Some(reason) = timepoint.throttled_by
            && slice.throttle.is_none_or(|(stage, _)| stage < closed.stage)
        {
            slice.throttle = Some((closed.stage, reason));
        }
    }

    pub fn slice_at(&self, time: Millis) -> usize {
        ((time - self.start) / self.width) as usize
    }

    pub fn start_of(&self, index: usize) -> Millis {
        self.start + index as Millis * self.width
    }
}
