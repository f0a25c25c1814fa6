//! The pods and workloads of every namespace, and what has lately been there.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use super::{
    Engines, Kind, OwnerRef, Pod, RunNaming, Trace, Work, Workload,
    runs::{RunId, RunIndex, job_run},
};
use crate::{
    api::{DehydrationPolicy, Labels, dehydration::WorkloadStatus, names},
    engine::Millis,
};

/// Owner references can form a loop, and no real chain is longer than this.
const MAX_CHAIN: usize = 8;
/// A bound on what one namespace's churn can make Overdraft remember.
const MAX_DEPARTED: usize = 5000;

#[derive(Debug, Default)]
pub struct Inventory {
    workspaces: BTreeMap<Box<str>, NamespaceInventory>,
    /// Stands for every other namespace, and holds the naming that a new one gets.
    empty: NamespaceInventory,
}

/// Change `pods` and `workloads` only through the methods, which keep the index of runs.
#[derive(Debug, Default)]
pub struct NamespaceInventory {
    pub pods: BTreeMap<Box<str>, Box<Pod>>,
    pub workloads: BTreeMap<Kind, BTreeMap<Box<str>, Box<Workload>>>,
    pub policies: BTreeMap<Box<str>, Arc<DehydrationPolicy>>,
    /// Deleted pods whose usage may not be booked yet. A name can come back, as in a StatefulSet.
    departed: BTreeMap<Box<str>, Vec<Pod>>,
    /// Deleted pods that ended by this time were forgotten, for lack of room.
    pub overflowed_until: Option<Millis>,
    pub(super) naming: Arc<RunNaming>,
    pub(super) runs: RunIndex,
}

impl Inventory {
    pub fn get(&self, namespace: &str) -> &NamespaceInventory {
        self.workspaces.get(namespace).unwrap_or(&self.empty)
    }

    pub fn get_mut(&mut self, namespace: &str) -> &mut NamespaceInventory {
        let new = || NamespaceInventory { naming: self.empty.naming.clone(), ..Default::default() };
        self.workspaces.entry(namespace.into()).or_insert_with(new)
    }

    pub fn engines(&self) -> &Engines {
        &self.empty.naming.engines
    }

    /// Changes how runs are named, and indexes them anew if that makes a difference.
    pub fn edit_naming(&mut self, edit: impl FnOnce(&mut RunNaming)) {
        let mut naming = RunNaming::clone(&self.empty.naming);
        edit(&mut naming);
        if naming != *self.empty.naming {
            let naming = Arc::new(naming);
            for workspace in self.workspaces.values_mut().chain([&mut self.empty]) {
                workspace.set_naming(naming.clone());
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &NamespaceInventory)> {
        self.workspaces.iter().map(|(name, workspace)| (&**name, workspace))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut NamespaceInventory)> {
        self.workspaces.iter_mut().map(|(name, workspace)| (&**name, workspace))
    }

    /// Forgets the deleted pods that ended before `booked_until` gives for their namespace.
    pub fn prune(&mut self, now: Millis, booked_until: impl Fn(&str) -> Millis) {
        self.workspaces.retain(|namespace, workspace| {
            workspace.forget_ended_by(Some(booked_until(namespace)));
            workspace.runs.prune(now);
            workspace.workloads.retain(|_, of_kind| !of_kind.is_empty());
            let NamespaceInventory { pods, workloads, policies, departed, runs, .. } = workspace;
            pods.len() + workloads.len() + policies.len() + departed.len() + runs.traces().len() > 0
        });
    }
}

impl NamespaceInventory {
    pub fn workload(&self, kind: Kind, name: &str) -> Option<&Workload> {
        self.workloads.get(&kind)?.get(name).map(|workload| &**workload)
    }

    pub fn workloads_of(&self, kind: Kind) -> impl Iterator<Item = (&str, &Workload)> {
        let of_kind = self.workloads.get(&kind).into_iter().flatten();
        of_kind.map(|(name, workload)| (&**name, &**workload))
    }

    /// A workload's pods, including those that are terminating.
    pub fn pods_of<'a>(
        &'a self,
        kind: Kind,
        name: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Pod)> {
        // The pods' names start with their workload's, cut to leave room for a suffix.
        self.pods_named(&name[..name.floor_char_boundary(58)]).filter(move |(_, pod)| {
            matches!(&pod.owner, Some(OwnerRef::BuiltIn { kind: owner, name: owner_name }) if *owner == kind && **owner_name == *name)
        })
    }

    pub(super) fn pods_named<'a>(
        &'a self,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Pod)> {
        let near = self.pods.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        near.map(|(name, pod)| (&**name, &**pod))
            .take_while(move |(name, _)| name.starts_with(prefix))
    }

