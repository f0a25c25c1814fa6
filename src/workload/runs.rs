//! Names runs, and keeps an index of those that have begun. A run is known by a hash: of the labels
//! that name it, or of the UID of the object that owns its pods.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Engines, OwnerRef, Pod, Workload};
use crate::{api::Labels, engine::Millis};

const DAY: Millis = 86_400_000;
/// A bound on what one namespace's churn can make Overdraft remember.
const MAX_TRACES: usize = 20_000;

pub(super) type RunId = u64;
/// A run, and when it last had a pod or a workload that is now over or gone.
pub type Trace = (RunId, Millis);

/// All that decides which run an object belongs to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunNaming {
    pub engines: Engines,
    /// Every Capacity's `operationLabels`.
    pub operation_labels: Vec<String>,
}

impl RunNaming {
    /// The sets of keys by which `labels` name a run. One of `operation_labels` names a run by
    /// itself only where it is not part of an engine's longer name.
    pub fn keys_in<'a>(
        &'a self,
        labels: &Labels,
        operation_labels: &'a [String],
    ) -> Vec<&'a [String]> {
        let has = |key: &String| labels.get(key).is_some();
        let mut sets: Vec<_> = self.engines.run_labels().filter(|it| it.iter().all(has)).collect();
        for key in operation_labels.iter().filter(|key| has(key)) {
            if !sets.iter().any(|keys| keys.contains(key)) {
                sets.push(std::slice::from_ref(key));
            }
        }
        sets
    }

    /// The run of another controller's object, whose pods have `labels`. All revisions of a service
    /// are one run.
    pub(super) fn of_owner(&self, owner: Option<&OwnerRef>, labels: &Labels) -> Option<RunId> {
        let OwnerRef::Custom { kind, id } = owner? else { return None };
        (!self.engines.starts_runs(kind)).then(|| self.of_service(kind, labels).unwrap_or(*id))
    }

    pub(super) fn of_service(&self, owner_kind: &str, labels: &Labels) -> Option<RunId> {
        let key = self.engines.service_label(owner_kind)?;
        Some(hash(0, key, labels.get(key)?))
    }

    /// The runs that `pod` shows to have begun.
    pub(super) fn begun_by_pod(&self, pod: &Pod) -> Vec<RunId> {
        if pod.is_held() {
            return Vec::new();
        }
        let named = self.keys_in(&pod.labels, &self.operation_labels).into_iter();
        let named = named.map(|keys| labelled_run(keys, &pod.labels));
        named.chain(self.of_owner(pod.owner.as_ref(), &pod.labels)).collect()
    }

    pub(super) fn begun_by_workload(&self, workload: &Workload) -> Option<RunId> {
        let has_begun = !workload.suspended && !workload.never_had_replicas;
        self.of_owner(workload.owner.as_ref().filter(|_| has_begun), &workload.labels)
    }
}

pub(super) fn labelled_run(keys: &[String], labels: &Labels) -> RunId {
    keys.iter().fold(0, |seed, key| hash(seed, key, labels.get(key).unwrap_or_default()))
}

pub(super) fn job_run(uid: &str) -> RunId {
    hash(0, "", uid)
}

/// Checkpoints hold these hashes, so they must not change.
fn hash(seed: u64, key: &str, value: &str) -> RunId {
    xxh3_64_with_seed(value.as_bytes(), xxh3_64_with_seed(key.as_bytes(), seed))
}

#[derive(Debug, Default)]
pub(super) struct RunIndex {
    /// How many pods and workloads each run has that are not over.
    members: HashMap<RunId, u32>,
    traces: HashMap<RunId, Millis>,
}

impl RunIndex {
    /// Whether the run has a member, or has had one in the last day.
    pub fn has_begun(&self, run: RunId, now: Millis) -> bool {
        self.members.contains_key(&run) || self.has_trace(run, now)
    }

    pub fn has_trace(&self, run: RunId, now: Millis) -> bool {
        self.traces.get(&run).is_some_and(|time| now - time < DAY)
    }

    pub fn join(&mut self, run: RunId) {
        *self.members.entry(run).or_default() += 1;
    }

    /// Whether that was its last member.
    pub fn leave(&mut self, run: RunId) -> bool {
        let Some(count) = self.members.get_mut(&run) else { return false };
        *count -= 1;
        *count == 0 && self.members.remove(&run).is_some()
    }

    pub fn add_pod(&mut self, naming: &RunNaming, pod: &Pod) {
        for run in naming.begun_by_pod(pod) {
            match pod.ended {
                Some(time) => self.trace(run, time),
                None => self.join(run),
            }
        }
    }

    pub fn remove_pod(&mut self, naming: &RunNaming, pod: &Pod) {
        for run in naming.begun_by_pod(pod).into_iter().filter(|_| pod.ended.is_none()) {
            self.leave(run);
        }
    }

    pub fn forget_members(&mut self) {
        self.members.clear();
    }

    pub fn trace(&mut self, run: RunId, time: Millis) {
        if self.traces.len() >= MAX_TRACES {
            let span = |(oldest, newest): (Millis, Millis), it: &Millis| {
                (oldest.min(*it), newest.max(*it))
            };
            let (oldest, newest) = self.traces.values().fold((Millis::MAX, Millis::MIN), span);
            self.traces.retain(|_, it| *it > oldest + (newest - oldest) / 4);
        }
        let last = self.traces.entry(run).or_insert(time);
        *last = time.max(*last);
    }

    pub fn traces(&self) -> impl ExactSizeIterator<Item = Trace> {
        self.traces.iter().map(|(run, time)| (*run, *time))
    }

    pub fn prune(&mut self, now: Millis) {
        self.traces.retain(|_, time| now - *time < DAY);
        self.traces.shrink_to_fit();
        self.members.shrink_to_fit();
    }
}
