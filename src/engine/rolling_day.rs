//! A sum over the last day, kept in hourly buckets.

use std::ops::Range;

use super::units::{Amount, Millis};

const HOURS: i64 = 24;

/// Covers the current hour and the 23 before it, so it never counts more than a day.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollingDay {
    pub(crate) newest_hour: i64,
    pub(crate) buckets: [Amount; HOURS as usize],
    total: Amount,
}

/// A point in a [`RollingDay`], to count from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub(crate) hour: i64,
    pub(crate) already_in_hour: Amount,
}

impl RollingDay {
    pub fn new(newest_hour: i64, buckets: [Amount; HOURS as usize]) -> Self {
        Self { newest_hour, buckets, total: buckets.iter().sum() }
    }

    /// Moves the day on to `time`, and adds `amount` there.
    pub fn add(&mut self, time: Millis, amount: Amount) {
        let hour = time.div_euclid(3_600_000);
        for entered in (self.newest_hour + 1..=hour).take(HOURS as usize) {
            self.total -= std::mem::take(&mut self.buckets[slot(entered)]);
        }
        self.newest_hour = self.newest_hour.max(hour);
        self.buckets[slot(self.newest_hour)] += amount;
        self.total += amount;
    }

    /// Removes an amount that was used evenly over `span`, and added then or a little later.
    pub fn take_back(&mut self, span: Range<Millis>, amount: Amount) {
        let until = |hour: i64| {
            let time = (hour * 3_600_000).clamp(span.start, span.end);
            amount * Amount::from(time - span.start) / Amount::from(span.end - span.start).max(1)
        };
        let mut left = 0;
        for hour in self.newest_hour + 1 - HOURS..=self.newest_hour {
            left += until(hour + 1) - until(hour);
            let taken = left.min(self.buckets[slot(hour)]);
            self.buckets[slot(hour)] -= taken;
            (self.total, left) = (self.total - taken, left - taken);
        }
    }

    pub fn total(&self) -> Amount {
        self.total
    }

    pub fn mark(&self) -> Mark {
        Mark { hour: self.newest_hour, already_in_hour: self.buckets[slot(self.newest_hour)] }
    }

    pub fn total_since(&self, mark: Mark) -> Amount {
        if self.newest_hour - mark.hour >= HOURS {
            return self.total;
        }
        let hours = mark.hour..=self.newest_hour;
        hours.map(|hour| self.buckets[slot(hour)]).sum::<Amount>() - mark.already_in_hour
    }
}

fn slot(hour: i64) -> usize {
    hour.rem_euclid(HOURS) as usize
}
