//! Follows Kueue's Workloads for as long as their definition exists.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, GroupVersionKind};
use serde::Deserialize;
use tokio::task::JoinSet;

use super::Cache;
use crate::{
    api::names,
    cluster::{
        Cluster, driver,
        kueue::{self, Presence, QueuedJob, Queues},
        watch::{Change, Scope, watch},
    },
};

#[derive(Deserialize)]
struct Definition {
    spec: Versions,
}

#[derive(Deserialize)]
struct Versions {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
}

impl Cache {
    /// The cache counts as filled without them, so a broken Kueue stops nothing else.
    pub fn follow_kueue(self: &Arc<Self>, cluster: &Cluster, tasks: &mut JoinSet<()>) {
        self.state.write().queues.kueue = Presence::Unlisted;
        let name = format!("{}.{}", kueue::PLURAL, names::KUEUE_GROUP);
        let scope = Scope::of::<CustomResourceDefinition>().named(&name);
        let (cache, client, mut following) = (self.clone(), cluster.watcher.clone(), None);
        tasks.spawn(watch(client.clone(), scope, move |change: Change<Definition>| {
            let is_served = match change {
                Change::Put { object, .. } => object
                    .spec
                    .versions
                    .iter()
                    .any(|it| it.served && it.name == names::KUEUE_VERSION),
                Change::Listed(listed) if !listed.is_empty() => return,
                Change::Listed(_) | Change::Remove { .. } => false,
            };
            if !is_served {
                following = None;
                cache.state.write().queues = Queues::default();
            } else if following.is_none() {
                cache.state.write().queues.kueue = Presence::Unlisted;
                let kind =
                    GroupVersionKind::gvk(names::KUEUE_GROUP, names::KUEUE_VERSION, kueue::KIND);
                let scope = Scope::all(ApiResource::from_gvk_with_plural(&kind, kueue::PLURAL));
                let cache = cache.clone();
                following = Some(driver::spawn(watch(client.clone(), scope, move |change| {
                    cache.on_queued_job(change)
                })));
            }
        }));
    }

    fn on_queued_job(&self, change: Change<QueuedJob>) {
        let mut state = self.state.write();
        match change {
            Change::Put { namespace, name, object } => {
                if object.held || state.throttle_of(namespace).is_some() {
                    self.changed.send_replace(());
                }
                state
                    .queues
                    .workloads
                    .entry(namespace.into())
                    .or_default()
                    .insert(name.into(), object);
            }
            Change::Remove { namespace, name } => {
                let Some(jobs) = state.queues.workloads.get_mut(namespace) else { return };
                jobs.remove(name);
                if jobs.is_empty() {
                    state.queues.workloads.remove(namespace);
                }
            }
            Change::Listed(listed) => {
                state.queues.kueue = Presence::Listed;
                state.queues.workloads.retain(|namespace, jobs| {
                    jobs.retain(|name, _| listed.contains(namespace, name));
                    !jobs.is_empty()
                });
            }
        }
    }
}
