//! The objects that Overdraft makes for a resource: a Deployment, a Service, a ConfigMap.
//!
//! One that has the wanted name but was made by anyone else is never written to.

mod deployment;
mod upgrades;

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams},
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch::Sender;
use xxhash_rust::xxh3::xxh3_64;

pub use deployment::{ADMIN_PORT, Pods, Rollout};

use self::upgrades::Upgrades;
use super::{
    Cluster, describe,
    watch::{Change, Scope, watch},
};
use crate::api::names;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{kind} {name:?} exists, and Overdraft did not make it for this resource")]
    NameTaken { kind: String, name: String },
    #[error("cannot write {kind} {name:?}: {}", describe(.error))]
    Api { kind: String, name: String, error: Box<kube::Error> },
}

impl Error {
    /// The reason of the owner's `Ready` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NameTaken { .. } => "NameTaken",
            Self::Api { .. } => "WriteFailed",
        }
    }
}

/// The resource that objects are made for, and deleted with.
pub struct Owner {
    namespace: String,
    reference: OwnerReference,
    co_owner: Option<OwnerReference>,
}

impl Owner {
    pub fn of<K: Resource<DynamicType = ()>>(resource: &K) -> Self {
        let reference = resource.controller_owner_ref(&()).unwrap_or_default();
        Self {
            namespace: resource.namespace().unwrap_or_default(),
            // Blocking the owner's deletion would need rights to its finalizers.
            reference: OwnerReference { block_owner_deletion: None, ..reference },
            co_owner: None,
        }
    }

    /// The objects then stay until both have gone.
    pub fn shared_with(self, other: OwnerReference) -> Self {
        Self { co_owner: Some(other), ..self }
    }

    fn controls(&self, object: &ObjectMeta) -> bool {
        let mut owners = object.owner_references.iter().flatten();
        owners.any(|owner| owner.uid == self.reference.uid && owner.controller == Some(true))
    }
}

/// Kind, namespace and name.
type Key = (String, String, String);

fn key<K: Resource<DynamicType = ()>>(owner: &Owner, name: &str) -> Key {
    (K::kind(&()).into(), owner.namespace.clone(), name.to_owned())
}

#[derive(Default)]
struct OwnedObject {
    seen: Option<Seen>,
    applied: Option<Applied>,
}

/// The last write of an object.
#[derive(PartialEq)]
struct Applied {
    manifest_hash: u64,
    version: String,
}

#[derive(Deserialize)]
struct Seen {
    metadata: ObjectMeta,
    #[serde(default)]
    status: deployment::DeploymentProgress,
}

/// Changes with every edit, but not with the status if the kind has a generation.
fn version(object: &ObjectMeta) -> String {
    let generation = object.generation.map(|generation| generation.to_string());
    generation.or(object.resource_version.clone()).unwrap_or_default()
}

/// The objects of one component, such as `gateway`.
pub struct Owned {
    cluster: Cluster,
    component: &'static str,
    kinds: Vec<ApiResource>,
    known: Mutex<HashMap<Key, OwnedObject>>,
    /// The kinds that have been listed.
    listed: Sender<Vec<String>>,
    upgrades: Mutex<Upgrades>,
}

impl Owned {
    pub fn new(cluster: &Cluster, component: &'static str, kinds: Vec<ApiResource>) -> Self {
        Self {
            cluster: cluster.clone(),
            component,
            kinds,
            known: Mutex::default(),
            listed: Sender::default(),
            upgrades: Mutex::default(),
        }
    }

    /// Must run for as long as the other methods are used.
    pub async fn watch(&self) {
        let label = format!("{}={}", names::COMPONENT, self.component);
        let watches = self.kinds.iter().map(|kind| {
            let scope = Scope::all(kind.clone()).labelled(&label);
            watch(self.cluster.watcher.clone(), scope, |change| self.on_change(&kind.kind, change))
        });
        futures::future::join_all(watches).await;
    }

    /// The labels that tell `owner`'s objects and pods from all others.
    pub fn selector(&self, owner: &Owner) -> Value {
        json!({names::COMPONENT: self.component, names::OWNER: owner.reference.name})
    }

    /// Makes the object have `fields`, such as `{"spec": …}`, and says whether that changed it.
    /// It costs no request unless they, or the object, have changed since the last call.
    pub async fn ensure<K: Resource<DynamicType = ()>>(
        &self,
        owner: &Owner,
        name: &str,
        fields: Value,
    ) -> Result<bool, Error> {
        let (key, resource) = (key::<K>(owner, name), ApiResource::erase::<K>(&()));
        let owners: Vec<_> = std::iter::once(&owner.reference).chain(&owner.co_owner).collect();
        let mut object = json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {"name": name, "labels": self.labels(owner), "ownerReferences": owners},
        });
        json_patch::merge(&mut object, &fields);
        let manifest_hash = xxh3_64(object.to_string().as_bytes());
        self.wait_until_listed().await;
        if self.is_applied(&key, manifest_hash) {
            return Ok(false);
        }

        let (client, kind) = (self.cluster.client.clone(), || resource.kind.clone());
        let api = Api::<DynamicObject>::namespaced_with(client, &owner.namespace, &resource);
        let failed = |error| Error::Api { kind: kind(), name: name.into(), error: Box::new(error) };
        let before = api.get_metadata_opt(name).await.map_err(failed)?.map(|it| it.metadata);
        match &before {
            Some(before) if owner.controls(before) => object["metadata"]["uid"] = json!(before.uid),
            Some(_) => return Err(Error::NameTaken { kind: kind(), name: name.into() }),
            // An apply ignores the version if it creates, and fails on it if someone has just done so.
            None => object["metadata"]["resourceVersion"] = "1".into(),
        }
        let params = PatchParams::apply(names::OPERATOR).force();
        let after =
            api.patch_metadata(name, &params, &Patch::Apply(object)).await.map_err(failed)?;
        let after = version(&after.metadata);
        let changed = before.is_none_or(|before| version(&before) != after);
        self.known.lock().entry(key).or_default().applied =
            Some(Applied { manifest_hash, version: after });
        Ok(changed)
    }

    fn labels(&self, owner: &Owner) -> Value {
        let mut labels = self.selector(owner);
        labels["app.kubernetes.io/managed-by"] = names::OPERATOR.into();
        labels
    }

    fn is_applied(&self, key: &Key, manifest_hash: u64) -> bool {
        self.known.lock().get(key).is_some_and(|OwnedObject { seen, applied }| {
            seen.as_ref().is_some_and(|seen| {
                *applied == Some(Applied { manifest_hash, version: version(&seen.metadata) })
            })
        })
    }

    async fn wait_until_listed(&self) {
        // The sender is `self`'s, so it cannot have gone.
        let _ = self.listed.subscribe().wait_for(|listed| listed.len() == self.kinds.len()).await;
    }

    fn on_change(&self, kind: &str, change: Change<Seen>) {
        let mut known = self.known.lock();
        match change {
            Change::Put { namespace, name, mut object } => {
                object.metadata.managed_fields = None;
                known.entry((kind.into(), namespace.into(), name.into())).or_default().seen =
                    Some(object);
            }
            Change::Remove { namespace, name } => {
                drop(known.remove(&(kind.into(), namespace.into(), name.into())))
            }
            Change::Listed(listed) => {
                known.retain(|(of, namespace, name), _| {
                    of != kind || listed.contains(namespace, name)
                });
                self.listed.send_modify(|kinds| {
                    kinds.retain(|listed| listed != kind);
                    kinds.push(kind.into());
                });
            }
        }
    }
}
