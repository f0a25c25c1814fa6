//! The status that a round leads to.

use super::{round::RoundResult, survey::Survey};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{DehydrationPolicyStatus, MAX_WORKLOADS, WorkloadState, WorkloadStatus},
    },
    cluster::{
        owned::{self, Rollout},
        status::Conditions,
    },
    prometheus,
};

/// Memory never stands still, and each change of the status is a write.
const THRESHOLD_TOLERANCE: f64 = 0.02;

pub(super) struct PolicyReport<'a> {
    pub policy: &'a DehydrationPolicy,
    pub survey: &'a Survey,
    pub waker: Result<&'a Rollout, &'a owned::Error>,
    pub prometheus_fault: Option<&'a prometheus::Error>,
}

impl PolicyReport<'_> {
    pub fn status(&self, round: RoundResult) -> DehydrationPolicyStatus {
        let RoundResult { workloads, threshold, unmeasured } = round;
        let generation = self.policy.metadata.generation;
        let previous = self.policy.status.as_ref();
        let mut conditions =
            Conditions::new(previous.map_or(&[], |it| &it.conditions), &self.policy.metadata);
        if let Err(error) = self.waker {
            conditions.set("Ready", false, error.reason(), &error.to_string());
        } else if self.survey.anchor.is_none() {
            let message = "The waker waits for its EndpointSlice, which a quota may be refusing.";
            conditions.set("Ready", false, "WakerNotReady", message);
        } else if self.survey.wakers.is_empty() {
            let failure = self.waker.ok().and_then(|rollout| rollout.failure.as_deref());
            let message = failure.unwrap_or("The waker has no ready pod.");
            conditions.set("Ready", false, "WakerNotReady", message);
        } else if self.survey.is_partial {
            let message = format!("It follows only {MAX_WORKLOADS} workloads; split the policy.");
            conditions.set("Ready", false, "TooManyWorkloads", &message);
        } else {
            conditions.set("Ready", true, "WakerReady", "The waker is ready.");
        }
        match (self.prometheus_fault, unmeasured) {
            (Some(fault), _) => {
                conditions.set("MetricsAvailable", false, fault.reason(), &fault.to_string());
            }
            (None, Some(criterion)) => {
                let message =
                    format!("criteria.{criterion} has no series, and exerts no pressure.");
                conditions.set("MetricsAvailable", false, "NoSeries", &message);
            }
            (None, None) => {
                conditions.set("MetricsAvailable", true, "Reading", "Prometheus answers.")
            }
        }

        let seconds = (threshold / 1000.0).ceil();
        let is_near = |shown: &i64| (*shown as f64 - seconds).abs() < seconds * THRESHOLD_TOLERANCE;
        let same_spec = previous.filter(|it| Some(it.observed_generation) == generation);
        let shown = same_spec.map(|it| it.threshold_seconds).filter(is_near);
        let in_state = |state| workloads.iter().filter(move |it| it.state == state);
        DehydrationPolicyStatus {
            observed_generation: generation.unwrap_or_default(),
            threshold_seconds: shown.unwrap_or(seconds as i64),
            freed_memory_mib: in_state(WorkloadState::Dehydrated)
                .filter_map(|it| it.freed_memory_mib)
                .sum(),
            selected: workloads.len() as i64,
            dehydrated: in_state(WorkloadState::Dehydrated).count() as i64,
            blocked: in_state(WorkloadState::Blocked).count() as i64,
            conditions: conditions.finish(),
            workloads,
        }
    }
}

/// The workloads whose state or reason is new.
pub(super) fn changed<'a>(
    before: &DehydrationPolicy,
    after: &'a DehydrationPolicy,
) -> impl Iterator<Item = &'a WorkloadStatus> {
    after.workloads().iter().filter(|new| {
        before
            .workload(&new.uid)
            .is_none_or(|old| (old.state, &old.reason) != (new.state, &new.reason))
    })
}
