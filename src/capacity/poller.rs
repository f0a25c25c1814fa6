//! Reads a Capacity's meters in a task on the side, so that a Prometheus that is slow or hangs
//! delays no renewal of a throttle, and no override.

use std::{future::pending, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join, join_all};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use super::{Checkpoint, checkpoint::Booked, facts::CachedPods, report::Fault, unwatched};
use crate::{
    api::Capacity,
    cluster::{Cache, Context, SideTask},
    engine::{Millis, Policy},
    metering::{Meter, MeterAnswer, MeterReader, MeterReading, Reading, reserved::Unwatched},
    prometheus::{Client, Error},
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

/// What the last reading showed.
#[derive(Default)]
pub(super) struct MeterHealth {
    /// Why a meter is not being booked.
    pub fault: Option<Fault>,
    /// Why some usage is not charged, though its meter is booked.
    pub gap: Option<Fault>,
}

pub(super) struct Poller {
    pub ticks: Ticks,
    /// Before this time, namespaces may have come and gone unseen.
    pub watched_since: Millis,
    /// `None` until there has been a reading.
    pub health: Option<MeterHealth>,
    client: Arc<Client>,
    settle: Millis,
    meters: Vec<PolledMeter>,
    unwatched: SideTask<Unwatched>,
    /// Of the spec that `meters` are from.
    generation: Option<i64>,
    /// The tick that was last read up to. `None` if the next read is due at once.
    read_until: Option<Millis>,
    /// Set during a read: when the answers that have come are booked without the rest.
    deadline: Option<Instant>,
}

/// Each meter has a task of its own, so that one that hangs delays no other.
struct PolledMeter {
    meter: Meter,
    reader: Arc<Mutex<MeterReader>>,
    read: SideTask<Result<MeterAnswer, Error>>,
    has_failed: bool,
    gap: Option<Fault>,
}

impl Poller {
    pub fn new(context: &Context, timepoint: Millis, settle: Millis) -> Self {
        Self {
            ticks: Ticks::new(timepoint),
            watched_since: Millis::MIN,
            health: None,
            client: context.prometheus.clone(),
            settle,
            meters: Vec::new(),
            unwatched: SideTask::default(),
            generation: None,
            read_until: None,
            deadline: None,
        }
    }

    pub fn is_reading(&self) -> bool {
        self.deadline.is_some()
    }

    /// Gives up the read in progress, because the checkpoint or the spec is no longer the same.
    pub fn reset(&mut self) {
        self.meters.iter_mut().for_each(|polled| polled.read = SideTask::default());
        (self.deadline, self.read_until, self.unwatched) = (None, None, SideTask::default());
    }

    pub async fn has_answer(&mut self) {
        let Some(deadline) = self.deadline else { return pending().await };
        let asked = self.meters.iter_mut().filter(|polled| polled.read.is_started());
        let meters = join_all(asked.map(|polled| polled.read.finished()));
        let unwatched = self.unwatched.is_started().then(|| self.unwatched.finished());
        let _ = timeout_at(deadline, join(meters, OptionFuture::from(unwatched))).await;
    }

    /// Books the answers, if they have come.
    pub fn book(
        &mut self,
        checkpoint: &mut Checkpoint,
        capacity: &Capacity,
        policy: &Policy,
        cache: &Cache,
    ) -> Booked {
        self.adopt(capacity, policy);
        let Some(reading) = self.take_reading(checkpoint, policy) else { return Booked::default() };
        let meters: Vec<Meter> = self.meters.iter().map(|polled| polled.meter.clone()).collect();
        let pods = CachedPods { state: cache.read(), capacity };
        let booked = checkpoint.book(policy, &meters, &reading, pods);
        if booked.timepoints > 0 {
            // Bounded, so that catching up on old usage does not bring an old throttle back.
            let period = self.ticks.period;
            let lag =
                (reading.now - checkpoint.account.closed_until()).clamp(0, self.settle + period);
            checkpoint.lag = (lag / period + 1) * period;
        }
        self.read_until.take_if(|_| booked.is_behind);
        self.note_health(&booked);
        booked
    }

    /// Takes up an edited spec. A meter that is unchanged keeps its reader.
    fn adopt(&mut self, capacity: &Capacity, policy: &Policy) {
        if std::mem::replace(&mut self.generation, capacity.metadata.generation) == self.generation
        {
            return;
        }
        self.reset();
        let mut earlier = std::mem::take(&mut self.meters);
        for meter in capacity.spec.meters.iter().map(Meter::from) {
            let kept = earlier.extract_if(.., |polled| polled.meter == meter).next();
            self.meters.push(kept.unwrap_or_else(|| {
                let reader = MeterReader::new(
                    self.client.clone(),
                    meter.clone(),
                    policy.timepoint,
                    self.settle,
                );
                let (reader, read) = (Arc::new(Mutex::new(reader)), SideTask::default());
                PolledMeter { meter, reader, read, has_failed: false, gap: None }
            }));
        }
    }

    /// A meter that has not answered by the deadline goes on asking, for a later reading.
    fn take_reading(&mut self, checkpoint: &Checkpoint, policy: &Policy) -> Option<Reading> {
        let (deadline, tick) = self.deadline.zip(self.read_until)?;
        let is_running =
            self.unwatched.is_running() || self.meters.iter_mut().any(|it| it.read.is_running());
        if Instant::now() < deadline && is_running {
            return None;
        }
        self.deadline = None;
        let read = |polled: &mut PolledMeter| match polled.read.take_result() {
            Some(result) => result.into(),
            None if polled.read.is_started() => MeterReading::Failed(Error::Overdue),
            None => MeterReading::NotAsked,
        };
        let meters = self.meters.iter_mut().map(read).collect();
        let reading = Reading::new(meters, checkpoint.account.closed_until(), tick, policy);
        Some(Reading {
            settle: self.settle,
            watched_since: self.watched_since,
            unwatched: self.unwatched.take_result(),
            ..reading
        })
    }

    fn note_health(&mut self, booked: &Booked) {
        for (polled, (name, anomalies)) in self.meters.iter_mut().zip(&booked.anomalies) {
            polled.has_failed = booked.faults.iter().any(|fault| fault.meter == *name);
            let gap = anomalies.gaps.first();
            // Neither a failure nor a chunk of the past shows that a gap has closed.
            if gap.is_some() || !(polled.has_failed || booked.is_behind) {
                polled.gap = gap.map(|it| Fault::new(it.reason(), format!("meter {name:?}: {it}")));
            }
        }
        self.health = Some(MeterHealth {
            fault: booked.faults.first().map(|it| Fault::new(it.error.reason(), it)),
            gap: self.meters.iter().find_map(|polled| polled.gap.clone()),
        });
    }

    /// Starts a read, if a timepoint may be complete or the last read failed.
    pub fn read_if_due(
        &mut self,
        checkpoint: &Checkpoint,
        capacity: &Capacity,
        policy: &Policy,
        cache: &Cache,
        now: Millis,
    ) {
        let (tick, closed_until) = (self.ticks.latest(now), checkpoint.account.closed_until());
        let is_useful =
            closed_until + policy.timepoint <= tick || self.meters.iter().any(|it| it.has_failed);
        if self.is_reading() || self.read_until.is_some_and(|last| last >= tick || !is_useful) {
            return;
        }
        let mut namespaces = checkpoint.metering.namespaces();
        if checkpoint.metering.all_booked_until(closed_until) < self.watched_since {
            namespaces.extend(capacity.spec.namespaces.iter().cloned());
        }
        let (namespaces, mut patience): (Arc<[String]>, _) =
            (namespaces.into(), self.ticks.period / 3);
        for polled in self.meters.iter_mut().filter(|it| it.meter.asks_prometheus()) {
            if !polled.has_failed {
                patience = patience.max(self.settle.min(OVERDUE_AFTER));
            }
            if !polled.read.is_started() {
                let (reader, namespaces) = (polled.reader.clone(), namespaces.clone());
                let from = checkpoint.metering.booked_until(&polled.meter.name, closed_until);
                let turn = (tick / self.ticks.period) as usize;
                let past = checkpoint.metering.past_to_read(&polled.meter.name, turn);
                polled.read = SideTask::start(async move {
                    reader.lock().await.read_again(past).read(&namespaces, from, tick).await
                });
            }
        }
        if !self.unwatched.is_started()
            && let Some(read) =
                unwatched::read(&self.client, capacity, checkpoint, &cache.read(), &namespaces)
        {
            (self.unwatched, patience) = (read, patience.max(unwatched::ANSWER_WITHIN));
        }
        let deadline = Instant::now() + Duration::from_millis(patience.unsigned_abs());
        (self.deadline, self.read_until) = (Some(deadline), Some(tick));
    }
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
