//! The pods and workloads of every namespace, and what has lately been there.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
    sync::Arc,
};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Kind, OwnerRef, Pod, Work, Workload};
use crate::{
    api::{DehydrationPolicy, dehydration::WorkloadStatus, names},
    engine::Millis,
};

const DAY: Millis = 86_400_000;
/// Owner references can form a loop, and no real chain is longer than this.
const MAX_CHAIN: usize = 8;
/// Bounds on what one namespace's churn can make Overdraft remember.
const MAX_DEPARTED: usize = 5000;
const MAX_TRACES: usize = 20_000;

/// The hash of an owner or a run, and when it last had a pod that is now gone.
pub type Trace = (u64, Millis);

#[derive(Debug, Default)]
pub struct Inventory {
    workspaces: BTreeMap<Box<str>, NamespaceInventory>,
    empty: NamespaceInventory,
}

#[derive(Debug, Default)]
pub struct NamespaceInventory {
    pub pods: BTreeMap<Box<str>, Box<Pod>>,
    pub workloads: BTreeMap<Kind, BTreeMap<Box<str>, Box<Workload>>>,
    pub policies: BTreeMap<Box<str>, Arc<DehydrationPolicy>>,
    /// Deleted pods whose usage may not be booked yet. A name can come back, as in a StatefulSet.
    departed: BTreeMap<Box<str>, Vec<Pod>>,
    traces: HashMap<u64, Millis>,
}

impl Inventory {
    pub fn get(&self, namespace: &str) -> &NamespaceInventory {
        self.workspaces.get(namespace).unwrap_or(&self.empty)
    }

