//! One task for each object of a kind, so that a fault in one stops no other.

use std::{collections::HashMap, sync::Arc};

use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch::{Receiver, Sender};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Cluster,
    watch::{Change, Scope, watch},
};

/// Each task is given its object's latest version, and is dropped when the object is deleted.
pub async fn per_object<K, F>(cluster: &Cluster, task: impl Fn(Receiver<Arc<K>>) -> F)
where
    K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = ()> + Send + 'static,
{
    let mut running = HashMap::<(String, String), (Sender<Arc<K>>, AbortOnDropHandle<()>)>::new();
    let on_change = |change: Change<K>| match change {
        Change::Put { namespace, name, mut object }
            if object.meta().deletion_timestamp.is_none() =>
        {
            object.meta_mut().managed_fields = None;
            let (key, object) = ((namespace.to_owned(), name.to_owned()), Arc::new(object));
            match running.get(&key) {
                Some((latest, task))
                    if latest.borrow().uid() == object.uid() && !task.is_finished() =>
                {
                    latest.send_replace(object);
                }
                _ => {
                    let span =
                        tracing::info_span!("reconcile", kind = %K::kind(&()), namespace, name);
                    let latest = Sender::new(object);
                    let task = tokio::spawn(task(latest.subscribe()).instrument(span));
                    running.insert(key, (latest, AbortOnDropHandle::new(task)));
                }
            }
        }
        Change::Put { namespace, name, .. } | Change::Remove { namespace, name } => {
            running.remove(&(namespace.to_owned(), name.to_owned()));
        }
        Change::Listed(listed) => {
            running.retain(|(namespace, name), _| listed.contains(namespace, name))
        }
    };
    watch(cluster.watcher.clone(), Scope::of::<K>(), on_change).await;
}
