//! Charges one gauge series: each value for the step that ends at it.

use super::Meter;
use crate::{
    engine::{Amount, Millis},
    prometheus::Sample,
};

#[derive(Debug)]
pub(super) struct Steps {
    pub samples: Vec<Sample>,
    pub step: Millis,
}

impl Steps {
    pub fn between(&self, meter: &Meter, from: Millis, to: Millis) -> Amount {
        let first = self.samples.partition_point(|sample| sample.time <= from);
        self.samples[first..]
            .iter()
            .map(|sample| (sample.value, sample.time.min(to) - (sample.time - self.step).max(from)))
            .take_while(|(_, overlap)| *overlap > 0)
            .map(|(value, overlap)| meter.amount(value * overlap as f64 / 1000.0))
            .sum()
    }
}
