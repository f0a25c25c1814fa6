//! Kueue reserves quota and then starts the job, so a refusal of that start would leave the quota
//! idle. Its work is judged in the queue instead, and held there.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{
    decision::{Decider, Decision},
    review::{AdmissionRequest, add},
};
use crate::{
    api::names,
    cluster::{
        ClusterView,
        kueue::{self, Presence, QueuedJob},
    },
    engine::Verdict,
    workload::{
        Attempt, Kind, Manifest, Operation, OwnerRef, Requester, Start, WorkStatus, classify,
    },
};

/// The creation or update of one of Kueue's Workloads.
pub(super) struct Queueing {
    object: Manifest,
    job: QueuedJob,
}

impl Queueing {
    pub fn of(request: &AdmissionRequest) -> Result<Option<Self>, serde_json::Error> {
        let is_workload = request.resource.group == names::KUEUE_GROUP
            && request.resource.resource == kueue::PLURAL;
        let Some(object) = request.object.filter(|_| is_workload) else { return Ok(None) };
        let mut job: QueuedJob = serde_json::from_str(object.get())?;
        // The API server ignores the status in the request, so it proves nothing.
        let old = request.old_object.map(|old| serde_json::from_str::<QueuedJob>(old.get()));
        (job.has_begun, job.is_over) =
            old.transpose()?.map_or((false, false), |old| (old.has_begun, old.is_over));
        Ok(Some(Self { object: serde_json::from_str(object.get())?, job }))
    }

    /// Kueue may hear of a new Job or pod, and queue it, before this replica does.
    pub fn awaits_owner(&self, namespace: &str, view: &ClusterView) -> bool {
        let workspace = view.inventory.get(namespace);
        self.object.metadata.uid.is_empty()
            && match &self.job.owner {
                Some(OwnerRef::BuiltIn { kind: Kind::Pod, name }) => {
                    !workspace.pods.contains_key(name)
                }
                Some(OwnerRef::BuiltIn { kind, name }) => workspace.workload(*kind, name).is_none(),
                _ => false,
            }
    }

    pub fn decide(
        &self,
        request: &AdmissionRequest,
        view: &ClusterView,
        now: Timestamp,
    ) -> Option<Decision> {
        let namespace = &*request.namespace;
        let capacity = view.capacity_of(namespace).filter(|_| self.job.active)?;
        let throttle = view.throttle_of(namespace)?;
        let work = self.job.new_work(namespace, view, now)?;
        let class = classify(&capacity.spec.classes, work).class;
        let Verdict::Refuse(cause) = throttle.if_enforced(namespace, class, now) else {
            return None;
        };
        let decider =
            Decider { request, kind: kueue::KIND, object: &self.object, capacity, throttle, now };
        let annotation = decider.annotate(names::HELD, cause.reason.to_string());
        Some(decider.hold_or_refuse(
            class,
            cause,
            Some(json!([add("/spec/active", false.into()), annotation])),
        ))
    }
}

/// Whether a pod that is being created will wait for Kueue.
pub(super) fn is_queued(pod: &Manifest, view: &ClusterView) -> bool {
    pod.spec.has_gate(names::KUEUE_GATE) && view.queues.kueue != Presence::Absent
}

/// Whether an update takes a pod out of Kueue's queue, which is when it starts.
pub(super) fn is_dequeued(old: &Manifest, new: &Manifest) -> bool {
    old.spec.has_gate(names::KUEUE_GATE) && !new.spec.has_gate(names::KUEUE_GATE)
}

/// Corrects `status` for what Kueue has let through, and for a pod that leaves its queue.
pub(super) fn reconsider(
    status: WorkStatus,
    request: &AdmissionRequest,
    attempt: Attempt,
    view: &ClusterView,
) -> WorkStatus {
    let leaves_queue =
        matches!(attempt.operation, Operation::Create(_)) && request.old_object.is_some();
    match status {
        WorkStatus::New { .. } if is_admitted_start(request, attempt, view) => WorkStatus::InFlight,
        // A pod that exists cannot be given a gate.
        WorkStatus::New { class, .. } if leaves_queue => {
            WorkStatus::New { class, start: Start::Growth }
        }
        _ if leaves_queue => WorkStatus::InFlight,
        status => status,
    }
}

/// Whether a controller is starting a job whose Workload Overdraft has let through, or a part of one.
/// No account is named, because Kueue can be installed anywhere, and starts most kinds of job
/// through their own controllers.
fn is_admitted_start(request: &AdmissionRequest, attempt: Attempt, view: &ClusterView) -> bool {
    let object = match attempt.operation {
        Operation::Create(new) => new,
        Operation::Update { old, new } if old.spec.suspend => new,
        _ => return false,
    };
    let jobs = view.queues.in_namespace(&request.namespace);
    let mut admitted = jobs.filter(|(_, job)| job.active && !job.is_over).peekable();
    if attempt.requester == Requester::Person || admitted.peek().is_none() {
        return false;
    }
    let marked = request.object.and_then(|it| serde_json::from_str::<Marked>(it.get()).ok());
    let named = marked.as_ref().and_then(Marked::workload);
    // An object that is being created has no UID yet, whatever it claims.
    let own_uid = request.old_object.map(|_| &object.metadata.uid);
    let uids = || object.metadata.owner_references.iter().map(|it| &it.uid).chain(own_uid);
    admitted.any(|(name, job)| {
        named == Some(name) || job.owner_uids.iter().any(|owner| uids().any(|uid| **uid == **owner))
    })
}

/// Kueue writes its Workload's name into the pod templates of a job that it starts. That reaches
/// down a chain of owners that Overdraft does not watch, as from a RayJob to its RayCluster's pods.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Marked {
    metadata: MarkedMetadata,
    spec: MarkedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MarkedMetadata {
    annotations: KueueAnnotations,
}

#[derive(Default, Deserialize)]
struct KueueAnnotations {
    #[serde(rename = "kueue.x-k8s.io/workload")]
    workload: Option<String>,
}

#[derive(Default, Deserialize)]
struct MarkedSpec {
    template: Option<Box<Marked>>,
}

impl Marked {
    fn workload(&self) -> Option<&str> {
        self.spec.template.as_deref().unwrap_or(self).metadata.annotations.workload.as_deref()
    }
}
