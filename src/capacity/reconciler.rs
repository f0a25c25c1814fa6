//! One Capacity's loop: load, take up changes, meter, save, and only then publish.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Checkpoint, Controller, Error, archive,
    checkpoint::Stored,
    doubts::DoubtLog,
    facts::Facts,
    overrides,
    report::{self, Report},
    round::{Booked, Note, Ticks},
    traces,
};
use crate::{
    api::{Capacity, capacity::CapacityStatus},
    cluster::{Cache, has_code, status},
    engine::{Millis, Policy},
    metering::{Meter, MeterError, MeterReader},
};

const RETRY_AFTER: Millis = 2000;

pub(super) struct Reconciler {
    controller: Arc<Controller>,
    capacity: Arc<Capacity>,
    /// The version that our last status write replaced, while the cache may still hold it.
    outdated_version: Option<String>,
    ticks: Ticks,
    reader: MeterReader,
    stored: Option<Stored>,
    /// When Prometheus was last read, for which generation of the spec, and what was wrong.
    last_read: Option<(Millis, Option<i64>, Option<MeterError>)>,
    doubt_log: DoubtLog,
    was_too_large: bool,
}

fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

impl Reconciler {
    pub fn new(controller: Arc<Controller>, capacity: Arc<Capacity>) -> Self {
        let (context, timepoint) =
            (&controller.context, capacity.spec.timepoint.millis().max(1000));
        Self {
            ticks: Ticks::new(timepoint),
            reader: MeterReader::new(context.prometheus.clone(), timepoint, controller.settle),
            outdated_version: None,
            stored: None,
            last_read: None,
            doubt_log: DoubtLog::default(),
            was_too_large: false,
            controller,
            capacity,
        }
    }

    pub async fn run(mut self) {
        loop {
            let next_tick = self.ticks.latest(now()) + self.ticks.period;
            let wake_at = match self.reconcile().await {
                Ok(true) => now(),
                Ok(false) => next_tick,
                Err(error) => next_tick.min(now() + self.report_failure(error).await),
            };
            self.sleep_until(wake_at).await;
        }
    }

    /// Wakes early when someone changes the spec or asks for an override.
    async fn sleep_until(&self, time: Millis) {
        let wait = Duration::from_millis((time - now()).try_into().unwrap_or(0));
        // Timers may fire a moment before the clock agrees.
        let _ = timeout(
            wait + Duration::from_millis(1),
            edited(&self.controller.context.cache, &self.capacity),
        )
        .await;
    }

    /// Returns whether there is more to do at once.
    async fn reconcile(&mut self) -> Result<bool, Error> {
        if let Some(cached) = cached(&self.controller.context.cache, &self.capacity)
            .filter(|it| it.metadata.resource_version != self.outdated_version)
        {
            self.capacity = cached;
        }
        let (controller, capacity) = (self.controller.clone(), self.capacity.clone());
        let (context, policy) = (&controller.context, capacity.spec.policy()?);
        // Taken out, so that any failure leaves nothing in memory that was not saved.
        let mut stored = match self.stored.take() {
            Some(stored) => stored,
            None => {
                let _turn = controller.api_turns.acquire().await;
                Stored::load(&context.cluster, &capacity, &policy, now()).await?
            }
        };

        let mut notes = Vec::new();
        let is_urgent =
            self.take_up_changes(&mut stored.checkpoint, &policy, &mut notes) || stored.is_new();
        let booked = if is_urgent {
            Booked::default()
        } else {
            self.meter(&mut stored.checkpoint, &policy).await
        };
        let report = Report {
            capacity: &capacity,
            policy: &policy,
            metrics: self.last_read.as_ref().map(|read| &read.2),
        };
        let status = report.status(&stored.checkpoint, &context.cache.read(), Timestamp::now());

        let is_routine = !is_urgent
            && !booked.is_behind
            && report::is_routine(capacity.status.as_ref(), &status);
        if is_routine && booked.timepoints > 0 {
            self.stagger().await;
        }
        let _turn = controller.api_turns.acquire().await;
        if is_urgent || booked.timepoints > 0 {
            self.require_lease()?;
            stored.checkpoint.traces = traces::collect(&context.cache.read(), &capacity.name_any());
            let saved = stored.save(&context.cluster, &capacity).await;
            self.was_too_large = matches!(saved, Err(Error::TooLarge));
            saved?;
        }
        notes.extend(self.doubt_log.record(&controller.doubts, &capacity.name_any(), &booked));
        for Note { severity, reason, text } in notes {
            tracing::info!(reason, "{text}");
            context.events.publish(capacity.object_ref(&()), severity, reason, &text);
        }
        let sealed = &mut self.stored.insert(stored).checkpoint.sealed;
        while let Some(totals) = sealed.last() {
            archive::store(
                &context.cluster,
                &capacity.name_any(),
                &capacity.uid().unwrap_or_default(),
                totals,
            )
            .await?;
            sealed.pop();
        }
        self.publish(status).await?;
        Ok(is_urgent || booked.is_behind)
    }

