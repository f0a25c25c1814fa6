//! Tells new work from work in flight. A Job is judged when it is created, and its pods are not: a chain
//! of objects is judged once, at its root. In doubt, work is in flight.

use jiff::{SignedDuration, Timestamp};

use super::{
    Attempt, Kind, Manifest, NamespaceInventory, Operation, OwnerRef, Requester, Start, WorkStatus,
    Workload, classify, manifest::Spec, membership::Runs, placement, resources,
};
use crate::{
    api::{Labels, capacity::CapacitySpec},
    engine::Class,
};

pub fn judge(
    attempt: Attempt,
    spec: &CapacitySpec,
    workspace: &NamespaceInventory,
    now: Timestamp,
) -> WorkStatus {
    let runs = Runs {
        workspace,
        requester: attempt.requester,
        operation_labels: &spec.operation_labels,
        now: now.as_millisecond(),
    };
    let judge = Judge { attempt, spec, workspace, runs, now };
    match (attempt.operation, attempt.kind) {
        (Operation::Create(new), Kind::HorizontalPodAutoscaler) => judge.autoscaler(None, new),
        (Operation::Update { old, new }, Kind::HorizontalPodAutoscaler) => {
            judge.autoscaler(Some(old), new)
        }
        (Operation::Create(new), _) => judge.create(new),
        (Operation::Update { old, new }, _) => judge.update(old, new),
        (Operation::Scale { old, new }, _) => judge.scale(old, new),
        (Operation::Delete(old), Kind::Job) => judge.delete_job(old),
        (Operation::Delete(_), _) => WorkStatus::InFlight,
    }
}

struct Judge<'a> {
    attempt: Attempt<'a>,
    spec: &'a CapacitySpec,
    workspace: &'a NamespaceInventory,
    runs: Runs<'a>,
    now: Timestamp,
}

