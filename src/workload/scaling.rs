//! What it takes to put a Deployment or a StatefulSet to sleep, and to bring it back.

use serde::{Deserialize, Serialize};

use super::{
    Kind,
    manifest::{Annotations, Manifest},
};
use crate::api::{Labels, dehydration::WorkloadKind, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// The workload's own, not its pods'.
    pub labels: Labels,
    pub generation: i64,
    pub resource_version: Box<str>,
    pub replicas: u32,
    /// 0 until its controller has seen its latest spec.
    pub ready_replicas: u32,
    /// All its pods follow that spec.
    pub is_rolled_out: bool,
    pub deletes_claims: bool,
    /// Where in `managedFields` Overdraft still owns something.
    pub own_entry: Option<usize>,
    annotations: Option<Box<Annotations>>,
}

/// The annotation on a sleeping workload, written together with its zero. Tenants can edit it, and
/// `kubectl rollout undo` drops it or brings an old one back, so the policy's status outranks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SleepNote {
    pub replicas: u32,
    /// The workload's, just before the zero.
    pub generation: i64,
    pub policy_uid: String,
    /// Set by `overdraft wake`, to tell its scaling from a GitOps tool's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wake: bool,
}

impl Scaling {
    pub(super) fn of(manifest: &Manifest) -> Option<Self> {
        let Manifest { metadata, spec, status } = manifest;
        let replicas = spec.replicas?;
        let is_observed = status.observed_generation >= metadata.generation;
        let mut managers = metadata.managed_fields.iter();
        let annotations = metadata.annotations.as_ref();
        Some(Self {
            labels: metadata.labels.clone(),
            generation: metadata.generation,
            resource_version: metadata.resource_version.as_str().into(),
            replicas,
            ready_replicas: if is_observed { status.ready_replicas } else { 0 },
            is_rolled_out: is_observed
                && [status.replicas, status.updated_replicas] == [replicas; 2],
            deletes_claims: spec.persistent_volume_claim_retention_policy.when_scaled == "Delete",
            own_entry: managers.position(|entry| entry.manager == names::SLEEP_MANAGER),
            annotations: annotations
                .filter(|it| **it != Annotations::default())
                .cloned()
                .map(Box::new),
        })
    }

    pub fn has_note(&self) -> bool {
        self.annotations.as_ref().is_some_and(|it| it.dehydrated.is_some())
    }

    /// `None` also if it cannot be read.
    pub fn note(&self) -> Option<SleepNote> {
        let note = serde_json::from_str(self.annotations.as_ref()?.dehydrated.as_ref()?).ok();
        note.filter(|note: &SleepNote| i32::try_from(note.replicas).is_ok())
    }

    /// Whether it is at zero because of the sleep that began at `generation`. If the very next
    /// change made it zero without a note, its user came first.
    pub fn is_dehydrated(&self, generation: i64) -> bool {
        self.replicas == 0 && (self.has_note() || self.generation > generation + 1)
    }

    pub fn wake_at(&self) -> Option<&str> {
        self.annotations.as_ref()?.wake_at.as_deref()
    }

    pub fn is_busy(&self) -> bool {
        self.annotations.as_deref().is_some_and(Annotations::is_busy)
    }
}

impl From<WorkloadKind> for Kind {
    fn from(kind: WorkloadKind) -> Self {
        match kind {
            WorkloadKind::Deployment => Self::Deployment,
            WorkloadKind::StatefulSet => Self::StatefulSet,
        }
    }
}
