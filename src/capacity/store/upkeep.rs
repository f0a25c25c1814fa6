//! What the leader does for the records that no reconciler reads: it notices those that cannot be
//! read, and deletes those that have expired.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::{StoredCheckpoint, archive};
use crate::{
    api::names,
    capacity::{Totals, report::Fault},
    cluster::{
        Context, Record, RecordError, describe,
        records::label,
        watch::{Change, Scope, watch},
    },
};

/// Tries to read a record, if it is of the kind that this function knows.
pub type RecordCheck = fn(&ConfigMap) -> Result<(), RecordError>;

#[derive(Default)]
pub(in crate::capacity) struct Upkeep {
    /// By ConfigMap: its Capacity, and what is wrong.
    unreadable: Mutex<BTreeMap<String, (String, Fault)>>,
    found_expired: Notify,
}

impl Upkeep {
    pub fn fault_of(&self, capacity: &str) -> Option<Fault> {
        let unreadable = self.unreadable.lock();
        unreadable.values().find(|(owner, _)| owner == capacity).map(|(_, fault)| fault.clone())
    }

    pub async fn run(&self, context: &Context, check_other: RecordCheck) {
        let selector = format!("{0},{0}!={1}", names::RECORD, StoredCheckpoint::KIND);
        let namespace = &context.cluster.namespace;
        let scope = Scope::of::<ConfigMap>().within(namespace).labelled(&selector);
        let on_change = |change: Change<ConfigMap>| self.on_change(change, namespace, check_other);
        tokio::join!(watch(context.cluster.watcher.clone(), scope, on_change), self.tidy(context));
    }

    fn on_change(&self, change: Change<ConfigMap>, namespace: &str, check_other: RecordCheck) {
        let mut unreadable = self.unreadable.lock();
        match change {
            Change::Put { name, object, .. } => {
                unreadable.remove(name);
                if archive::has_expired(&object) {
                    self.found_expired.notify_one();
                } else if let Err(error) = Totals::check(&object).and(check_other(&object)) {
                    let capacity = label(&object, names::CAPACITY).to_owned();
                    unreadable
                        .insert(name.to_owned(), (capacity, Fault::new("RecordUnreadable", error)));
                }
            }
            Change::Remove { name, .. } => drop(unreadable.remove(name)),
            Change::Listed(listed) => unreadable.retain(|name, _| listed.contains(namespace, name)),
        }
    }

    async fn tidy(&self, context: &Context) {
        loop {
            if let Err(error) = archive::delete_expired(context).await {
                tracing::warn!(error = describe(&error), "cannot delete expired records");
            }
            let _ = timeout(Duration::from_hours(1), self.found_expired.notified()).await;
        }
    }
}
