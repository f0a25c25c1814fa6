//! Follows one kind of Overdraft's own resources, and keeps the last good state of each.

use std::{collections::BTreeMap, sync::Arc};

use kube::{Client, Resource, ResourceExt, api::DynamicObject};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::sync::watch::{Receiver, Sender};

use super::watch::{Change, Scope, watch};
use crate::api::names;

/// By namespace and name. A resource's channel closes when the resource is deleted.
pub(super) type Channels<K> = BTreeMap<(String, String), Sender<Arc<K>>>;

pub struct Resources<K> {
    readable: Sender<Channels<K>>,
    /// By namespace and name.
    unreadable: Mutex<BTreeMap<(String, String), Unreadable>>,
}

/// A resource that has no last good state, because this replica could never read it.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub object: Arc<DynamicObject>,
    pub cause: String,
}

impl<K> Default for Resources<K> {
    fn default() -> Self {
        Self { readable: Sender::default(), unreadable: Mutex::default() }
    }
}

impl<K> Resources<K> {
    pub fn unreadable(&self) -> Vec<Unreadable> {
        self.unreadable.lock().values().cloned().collect()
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
                    let is_listed =
                        |(namespace, name): &(String, String)| listed.contains(namespace, name);
                    self.unreadable.lock().retain(|key, _| is_listed(key));
                    on_change(Change::Listed(listed));
                    return self.readable.send_modify(|all| all.retain(|key, _| is_listed(key)));
                }
            };
            let key = key(namespace, name);
            let last_good = self.readable.borrow().get(&key).map(|latest| latest.borrow().clone());
            let parsed = json.map(|json| parse(json.get(), last_good.as_deref()));
            match &parsed {
                Some(Err(Some(found))) => self.unreadable.lock().insert(key.clone(), found.clone()),
                _ => self.unreadable.lock().remove(&key),
            };
            let resource = parsed.and_then(Result::ok);
            match resource.filter(|it| it.meta().deletion_timestamp.is_none()).map(Arc::new) {
                Some(object) => {
                    on_change(Change::Put { namespace, name, object: object.clone() });
                    self.put(key, object);
                }
                None => {
                    on_change(Change::Remove { namespace, name });
                    self.readable.send_if_modified(|all| all.remove(&key).is_some());
                }
            }
        })
        .await;
    }

    /// Signals each creation and deletion.
    pub(super) fn subscribe(&self) -> Receiver<Channels<K>> {
        self.readable.subscribe()
    }

    fn put(&self, key: (String, String), resource: Arc<K>) {
        self.readable.send_if_modified(|all| match all.get(&key) {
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

/// The error is `None` if `json` is no Kubernetes object at all.
fn parse<K>(json: &str, last_good: Option<&K>) -> Result<K, Option<Unreadable>>
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    let mut resource: K = serde_json::from_str(json).or_else(|_| {
        let new: Value = serde_json::from_str(json).map_err(|_| None)?;
        // From a `Value` the error has no column, which would change with each write of the status.
        let cause = K::deserialize(&new).err().ok_or(None)?.to_string();
        let [namespace, name] = ["namespace", "name"].map(|key| new["metadata"][key].as_str());
        tracing::warn!(kind = %K::kind(&()), namespace, name, cause, "cannot read a resource");
        let kept = last_good.and_then(|good| with_last_good_spec(new.clone(), good, &cause));
        kept.ok_or_else(|| Some(Unreadable { object: serde_json::from_value(new).ok()?, cause }))
    })?;
    resource.meta_mut().managed_fields = None;
    Ok(resource)
}

/// A newer release may have written a value that this one does not know. The metadata and the
/// status stay current, so that a throttle is still renewed, and every replica still sees that.
fn with_last_good_spec<K>(mut new: Value, last_good: &K, cause: &str) -> Option<K>
where
    K: Serialize + DeserializeOwned,
{
    let mut old = serde_json::to_value(last_good).ok()?;
    if old["metadata"]["uid"] != new["metadata"]["uid"] {
        return None;
    }
    new["metadata"]["generation"] = old["metadata"]["generation"].take();
    new["metadata"]["annotations"][names::UNREADABLE] = cause.into();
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
        let never_read = parse::<Capacity>(&capacity(2, "Shadow", "AllRejected"), None);
        assert!(never_read.unwrap_err().unwrap().cause.contains("unknown variant `Shadow`"));
    }
}
