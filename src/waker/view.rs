//! What a waker knows of the cluster.

use std::{net::SocketAddr, time::Duration};

use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde::Deserialize;
use tokio::{sync::watch::Sender, task::JoinSet};

use crate::{
    api::{
        self, DehydrationPolicy,
        dehydration::{Route, WorkloadStatus},
    },
    cluster::{
        Cluster,
        network::{ByName, Slice},
        watch::{Change, Scope, watch},
    },
};

/// Only the fields that a waker needs, so that one whose image is pinned can read a newer policy.
#[derive(Deserialize)]
pub(super) struct TrimmedPolicy {
    metadata: PolicyMetadata,
    spec: PolicySpec,
    #[serde(default)]
    status: PolicyStatus,
}

#[derive(Deserialize)]
struct PolicyMetadata {
    uid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicySpec {
    wake_timeout: api::Duration,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PolicyStatus {
    workloads: Vec<WorkloadStatus>,
}

#[derive(Default)]
pub(super) struct View {
    /// Kept after its deletion, for the workloads that are not back yet.
    policy: Option<TrimmedPolicy>,
    pub slices: ByName<Slice>,
    has_listed_slices: bool,
}

impl View {
    pub fn follow(
        cluster: &Cluster,
        namespace: &str,
        policy: &str,
        tasks: &mut JoinSet<()>,
    ) -> Sender<Self> {
        let sender = Sender::<Self>::default();
        let (view, scope) = (sender.clone(), Scope::of::<DehydrationPolicy>().named(policy));
        tasks.spawn(watch(cluster.watcher.clone(), scope.within(namespace), move |change| {
            if let Change::Put { object, .. } = change {
                view.send_modify(|view| view.set_policy(object));
            }
        }));
        let (view, own) = (sender.clone(), namespace.to_owned());
        let scope = Scope::of::<EndpointSlice>().within(namespace);
        tasks.spawn(watch(cluster.watcher.clone(), scope, move |change| {
            view.send_modify(|view| match change {
                Change::Put { name, object, .. } => {
                    drop(view.slices.insert(name.into(), Box::new(object)))
                }
                Change::Remove { name, .. } => drop(view.slices.remove(name)),
                Change::Listed(listed) => {
                    view.slices.retain(|name, _| listed.contains(&own, name));
                    view.has_listed_slices = true;
                }
            });
        }));
        sender
    }

    /// A new policy of the same name has its own waker, and may give these ports to other Services.
    pub fn set_policy(&mut self, policy: TrimmedPolicy) {
        if self.policy.as_ref().is_none_or(|own| own.metadata.uid == policy.metadata.uid) {
            self.policy = Some(policy);
        }
    }

    pub fn is_filled(&self) -> bool {
        self.policy.is_some() && self.has_listed_slices
    }

    pub fn wake_timeout(&self) -> Duration {
        self.policy.as_ref().map_or(Duration::ZERO, |policy| policy.spec.wake_timeout.into())
    }

    pub fn workload(&self, uid: &str) -> Option<&WorkloadStatus> {
        self.workloads().find(|workload| workload.uid == uid)
    }

    pub fn routes(&self) -> impl Iterator<Item = (&WorkloadStatus, &Route)> {
        self.workloads().flat_map(|it| it.routes.iter().map(move |route| (it, route)))
    }

    fn workloads(&self) -> impl Iterator<Item = &WorkloadStatus> {
        self.policy.iter().flat_map(|policy| &policy.status.workloads)
    }

    /// One of the ready pods behind `route`, at random.
    pub fn backend(&self, route: &Route) -> Option<SocketAddr> {
        let all = self.slices.values().flat_map(|it| it.backends(&route.service, &route.port));
        fastrand::choice(all.collect::<Vec<_>>()).map(SocketAddr::from)
    }
}
