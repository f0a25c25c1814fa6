//! One policy's rounds. A round in which nothing has changed sends no request to the API server.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tokio::{sync::watch::Receiver, time::timeout};

use super::{
    Controller, events,
    measurements::{Measurements, Samples, debt_percent},
    objects,
    phase::LeaderMemory,
    report::PolicyReport,
    round::PolicyRound,
    survey::{Survey, survey},
    wakers::Wakers,
};
use crate::{
    api::DehydrationPolicy,
    cluster::{
        SideTask,
        driver::{Next, Reconciler, Round},
        owned::{self, Owned, Rollout},
    },
    engine::Millis,
    prometheus,
    runtime::clock,
};

const ROUND: Millis = 1000;
const READ_AT_LEAST_EVERY: Millis = 15_000;
const FIRST_ANSWER: Duration = Duration::from_secs(2);
const RETRY_WAKER_AFTER: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct PolicyReconciler {
    controller: Arc<Controller>,
    owned: Arc<Owned>,
    latest: Receiver<Arc<DehydrationPolicy>>,
    measurements: Measurements,
    read: SideTask<Result<Samples, prometheus::Error>>,
    last_read: Option<ReadPeriod>,
    /// By the workload's UID.
    memories: HashMap<String, LeaderMemory>,
    waker_seen: Timestamp,
    /// Why the waker's objects could not be written. The sleep of workloads goes on meanwhile.
    waker_fault: Option<owned::Error>,
    retry_waker_at: Timestamp,
}

/// Prometheus is read once in each period, and again when the spec changes.
#[derive(Clone, Copy, PartialEq)]
struct ReadPeriod {
    index: i64,
    generation: Option<i64>,
}

impl Reconciler for PolicyReconciler {
    type Resource = DehydrationPolicy;

    async fn reconcile(&mut self, policy: &DehydrationPolicy) -> Round<Self> {
        let period = (policy.spec.min_idle.millis() / 4).clamp(ROUND, READ_AT_LEAST_EVERY);
        if self.read_if_due(policy, period) {
            // So that the first status after a start or an edit does not say that series are missing.
            let _ = timeout(FIRST_ANSWER, self.read.finished()).await;
        }
        let has_fresh_samples =
            self.read.take_result().map(|read| self.measurements.update(read)).is_some();
        let now = clock::now();
        let (mut survey, debt_percent) = {
            let view = self.controller.context.cache.read();
            let capacity = view.capacity_of(&policy.namespace().unwrap_or_default());
            (survey(&view, policy, now), capacity.and_then(|it| debt_percent(it)))
        };
        let rollout = self.ensure_waker(policy, &survey, now).await;
        // Pods of that name are another's, such as those of a deleted policy that still hand over.
        if matches!(self.waker_fault, Some(owned::Error::NameTaken { .. })) {
            survey.wakers.clear();
        }
        if !survey.wakers.is_empty() {
            self.waker_seen = now;
        }

        let round = PolicyRound {
            policy,
            survey: &survey,
            wakers: Wakers { http: &self.controller.http, addresses: &survey.wakers },
            waker_seen: self.waker_seen,
            measurements: &self.measurements,
            has_fresh_samples,
            debt_percent,
            queue: &self.controller.queue,
            recheck_after: SignedDuration::from_millis(4 * period),
            now,
        };
        let report = PolicyReport {
            policy,
            survey: &survey,
            waker: self.waker_fault.as_ref().map_or(Ok(&rollout), Err),
            prometheus_fault: self.measurements.fault.as_ref(),
        };
        let status = report.status(round.run(&mut self.memories).await);
        self.controller.metrics.show(policy);
        // On the second, so that policies that ask Prometheus the same share one query.
        let next_second = (clock::now().as_millisecond() / ROUND + 1) * ROUND;
        Round { status: Some(status), next: Next::At(next_second) }
    }

    async fn has_news(&mut self) {
        self.read.finished().await;
    }

    fn published(&mut self, old: &DehydrationPolicy, new: &DehydrationPolicy) {
        let Controller { context, metrics, .. } = &*self.controller;
        events::announce(&context.events, old, new);
        metrics.count(old, new);
        metrics.show(new);
    }
}

impl PolicyReconciler {
    pub fn new(
        controller: Arc<Controller>,
        owned: Arc<Owned>,
        latest: Receiver<Arc<DehydrationPolicy>>,
    ) -> Self {
        Self {
            controller,
            owned,
            latest,
            measurements: Measurements::default(),
            read: SideTask::default(),
            last_read: None,
            memories: HashMap::new(),
            waker_seen: clock::now(),
            waker_fault: None,
            retry_waker_at: Timestamp::MIN,
        }
    }

    /// Returns whether it has started the first read for this spec.
    fn read_if_due(&mut self, policy: &DehydrationPolicy, period: Millis) -> bool {
        let (now, generation) = (clock::now().as_millisecond(), policy.metadata.generation);
        let current = ReadPeriod { index: now / period, generation };
        let is_first = self.last_read.is_none_or(|last| last.generation != generation);
        if is_first || (self.last_read != Some(current) && !self.read.is_started()) {
            let client = self.controller.context.prometheus.clone();
            self.read = SideTask::start(self.measurements.read(client, policy, now - now % ROUND));
            self.last_read = Some(current);
        }
        is_first
    }

    async fn ensure_waker(
        &mut self,
        policy: &DehydrationPolicy,
        survey: &Survey,
        now: Timestamp,
    ) -> Rollout {
        if now < self.retry_waker_at {
            return Rollout::default();
        }
        self.waker_fault = None;
        let image = &self.controller.waker_image;
        objects::ensure(&self.owned, policy, survey, image).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot make the waker's objects");
            (self.waker_fault, self.retry_waker_at) = (Some(error), now + RETRY_WAKER_AFTER);
            Rollout::default()
        })
    }
}

impl Drop for PolicyReconciler {
    fn drop(&mut self) {
        let policy = self.latest.borrow();
        self.controller.queue.lock().withdraw(&policy.uid().unwrap_or_default());
        self.controller.metrics.forget(&policy);
    }
}