impl Judge<'_> {
    fn create(&self, new: &Manifest) -> WorkStatus {
        let Attempt { kind, requester, .. } = self.attempt;
        let owner = self.runs.credible_owner(kind, new);
        if !would_run_pods(&new.spec) || self.runs.include(kind, new, owner.as_ref()) {
            return WorkStatus::InFlight;
        }
        let class = || self.class_of(new, owner.as_ref());
        let start = match (&owner, kind) {
            (Some(OwnerRef::BuiltIn { kind: Kind::CronJob, .. }), _)
                if requester != Requester::Kubernetes =>
            {
                Start::Job
            }
            // Holding the Jobs of what starts runs would let them pile up.
            (Some(owner), Kind::Job) if self.starts_runs(owner) => Start::Workload,
            (Some(OwnerRef::BuiltIn { kind, name }), Kind::Pod) => {
                return self.pod_of(*kind, name, class());
            }
            _ if requester == Requester::Kubernetes => return WorkStatus::InFlight,
            (Some(_), Kind::Pod) => Start::FirstChild,
            (None, Kind::Pod) => Start::LonePod,
            (_, Kind::Job) => Start::Job,
            _ => Start::Workload,
        };
        WorkStatus::New { class: class(), start }
    }

    fn pod_of(&self, kind: Kind, name: &str, class: Class) -> WorkStatus {
        let is_a_run = |workload: &Workload| {
            workload.created_by.is_none()
                && workload.owner.as_ref().is_none_or(|owner| self.starts_runs(owner))
        };
        match self.workspace.workload(kind, name) {
            // Its controller heard of it before this replica did.
            None if kind != Kind::ReplicationController => {
                WorkStatus::PodOf { class, created: self.now }
            }
            Some(workload) if is_a_run(workload) => {
                WorkStatus::PodOf { class, created: workload.created }
            }
            _ => WorkStatus::InFlight,
        }
    }

    fn update(&self, old: &Manifest, new: &Manifest) -> WorkStatus {
        let Attempt { kind, requester, .. } = self.attempt;
        // A sleeping workload counts as running, since its wake will not be judged.
        let asleep = self.size_asleep(&old.metadata.name);
        if requester == Requester::Kubernetes || !(would_run_pods(&new.spec) || asleep > 0) {
            return WorkStatus::InFlight;
        }
        let is_part_of_a_run =
            || self.runs.include(kind, new, self.runs.credible_owner(kind, old).as_ref());
        let never_ran = old.spec.suspend && (old.is_held() || !self.has_run(old));
        let start = if requester != Requester::Person && self.gains_first_replica(old, new) {
            (!is_part_of_a_run()).then_some(Start::Growth)
        } else if never_ran && !is_part_of_a_run() {
            Some(if old.is_held() { Start::Job } else { Start::Growth })
        } else {
            let grows = self.grows(old, new, asleep) && !self.may_scale(&old.metadata.name);
            grows.then_some(Start::Growth)
        };
        start.map_or(WorkStatus::InFlight, |start| {
            let class = self.class_of(new, OwnerRef::of(&old.metadata).as_ref());
            WorkStatus::New { class, start }
        })
    }

    fn grows(&self, old: &Manifest, new: &Manifest, asleep: u32) -> bool {
        let count = |spec: &Spec| spec.replicas.or(spec.parallelism).unwrap_or(0).max(asleep);
        let (old_pod, new_pod) = (&old.pod().spec, &new.pod().spec);
        count(&new.spec) > count(&old.spec)
            || resources::is_raised(old_pod, new_pod, |name| self.spec.meters_resource(name))
            || (self.spec.meters_claims() && resources::adds_a_claim(old_pod, new_pod))
            || (self.attempt.kind == Kind::DaemonSet && placement::is_widened(old_pod, new_pod))
    }

    fn scale(&self, old: &Manifest, new: &Manifest) -> WorkStatus {
        let (kind, name) = (self.attempt.kind, &old.metadata.name);
        // Anyone may have written the workload's owner, so that alone does not make it part of a run.
        let is_revision =
            || self.workspace.workload(kind, name).is_some_and(|it| self.runs.include_revision(it));
        let starts = self.gains_first_replica(old, new) && !is_revision();
        let grows = replicas(new) > replicas(old).max(self.size_asleep(name));
        if starts || (grows && !self.may_scale(name)) {
            return self.growth_of(kind.name(), name);
        }
        WorkStatus::InFlight
    }

    /// Whether a workload that was created without replicas during this throttle gets its first.
    /// Nothing was judged at its creation.
    fn gains_first_replica(&self, old: &Manifest, new: &Manifest) -> bool {
        let created = old.metadata.creation_timestamp.unwrap_or_default();
        // One that this replica has not heard of yet is too young to have had any.
        let known = self.workspace.workload(self.attempt.kind, &old.metadata.name);
        (replicas(old) == 0 && replicas(new) > 0)
            && self.attempt.throttled_since.is_some_and(|since| created >= since)
            && known.is_none_or(|it| it.never_had_replicas || it.created != created)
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
            || self.workspace.job_has_had_pod(&job.metadata.uid, self.now.as_millisecond())
    }

    fn autoscaler(&self, old: Option<&Manifest>, new: &Manifest) -> WorkStatus {
        let target = &new.spec.scale_target_ref;
        let allows_more = |old: &Manifest| {
            new.spec.min_replicas > old.spec.min_replicas
                || new.spec.max_replicas > old.spec.max_replicas
                || *target != old.spec.scale_target_ref
        };
        if self.is_scaler() || !old.is_none_or(allows_more) {
            return WorkStatus::InFlight;
        }
        self.growth_of(&target.kind, &target.name)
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

    fn is_scaler(&self) -> bool {
        matches!(self.attempt.requester, Requester::Kubernetes | Requester::TrustedScaler)
    }

    /// A run may also scale a workload that one of its pods owns, such as a set of executors.
    fn may_scale(&self, name: &str) -> bool {
        let owner = || self.workspace.workload(self.attempt.kind, name)?.owner.as_ref();
        self.is_scaler()
            || (self.attempt.requester == Requester::RunningPod
                && owner().is_some_and(|owner| self.runs.is_live_pod(owner)))
    }

    fn starts_runs(&self, owner: &OwnerRef) -> bool {
        self.workspace.naming.engines.starts_runs(owner.kind())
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
        let work = self.workspace.work(self.attempt.namespace, kind, owner, labels);
        classify(&self.spec.classes, work).class
    }
}

fn would_run_pods(spec: &Spec) -> bool {
    !spec.suspend && spec.replicas.or(spec.parallelism) != Some(0)
}

/// A Scale leaves out a count of 0.
fn replicas(object: &Manifest) -> u32 {
    object.spec.replicas.unwrap_or(0)
}
