//! One policy's loop. A round in which nothing has changed sends no request to the API server.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use kube::{Api, ResourceExt};
use tokio::{
    sync::watch::Receiver,
    time::{sleep, timeout},
};

use super::{
    Controller, events,
    memory::Memory,
    objects,
    report::Report,
    round::Round,
    senses::{Senses, debt_percent},
    sleeping::Sleeping,
    survey::{Survey, survey},
    wakers::Wakers,
};
use crate::{
    api::{DehydrationPolicy, dehydration::DehydrationPolicyStatus},
    cluster::{
        describe, has_code,
        owned::{self, Owned, Rollout},
        status,
    },
    engine::Millis,
};

const ROUND: Millis = 1000;
const READ_AT_LEAST_EVERY: Millis = 15_000;
const RETRY_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Reconciler {
    controller: Arc<Controller>,
    owned: Arc<Owned>,
    latest: Receiver<Arc<DehydrationPolicy>>,
    senses: Senses,
    /// The moment that Prometheus was last asked about, and for which generation of the spec.
    last_read: (Millis, Option<i64>),
    memories: HashMap<String, Memory>,
    waker_seen: Timestamp,
    /// How writing the waker's objects last failed, and when to try again.
    waker_fault: Option<(owned::Error, Timestamp)>,
}

impl Reconciler {
    pub fn new(
        controller: Arc<Controller>,
        owned: Arc<Owned>,
        latest: Receiver<Arc<DehydrationPolicy>>,
    ) -> Self {
        Self {
            controller,
            owned,
            latest,
            senses: Senses::default(),
            last_read: (0, None),
            memories: HashMap::new(),
            waker_seen: Timestamp::now(),
            waker_fault: None,
        }
    }

    pub async fn run(mut self) {
        loop {
            let policy = self.latest.borrow().clone();
            if self.controller.context.term.is_current() {
                let status = self.reconcile(&policy).await;
                if let Err(error) = self.publish(&policy, status).await {
                    tracing::warn!(error = describe(&error), "cannot write the status");
                    sleep(RETRY_AFTER).await;
                }
            }
            // On the second, so that policies that ask Prometheus the same share one query.
            let until_next = ROUND - Timestamp::now().as_millisecond() % ROUND;
            sleep(Duration::from_millis(until_next.unsigned_abs() + 1)).await;
        }
    }

    async fn reconcile(&mut self, policy: &DehydrationPolicy) -> DehydrationPolicyStatus {
        let controller = self.controller.clone();
        let period = (policy.spec.min_idle.millis() / 4).clamp(ROUND, READ_AT_LEAST_EVERY);
        let has_fresh_samples = self.read_if_due(policy, period).await;
        let now = Timestamp::now();
        let (mut survey, debt) = {
            let state = controller.context.cache.read();
            let capacity = state.capacity_of(&policy.namespace().unwrap_or_default());
            (survey(&state, policy, now), capacity.and_then(|it| debt_percent(it)))
        };
        let rollout = self.ensure_waker(policy, &survey, now).await;
        // Pods of that name are another's, such as those of a deleted policy that still hand over.
        if matches!(self.waker_fault, Some((owned::Error::NameTaken { .. }, _))) {
            survey.wakers.clear();
        }
        if !survey.wakers.is_empty() {
            self.waker_seen = now;
        }

        let wakers = Wakers { http: &controller.http, addresses: &survey.wakers };
        let round = Round {
            policy,
            survey: &survey,
            sleeping: Sleeping {
                spec: &policy.spec,
                wakers: &wakers,
                waker_seen: self.waker_seen,
                now,
            },
            senses: &self.senses,
            has_fresh_samples,
            debt,
            board: &controller.board,
            recheck_after: SignedDuration::from_millis(4 * period),
            now,
        };
        let outcome = round.run(&mut self.memories).await;
        let report = Report {
            policy,
            survey: &survey,
            waker: self.waker_fault.as_ref().map_or(Ok(&rollout), |(error, _)| Err(error)),
            prometheus_fault: self.senses.fault.as_ref(),
        };
        report.status(outcome)
    }

    async fn read_if_due(&mut self, policy: &DehydrationPolicy, period: Millis) -> bool {
        let now = Timestamp::now().as_millisecond();
        let (last, generation) = self.last_read;
        if last / period == now / period && generation == policy.metadata.generation {
            return false;
        }
        self.last_read = (now, policy.metadata.generation);
        self.senses.read(&self.controller.context.prometheus, policy, now - now % ROUND).await;
        true
    }

    async fn ensure_waker(
        &mut self,
        policy: &DehydrationPolicy,
        survey: &Survey,
        now: Timestamp,
    ) -> Rollout {
        if self.waker_fault.as_ref().is_some_and(|(_, retry_at)| now < *retry_at) {
            return Rollout::default();
        }
        self.waker_fault = None;
        let image = &self.controller.waker_image;
        objects::ensure(&self.owned, policy, survey, image).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot make the waker's objects");
            self.waker_fault = Some((error, now + RETRY_AFTER));
            Rollout::default()
        })
    }

    async fn publish(
        &mut self,
        policy: &DehydrationPolicy,
        status: DehydrationPolicyStatus,
    ) -> Result<(), kube::Error> {
        let Controller { context, metrics, .. } = &*self.controller;
        if policy.status.as_ref() == Some(&status) {
            metrics.show(policy);
            return Ok(());
        }
        let namespace = policy.namespace().unwrap_or_default();
        let api = Api::namespaced(context.cluster.client.clone(), &namespace);
        match status::write(&api, policy, &status).await {
            Ok(written) => {
                events::announce(&context.events, policy, &written);
                metrics.count(policy, &written);
                metrics.show(&written);
            }
            Err(error) if has_code(&error, 409) => {}
            Err(error) => return Err(error),
        }
        // The next round must start from what was written.
        let is_newer =
            |it: &Arc<DehydrationPolicy>| it.resource_version() != policy.resource_version();
        drop(timeout(RETRY_AFTER, self.latest.wait_for(is_newer)).await);
        Ok(())
    }
}

impl Drop for Reconciler {
    fn drop(&mut self) {
        let policy = self.latest.borrow();
        self.controller.board.withdraw(&policy.uid().unwrap_or_default());
        self.controller.metrics.forget(&policy);
    }
}
