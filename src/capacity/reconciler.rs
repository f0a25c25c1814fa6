//! One Capacity's round: book what Prometheus has answered, take up changes, save, and report.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Checkpoint, Controller,
    anomalies::AnomalyLog,
    enforcement::Enforcement,
    events::{self, Note},
    overrides,
    poller::Poller,
    report::{self, Fault, Report},
    runs,
    store::{CheckpointRecord, archive},
    unwatched,
};
use crate::{
    api::{Capacity, capacity::CapacityStatus},
    cluster::{
        Context, RecordError,
        driver::{Next, Reconciler, Round},
        has_code,
    },
    engine::{Millis, Policy},
    runtime::clock,
};

/// The status waits for the archive no longer than this.
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(5);
const UNREADABLE: &str = "CheckpointUnreadable";

pub(super) struct CapacityReconciler {
    controller: Arc<Controller>,
    poller: Poller,
    anomalies: AnomalyLog,
    enforcement: Enforcement,
    loaded: Option<Loaded>,
}

/// The checkpoint in memory, and how it stands to what is stored.
struct Loaded {
    checkpoint: Checkpoint,
    record: CheckpointRecord,
    is_saved: bool,
    /// When the record was last known to be as this replica left it.
    confirmed_at: Millis,
    /// The Events that wait for the next save.
    notes: Vec<Note>,
    save_fault: Option<Fault>,
    archive_fault: Option<Fault>,
}

fn now() -> Millis {
    clock::now().as_millisecond()
}

impl Reconciler for CapacityReconciler {
    type Resource = Capacity;

    async fn reconcile(&mut self, capacity: &Capacity) -> Round<Self> {
        let next_tick = Next::At(self.poller.ticks.latest(now()) + self.poller.ticks.period);
        let (fault, next) = match capacity.spec.policy() {
            Err(error) => (Fault::new("InvalidSpec", error), next_tick),
            Ok(policy) => match self.load(capacity, &policy).await {
                Ok(loaded) => return self.round(loaded, capacity, &policy, next_tick).await,
                Err(error @ RecordError::Unreadable { .. }) => {
                    (Fault::new(UNREADABLE, error), next_tick)
                }
                Err(error) => (Fault::new(report::WRITE_FAILED, error), Next::Retry),
            },
        };
        tracing::warn!(error = fault.message, "cannot reconcile");
        self.poller.reset();
        Round { status: Some(report::without_ledger(capacity, &fault)), next }
    }

    async fn has_news(&mut self) {
        self.poller.has_answer().await;
    }

    fn published(&mut self, old: &Capacity, new: &Capacity) {
        events::announce(&self.controller.context.events, old, new);
    }
}

impl CapacityReconciler {
    pub fn new(controller: Arc<Controller>, capacity: &Capacity) -> Self {
        let timepoint = capacity.spec.timepoint.millis().max(1000);
        let poller = Poller::new(&controller.context, timepoint, controller.settle);
        Self {
            controller,
            poller,
            anomalies: AnomalyLog::default(),
            enforcement: Enforcement::default(),
            loaded: None,
        }
    }

    async fn load(&mut self, capacity: &Capacity, policy: &Policy) -> Result<Loaded, RecordError> {
        if let Some(loaded) = self.loaded.take() {
            return Ok(loaded);
        }
        let context = &self.controller.context;
        let _turn = context.api_turns.acquire().await;
        let (record, stored) = CheckpointRecord::load(&context.cluster, capacity).await?;
        let (uid, mut notes) = (capacity.uid().unwrap_or_default(), Vec::new());
        let is_saved = stored.as_ref().is_some_and(|checkpoint| checkpoint.uid == uid);
        let mut checkpoint = match stored {
            None => Checkpoint::new(policy, now()),
            Some(checkpoint) if is_saved => {
                self.poller.watched_since = now();
                checkpoint
            }
            Some(mut checkpoint) => {
                checkpoint.resume(policy, now());
                notes.push(events::resumed(&checkpoint));
                checkpoint
            }
        };
        (checkpoint.uid, checkpoint.timepoint) = (uid, Some(policy.timepoint));
        let (confirmed_at, save_fault, archive_fault) = (now(), None, None);
        Ok(Loaded { checkpoint, record, is_saved, confirmed_at, notes, save_fault, archive_fault })
    }

    async fn round(
        &mut self,
        mut loaded: Loaded,
        capacity: &Capacity,
        policy: &Policy,
        next_tick: Next,
    ) -> Round<Self> {
        let (controller, name) = (self.controller.clone(), capacity.name_any());
        let (context, checkpoint) = (&controller.context, &mut loaded.checkpoint);
        self.enforcement.check(context, &name);
        checkpoint.account.adopt(policy);
        if is_ahead_of_time(checkpoint) {
            loaded.notes.push(events::rewound(checkpoint));
            checkpoint.rewind(policy, now());
            loaded.is_saved = false;
            self.poller.reset();
        }
        let booked = self.poller.book(checkpoint, capacity, policy, &context.cache);
        loaded.notes.extend(self.anomalies.record(&controller.anomalies, &name, &booked));
        // A read in progress may have asked only about the members of its time.
        let members_changed =
            !self.poller.is_reading() && update_members(checkpoint, context, &name);
        let is_urgent =
            overrides::apply(checkpoint, capacity, policy, &mut loaded.notes) || members_changed;
        self.poller.read_if_due(checkpoint, capacity, policy, &context.cache, now());

        loaded.is_saved &= !is_urgent && booked.timepoints + booked.late_timepoints == 0;
        if loaded.is_saved && loaded.confirmed_at + 2 * self.poller.ticks.period < now() {
            // No timepoint is closing, so no save would notice that the record has gone.
            let _turn = context.api_turns.acquire().await;
            loaded.is_saved = !loaded.record.has_changed(&context.cluster).await;
            loaded.confirmed_at = now();
        }
        let mut status = self.status(&loaded, capacity, policy);
        if !loaded.is_saved {
            let is_routine =
                !is_urgent && !booked.is_behind && report::is_routine(capacity, &status);
            let own_moment = self.own_moment(&name);
            if is_routine && now() < own_moment {
                self.loaded = Some(loaded);
                return Round { status: None, next: Next::At(own_moment) };
            }
            if loaded.save(context, capacity).await.is_err() {
                self.poller.reset();
                return Round { status: None, next: Next::At(now() + 100) };
            }
            status = self.status(&loaded, capacity, policy);
        }
        let next = if loaded.is_saved { next_tick } else { Next::Retry };
        self.loaded = Some(loaded);
        Round { status: Some(status), next }
    }