    /// The ready pods of a policy's waker.
    pub fn wakers_of(&self, policy: &str) -> Vec<&Pod> {
        let name = names::waker_of(policy);
        let pods = self.pods_of(Kind::Deployment, &name).map(|(_, pod)| pod);
        pods.filter(|pod| pod.ready_since.is_some() && !pod.addresses.is_empty()).collect()
    }

    pub fn has_policy(&self, uid: &str) -> bool {
        self.policies.values().any(|policy| policy.metadata.uid.as_deref() == Some(uid))
    }

    /// The record of a workload that is going to sleep, asleep or waking.
    pub fn sleep_of(&self, uid: &str) -> Option<(&DehydrationPolicy, &WorkloadStatus)> {
        let mut records = self.policies.values().filter_map(|it| Some((&**it, it.workload(uid)?)));
        records.find(|(_, record)| record.saved().is_some())
    }

    /// The pod of that name, or else the last one that had it.
    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.pods.get(name).map(|pod| &**pod).or_else(|| self.departed.get(name)?.last())
    }

    /// The pod of that name, and the earlier ones that are still remembered.
    pub fn all_that_had(&self, name: &str) -> impl Iterator<Item = &Pod> {
        self.departed.get(name).into_iter().flatten().chain(self.pods.get(name).map(|pod| &**pod))
    }

    /// The pods that exist, and the deleted pods that are still remembered.
    pub fn all_pods(&self) -> impl Iterator<Item = (&str, &Pod)> {
        let departed = self.departed.iter();
        let departed = departed.flat_map(|(name, pods)| pods.iter().map(move |pod| (&**name, pod)));
        self.pods.iter().map(|(name, pod)| (&**name, &**pod)).chain(departed)
    }

    pub fn put_pod(&mut self, name: &str, mut pod: Pod, now: Millis) {
        if self.pods.get(name).is_some_and(|old| old.uid != pod.uid) {
            self.remove_pod(name, now);
        }
        if let Some(last) = self.pods.get(name) {
            pod.reservation.follow(&last.reservation, now);
            pod.containers.iter_mut().zip(&last.containers).for_each(|(it, last)| it.follow(last));
        }
        // A workload's pods have names that sort together, and can share their labels and requests.
        let before =
            self.pods.range::<str, _>((Bound::Unbounded, Bound::Included(name))).next_back();
        let after = self.pods.range::<str, _>((Bound::Excluded(name), Bound::Unbounded)).next();
        for (_, twin) in after.into_iter().chain(before) {
            if twin.labels == pod.labels {
                pod.labels = twin.labels.clone();
            }
            if twin.reservation.requests == pod.reservation.requests {
                pod.reservation.requests = twin.reservation.requests.clone();
            }
        }
        self.runs.add_pod(&self.naming, &pod);
        if let Some(old) = self.pods.insert(name.into(), Box::new(pod)) {
            self.runs.remove_pod(&self.naming, &old);
        }
    }

    pub fn remove_pod(&mut self, name: &str, now: Millis) {
        let Some((name, mut pod)) = self.pods.remove_entry(name) else { return };
        self.runs.remove_pod(&self.naming, &pod);
        if pod.is_held() {
            return;
        }
        // Suspending a Job deletes its pods, and with them the proof that it ran.
        let job = self.job_of(&pod).filter(|job| job.suspended).map(|job| job_run(&job.uid));
        for run in self.naming.begun_by_pod(&pod).into_iter().chain(job) {
            self.runs.trace(run, now);
        }
        pod.end(now);
        self.departures_of(name).push(*pod);
    }

    /// Takes up a pod that was deleted before the watch began.
    pub fn recall_pod(&mut self, name: &str, pod: Pod) {
        if !pod.is_held() && !self.all_that_had(name).any(|known| known.uid == pod.uid) {
            let pods = self.departures_of(name.into());
            pods.push(pod);
            pods.sort_by_key(|pod| pod.ended);
        }
    }

    /// Makes room by forgetting the pods that ended first, which are the likeliest to be booked.
    fn departures_of(&mut self, name: Box<str>) -> &mut Vec<Pod> {
        if self.departed.len() >= MAX_DEPARTED {
            let mut ends: Vec<_> = self.departed.values().flatten().map(|pod| pod.ended).collect();
            let limit = *ends.select_nth_unstable(MAX_DEPARTED / 4).1;
            self.forget_ended_by(limit);
            self.overflowed_until = self.overflowed_until.max(limit);
        }
        // Nearly every name has one pod, and a first push would make room for four.
        self.departed.entry(name).or_insert_with(|| Vec::with_capacity(1))
    }

    fn forget_ended_by(&mut self, time: Option<Millis>) {
        self.departed.retain(|_, pods| {
            pods.retain(|pod| pod.ended > time);
            !pods.is_empty()
        });
    }

    pub fn put_workload(&mut self, kind: Kind, name: &str, mut workload: Workload, now: Millis) {
        if let Some(old) = self.workload(kind, name).filter(|old| old.uid == workload.uid) {
            let is_empty = workload.scaling.as_ref().is_some_and(|it| it.replicas == 0);
            workload.never_had_replicas = old.never_had_replicas && is_empty;
        }
        let run = self.naming.begun_by_workload(&workload);
        run.into_iter().for_each(|run| self.runs.join(run));
        let old = self.workloads.entry(kind).or_default().insert(name.into(), Box::new(workload));
        self.leave_run(old, now);
    }

    pub fn remove_workload(&mut self, kind: Kind, name: &str, now: Millis) {
        let old = self.workloads.get_mut(&kind).and_then(|of_kind| of_kind.remove(name));
        self.leave_run(old, now);
    }

    fn leave_run(&mut self, workload: Option<Box<Workload>>, now: Millis) {
        if let Some(run) = workload.and_then(|it| self.naming.begun_by_workload(&it))
            && self.runs.leave(run)
        {
            self.runs.trace(run, now);
        }
    }

    pub(super) fn set_naming(&mut self, naming: Arc<RunNaming>) {
        self.runs.forget_members();
        self.pods.values().for_each(|pod| self.runs.add_pod(&naming, pod));
        let workloads = self.workloads.values().flat_map(BTreeMap::values);
        workloads.filter_map(|it| naming.begun_by_workload(it)).for_each(|run| self.runs.join(run));
        self.naming = naming;
    }

    pub fn traces(&self) -> impl Iterator<Item = Trace> {
        self.runs.traces()
    }

    pub fn trace(&mut self, run: RunId, time: Millis) {
        self.runs.trace(run, time);
    }

    pub fn job_has_had_pod(&self, uid: &str, now: Millis) -> bool {
        self.runs.has_trace(job_run(uid), now)
    }

    pub(super) fn job_of(&self, pod: &Pod) -> Option<&Workload> {
        let Some(OwnerRef::BuiltIn { kind: Kind::Job, name }) = &pod.owner else { return None };
        self.workload(Kind::Job, name)
    }

    /// The kind at the top of the chain of owners that starts at an object of `kind`.
    pub fn top_kind<'a>(&'a self, mut kind: &'a str, mut owner: Option<&'a OwnerRef>) -> &'a str {
        for _ in 0..MAX_CHAIN {
            let Some(next) = owner else { break };
            kind = next.kind();
            owner = match next {
                OwnerRef::BuiltIn { kind: Kind::Pod, name } => {
                    self.pod(name).and_then(|pod| pod.owner.as_ref())
                }
                OwnerRef::BuiltIn { kind, name } => {
                    self.workload(*kind, name).and_then(|it| it.owner.as_ref())
                }
                OwnerRef::Custom { .. } => None,
            };
        }
        kind
    }

    pub fn work_of_workload<'a>(
        &'a self,
        namespace: &'a str,
        kind: Kind,
        workload: &'a Workload,
    ) -> Work<'a> {
        self.work(namespace, kind.name(), workload.owner.as_ref(), &workload.labels)
    }

    pub fn work_of<'a>(&'a self, namespace: &'a str, pod: &'a Pod) -> Work<'a> {
        self.work(namespace, "Pod", pod.owner.as_ref(), &pod.labels)
    }

    /// The work of an object of `kind`, whose pods have `labels`.
    pub fn work<'a>(
        &'a self,
        namespace: &'a str,
        kind: &'a str,
        owner: Option<&'a OwnerRef>,
        labels: &'a Labels,
    ) -> Work<'a> {
        let kind = self.top_kind(kind, owner);
        let is_batch = kind == "Pod" && self.naming.engines.is_batch(labels);
        Work { namespace, kind, labels, is_batch }
    }
}
