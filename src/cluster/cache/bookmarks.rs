//! Lets a new replica learn of the pods that were deleted just before it started, and are not
//! booked yet. The API server keeps its latest changes, and replays them from a resource version.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, WatchEvent, WatchParams},
    core::Status,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Cache, devices::claim_resource};
use crate::{
    api::capacity::Meter,
    cluster::{Cluster, describe},
    engine::Millis,
    runtime::clock,
    workload::{ClaimManifest, Manifest, Pod, mid_second},
};

const BOOKMARK_EVERY: Duration = Duration::from_secs(10);
/// The meters of reservations wait for the replay, so it is given up after this.
const REPLAY_WITHIN: Duration = Duration::from_secs(30);

/// The resource versions of one moment. Checkpoints store it, so no field may be renamed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bookmark {
    pub time: Millis,
    pub pods: u64,
    #[serde(default)]
    pub claims: Option<u64>,
}

impl Cache {
    /// Keeps the view's bookmark fresh, for the checkpoints to store.
    pub(super) async fn keep_bookmark(&self, cluster: &Cluster) {
        let work = || async {
            match self.bookmark(cluster).await {
                Ok(bookmark) => self.state.write().bookmark = bookmark,
                Err(error) => tracing::warn!(error = describe(&error), "cannot take a bookmark"),
            }
            tokio::time::sleep(BOOKMARK_EVERY).await;
        };
        let forget = || self.state.write().bookmark = None;
        self.while_needed(Meter::is_of_reservations, work, forget).await;
    }

    async fn bookmark(&self, cluster: &Cluster) -> Result<Option<Bookmark>, kube::Error> {
        let pods = present_version(cluster, &pod_resource()).await?;
        let claims = match self.needed_claims(&cluster.client).await? {
            Some(resource) => present_version(cluster, &resource).await?,
            None => None,
        };
        Ok(pods.map(|pods| Bookmark { time: clock::now().as_millisecond(), pods, claims }))
    }

    async fn needed_claims(&self, client: &Client) -> Result<Option<ApiResource>, kube::Error> {
        let is_needed = self.read().has_meter(Meter::is_of_devices);
        if is_needed { claim_resource(client).await } else { Ok(None) }
    }

    /// Replays from the oldest bookmark that the API server still can. `stored` is by Capacity's UID.
    pub(super) async fn recall_deleted(
        &self,
        cluster: &Cluster,
        mut stored: BTreeMap<String, Vec<Bookmark>>,
    ) {
        let uids = Vec::from_iter(self.read().capacities().values().filter_map(|it| it.uid()));
        let mut bookmarks =
            Vec::from_iter(uids.iter().filter_map(|uid| stored.remove(uid)).flatten());
        bookmarks.sort_unstable();
        bookmarks.dedup_by_key(|bookmark| (bookmark.pods, bookmark.claims.is_some()));
        let listed_at = self.read().deletions_seen_since;
        let oldest_that_works = async {
            for bookmark in bookmarks.iter().filter(|it| it.time < listed_at) {
                match self.replay_from(cluster, bookmark).await {
                    Ok(()) => return Some(bookmark.time),
                    Err(error) => tracing::debug!(error = describe(&error), "cannot replay"),
                }
            }
            None
        };
        let replayed = tokio::time::timeout(REPLAY_WITHIN, oldest_that_works).await;
        let mut state = self.state.write();
        // If pods were listed anew meanwhile, later deletions may have been missed.
        if let (Ok(Some(time)), true) = (replayed, state.deletions_seen_since == listed_at) {
            state.deletions_seen_since = time;
        }
        state.has_recalled = true;
    }

    async fn replay_from(&self, cluster: &Cluster, from: &Bookmark) -> Result<(), kube::Error> {
        let now = clock::now().as_millisecond();
        let on_pod = |namespace: &str, name: &str, manifest: Manifest| {
            let deleted = manifest.metadata.deletion_timestamp.map_or(now, mid_second).min(now);
            let mut pod = Pod::from(manifest);
            pod.end(deleted);
            self.state.write().inventory.get_mut(namespace).recall_pod(name, pod);
        };
        replay(cluster, &pod_resource(), from.pods, Only::Deletions, on_pod).await?;

        let on_claim = |namespace: &str, name: &str, claim: ClaimManifest| {
            self.state.write().claims.known.recall(namespace, name, claim.into_devices(), now);
        };
        let Some((version, resource)) = from.claims.zip(self.needed_claims(&cluster.client).await?)
        else {
            return Ok(());
        };
        replay(cluster, &resource, version, Only::Changes, on_claim).await
    }
}

enum Only {
    Deletions,
    Changes,
}

fn pod_resource() -> ApiResource {
    ApiResource::erase::<core::Pod>(&())
}

/// A list of nothing is cheap, and has the version of the whole kind.
async fn present_version(
    cluster: &Cluster,
    resource: &ApiResource,
) -> Result<Option<u64>, kube::Error> {
    let api: Api<DynamicObject> =
        Api::namespaced_with(cluster.client.clone(), &cluster.namespace, resource);
    let list = api.list(&ListParams::default().fields("metadata.name=none")).await?;
    Ok(list.metadata.resource_version.and_then(|version| version.parse().ok()))
}

/// Visits the objects that changed between `version` and the present.
async fn replay<T: DeserializeOwned>(
    cluster: &Cluster,
    resource: &ApiResource,
    mut version: u64,
    only: Only,
    visit: impl Fn(&str, &str, T),
) -> Result<(), kube::Error> {
    let api: Api<DynamicObject> = Api::all_with(cluster.watcher.clone(), resource);
    let present = present_version(cluster, resource).await?.unwrap_or(u64::MAX);
    if version > present {
        let message = "the bookmark is from another cluster, or from before etcd was restored";
        return Err(kube::Error::Api(Status::failure(message, "Expired").boxed()));
    }
    // The last change of this kind may be older than `present`. A second without any says so.
    let (briefly, mut has_changes) = (WatchParams::default().timeout(1).disable_bookmarks(), true);
    while version < present && std::mem::take(&mut has_changes) {
        let mut events = api.watch(&briefly, &version.to_string()).await?.boxed();
        while let Some(event) = events.try_next().await? {
            let (object, is_deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            let metadata = &object.metadata;
            let [namespace, name, seen] =
                [&metadata.namespace, &metadata.name, &metadata.resource_version]
                    .map(|text| text.as_deref().unwrap_or(""));
            (version, has_changes) = (seen.parse().unwrap_or(present), true);
            if is_deleted || matches!(only, Only::Changes) {
                let parsed = serde_json::to_value(&object).and_then(serde_json::from_value);
                visit(namespace, name, parsed.map_err(kube::Error::SerdeError)?);
            }
        }
    }
    Ok(())
}
