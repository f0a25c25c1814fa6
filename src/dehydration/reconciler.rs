//! One policy's rounds. A round in which nothing has changed sends no request to the API server.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tokio::sync::watch::Receiver;

use super::{
    Controller, events,
    measurements::{Measurements, debt_percent},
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
        driver::{Next, Reconciler, Round},
        owned::{self, Owned, Rollout},
    },
    engine::Millis,
};

const ROUND: Millis = 1000;
const READ_AT_LEAST_EVERY: Millis = 15_000;
const RETRY_WAKER_AFTER: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct PolicyReconciler {
    controller: Arc<Controller>,
    owned: Arc<Owned>,
    latest: Receiver<Arc<DehydrationPolicy>>,
    measurements: Measurements,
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
        let has_fresh_samples = self.read_if_due(policy, period).await;
        let now = Timestamp::now();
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
        let next_second = (Timestamp::now().as_millisecond() / ROUND + 1) * ROUND;
        Round { status: Some(status), next: Next::At(next_second) }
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
            last_read: None,
            memories: HashMap::new(),
            waker_seen: Timestamp::now(),
            waker_fault: None,
            retry_waker_at: Timestamp::MIN,
        }
    }

    async fn read_if_due(&mut self, policy: &DehydrationPolicy, period: Millis) -> bool {
        let now = Timestamp::now().as_millisecond();
        let current = ReadPeriod { index: now / period, generation: policy.metadata.generation };
        let is_due = self.last_read.replace(current) != Some(current);
        if is_due {
            self.measurements
                .read(&self.controller.context.prometheus, policy, now - now % ROUND)
                .await;
        }
        is_due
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
