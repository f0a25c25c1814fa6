//! Tells new work from work in flight. A Job is judged when it is created, and its pods are not: a chain
//! of objects is judged once, at its root. In doubt, work is in flight.

use jiff::{SignedDuration, Timestamp};

use super::{
    Kind, Manifest, NamespaceInventory, OwnerRef, Work, classify, manifest::Spec, resources,
};
use crate::{
    api::{Labels, capacity::CapacitySpec},
    engine::Class,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Requester {
    /// One of Kubernetes' own controllers, or a kubelet.
    Kubernetes,
    /// One of `trustedScalers`.
    TrustedScaler,
    ServiceAccount,
    Person,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Create(&'a Manifest),
    /// Also `pods/resize`.
    Update {
        old: &'a Manifest,
        new: &'a Manifest,
    },
    Scale {
        name: &'a str,
        from: u32,
        to: u32,
    },
    Delete(&'a Manifest),
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    pub namespace: &'a str,
    pub kind: Kind,
    pub requester: Requester,
    pub operation: Operation<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkStatus {
    InFlight,
    /// A pod of a workload that was admitted at `created`. It may still have that work's delay to
    /// wait out, but is never refused.
    PodOf {
        class: Class,
        created: Timestamp,
    },
    New {
        class: Class,
        start: Start,
    },
}

/// How new work starts, which decides whether it can wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// A pod without an owner. No controller times out on it, so it can be delayed or held.
    LonePod,
    /// The first pod of another controller's object: it can be delayed.
    FirstChild,
    /// A Job that can be held by suspending it.
    Job,
    /// Any other workload: its first pods are delayed.
    Workload,
    /// More of something that exists, which can only be refused.
    Growth,
}

pub fn judge(
    attempt: Attempt,
    spec: &CapacitySpec,
    workspace: &NamespaceInventory,
    now: Timestamp,
) -> WorkStatus {
    let judge = Judge { attempt, spec, workspace, now };
    match (attempt.operation, attempt.kind) {
        (Operation::Create(new), Kind::HorizontalPodAutoscaler) => judge.autoscaler(None, new),
        (Operation::Update { old, new }, Kind::HorizontalPodAutoscaler) => {
            judge.autoscaler(Some(old), new)
        }
        (Operation::Create(new), _) => judge.create(new),
        (Operation::Update { old, new }, _) => judge.update(old, new),
        (Operation::Scale { name, from, to }, kind)
            if to > from.max(judge.size_asleep(name)) && !judge.may_scale() =>
        {
            judge.growth_of(kind.name(), name)
        }
        (Operation::Delete(old), Kind::Job) => judge.delete_job(old),
        (Operation::Scale { .. } | Operation::Delete(_), _) => WorkStatus::InFlight,
    }
}

struct Judge<'a> {
    attempt: Attempt<'a>,
    spec: &'a CapacitySpec,
    workspace: &'a NamespaceInventory,
    now: Timestamp,
}

impl Judge<'_> {
    fn create(&self, new: &Manifest) -> WorkStatus {
        let Attempt { kind, requester, .. } = self.attempt;
        if !would_run_pods(&new.spec) || (kind == Kind::Pod && self.continues_a_run(new)) {
            return WorkStatus::InFlight;
        }
        let owner = OwnerRef::of(&new.metadata).filter(|owner| self.could_have_sent(owner));
        let class = || self.class_of(new, owner.as_ref());
        let start = match (&owner, kind) {
            // Holding a CronJob's Jobs would let them pile up.
            (Some(OwnerRef::BuiltIn { kind: Kind::CronJob, .. }), _)
                if requester == Requester::Kubernetes =>
            {
                Start::Workload
            }
            (Some(OwnerRef::BuiltIn { kind: Kind::CronJob, .. }), _) => Start::Job,
            (Some(OwnerRef::BuiltIn { kind, name }), Kind::Pod) if *kind != Kind::Pod => {
                return self.pod_of(*kind, name, class());
            }
            (Some(OwnerRef::BuiltIn { .. }), _) => return WorkStatus::InFlight,
            (Some(OwnerRef::Custom { id, .. }), _)
                if self.workspace.has_had_child(*id, self.now.as_millisecond()) =>
            {
                return WorkStatus::InFlight;
            }
            _ if requester == Requester::Kubernetes => return WorkStatus::InFlight,
            (Some(_), Kind::Pod) => Start::FirstChild,
            (None, Kind::Pod) => Start::LonePod,
            (_, Kind::Job) => Start::Job,
            _ => Start::Workload,
        };
        WorkStatus::New { class: class(), start }
    }

    /// An owner reference counts only if that owner's controller plausibly sent the request.
    fn could_have_sent(&self, owner: &OwnerRef) -> bool {
        let Attempt { kind, requester, .. } = self.attempt;
        // A pod may ask for children before its status says that it runs.
        let is_alive = |pod: &super::Pod| pod.ended.is_none() && !pod.gated;
        match owner {
            // As `kubectl create job --from` writes it. It only decides the class.
            OwnerRef::BuiltIn { kind: Kind::CronJob, .. } => kind == Kind::Job,
            OwnerRef::BuiltIn { kind: Kind::Pod, name } => {
                requester != Requester::Person && self.workspace.pod(name).is_some_and(is_alive)
            }
            OwnerRef::BuiltIn { .. } if requester == Requester::Kubernetes => true,
            // As Flink's JobManager makes TaskManagers, in the name of its own Deployment.
            OwnerRef::BuiltIn { .. } => {
                let mut siblings =
                    self.workspace.pods.values().filter(|pod| pod.owner.as_ref() == Some(owner));
                kind == Kind::Pod
                    && requester != Requester::Person
                    && siblings.any(|pod| is_alive(pod))
            }
            OwnerRef::Custom { .. } => requester != Requester::Person,
        }
    }

    fn continues_a_run(&self, pod: &Manifest) -> bool {
        self.spec.operation_labels.iter().any(|label| {
            let value = pod.metadata.labels.get(label);
            value.is_some_and(|value| {
                self.workspace.has_had_run(label, value, self.now.as_millisecond())
            })
        })
    }

    fn pod_of(&self, kind: Kind, name: &str, class: Class) -> WorkStatus {
        match self.workspace.workload(kind, name) {
            // Its controller heard of it before this replica did.
            None if kind != Kind::ReplicationController => {
                WorkStatus::PodOf { class, created: self.now }
            }
            Some(workload)
                if workload.owner.as_ref().is_none_or(|owner| owner.kind() == "CronJob") =>
            {
                WorkStatus::PodOf { class, created: workload.created }
            }
            _ => WorkStatus::InFlight,
        }
    }

    fn update(&self, old: &Manifest, new: &Manifest) -> WorkStatus {
        // A sleeping workload counts as running, since its wake will not be judged.
        let asleep = self.size_asleep(&old.metadata.name);
        if self.attempt.requester == Requester::Kubernetes
            || !(would_run_pods(&new.spec) || asleep > 0)
        {
            return WorkStatus::InFlight;
        }
        let count = |spec: &Spec| spec.replicas.or(spec.parallelism).unwrap_or(0).max(asleep);
        let is_metered = |resource: &str| self.spec.meters_resource(resource);
        let grows = count(&new.spec) > count(&old.spec)
            || resources::is_raised(&old.pod().spec, &new.pod().spec, is_metered);
        let start = if old.spec.suspend && old.is_held() {
            Start::Job
        } else if (old.spec.suspend && !self.has_run(old)) || (grows && !self.may_scale()) {
            Start::Growth
        } else {
            return WorkStatus::InFlight;
        };
        WorkStatus::New { class: self.class_of(new, OwnerRef::of(&old.metadata).as_ref()), start }
    }

    /// Whether a suspended Job has ever run. Its `startTime` does not tell, as suspending can clear it.
    fn has_run(&self, job: &Manifest) -> bool {
        let status = &job.status;
        let suspended_at =
            job.condition("Suspended").and_then(|condition| condition.last_transition_time);
        let suspended_later =
            suspended_at.zip(job.metadata.creation_timestamp).is_some_and(|(then, created)| {
                then.duration_since(created) > SignedDuration::from_secs(10)
            });
        status.active.is_some()
            || status.succeeded + status.failed + status.terminating > 0
            || suspended_later
            || self.workspace.job_has_had_pod(&job.metadata.uid)
    }

    fn autoscaler(&self, old: Option<&Manifest>, new: &Manifest) -> WorkStatus {
        let raises = |old: &Manifest| {
            new.spec.min_replicas > old.spec.min_replicas
                || new.spec.max_replicas > old.spec.max_replicas
        };
        if self.may_scale() || !old.is_none_or(raises) {
            return WorkStatus::InFlight;
        }
        self.growth_of(&new.spec.scale_target_ref.kind, &new.spec.scale_target_ref.name)
    }

    /// With `concurrencyPolicy: Replace`, a CronJob deletes its running Job to make room for the
    /// next. That is the next one's first step.
    fn delete_job(&self, job: &Manifest) -> WorkStatus {
        let owner = OwnerRef::of(&job.metadata).filter(|owner| owner.kind() == "CronJob");
        let is_over = ["Complete", "Failed"].iter().any(|kind| job.condition(kind).is_some());
        if self.attempt.requester != Requester::Kubernetes || owner.is_none() || is_over {
            return WorkStatus::InFlight;
        }
        WorkStatus::New { class: self.class_of(job, owner.as_ref()), start: Start::Growth }
    }

    /// The size that a wake may reach, from Overdraft's own record; 0 if it does not sleep.
    fn size_asleep(&self, name: &str) -> u32 {
        let workload = self.workspace.workload(self.attempt.kind, name);
        let record = workload.and_then(|workload| self.workspace.sleep_of(&workload.uid));
        record.and_then(|(_, record)| record.asleep()).map_or(0, |sleep| sleep.replicas)
    }

    fn may_scale(&self) -> bool {
        matches!(self.attempt.requester, Requester::Kubernetes | Requester::TrustedScaler)
    }

    /// For a request that only names its workload.
    fn growth_of(&self, kind: &str, name: &str) -> WorkStatus {
        let workload = Kind::named(kind).and_then(|kind| self.workspace.workload(kind, name));
        let owner = workload.and_then(|workload| workload.owner.as_ref());
        let none = Labels::default();
        let class = self.class(kind, owner, workload.map_or(&none, |workload| &workload.labels));
        WorkStatus::New { class, start: Start::Growth }
    }

    fn class_of(&self, object: &Manifest, owner: Option<&OwnerRef>) -> Class {
        self.class(self.attempt.kind.name(), owner, &object.pod().metadata.labels)
    }

    fn class(&self, kind: &str, owner: Option<&OwnerRef>, labels: &Labels) -> Class {
        let kind = self.workspace.top_kind(kind, owner);
        classify(&self.spec.classes, Work { namespace: self.attempt.namespace, kind, labels }).class
    }
}

fn would_run_pods(spec: &Spec) -> bool {
    !spec.suspend && spec.replicas.or(spec.parallelism) != Some(0)
}
