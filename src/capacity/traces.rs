//! Keeps a run in flight across restarts. Between two of its steps it may have no pod at all, so
//! what the cache has seen of it is saved with the checkpoint.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;

use super::Checkpoint;
use crate::{
    api::names,
    cluster::{Cache, Cluster, ClusterView, Record},
    workload::Trace,
};

/// The newest of each Capacity, which take about 60 KB.
const MAX_SAVED: usize = 5000;

pub(super) fn collect(state: &ClusterView, capacity: &str) -> BTreeMap<String, Vec<Trace>> {
    let of_member = |(namespace, _)| {
        state.inventory.get(namespace).traces().map(move |trace| (namespace, trace))
    };
    let mut all: Vec<(&str, Trace)> = state.members_of(capacity).flat_map(of_member).collect();
    all.sort_unstable_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
    let mut saved: BTreeMap<String, Vec<Trace>> = BTreeMap::new();
    for (namespace, trace) in all.into_iter().take(MAX_SAVED) {
        saved.entry(namespace.to_owned()).or_default().push(trace);
    }
    saved
}

/// Every replica does this once, before it answers.
pub async fn recall(cluster: &Cluster, cache: &Cache) -> Result<(), kube::Error> {
    let selector = format!("{}={}", names::RECORD, Checkpoint::KIND);
    let mut page = ListParams::default().labels(&selector).limit(20);
    loop {
        let stored = cluster.own::<ConfigMap>().list(&page).await?;
        // One that cannot be read is reported by its Capacity.
        for checkpoint in stored.items.iter().filter_map(|map| Checkpoint::decode(map).ok()) {
            for (namespace, traces) in &checkpoint.traces {
                cache.recall(namespace, traces);
            }
        }
        match stored.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(()),
        }
    }
}
