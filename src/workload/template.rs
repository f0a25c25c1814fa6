//! What is remembered of an object that makes pods from a template.

use jiff::Timestamp;
use serde::Deserialize;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Scaling,
    manifest::{Manifest, Metadata, OwnerReference},
};
use crate::api::Labels;

/// The kinds whose controllers are part of Kubernetes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr, Deserialize,
)]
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
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Pod | Self::ReplicationController => "",
            Self::Job | Self::CronJob => "batch",
            Self::Deployment | Self::ReplicaSet | Self::StatefulSet | Self::DaemonSet => "apps",
            Self::HorizontalPodAutoscaler => "autoscaling",
        }
    }

    pub fn plural(self) -> String {
        self.name().to_lowercase() + "s"
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::iter().find(|kind| kind.name() == name)
    }

    pub fn of_resource(group: &str, plural: &str) -> Option<Self> {
        let singular = plural.strip_suffix('s')?;
        Self::iter()
            .find(|kind| kind.group() == group && kind.name().eq_ignore_ascii_case(singular))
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
    pub fn reference(metadata: &Metadata) -> Option<&OwnerReference> {
        let references = &metadata.owner_references;
        references.iter().find(|owner| owner.controller).or(references.first())
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        let owner = Self::reference(metadata)?;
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
    /// False also if that cannot be told, because it had been edited when it was first seen.
    pub never_had_replicas: bool,
    /// The pod of a run that created this Job during a throttle, as `namespace/name`.
    pub created_by: Option<Box<str>>,
    /// The reason that a CronJob is marked with.
    pub refused: Option<Box<str>>,
    /// Present if it has replicas.
    pub scaling: Option<Box<Scaling>>,
}

impl From<Manifest> for Workload {
    fn from(manifest: Manifest) -> Self {
        let annotations = manifest.metadata.annotations.as_ref();
        Self {
            never_had_replicas: manifest.spec.replicas == Some(0)
                && manifest.metadata.generation <= 1,
            created_by: annotations.and_then(|own| own.created_by.as_deref()).map(Into::into),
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
