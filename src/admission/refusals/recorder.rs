//! Collects refusals in memory and writes them in batches, so that recording never slows an answer
//! and a flood of refusals is not a flood of writes.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use prometheus::CounterVec;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{MAX_ROWS, Refusals};
use crate::{
    admission::waiting,
    api::{
        Capacity,
        refusal::{Attempts, Refusal, RefusalOutcome},
    },
    cluster::{Cache, Cluster, Events, Severity},
    runtime::metrics::{self, Registry},
    workload::Kind,
};

const FLUSH_EVERY: Duration = Duration::from_secs(2);
const EVENT_PERIOD: Duration = Duration::from_secs(60);
const EVENTS_PER_NAMESPACE: usize = 10;
const EVENTS_PER_FLUSH: usize = 20;

struct Pending {
    capacity: Arc<Capacity>,
    /// With the message that the client last got.
    rows: HashMap<Refusal, (Attempts, String)>,
}

pub struct Recorder {
    pending: Mutex<HashMap<String, Pending>>,
    counter: CounterVec,
}

impl Recorder {
    pub fn new(registry: &Registry) -> Result<Self, metrics::Error> {
        let help = "New work that was refused or held, or would have been but for Audit mode";
        let counter = registry.counter(
            "refusals_total",
            help,
            &["capacity", "class", "reason", "outcome"],
        )?;
        Ok(Self { pending: Mutex::default(), counter })
    }

    pub fn record(
        &self,
        capacity: &Arc<Capacity>,
        refusal: Refusal,
        message: &str,
        now: Timestamp,
    ) {
        let name = capacity.name_any();
        let labels = [&name, refusal.class.name(), refusal.reason.name(), refusal.outcome.name()];
        self.counter.with_label_values(&labels).inc();

        let attempt = Attempts { first: now, last: now, count: 1 };
        let mut pending = self.pending.lock();
        let new = || Pending { capacity: capacity.clone(), rows: HashMap::new() };
        let rows = &mut pending.entry(name).or_insert_with(new).rows;
        match rows.entry(refusal) {
            Entry::Occupied(mut row) => row.get_mut().0.add(attempt),
            Entry::Vacant(row) => drop(row.insert((attempt, message.to_owned()))),
        }
        if rows.len() >= 2 * MAX_ROWS {
            // Only the newest would be stored anyway.
            let mut times: Vec<Timestamp> =
                rows.values().map(|(attempts, _)| attempts.last).collect();
            let median = *times.select_nth_unstable(MAX_ROWS - 1).1;
            rows.retain(|_, (attempts, _)| attempts.last > median);
        }
    }

    /// Flushes until `stop`, and once more.
    pub async fn run(
        &self,
        cluster: &Cluster,
        cache: &Cache,
        events: &Events,
        stop: &CancellationToken,
    ) {
        let mut unsaved: HashMap<Option<String>, (Arc<Capacity>, Refusals)> = HashMap::new();
        let mut announcer = Announcer::default();
        loop {
            let is_last = stop.run_until_cancelled(tokio::time::sleep(FLUSH_EVERY)).await.is_none();
            announcer.start_flush();
            metrics::retain(&self.counter, "capacity", |it| {
                cache.read().capacities().contains_key(it)
            });
            let failed_before: Vec<_> = unsaved.keys().cloned().collect();
            let batches = std::mem::take(&mut *self.pending.lock());
            for Pending { capacity, rows } in batches.into_values() {
                for (refusal, (attempts, message)) in &rows {
                    log(&capacity, refusal, attempts);
                    announcer.announce(events, refusal, message);
                }
                let (_, refusals) =
                    unsaved.entry(capacity.uid()).or_insert((capacity, Refusals::default()));
                refusals
                    .merge(rows.into_iter().map(|(refusal, (attempts, _))| (refusal, attempts)));
            }
            for (uid, (capacity, refusals)) in std::mem::take(&mut unsaved) {
                if let Err(error) = refusals.save(cluster, &capacity).await {
                    tracing::warn!(capacity = capacity.name_any(), %error, "cannot store refusals");
                    if !failed_before.contains(&uid) {
                        let note =
                            format!("Refusals wait in memory until they can be stored: {error}");
                        events.publish(
                            capacity.object_ref(&()),
                            Severity::Warning,
                            "RefusalsNotStored",
                            &note,
                        );
                    }
                    unsaved.insert(uid, (capacity, refusals));
                }
            }
            if is_last {
                return;
            }
        }
    }
}

fn log(capacity: &Capacity, refusal: &Refusal, attempts: &Attempts) {
    let Refusal { namespace, user, kind, name, class, reason, outcome, operation } = refusal;
    let (capacity, outcome, count) = (capacity.name_any(), outcome.name(), attempts.count);
    tracing::info!(capacity, namespace, user, kind, name, %class, %reason, outcome, operation, count, "refusal");
}

/// Tells tenants of their refusals, within limits.
#[derive(Default)]
struct Announcer {
    period_start: Option<Instant>,
    /// By namespace: the operations announced in this period.
    announced: HashMap<String, Vec<String>>,
    in_this_flush: usize,
}

impl Announcer {
    fn start_flush(&mut self) {
        self.in_this_flush = 0;
        if self.period_start.is_none_or(|start| start.elapsed() >= EVENT_PERIOD) {
            *self = Self { period_start: Some(Instant::now()), ..Self::default() };
        }
    }

    fn announce(&mut self, events: &Events, refusal: &Refusal, message: &str) {
        // `waiting` tells of the others, once they have a UID.
        if refusal.outcome == RefusalOutcome::Held && refusal.kind != Kind::Job.name() {
            return;
        }
        let announced = self.announced.entry(refusal.namespace.clone()).or_default();
        let is_full =
            announced.len() >= EVENTS_PER_NAMESPACE || self.in_this_flush >= EVENTS_PER_FLUSH;
        if is_full || announced.contains(&refusal.operation) {
            return;
        }
        announced.push(refusal.operation.clone());
        self.in_this_flush += 1;
        let regarding = waiting::reference(&refusal.kind, &refusal.namespace, &refusal.name);
        events.publish(regarding, Severity::Warning, refusal.outcome.event_reason(), message);
    }
}
