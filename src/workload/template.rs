//! What is remembered of an object that makes pods from a template.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Scaling,
    manifest::{Manifest, Metadata},
};
use crate::api::Labels;

/// The kinds whose controllers are part of Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Job,
    CronJob,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    ReplicationController,
    HorizontalPodAutoscaler,
}

impl Kind {
    const TABLE: [(Self, &str, &str, &str); 9] = [
        (Self::Pod, "Pod", "", "pods"),
        (Self::Job, "Job", "batch", "jobs"),
        (Self::CronJob, "CronJob", "batch", "cronjobs"),
        (Self::Deployment, "Deployment", "apps", "deployments"),
        (Self::ReplicaSet, "ReplicaSet", "apps", "replicasets"),
        (Self::StatefulSet, "StatefulSet", "apps", "statefulsets"),
        (Self::DaemonSet, "DaemonSet", "apps", "daemonsets"),
        (Self::ReplicationController, "ReplicationController", "", "replicationcontrollers"),
        (
            Self::HorizontalPodAutoscaler,
            "HorizontalPodAutoscaler",
            "autoscaling",
            "horizontalpodautoscalers",
        ),
    ];

    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    pub fn group(self) -> &'static str {
        Self::TABLE[self as usize].2
    }

    pub fn plural(self) -> &'static str {
        Self::TABLE[self as usize].3
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn of_resource(group: &str, plural: &str) -> Option<Self> {
        Self::TABLE.iter().find(|row| (row.2, row.3) == (group, plural)).map(|row| row.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum OwnerRef {
    BuiltIn {
        kind: Kind,
        name: Box<str>,
    },
    /// Any other controller's object. `id` stands for its UID.
    Custom {
        kind: Box<str>,
        id: u64,
    },
}

impl OwnerRef {
    /// The controlling owner, or else the first.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let references = &metadata.owner_references;
        let owner = references.iter().find(|owner| owner.controller).or(references.first())?;
        let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
        let Some(kind) = Kind::named(&owner.kind).filter(|kind| kind.group() == group) else {
            return Some(Self::Custom {
                kind: owner.kind.as_str().into(),
                id: xxh3_64(owner.uid.as_bytes()),
            });
        };
        // A Deployment names its ReplicaSets after itself, which saves caching them all.
        let hash = metadata.labels.get("pod-template-hash").filter(|_| kind == Kind::ReplicaSet);
        Some(match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
            Some(name) => Self::BuiltIn { kind: Kind::Deployment, name: name.into() },
            None => Self::BuiltIn { kind, name: owner.name.as_str().into() },
        })
    }

    pub fn kind(&self) -> &str {
        match self {
            Self::BuiltIn { kind, .. } => kind.name(),
            Self::Custom { kind, .. } => kind,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub uid: Box<str>,
    pub created: Timestamp,
    pub owner: Option<OwnerRef>,
    /// The labels of its pods.
    pub labels: Labels,
    pub suspended: bool,
    pub held: bool,
    /// The reason that a CronJob is marked with.
    pub refused: Option<Box<str>>,
    /// Present if it has replicas.
    pub scaling: Option<Box<Scaling>>,
}

impl From<Manifest> for Workload {
    fn from(manifest: Manifest) -> Self {
        Self {
            created: manifest.metadata.creation_timestamp.unwrap_or_default(),
            owner: OwnerRef::of(&manifest.metadata),
            suspended: manifest.spec.suspend,
            held: manifest.is_held(),
            labels: manifest.pod().metadata.labels.clone(),
            scaling: Scaling::of(&manifest).map(Box::new),
            uid: manifest.metadata.uid.into(),
            refused: manifest.metadata.annotations.and_then(|own| own.refused).map(Into::into),
        }
    }
}
