//! What it takes to put a Deployment or a StatefulSet to sleep, and to bring it back.

use super::{Kind, manifest::Manifest};
use crate::api::{
    Labels,
    dehydration::{Sleep, SleepNote, WorkloadKind},
    names::{self, Annotations},
};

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

/// What has become of a workload's size since a sleep saved it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SizeChange {
    #[default]
    Unchanged,
    /// At zero, with Overdraft's note.
    Dehydrated,
    /// Overdraft scaled it to zero, and a later edit dropped the note.
    NoteLost,
    /// Its user scaled it to zero before Overdraft did.
    ZeroedByUser,
    /// Edited or scaled up, by `overdraft wake`.
    WakeRequested,
    /// Edited or scaled up, by a waker or by anything else.
    ScaledUp,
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

    pub fn change_since(&self, Sleep { generation, .. }: Sleep) -> SizeChange {
        let is_requested = || self.note().is_some_and(|it| it.wake && it.generation == generation);
        match self.replicas {
            0 if self.has_note() => SizeChange::Dehydrated,
            _ if self.generation == generation => SizeChange::Unchanged,
            // Overdraft's zero is the very next generation, and comes with the note.
            0 if self.generation > generation + 1 => SizeChange::NoteLost,
            0 => SizeChange::ZeroedByUser,
            _ if is_requested() => SizeChange::WakeRequested,
            _ => SizeChange::ScaledUp,
        }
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
