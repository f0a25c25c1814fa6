//! Tells the meters what the cache knows of pods.

use parking_lot::RwLockReadGuard;

use crate::{
    api::{Capacity, Labels},
    cluster::ClusterView,
    engine::{Millis, Smoothing},
    metering::{PodFacts, Run, reserved::Watched, runs_of},
    workload::{Work, classify},
};

pub(super) struct CachedPods<'a> {
    pub state: RwLockReadGuard<'a, ClusterView>,
    pub capacity: &'a Capacity,
}

pub(super) fn watched(view: &ClusterView) -> Watched<'_> {
    Watched {
        inventory: &view.inventory,
        nodes: view.nodes.listed(),
        claims: view.claims.listed(),
        deletions_seen_since: view.has_recalled.then_some(view.deletions_seen_since),
    }
}

impl PodFacts for CachedPods<'_> {
    fn smoothing(&self, namespace: &str, pod: &str) -> Smoothing {
        let (workspace, none) = (self.state.inventory.get(namespace), Labels::default());
        let unknown = Work { namespace, kind: "", labels: &none, is_batch: false };
        let work = workspace.pod(pod).map_or(unknown, |pod| workspace.work_of(namespace, pod));
        classify(&self.capacity.spec.classes, work).smoothing
    }

    fn ended(&self, namespace: &str, pod: &str) -> Option<Millis> {
        self.state.inventory.get(namespace).pod(pod)?.ended
    }

    fn watched(&self) -> Option<Watched<'_>> {
        Some(watched(&self.state))
    }

    fn owns_vanished(&self, namespace: &str) -> bool {
        self.state.capacity_of_vanished(namespace) == self.capacity.metadata.name.as_deref()
    }

    fn each_run<'a>(&'a self, namespace: &str, visit: &mut dyn FnMut(&'a str, &'a str, Run)) {
        for (name, pod) in self.state.inventory.get(namespace).all_pods() {
            runs_of(pod).for_each(|(container, run)| visit(name, container, run));
        }
    }
}