    pub fn get_mut(&mut self, namespace: &str) -> &mut NamespaceInventory {
        self.workspaces.entry(namespace.into()).or_default()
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
            let booked = Some(booked_until(namespace));
            workspace.departed.retain(|_, pods| {
                pods.retain(|pod| pod.ended > booked);
                !pods.is_empty()
            });
            workspace.traces.retain(|_, time| now - *time < DAY);
            workspace.workloads.retain(|_, of_kind| !of_kind.is_empty());
            let NamespaceInventory { pods, workloads, policies, departed, traces } = workspace;
            pods.len() + workloads.len() + policies.len() + departed.len() + traces.len() > 0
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
        let prefix = &name[..name.floor_char_boundary(58)];
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let near =
            self.pods.range::<str, _>(from).take_while(move |(pod, _)| pod.starts_with(prefix));
        near.map(|(pod_name, pod)| (&**pod_name, &**pod)).filter(move |(_, pod)| {
            matches!(&pod.owner, Some(OwnerRef::BuiltIn { kind: owner, name: owner_name }) if *owner == kind && **owner_name == *name)
        })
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

    /// The pods that exist, and the deleted pods that are still remembered.
    pub fn all_pods(&self) -> impl Iterator<Item = (&str, &Pod)> {
        let departed = self.departed.iter();
        let departed = departed.flat_map(|(name, pods)| pods.iter().map(move |pod| (&**name, pod)));
        self.pods.iter().map(|(name, pod)| (&**name, &**pod)).chain(departed)
    }

    pub fn put_pod(&mut self, name: &str, mut pod: Pod, operation_labels: &[String], now: Millis) {
        if self.pods.get(name).is_some_and(|old| old.uid != pod.uid) {
            self.remove_pod(name, operation_labels, now);
        }
        // A workload's pods have names that sort together, and can share their labels.
        let before =
            self.pods.range::<str, _>((Bound::Unbounded, Bound::Included(name))).next_back();
        let after = self.pods.range::<str, _>((Bound::Excluded(name), Bound::Unbounded)).next();
        if let Some((_, twin)) =
            before.into_iter().chain(after).find(|(_, it)| it.labels == pod.labels)
        {
            pod.labels = twin.labels.clone();
        }
        self.pods.insert(name.into(), Box::new(pod));
    }

    pub fn remove_pod(&mut self, name: &str, operation_labels: &[String], now: Millis) {
        let Some((name, mut pod)) = self.pods.remove_entry(name) else { return };
        if pod.is_held() {
            return;
        }
        let runs =
            operation_labels.iter().filter_map(|key| Some(run_id(key, pod.labels.get(key)?)));
        let owner = match &pod.owner {
            Some(OwnerRef::Custom { id, .. }) => Some(*id),
            // Suspending a Job deletes its pods, and with them the proof that it ran.
            Some(OwnerRef::BuiltIn { kind: Kind::Job, name }) => self
                .workload(Kind::Job, name)
                .filter(|job| job.suspended)
                .map(|job| job_id(&job.uid)),
            _ => None,
        };
        for id in runs.chain(owner) {
            self.trace(id, now);
        }
        pod.end(now);
        if self.departed.len() < MAX_DEPARTED {
            // Nearly every name has one pod, and a first push would make room for four.
            self.departed.entry(name).or_insert_with(|| Vec::with_capacity(1)).push(*pod);
        }
    }

    pub fn remove_workload(&mut self, kind: Kind, name: &str, now: Millis) {
        let removed = self.workloads.get_mut(&kind).and_then(|of_kind| of_kind.remove(name));
        if let Some(OwnerRef::Custom { id, .. }) =
            removed.filter(|it| !it.held).and_then(|it| it.owner)
        {
            self.trace(id, now);
        }
    }

    pub fn traces(&self) -> impl Iterator<Item = Trace> {
        self.traces.iter().map(|(id, time)| (*id, *time))
    }

    pub fn trace(&mut self, id: u64, now: Millis) {
        if self.traces.len() >= MAX_TRACES {
            let oldest = self.traces.values().min().copied().unwrap_or(now);
            self.traces.retain(|_, time| *time > oldest + (now - oldest) / 4);
        }
        self.traces.insert(id, now);
    }

    /// Pods that count as admitted work of the last day.
    fn recent_pods(&self, now: Millis) -> impl Iterator<Item = &Pod> {
        let is_recent = move |pod: &&Pod| pod.ended.is_none_or(|ended| now - ended < DAY);
        self.pods.values().map(|pod| &**pod).filter(|pod| !pod.is_held()).filter(is_recent)
    }

    /// Whether another controller's object has had a pod, or a workload, in the last day.
    pub fn has_had_child(&self, owner_id: u64, now: Millis) -> bool {
        let is_child = |owner: &Option<OwnerRef>| matches!(owner, Some(OwnerRef::Custom { id, .. }) if *id == owner_id);
        let mut workloads = self.workloads.values().flat_map(BTreeMap::values);
        self.traces.contains_key(&owner_id)
            || self.recent_pods(now).any(|pod| is_child(&pod.owner))
            || workloads.any(|workload| !workload.held && is_child(&workload.owner))
    }

    pub fn has_had_run(&self, label: &str, value: &str, now: Millis) -> bool {
        self.traces.contains_key(&run_id(label, value))
            || self.recent_pods(now).any(|pod| pod.labels.get(label) == Some(value))
    }

    pub fn job_has_had_pod(&self, uid: &str) -> bool {
        self.traces.contains_key(&job_id(uid))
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
        let kind = self.top_kind(kind.name(), workload.owner.as_ref());
        Work { namespace, kind, labels: &workload.labels }
    }

    pub fn work_of<'a>(&'a self, namespace: &'a str, pod: &'a Pod) -> Work<'a> {
        Work { namespace, kind: self.top_kind("Pod", pod.owner.as_ref()), labels: &pod.labels }
    }
}

fn run_id(label: &str, value: &str) -> u64 {
    xxh3_64_with_seed(value.as_bytes(), xxh3_64_with_seed(label.as_bytes(), 0))
}

fn job_id(uid: &str) -> u64 {
    run_id("", uid)
}
