//! Keeps a run in flight across restarts. Between two of its steps it may have no pod at all, so
//! what the cache has seen of it is saved with the checkpoint.

use std::collections::BTreeMap;

use super::StoredCheckpoint;
use crate::{
    cluster::{Bookmark, Cache, Cluster, ClusterView, Record, records},
    workload::Trace,
};

/// Each Capacity saves its newest runs, which take about 60 KB.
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

/// Puts the saved runs into the cache, and returns the saved bookmarks by their Capacity's UID. Every
/// replica does this once, before it answers.
pub async fn recall(
    cluster: &Cluster,
    cache: &Cache,
) -> Result<BTreeMap<String, Vec<Bookmark>>, kube::Error> {
    let mut bookmarks = BTreeMap::new();
    records::for_each(cluster, &StoredCheckpoint::selector(), |record| {
        // A checkpoint that cannot be read is reported by its Capacity.
        let Ok(stored) = StoredCheckpoint::decode(record) else { return };
        for (namespace, runs) in stored.runs {
            cache.recall(&namespace, &runs.0);
        }
        bookmarks.entry(stored.uid).or_insert_with(Vec::new).extend(stored.bookmarks);
    })
    .await?;
    Ok(bookmarks)
}
