//! Reads a Capacity's meters in a task on the side, so that a Prometheus that is slow or hangs
//! delays no renewal of a throttle, and no override.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::{Checkpoint, checkpoint::Booked, facts::CachedPods, report::Fault};
use crate::{
    api::Capacity,
    cluster::{Cache, Context, SideTask},
    engine::{Millis, Policy},
    metering::{Meter, MeterError, MeterReader, Metering, Reading},
};

/// A query that waits behind others which hang would not fail for many minutes.
const OVERDUE_AFTER: Millis = 60_000;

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

pub(super) struct Poller {
    pub ticks: Ticks,
    settle: Millis,
    reader: Arc<Mutex<MeterReader>>,
    /// Of the spec that was last read for.
    generation: Option<i64>,
    /// The tick that was last read up to. `None` if the next read is due at once.
    read_until: Option<Millis>,
    read: SideTask<Result<Reading, MeterError>>,
    /// `None` until Prometheus has answered or failed to.
    pub health: Option<Result<(), Fault>>,
}

impl Poller {
    pub fn new(context: &Context, timepoint: Millis, settle: Millis) -> Self {
        let reader = MeterReader::new(context.prometheus.clone(), timepoint, settle);
        Self {
            ticks: Ticks::new(timepoint),
            settle,
            reader: Arc::new(Mutex::new(reader)),
            generation: None,
            read_until: None,
            read: SideTask::default(),
            health: None,
        }
    }

    pub fn is_reading(&self) -> bool {
        self.read.is_started()
    }

    /// Gives up the read in progress, because the checkpoint or the spec is no longer the same.
    pub fn reset(&mut self) {
        (self.read, self.read_until) = (SideTask::default(), None);
    }

    pub async fn has_answer(&mut self) {
        self.read.finished().await;
    }

    /// Books the answer, if one has come.
    pub fn book(
        &mut self,
        checkpoint: &mut Checkpoint,
        capacity: &Capacity,
        policy: &Policy,
        cache: &Cache,
    ) -> Booked {
        if self.generation != capacity.metadata.generation {
            self.reset();
        }
        let Some((answer, tick)) = self.read.take_result().zip(self.read_until) else {
            return Booked::default();
        };
        let booked = match answer {
            Ok(reading) => {
                let pods = CachedPods { state: cache.read(), rules: &capacity.spec.classes };
                checkpoint.book(policy, &meters(capacity), &reading, pods)
            }
            Err(fault) => Booked { fault: Some(fault), ..Booked::default() },
        };
        if booked.timepoints > 0 {
            // Bounded, so that catching up on old usage does not bring an old throttle back.
            let period = self.ticks.period;
            let lag = (tick - checkpoint.account.closed_until()).clamp(0, self.settle + period);
            checkpoint.lag = (lag / period + 1) * period;
        }
        self.read_until.take_if(|_| booked.is_behind);
        let fault = booked.fault.as_ref().map(|it| Fault::new(it.error.reason(), it));
        self.health = Some(fault.map_or(Ok(()), Err));
        booked
    }

    /// Starts a read, if a timepoint may be complete or the last read failed.
    pub fn read_if_due(
        &mut self,
        checkpoint: &Checkpoint,
        capacity: &Capacity,
        policy: &Policy,
        now: Millis,
    ) {
        let (tick, closed_until) = (self.ticks.latest(now), checkpoint.account.closed_until());
        let is_failing = matches!(self.health, Some(Err(_)));
        if self.is_reading() {
            if !is_failing && self.read_until.is_some_and(|asked| asked + OVERDUE_AFTER <= tick) {
                let message = "Prometheus has not answered for a minute";
                self.health = Some(Err(Fault::new("Unreachable", message)));
            }
            return;
        }
        let can_close = closed_until + policy.timepoint <= tick;
        if self.read_until.is_some_and(|last| last >= tick || !(can_close || is_failing)) {
            return;
        }
        let (reader, meters) = (self.reader.clone(), meters(capacity));
        let members =
            Metering { members: checkpoint.metering.members.clone(), ..Metering::default() };
        let read =
            async move { reader.lock().await.read(&meters, &members, closed_until, tick).await };
        self.read = SideTask::start(read);
        (self.read_until, self.generation) = (Some(tick), capacity.metadata.generation);
    }
}

fn meters(capacity: &Capacity) -> Vec<Meter> {
    capacity.spec.meters.iter().map(Meter::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prometheus_is_read_two_thirds_into_each_timepoint() {
        let ticks = Ticks::new(30_000);
        assert_eq!(
            [49_999, 50_000, 79_999].map(|time| ticks.latest(time)),
            [20_000, 50_000, 50_000]
        );
        assert_eq!(Ticks::new(3_600_000).period, 30_000);
    }
}
