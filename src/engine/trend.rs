//! Tells a load that stays above the SKU from a burst.

use super::units::Amount;

/// One burst can straddle two periods, but not three.
const STEADY_AFTER_PERIODS: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trend {
    pub(crate) timepoints: usize,
    pub(crate) excess: Amount,
    pub(crate) periods_over: u8,
}

impl Trend {
    /// Adds a timepoint in which usage was `excess` above what the SKU provided.
    pub fn observe(&mut self, excess: Amount, period: usize) {
        self.timepoints += 1;
        self.excess += excess;
        if self.timepoints >= period {
            let periods_over =
                if self.excess > 0 { self.periods_over.saturating_add(1) } else { 0 };
            *self = Self { periods_over, ..Self::default() };
        }
    }

    pub fn is_steadily_over(&self) -> bool {
        self.periods_over >= STEADY_AFTER_PERIODS
    }
}
