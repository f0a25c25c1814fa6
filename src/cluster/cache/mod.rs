//! Keeps the [`ClusterView`] filled: one trimmed watch for each kind.

mod bookmarks;
mod devices;
mod kueue;
mod sleep;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use k8s_openapi::api::core::v1 as core;
use kube::{
    ResourceExt,
    api::{ApiResource, GroupVersionKind},
};
use parking_lot::{RwLock, RwLockReadGuard};
use serde::Deserialize;
use tokio::{
    sync::watch::{Receiver, Sender},
    task::JoinSet,
};

pub use self::{bookmarks::Bookmark, devices::OnDemand};
use super::{
    Cluster, ClusterView, Namespace, Resources,
    watch::{Change, Scope, watch},
};
use crate::{
    api::{Capacity, DehydrationPolicy},
    engine::Millis,
    runtime::clock,
    workload::{Engines, Kind, Manifest, Pod, Trace, Workload},
};

const WORKLOAD_KINDS: [Kind; 6] = [
    Kind::Job,
    Kind::CronJob,
    Kind::Deployment,
    Kind::ReplicaSet,
    Kind::StatefulSet,
    Kind::DaemonSet,
];
/// One for each kind of workload, and one each for Capacities, namespaces and pods.
const WATCHES: usize = WORKLOAD_KINDS.len() + 3;
/// How long after its end a deleted pod can still turn up in an answer from Prometheus.
const REMEMBER_PODS: Millis = 420_000;
/// A little more than the longest timepoint.
const LONGEST_LAG: Millis = 25 * 3_600_000;

pub struct Cache {
    pub capacities: Resources<Capacity>,
    /// Empty unless sleep is followed.
    pub policies: Resources<DehydrationPolicy>,
    state: RwLock<ClusterView>,
    watches: AtomicUsize,
    listed: Sender<Vec<&'static str>>,
    changed: Sender<()>,
}

#[derive(Deserialize)]
struct WithMetadata<T> {
    metadata: T,
}

impl Cache {
    /// Starts watching. The watches end when `tasks` is dropped.
    pub fn start(cluster: &Cluster, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let cache = Arc::new(Self {
            capacities: Resources::default(),
            policies: Resources::default(),
            state: RwLock::new(ClusterView::new(&cluster.namespace)),
            watches: WATCHES.into(),
            listed: Sender::default(),
            changed: Sender::default(),
        });
        let client = || cluster.watcher.clone();
        let (this, watcher) = (cache.clone(), client());
        tasks
            .spawn(async move { this.capacities.follow(watcher, |it| this.on_capacity(it)).await });
        let this = cache.clone();
        tasks.spawn(watch(client(), Scope::of::<core::Namespace>(), move |change| {
            this.on_namespace(change)
        }));
        let this = cache.clone();
        tasks.spawn(watch(client(), Scope::of::<core::Pod>(), move |change| this.on_pod(change)));
        for kind in WORKLOAD_KINDS {
            let gvk = GroupVersionKind::gvk(kind.group(), "v1", kind.name());
            let mut scope = Scope::all(ApiResource::from_gvk_with_plural(&gvk, &kind.plural()));
            if kind == Kind::ReplicaSet {
                // Their pods lead straight to the Deployment.
                scope = scope.labelled("!pod-template-hash");
            }
            let this = cache.clone();
            tasks.spawn(watch(client(), scope, move |change| this.on_workload(kind, change)));
        }
        tasks.spawn(cache.clone().prune());
        cache
    }

    /// Also follows what the meters of reservations need, for ever. The cache must be filled.
    pub async fn follow_reservations(
        self: Arc<Self>,
        cluster: Cluster,
        stored: BTreeMap<String, Vec<Bookmark>>,
    ) {
        tokio::join!(
            self.follow_nodes(&cluster.watcher),
            self.follow_claims(&cluster.watcher),
            self.recall_deleted(&cluster, stored),
            self.keep_bookmark(&cluster),
        );
    }

