//! Spaces messages evenly under a limit. Times are in seconds, and are handed in.

/// Time that was lost to a late timer or a slow peer is made up, as far as this.
const CATCH_UP: f64 = 0.05;

#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// The time up to which the limit has been used.
    spent_until: Option<f64>,
}

impl Budget {
    /// When `messages` would have their turn, at `limit` a second. That may be in the past.
    pub fn due(self, messages: u32, limit: f64, now: f64) -> f64 {
        // However long the producer was idle, that pays for one message and not for a whole batch.
        let rested = now - 1.001 / limit;
        let from = self.spent_until.map_or(rested, |until| until.max(rested - CATCH_UP));
        from + f64::from(messages) / limit
    }

    pub fn spent_until(time: f64) -> Self {
        Self { spent_until: Some(time) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many messages pass in ten seconds from `start`, if every timer is `late`.
    fn passed(budget: &mut Budget, batch: u32, limit: f64, start: f64, late: f64) -> u32 {
        let (mut now, mut count) = (start, 0);
        loop {
            let due = budget.due(batch, limit, now);
            *budget = Budget::spent_until(due);
            now = if due > now { due + late } else { now };
            if now >= start + 10.0 {
                return count;
            }
            count += batch;
        }
    }

    #[test]
    fn the_rate_is_the_limit_however_late_timers_are() {
        for (limit, late) in [(1.0, 0.001), (62.946, 0.001), (397.164, 0.03), (50_000.0, 0.002)] {
            let count = passed(&mut Budget::default(), 1, limit, 0.0, late);
            let error = (f64::from(count) - limit * 10.0).abs();
            assert!(error <= 1.0 + limit * 0.03, "{count} at {limit}");
        }
    }

    #[test]
    fn a_batch_costs_all_of_its_messages() {
        assert_eq!(passed(&mut Budget::default(), 100, 50.0, 0.0, 0.001), 500);
    }

    #[test]
    fn idleness_earns_no_burst() {
        let mut budget = Budget::default();
        passed(&mut budget, 1, 100.0, 0.0, 0.001);
        let count = passed(&mut budget, 1, 100.0, 3600.0, 0.001);
        assert!((1000..=1006).contains(&count), "{count}");
        assert_eq!(passed(&mut budget, 2000, 100.0, 7200.0, 0.001), 0);
    }
}
