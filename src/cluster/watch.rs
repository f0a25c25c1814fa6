//! Follows one kind of object, reading only the fields that the caller's type has.

use std::{borrow::Cow, collections::HashSet, fmt, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{self, Event},
};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{describe, has_code};

/// Bounds the memory that listing takes: a page is held whole.
const PAGE_SIZE: u32 = 100;
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// `namespace` is empty for an object that has none.
pub enum Change<'a, T> {
    Put {
        namespace: &'a str,
        name: &'a str,
        object: T,
    },
    Remove {
        namespace: &'a str,
        name: &'a str,
    },
    /// A full list has been put. Whatever is not in it was deleted meanwhile.
    Listed(&'a Listed),
}

#[derive(Default)]
pub struct Listed(HashSet<u64>);

impl Listed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, namespace: &str, name: &str) -> bool {
        self.0.contains(&key(namespace, name))
    }

    /// Those of the `known` names that are not in it.
    pub fn missing(&self, namespace: &str, known: impl Iterator<Item: AsRef<str>>) -> Vec<String> {
        let gone = known.filter(|name| !self.contains(namespace, name.as_ref()));
        gone.map(|name| name.as_ref().to_owned()).collect()
    }
}

fn key(namespace: &str, name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), xxh3_64(namespace.as_bytes()))
}

/// Which objects to follow.
pub struct Scope {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub config: watcher::Config,
}

impl Scope {
    pub fn all(resource: ApiResource) -> Self {
        Self { resource, namespace: None, config: watcher::Config::default() }
    }

    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::all(ApiResource::erase::<K>(&()))
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { config: self.config.fields(&format!("metadata.name={name}")), ..self }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }
}

/// Calls `on_change` for ever, through any failure of the API server. A version of an object that
/// cannot be read is passed over, so the caller keeps the last one that could.
pub async fn watch<T>(client: Client, scope: Scope, mut on_change: impl FnMut(Change<T>))
where
    T: DeserializeOwned + Send + Sync + 'static,
{
    let kind = &scope.resource.plural;
    let api: Api<Lenient<T>> = match &scope.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &scope.resource),
        None => Api::all_with(client, &scope.resource),
    };
    let mut events = watcher::watcher(api, scope.config.page_size(PAGE_SIZE)).boxed();
    let (mut listed, mut backoff) = (Listed::default(), Duration::ZERO);
    while let Some(event) = events.next().await {
        let (object, is_deleted) = match event {
            Ok(Event::Init) => {
                listed = Listed::default();
                continue;
            }
            Ok(Event::InitDone) => {
                on_change(Change::Listed(&std::mem::take(&mut listed)));
                backoff = Duration::ZERO;
                continue;
            }
            Ok(Event::InitApply(object)) => {
                let (namespace, name) = names(&object.metadata);
                listed.0.insert(key(namespace, name));
                (object, false)
            }
            Ok(Event::Apply(object)) => (object, false),
            Ok(Event::Delete(object)) => (object, true),
            Err(error) => {
                tracing::warn!(kind, error = explain(&error), "cannot watch");
                backoff = (backoff * 2).clamp(Duration::from_millis(250), MAX_BACKOFF);
                tokio::time::sleep(backoff).await;
                continue;
            }
        };
        let (namespace, name) = names(&object.metadata);
        match Arc::into_inner(object.parsed) {
            // A deletion carries the object's last state, such as when its containers finished.
            Some(Ok(object)) => on_change(Change::Put { namespace, name, object }),
            Some(Err(error)) => {
                tracing::warn!(kind, namespace, name, %error, "ignoring a version that cannot be read");
            }
            None => {}
        }
        if is_deleted {
            on_change(Change::Remove { namespace, name });
        }
    }
}

fn names(metadata: &ObjectMeta) -> (&str, &str) {
    (metadata.namespace.as_deref().unwrap_or(""), metadata.name.as_deref().unwrap_or(""))
}

fn explain(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) if has_code(error, 404) => {
            "the kind is unknown; is its CRD installed?".into()
        }
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => describe(error),
        WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// An object whose failure to parse is its own, and does not end the watch.
struct Lenient<T> {
    metadata: ObjectMeta,
    /// Shared only because the watcher asks for `Clone`, which it does not use.
    parsed: Arc<Result<T, serde_json::Error>>,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }

        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        let Identity { name, namespace, resource_version } = head.metadata;
        Ok(Self {
            metadata: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() },
            parsed: Arc::new(serde_json::from_str(json.get())),
        })
    }
}

impl<T> Clone for Lenient<T> {
    fn clone(&self) -> Self {
        Self { metadata: self.metadata.clone(), parsed: self.parsed.clone() }
    }
}

impl<T> fmt::Debug for Lenient<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.fmt(f)
    }
}

impl<T> Resource for Lenient<T> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
