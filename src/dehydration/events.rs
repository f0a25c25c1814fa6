//! The Events of a policy and of its workloads.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Resource, ResourceExt};

use super::{block::Blocker, phase::WAKE_TIMEOUT, report::changed};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{WorkloadState, WorkloadStatus},
    },
    cluster::{Events, Severity, status},
};

/// Tells of what changed between two versions of a policy, on the workloads themselves.
pub(super) fn announce(events: &Events, before: &DehydrationPolicy, after: &DehydrationPolicy) {
    let conditions =
        |policy: &DehydrationPolicy| policy.status.clone().unwrap_or_default().conditions;
    // Every new policy waits a moment for its waker.
    let watched: &[_] = match before.status {
        Some(_) => &[("Ready", true), ("MetricsAvailable", true)],
        None => &[("MetricsAvailable", true)],
    };
    let (old, new) = (conditions(before), conditions(after));
    status::announce(events, &after.object_ref(&()), &old, &new, watched);
    for workload in changed(before, after) {
        let Some((severity, reason, note)) = event(after, workload) else { continue };
        let regarding = ObjectReference {
            api_version: Some("apps/v1".into()),
            kind: Some(format!("{:?}", workload.kind)),
            namespace: after.namespace(),
            name: Some(workload.name.clone()),
            uid: Some(workload.uid.clone()),
            ..ObjectReference::default()
        };
        events.publish(regarding, severity, reason, &note);
    }
}

fn event<'a>(
    policy: &DehydrationPolicy,
    workload: &'a WorkloadStatus,
) -> Option<(Severity, &'a str, String)> {
    let (name, reason) = (policy.name_any(), &*workload.reason);
    let replicas = workload.replicas.unwrap_or_default();
    // The other blocks come and go in normal work, or would be told again at each new attempt.
    let needs_a_person = [Blocker::InvalidWakeAt(String::new()), Blocker::ScaledUpRepeatedly];
    Some(match workload.state {
        WorkloadState::Dehydrated => {
            let note = format!("Policy {name} scales it from {replicas} to 0: it is idle");
            (Severity::Normal, "Dehydrated", note)
        }
        WorkloadState::Rehydrating if reason == WAKE_TIMEOUT => {
            let timeout = policy.spec.wake_timeout;
            let note = format!(
                "Not ready within the wakeTimeout of {timeout}; held connections were closed"
            );
            (Severity::Warning, reason, note)
        }
        WorkloadState::Rehydrating => {
            (Severity::Normal, "Rehydrating", format!("Waking: {reason}"))
        }
        WorkloadState::Blocked if needs_a_person.iter().any(|block| block.reason() == reason) => (
            Severity::Warning,
            reason,
            format!("Policy {name} keeps it awake: {}", workload.message),
        ),
        WorkloadState::Blocked | WorkloadState::Active | WorkloadState::Idle => return None,
    })
}
