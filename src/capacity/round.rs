//! When a Capacity reads Prometheus, and the booking of what it read.

use super::Checkpoint;
use crate::{
    cluster::Severity,
    engine::{Millis, Policy},
    metering::{Batch, Meter, MeterAnomalies, MeterError, PodFacts, Reading},
};

/// Keeps one round short when days are to be caught up.
const MAX_TIMEPOINTS: usize = 720;

/// An Event that is published once what it tells of has been saved.
pub(super) struct Note {
    pub severity: Severity,
    pub reason: &'static str,
    pub text: String,
}

/// The moments at which Prometheus is read: once a timepoint, and at least every 30 s. They are the
/// same for every Capacity, which is what lets them share a query.
#[derive(Clone, Copy)]
pub(super) struct Ticks {
    pub period: Millis,
}

impl Ticks {
    pub fn new(timepoint: Millis) -> Self {
        Self { period: timepoint.min(30_000) }
    }

    /// Two thirds into a period: by then a scrape every 15 s has passed the end of the last.
    pub fn latest(self, now: Millis) -> Millis {
        now - (now - self.period * 2 / 3).rem_euclid(self.period)
    }
}

#[derive(Default)]
pub struct Booked {
    pub timepoints: usize,
    /// There is more to book at once.
    pub is_behind: bool,
    pub fault: Option<MeterError>,
    pub doubts: Vec<(String, MeterAnomalies)>,
}

impl Checkpoint {
    /// Closes every timepoint that `reading` is complete for.
    pub fn book(
        &mut self,
        policy: &Policy,
        meters: &[Meter],
        reading: &Reading,
        pods: impl PodFacts,
    ) -> Booked {
        let mut batch = Batch::new(meters, reading, &mut self.metering, &pods);
        // It may hold a lock, and closing can take a while.
        drop(pods);
        let mut timepoints = 0;
        while timepoints < MAX_TIMEPOINTS {
            let totals = &mut self.totals;
            let closed = batch.close_next(&mut self.account, policy, |usage| {
                totals.add_usage(usage.namespace, usage.meter, usage.amount);
            });
            let Some(closed) = closed else { break };
            self.sealed.extend(self.totals.close(&closed, policy));
            self.utilization = (closed.utilization.owed, closed.utilization.provided);
            timepoints += 1;
        }
        let closed_until = self.account.closed_until();
        Booked {
            timepoints,
            is_behind: timepoints == MAX_TIMEPOINTS || (timepoints > 0 && batch.is_behind()),
            fault: batch.fault(closed_until),
            doubts: batch
                .finish(closed_until)
                .into_iter()
                .map(|(meter, it)| (meter.to_owned(), it))
                .collect(),
        }
    }
}