    /// Never hold the guard across an `await`, or take a second one meanwhile.
    pub fn read(&self) -> RwLockReadGuard<'_, ClusterView> {
        self.state.read()
    }

    pub async fn filled(&self) {
        let watches = self.watches.load(Ordering::Relaxed);
        // The sender is `self`'s, so it cannot have gone.
        let _ = self.listed.subscribe().wait_for(|listed| listed.len() == watches).await;
    }

    /// Signals an edit or a new throttle of a Capacity, and a change to a policy, a namespace, or an
    /// object that Overdraft restrains.
    pub fn subscribe(&self) -> Receiver<()> {
        self.changed.subscribe()
    }

    pub fn set_engines(&self, engines: Engines) {
        self.state.write().inventory.edit_naming(|naming| naming.engines = engines);
    }

    /// Takes up what an earlier replica saw of pods that are gone.
    pub fn recall(&self, namespace: &str, traces: &[Trace]) {
        let inventory = &mut self.state.write().inventory;
        for &(id, time) in traces {
            inventory.get_mut(namespace).trace(id, time);
        }
    }

    fn mark_listed(&self, kind: &'static str) {
        self.listed.send_if_modified(|listed| {
            !listed.contains(&kind) && {
                listed.push(kind);
                true
            }
        });
    }

    fn on_capacity(&self, change: Change<Arc<Capacity>>) {
        let mut state = self.state.write();
        let unreadable = self.capacities.unreadable().into_iter();
        state.unreadable_capacities = unreadable.map(|it| it.object.name_any()).collect();
        let is_routine = matches!(&change, Change::Put { name, object, .. }
            if state.capacities().get(*name).is_some_and(|old| differs_only_in_figures(old, object)));
        match change {
            Change::Put { name, object, .. } => state.set_capacity(name, Some(object)),
            Change::Remove { name, .. } => state.set_capacity(name, None),
            Change::Listed(listed) => {
                for name in listed.missing("", state.capacities().keys()) {
                    state.set_capacity(&name, None);
                }
                self.mark_listed("Capacity");
            }
        }
        if !is_routine {
            self.changed.send_replace(());
        }
    }

    fn on_namespace(&self, change: Change<WithMetadata<Namespace>>) {
        let mut state = self.state.write();
        match change {
            Change::Put { name, object, .. } => state.set_namespace(name, Some(object.metadata)),
            Change::Remove { name, .. } => state.set_namespace(name, None),
            Change::Listed(listed) => {
                for name in listed.missing("", state.namespaces().keys()) {
                    state.set_namespace(&name, None);
                }
                self.mark_listed("Namespace");
            }
        }
        self.changed.send_replace(());
    }

    fn on_pod(&self, change: Change<Manifest>) {
        let mut state = self.state.write();
        let now = clock::now().as_millisecond();
        let inventory = &mut state.inventory;
        match change {
            Change::Put { namespace, name, object } => {
                let pod = Pod::from(object);
                if pod.gated || pod.annotations.as_ref().is_some_and(|it| it.concern_the_sweep()) {
                    self.changed.send_replace(());
                }
                inventory.get_mut(namespace).put_pod(name, pod, now);
            }
            Change::Remove { namespace, name } => {
                inventory.get_mut(namespace).remove_pod(name, now)
            }
            Change::Listed(listed) => {
                for (namespace, workspace) in inventory.iter_mut() {
                    for name in listed.missing(namespace, workspace.pods.keys()) {
                        workspace.remove_pod(&name, now);
                    }
                }
                state.deletions_seen_since = now;
                self.mark_listed("Pod");
            }
        }
    }

    fn on_workload(&self, kind: Kind, change: Change<Manifest>) {
        let now = clock::now().as_millisecond();
        let inventory = &mut self.state.write().inventory;
        match change {
            Change::Put { namespace, name, object } => {
                let workload = Workload::from(object);
                if workload.scaling.as_ref().is_some_and(|scaling| scaling.has_note()) {
                    self.changed.send_replace(());
                }
                inventory.get_mut(namespace).put_workload(kind, name, workload, now);
            }
            Change::Remove { namespace, name } => {
                inventory.get_mut(namespace).remove_workload(kind, name, now)
            }
            Change::Listed(listed) => {
                for (namespace, workspace) in inventory.iter_mut() {
                    let known = workspace.workloads_of(kind).map(|(name, _)| name);
                    for name in listed.missing(namespace, known) {
                        workspace.remove_workload(kind, &name, now);
                    }
                }
                self.mark_listed(kind.name());
            }
        }
    }

    /// Forgets deleted pods once their Capacity has booked them.
    async fn prune(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(30)).await;
            let now = clock::now().as_millisecond();
            let mut state = self.state.write();
            let mut inventory = std::mem::take(&mut state.inventory);
            let booked_until = |capacity: &Arc<Capacity>| {
                let closed = capacity.status.as_ref().and_then(|it| it.last_closed_time);
                closed.map_or(now, |closed| closed.as_millisecond()) - REMEMBER_PODS
            };
            let oldest = state.capacities().values().map(booked_until).min();
            let by_all = oldest.unwrap_or(now - REMEMBER_PODS).max(now - LONGEST_LAG);
            inventory.prune(now, |namespace| match state.capacity_of(namespace) {
                Some(capacity) => booked_until(capacity),
                // A namespace that was deleted may have been any Capacity's.
                None if !state.namespaces().contains_key(namespace) => by_all,
                None => now - REMEMBER_PODS,
            });
            state.nodes.known.forget_before(by_all);
            state.claims.known.forget_before(by_all);
            state.inventory = inventory;
        }
    }
}

/// Every timepoint changes a Capacity's figures, and the sweep need not run for that.
fn differs_only_in_figures(old: &Capacity, new: &Capacity) -> bool {
    fn essence(Capacity { metadata, status, .. }: &Capacity) -> impl PartialEq {
        let throttle = status.as_ref().and_then(|status| status.throttle.as_ref());
        (&metadata.uid, metadata.generation, &metadata.annotations, throttle)
    }
    essence(old) == essence(new)
}