    /// Spreads the Capacities' routine writes over the first third of a period.
    fn own_moment(&self, capacity: &str) -> Millis {
        let ticks = self.poller.ticks;
        let offset = xxh3_64(capacity.as_bytes()) % (ticks.period / 3).unsigned_abs();
        ticks.latest(now()) + offset as Millis
    }

    fn status(&self, loaded: &Loaded, capacity: &Capacity, policy: &Policy) -> CapacityStatus {
        let trimmed = loaded.record.left_out.map(|what| {
            Fault::new(
                "CheckpointTrimmed",
                format!("The checkpoint is too large, and is saved without {what}"),
            )
        });
        let unreadable = self.controller.records.fault_of(&capacity.name_any());
        let is_clock_behind =
            clock::of_api_server().is_some_and(|it| now() + clock::MAX_SKEW < it.as_millisecond());
        let report = Report {
            is_clock_behind,
            capacity,
            policy,
            metrics: self.poller.health.as_ref(),
            save_fault: loaded.save_fault.as_ref(),
            enforcement: &self.enforcement,
            record_fault: loaded.archive_fault.clone().or(trimmed).or(unreadable),
        };
        report.status(&loaded.checkpoint, &self.controller.context.cache.read(), clock::now())
    }
}

impl Drop for CapacityReconciler {
    fn drop(&mut self) {
        let Controller { context, anomalies, .. } = &*self.controller;
        anomalies.retain(|name| context.cache.read().capacities().contains_key(name));
    }
}

/// Someone else has written the checkpoint, or may have, so it must be loaded again.
struct Superseded;

impl Loaded {
    /// Any other failure is only noted: enforcement goes on from memory until a save succeeds.
    async fn save(&mut self, context: &Context, capacity: &Capacity) -> Result<(), Superseded> {
        let (cluster, name) = (&context.cluster, capacity.name_any());
        let _turn = context.api_turns.acquire().await;
        if !context.term.is_current() {
            return Err(Superseded);
        }
        self.checkpoint.runs = runs::collect(&context.cache.read(), &name);
        self.checkpoint.bookmarks =
            unwatched::bookmarks(&self.checkpoint, capacity, &context.cache.read(), now());
        match self.record.save(cluster, &self.checkpoint).await {
            Ok(()) => (self.is_saved, self.confirmed_at, self.save_fault) = (true, now(), None),
            Err(RecordError::Api(error)) if has_code(&error, 409) => {
                let damage = self.record.damage(cluster).await.ok_or(Superseded)?;
                self.save_fault = Some(Fault::new(UNREADABLE, damage));
                return Ok(());
            }
            Err(error) => {
                tracing::warn!(%error, "cannot save the checkpoint");
                self.save_fault = Some(Fault::new(report::WRITE_FAILED, error));
                return Ok(());
            }
        }
        for note in self.notes.drain(..) {
            note.publish(&context.events, capacity.object_ref(&()));
        }
        let archived = timeout(ARCHIVE_TIMEOUT, async {
            while let Some(totals) = self.checkpoint.unarchived.last() {
                archive::store(cluster, &name, totals).await.map_err(|error| error.to_string())?;
                self.checkpoint.unarchived.pop();
            }
            Ok(())
        });
        let cause = archived.await.unwrap_or(Err("the API server is slow".to_owned())).err();
        self.archive_fault = cause.map(|cause| {
            Fault::new(
                "ArchiveFailed",
                format!("Totals stay in the checkpoint until they can be archived: {cause}"),
            )
        });
        Ok(())
    }
}

/// By both clocks: if only one has fallen behind, the ledger would book the same time again.
fn is_ahead_of_time(checkpoint: &Checkpoint) -> bool {
    let later = clock::of_api_server().map(|server| server.max(Timestamp::now()));
    later.is_some_and(|now| {
        now.as_millisecond() + clock::MAX_SKEW < checkpoint.account.closed_until()
    })
}

/// Returns whether they changed.
fn update_members(checkpoint: &mut Checkpoint, context: &Context, capacity: &str) -> bool {
    let state = context.cache.read();
    let members: BTreeMap<String, Millis> = state
        .members_of(capacity)
        .map(|(name, namespace)| (name.to_owned(), namespace.creation_timestamp.as_millisecond()))
        .collect();
    let moved_at = |name: &str| state.namespaces().get(name)?.moved_at;
    checkpoint.metering.set_members(&members, moved_at, checkpoint.account.closed_until(), now())
}
