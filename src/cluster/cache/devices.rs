//! Follows nodes and ResourceClaims, for as long as some meter needs them.

use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use kube::{
    Client,
    api::{ApiResource, GroupVersionKind},
};

use super::{Cache, WithMetadata};
use crate::{
    api::capacity::Meter,
    cluster::{
        describe,
        watch::{Change, Scope, watch},
    },
    runtime::clock,
    workload::{ClaimManifest, Claims, Nodes, manifest::Metadata},
};

const CLAIMS_GROUP: &str = "resource.k8s.io";
/// How often a cluster that has no ResourceClaims is asked again, in case it was upgraded.
const DISCOVER_EVERY: Duration = Duration::from_secs(300);

/// A kind that is followed only on demand.
#[derive(Debug, Default)]
pub struct OnDemand<T> {
    pub(super) known: T,
    is_listed: bool,
}

impl<T> OnDemand<T> {
    pub fn listed(&self) -> Option<&T> {
        self.is_listed.then_some(&self.known)
    }
}

impl Cache {
    /// Runs `work` whenever, and for as long as, some Capacity has a meter that `needs` it.
    pub(super) async fn while_needed<F: Future>(
        &self,
        needs: fn(&Meter) -> bool,
        work: impl Fn() -> F,
        forget: impl Fn(),
    ) {
        let until = async |is_needed: bool| {
            let mut changed = self.subscribe();
            while self.read().has_meter(needs) != is_needed && changed.changed().await.is_ok() {}
        };
        loop {
            until(true).await;
            tokio::select! {
                () = until(false) => forget(),
                _ = work() => {}
            }
        }
    }

    pub(super) async fn follow_nodes(&self, client: &Client) {
        let work = || watch(client.clone(), Scope::of::<core::Node>(), |it| self.on_node(it));
        let forget = || self.state.write().nodes = OnDemand::<Nodes>::default();
        self.while_needed(Meter::needs_nodes, work, forget).await;
    }

    /// Any meter of devices needs them, to tell whether a claimed accelerator goes uncharged.
    pub(super) async fn follow_claims(&self, client: &Client) {
        let work = || async {
            match claim_resource(client).await {
                Ok(Some(resource)) => {
                    watch(client.clone(), Scope::all(resource), |it| self.on_claim(it)).await;
                }
                Ok(None) => {
                    self.state.write().claims.is_listed = true;
                    tokio::time::sleep(DISCOVER_EVERY).await;
                }
                Err(error) => {
                    tracing::warn!(error = describe(&error), "cannot look for ResourceClaims");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        };
        let forget = || self.state.write().claims = OnDemand::<Claims>::default();
        self.while_needed(Meter::is_of_devices, work, forget).await;
    }

    fn on_node(&self, change: Change<WithMetadata<Metadata>>) {
        let (nodes, now) = (&mut self.state.write().nodes, clock::now().as_millisecond());
        match change {
            Change::Put { name, object, .. } => nodes.known.put(name, object.metadata.labels),
            Change::Remove { name, .. } => nodes.known.delete_unless(|other| other != name, now),
            Change::Listed(listed) => {
                nodes.known.delete_unless(|name| listed.contains("", name), now);
                nodes.is_listed = true;
            }
        }
    }

    fn on_claim(&self, change: Change<ClaimManifest>) {
        let (claims, now) = (&mut self.state.write().claims, clock::now().as_millisecond());
        match change {
            Change::Put { namespace, name, object } => {
                claims.known.put(namespace, name, object.into_devices(), now);
            }
            Change::Remove { namespace, name } => claims.known.put(namespace, name, vec![], now),
            Change::Listed(listed) => {
                claims
                    .known
                    .release_unless(|namespace, name| listed.contains(namespace, name), now);
                claims.is_listed = true;
            }
        }
    }
}

/// In the version that the cluster prefers. Before Kubernetes 1.34 most clusters have none.
pub(super) async fn claim_resource(client: &Client) -> Result<Option<ApiResource>, kube::Error> {
    let groups = client.list_api_groups().await?.groups;
    let group = groups.into_iter().find(|group| group.name == CLAIMS_GROUP);
    Ok(group.and_then(|group| group.preferred_version).map(|preferred| {
        let kind = GroupVersionKind::gvk(CLAIMS_GROUP, &preferred.version, "ResourceClaim");
        ApiResource::from_gvk_with_plural(&kind, "resourceclaims")
    }))
}