    /// Returns whether the checkpoint changed.
    fn take_up_changes(
        &self,
        checkpoint: &mut Checkpoint,
        policy: &Policy,
        notes: &mut Vec<Note>,
    ) -> bool {
        let state = self.controller.context.cache.read();
        let members: BTreeMap<String, Millis> = state
            .members_of(&self.capacity.name_any())
            .map(|(name, namespace)| {
                (name.to_owned(), namespace.creation_timestamp.as_millisecond())
            })
            .collect();
        let moved_at = |name: &str| state.namespaces().get(name)?.moved_at;
        checkpoint.account.adopt(policy);
        let members_changed = checkpoint.metering.set_members(
            &members,
            moved_at,
            checkpoint.account.closed_until(),
            now(),
        );
        if self.was_too_large {
            // So that splitting the Capacity helps at once.
            checkpoint.metering.forget_departed();
        }
        overrides::apply(checkpoint, &self.capacity, policy, notes) || members_changed
    }

    async fn meter(&mut self, checkpoint: &mut Checkpoint, policy: &Policy) -> Booked {
        let (tick, closed_until) = (self.ticks.latest(now()), checkpoint.account.closed_until());
        let generation = self.capacity.metadata.generation;
        let is_due = match &self.last_read {
            Some((at, read_for, fault)) if *read_for == generation => {
                *at < tick && (fault.is_some() || closed_until + policy.timepoint <= tick)
            }
            _ => true,
        };
        if !is_due {
            return Booked::default();
        }
        let meters: Vec<Meter> = self.capacity.spec.meters.iter().map(Meter::from).collect();
        let read = tokio::select! {
            read = self.reader.read(&meters, &checkpoint.metering, closed_until, tick) => read,
            // An override must not wait for a Prometheus that hangs.
            () = edited(&self.controller.context.cache, &self.capacity) => return Booked::default(),
        };
        let booked = match read {
            Ok(reading) => {
                let facts = Facts {
                    state: self.controller.context.cache.read(),
                    rules: &self.capacity.spec.classes,
                };
                checkpoint.book(policy, &meters, &reading, facts)
            }
            Err(fault) => Booked { fault: Some(fault), ..Booked::default() },
        };
        if booked.timepoints > 0 {
            // Bounded, so that catching up on old usage does not bring an old throttle back.
            let lag = (tick - checkpoint.account.closed_until())
                .clamp(0, self.controller.settle + self.ticks.period);
            checkpoint.lag = (lag / self.ticks.period + 1) * self.ticks.period;
        }
        let read_at = if booked.is_behind { Millis::MIN } else { tick };
        self.last_read = Some((read_at, generation, booked.fault.clone()));
        booked
    }

    /// Spreads the Capacities' routine writes over the first third of a period.
    async fn stagger(&self) {
        let offset =
            xxh3_64(self.capacity.name_any().as_bytes()) % (self.ticks.period / 3).unsigned_abs();
        self.sleep_until(self.ticks.latest(now()) + offset as Millis).await;
    }

    fn require_lease(&self) -> Result<(), Error> {
        if self.controller.context.term.is_current() { Ok(()) } else { Err(Error::NotLeading) }
    }

    async fn publish(&mut self, new: CapacityStatus) -> Result<(), Error> {
        let (context, capacity) = (&self.controller.context, &self.capacity);
        if capacity.status.as_ref() == Some(&new) {
            return Ok(());
        }
        self.require_lease()?;
        let written = status::write(&context.cluster.all(), &**capacity, &new).await?;
        report::announce(&context.events, capacity, &new);
        self.outdated_version = capacity.resource_version();
        self.capacity = Arc::new(written);
        Ok(())
    }

    /// Returns how long to wait before trying again.
    async fn report_failure(&mut self, error: Error) -> Millis {
        if self.stored.is_none() {
            self.last_read = None;
        }
        match &error {
            Error::NotLeading => return RETRY_AFTER,
            // Someone else wrote first: the next round reads what they wrote.
            Error::Api(cause) if has_code(cause, 409) => return 100,
            _ => tracing::warn!(%error, "cannot reconcile"),
        }
        if let Err(error) = self.publish(report::failure(&self.capacity, &error)).await {
            tracing::debug!(%error, "cannot report the failure");
        }
        if matches!(error, Error::Api(_)) { RETRY_AFTER } else { self.ticks.period }
    }
}

fn cached(cache: &Cache, capacity: &Capacity) -> Option<Arc<Capacity>> {
    let cached = cache.read().capacities().get(capacity.metadata.name.as_deref()?)?.clone();
    (cached.metadata.uid == capacity.metadata.uid).then_some(cached)
}

/// Resolves once the spec or the annotations are no longer those of `capacity`.
async fn edited(cache: &Cache, capacity: &Capacity) {
    let differs = |cached: Arc<Capacity>| {
        let (new, old) = (&cached.metadata, &capacity.metadata);
        new.generation != old.generation || new.annotations != old.annotations
    };
    let mut changes = cache.subscribe();
    while !cached(cache, capacity).is_some_and(differs) {
        let _ = changes.changed().await;
    }
}
