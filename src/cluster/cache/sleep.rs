//! The watches that only dehydration needs, so that without it they need no rights either.

use std::sync::{Arc, atomic::Ordering};

use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler, core::v1 as core, discovery::v1::EndpointSlice,
    networking::v1 as networking,
};
use kube::Resource;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::task::JoinSet;

use super::Cache;
use crate::{
    api::DehydrationPolicy,
    cluster::{
        Cluster,
        network::{ByName, Network, Slice},
        watch::{Change, Scope, watch},
    },
    workload::Manifest,
};

#[derive(Deserialize)]
struct WithSpec<T> {
    spec: T,
}

impl Cache {
    /// Also follows what it takes to undo a sleep. Call it before asking whether the cache is filled.
    pub fn follow_sleep(self: &Arc<Self>, cluster: &Cluster, tasks: &mut JoinSet<()>) {
        self.watches.fetch_add(1, Ordering::Relaxed);
        let (this, watcher) = (self.clone(), cluster.watcher.clone());
        tasks.spawn(async move { this.policies.follow(watcher, |it| this.on_policy(it)).await });
        self.follow::<EndpointSlice, _>(cluster, tasks, |cache, change: Change<Slice>| {
            cache.on_network(change, |network| &mut network.slices, |slice| slice);
        });
    }

    /// And what it takes to tell whether a workload could be woken.
    pub fn follow_network(self: &Arc<Self>, cluster: &Cluster, tasks: &mut JoinSet<()>) {
        self.follow::<core::Service, _>(cluster, tasks, |cache, change| {
            cache.on_network(change, |network| &mut network.services, |it: WithSpec<_>| it.spec);
        });
        self.follow::<networking::NetworkPolicy, _>(cluster, tasks, |cache, change| {
            cache.on_network(change, |network| &mut network.policies, |it: WithSpec<_>| it.spec);
        });
        self.follow::<HorizontalPodAutoscaler, _>(cluster, tasks, Self::on_autoscaler);
    }

    fn follow<K, T>(
        self: &Arc<Self>,
        cluster: &Cluster,
        tasks: &mut JoinSet<()>,
        on_change: fn(&Self, Change<T>),
    ) where
        K: Resource<DynamicType = ()> + 'static,
        T: DeserializeOwned + Send + Sync + 'static,
    {
        self.watches.fetch_add(1, Ordering::Relaxed);
        let cache = self.clone();
        tasks.spawn(watch(cluster.watcher.clone(), Scope::of::<K>(), move |change| {
            let is_listed = matches!(change, Change::Listed(_));
            on_change(&cache, change);
            if is_listed {
                cache.mark_listed(std::any::type_name::<K>());
            }
        }));
    }

    fn on_policy(&self, change: Change<Arc<DehydrationPolicy>>) {
        let inventory = &mut self.state.write().inventory;
        match change {
            Change::Put { namespace, name, object } => {
                inventory.get_mut(namespace).policies.insert(name.into(), object);
            }
            Change::Remove { namespace, name } => {
                inventory.get_mut(namespace).policies.remove(name);
            }
            Change::Listed(listed) => {
                for (namespace, workspace) in inventory.iter_mut() {
                    workspace.policies.retain(|name, _| listed.contains(namespace, name));
                }
                self.mark_listed("DehydrationPolicy");
            }
        }
        self.changed.send_replace(());
    }

    fn on_autoscaler(&self, change: Change<Manifest>) {
        self.on_network(change, |network| &mut network.autoscalers, Into::into);
    }

    fn on_network<O, T>(
        &self,
        change: Change<O>,
        of_kind: fn(&mut Network) -> &mut ByName<T>,
        trim: fn(O) -> T,
    ) {
        let networks = &mut self.state.write().networks;
        match change {
            Change::Put { namespace, name, object } => {
                let network = networks.entry(namespace.into()).or_default();
                of_kind(network).insert(name.into(), Box::new(trim(object)));
            }
            Change::Remove { namespace, name } => {
                networks.get_mut(namespace).map(|network| of_kind(network).remove(name));
                if networks.get(namespace).is_some_and(Network::is_empty) {
                    networks.remove(namespace);
                }
            }
            Change::Listed(listed) => networks.retain(|namespace, network| {
                of_kind(network).retain(|name, _| listed.contains(namespace, name));
                !network.is_empty()
            }),
        }
    }
}
