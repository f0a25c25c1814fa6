//! What is remembered of Kueue's Workloads. Kueue makes one for each job that it queues, and gives
//! quota only to those that are active.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use super::ClusterView;
use crate::{
    api::Labels,
    workload::{
        Creator, Kind, Manifest, OwnerRef, Pod, Work,
        manifest::{Condition, Metadata},
    },
};

pub const KIND: &str = "Workload";
pub const PLURAL: &str = "workloads";

#[derive(Debug, Default)]
pub struct Queues {
    /// By namespace, and then by name.
    pub workloads: BTreeMap<Box<str>, BTreeMap<Box<str>, QueuedJob>>,
    pub kueue: Presence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Presence {
    #[default]
    Absent,
    /// It may be installed, but its Workloads have not been listed.
    Unlisted,
    Listed,
}

/// One of Kueue's Workloads.
#[derive(Debug, Deserialize)]
#[serde(from = "Stored")]
pub struct QueuedJob {
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    pub created: Timestamp,
    pub priority: i32,
    /// The job that it stands for, or the first pod of a group.
    pub owner: Option<OwnerRef>,
    pub owner_uids: Box<[Box<str>]>,
    /// The labels of its first set of pods.
    pub labels: Labels,
    pub active: bool,
    /// Whether it has Overdraft's annotation.
    pub held: bool,
    /// Whether it holds quota, or ran before it was preempted.
    pub has_begun: bool,
    pub is_over: bool,
}

impl Queues {
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = (&str, &QueuedJob)> {
        self.workloads.get(namespace).into_iter().flatten().map(|(name, job)| (&**name, job))
    }
}

impl QueuedJob {
    /// What it would start, unless that is in flight already.
    pub fn new_work<'a>(
        &'a self,
        namespace: &'a str,
        view: &'a ClusterView,
        now: Timestamp,
    ) -> Option<Work<'a>> {
        let capacity = view.capacity_of(namespace).filter(|_| !self.has_begun && !self.is_over)?;
        let (workspace, labels) = (view.inventory.get(namespace), &capacity.spec.operation_labels);
        // Anyone can write the annotation that names a creator, so that pod must still run.
        let is_running = |creator: Option<Creator>| {
            creator.is_some_and(|Creator { namespace: place, name }| {
                let place = place.unwrap_or(namespace);
                let workspace = view.inventory.get(place);
                let runs = |pod: &Pod| workspace.is_running_a_run(name, &pod.uid, labels);
                view.capacity_of(place).is_some_and(|it| Arc::ptr_eq(it, capacity))
                    && workspace.pod(name).is_some_and(runs)
            })
        };
        match &self.owner {
            Some(OwnerRef::BuiltIn { kind: Kind::Pod, name }) => {
                let pod = workspace.pods.get(name)?;
                let stands_alone = || {
                    !workspace.may_be_part_of_a_run(pod, labels)
                        && !is_running(workspace.creator_of(pod))
                };
                (pod.is_held() || stands_alone()).then(|| workspace.work_of(namespace, pod))
            }
            Some(OwnerRef::BuiltIn { kind, name }) => {
                let job = workspace.workload(*kind, name)?;
                let is_in_flight = workspace.is_part_of_a_run(job, labels, now.as_millisecond())
                    || is_running(job.created_by.as_deref().and_then(Creator::noted));
                (!is_in_flight).then(|| workspace.work_of_workload(namespace, *kind, job))
            }
            owner => Some(workspace.work(namespace, KIND, owner.as_ref(), &self.labels)),
        }
    }
}

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    active: Option<bool>,
    priority: i32,
    pod_sets: Vec<PodSet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSet {
    template: Manifest,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    admission: Option<IgnoredAny>,
    /// Present once it has been admitted and then evicted.
    accumulated_past_execution_time_seconds: Option<IgnoredAny>,
    conditions: Vec<Condition>,
}

impl From<Stored> for QueuedJob {
    fn from(Stored { metadata, spec, status }: Stored) -> Self {
        let is_finished =
            status.conditions.iter().any(|it| it.kind == "Finished" && it.status == "True");
        let first_set = spec.pod_sets.into_iter().next().unwrap_or_default();
        Self {
            created: metadata.creation_timestamp.unwrap_or_default(),
            priority: spec.priority,
            owner: OwnerRef::of(&metadata),
            owner_uids: metadata.owner_references.iter().map(|it| it.uid.as_str().into()).collect(),
            labels: first_set.template.metadata.labels,
            active: spec.active.unwrap_or(true),
            held: metadata.annotations.is_some_and(|own| own.held.is_some()),
            has_begun: status.admission.is_some()
                || status.accumulated_past_execution_time_seconds.is_some(),
            is_over: is_finished || metadata.deletion_timestamp.is_some(),
            uid: metadata.uid.into(),
            resource_version: metadata.resource_version.into(),
        }
    }
}
