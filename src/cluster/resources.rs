//! Follows one kind of Overdraft's own resources, and keeps the last good state of each.

use std::{collections::BTreeMap, sync::Arc};

use kube::{Client, Resource, ResourceExt};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::sync::watch::{Receiver, Sender};

use super::watch::{Change, Scope, watch};
use crate::api::names;

/// By namespace and name. A resource's channel closes when the resource is deleted.
pub(super) type Channels<K> = BTreeMap<(String, String), Sender<Arc<K>>>;

pub struct Resources<K>(Sender<Channels<K>>);

impl<K> Default for Resources<K> {
    fn default() -> Self {
        Self(Sender::default())
    }
}

impl<K> Resources<K>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    /// Runs for ever. `on_change` sees each change before any reconciler does.
    pub async fn follow(&self, client: Client, mut on_change: impl FnMut(Change<Arc<K>>)) {
        let key = |namespace: &str, name: &str| (namespace.to_owned(), name.to_owned());
        watch(client, Scope::of::<K>(), |change: Change<Box<RawValue>>| {
            let (namespace, name, json) = match change {
                Change::Put { namespace, name, object } => (namespace, name, Some(object)),
                Change::Remove { namespace, name } => (namespace, name, None),
                Change::Listed(listed) => {
                    on_change(Change::Listed(listed));
                    let is_listed =
                        |(namespace, name): &(String, String)| listed.contains(namespace, name);
                    return self.0.send_modify(|all| all.retain(|key, _| is_listed(key)));
                }
            };
            let key = key(namespace, name);
            let last_good = self.0.borrow().get(&key).map(|latest| latest.borrow().clone());
            let resource = json.and_then(|json| parse(json.get(), last_good.as_deref()));
            match resource.filter(|it| it.meta().deletion_timestamp.is_none()).map(Arc::new) {
                Some(object) => {
                    on_change(Change::Put { namespace, name, object: object.clone() });
                    self.put(key, object);
                }
                None => {
                    on_change(Change::Remove { namespace, name });
                    self.0.send_if_modified(|all| all.remove(&key).is_some());
                }
            }
        })
        .await;
    }

    /// Signals each creation and deletion.
    pub(super) fn subscribe(&self) -> Receiver<Channels<K>> {
        self.0.subscribe()
    }

    fn put(&self, key: (String, String), resource: Arc<K>) {
        self.0.send_if_modified(|all| match all.get(&key) {
            Some(latest) if latest.borrow().uid() == resource.uid() => {
                latest.send_replace(resource);
                false
            }
            _ => {
                all.insert(key, Sender::new(resource));
                true
            }
        });
    }
}

/// `None` if it cannot be read, and never could.
fn parse<K>(json: &str, last_good: Option<&K>) -> Option<K>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    let mut resource: K = serde_json::from_str(json)
        .map_or_else(|_| with_last_good_spec(serde_json::from_str(json).ok()?, last_good), Some)?;
    resource.meta_mut().managed_fields = None;
    Some(resource)
}

/// A newer release may have written a value that this one does not know. The metadata and the
/// status stay current, so that a throttle is still renewed, and every replica still sees that.
fn with_last_good_spec<K>(mut new: Value, last_good: Option<&K>) -> Option<K>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    // From a `Value` the error has no column, which would change with each write of the status.
    let error = K::deserialize(&new).err()?.to_string();
    let [namespace, name] = ["namespace", "name"].map(|key| new["metadata"][key].as_str());
    tracing::warn!(kind = %K::kind(&()), namespace, name, error, "cannot read a resource");
    let mut old = serde_json::to_value(last_good?).ok()?;
    if old["metadata"]["uid"] != new["metadata"]["uid"] {
        return None;
    }
    new["metadata"]["generation"] = old["metadata"]["generation"].take();
    new["metadata"]["annotations"][names::UNREADABLE] = error.into();
    new["spec"] = old["spec"].take();
    K::deserialize(&new).ok().or_else(|| {
        new["status"] = old["status"].take();
        K::deserialize(&new).ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::Capacity, engine::Stage};

    fn capacity(generation: i64, mode: &str, stage: &str) -> String {
        let metadata = json!({"name": "a", "uid": "1", "generation": generation});
        let spec = json!({"sku": format!("F{generation}"), "mode": mode});
        json!({"metadata": metadata, "spec": spec, "status": {"stage": stage}}).to_string()
    }

    #[test]
    fn what_cannot_be_read_keeps_its_last_good_value() {
        let good: Capacity = parse(&capacity(1, "Enforce", "InteractiveDelay"), None).unwrap();

        let new = parse(&capacity(2, "Shadow", "AllRejected"), Some(&good)).unwrap();
        assert_eq!((&new.spec, new.metadata.generation), (&good.spec, Some(1)));
        assert!(new.annotations()[names::UNREADABLE].contains("unknown variant `Shadow`"));
        assert_eq!(new.status.unwrap().stage, Stage::AllRejected);

        let new = parse(&capacity(2, "Shadow", "Paused"), Some(&good)).unwrap();
        assert_eq!(new.status, good.status);
        assert_eq!(parse::<Capacity>(&capacity(2, "Shadow", "AllRejected"), None), None);
    }
}
