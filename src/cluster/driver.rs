//! The one reconcile loop. It gives each resource a task of its own, so that a fault in one stops
//! no other, and does for it the timing, the back-off and the write of the status.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams},
    core::object::HasStatus,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    sync::watch::Receiver,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Context, Resources, describe, has_code, resources::Unreadable, status::Conditions};
use crate::{api::names, engine::Millis, runtime::clock};

const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// How long to wait for the watch to bring a version that is known to exist.
const WATCH_DELAY: Duration = Duration::from_secs(1);

/// Keeps one resource right. It is dropped when the resource is deleted or the lease is lost.
pub trait Reconciler: Send + 'static {
    type Resource: Resource<DynamicType = ()>
        + HasStatus<Status: PartialEq + Serialize + Send + Sync>
        + Clone
        + Serialize
        + DeserializeOwned
        + Send
        + Sync;

    /// Observes, decides and acts. `resource` has the status that the last round returned, if that
    /// could be written. Whatever may take long, such as a query, belongs in a task on the side.
    fn reconcile(&mut self, resource: &Self::Resource) -> impl Future<Output = Round<Self>> + Send;

    /// Resolves when a task on the side has news, which starts the next round early.
    fn has_news(&mut self) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }

    /// Called once a changed status has been written: the time for Events.
    fn published(&mut self, old: &Self::Resource, new: &Self::Resource);
}

/// What one round comes to.
pub struct Round<R: Reconciler + ?Sized> {
    /// Written if it differs from the resource's. `None` leaves the status as it is.
    pub status: Option<<R::Resource as HasStatus>::Status>,
    pub next: Next,
}

/// When the next round starts. An edit of the spec or the annotations always starts it at once.
pub enum Next {
    /// At this time since the epoch, or on news.
    At(Millis),
    /// A request has failed: after a pause, which grows while the failures last.
    Retry,
}

/// Runs a reconciler for each of `resources`, until it is dropped. `new` is given the resource's
/// latest version, and every later one.
pub async fn drive<R: Reconciler>(
    context: &Context,
    resources: &Resources<R::Resource>,
    new: impl Fn(Receiver<Arc<R::Resource>>) -> R + Clone + Send + 'static,
) {
    tokio::join!(keep_tasks(context, resources, new), report_unreadable(context, resources));
}

async fn keep_tasks<R: Reconciler>(
    context: &Context,
    resources: &Resources<R::Resource>,
    new: impl Fn(Receiver<Arc<R::Resource>>) -> R + Clone + Send + 'static,
) {
    let (mut all, mut tasks) = (resources.subscribe(), HashMap::new());
    loop {
        let mut earlier = std::mem::take(&mut tasks);
        for ((namespace, name), latest) in all.borrow_and_update().iter() {
            let uid = latest.borrow().uid();
            let task = earlier.remove(&uid).unwrap_or_else(|| {
                let kind = R::Resource::kind(&());
                let span = tracing::info_span!("reconcile", %kind, namespace, name);
                spawn(supervise(context.clone(), latest.subscribe(), new.clone()).instrument(span))
            });
            tasks.insert(uid, task);
        }
        drop(earlier);
        // The sender is in `resources`, so it cannot have gone.
        let _ = all.changed().await;
    }
}

/// No reconciler runs for a resource that could never be read, so its `Ready` is written here.
async fn report_unreadable<K>(context: &Context, resources: &Resources<K>)
where
    K: Resource<DynamicType = ()>,
{
    loop {
        for Unreadable { object, cause } in resources.unreadable() {
            let old = Vec::deserialize(&object.data["status"]["conditions"]).unwrap_or_default();
            let mut conditions = Conditions::new(&old, &object.metadata);
            let message = format!("This release cannot read it, and does not act on it: {cause}");
            conditions.set("Ready", false, "UnreadableSpec", &message);
            // The other conditions would only grow stale.
            let new: Vec<_> = conditions.finish().into_iter().take(1).collect();
            let patch = Patch::Merge(json!({"status": {"conditions": new}}));
            if new != old
                && let Err(error) = patch_status::<K>(context, &object.metadata, &patch).await
            {
                tracing::warn!(error = describe(&error), "cannot write the status");
            }
        }
        sleep(MAX_BACKOFF).await;
    }
}

/// Starts a task that ends when its handle is dropped, and logs in the caller's span.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(tokio::spawn(work.in_current_span()))
}

/// Replaces a reconciler that has panicked.
async fn supervise<R: Reconciler>(
    context: Context,
    latest: Receiver<Arc<R::Resource>>,
    new: impl Fn(Receiver<Arc<R::Resource>>) -> R,
) {
    while let Err(error) = spawn(run(context.clone(), latest.clone(), new(latest.clone()))).await {
        tracing::error!(%error, "starting the reconciler again");
        sleep(MAX_BACKOFF).await;
    }
}

async fn run<R: Reconciler>(
    context: Context,
    mut latest: Receiver<Arc<R::Resource>>,
    mut reconciler: R,
) {
    let (mut resource, mut backoff) = (latest.borrow_and_update().clone(), Duration::ZERO);
    // The channel closes when the resource is deleted.
    while let Ok(has_changed) = latest.has_changed() {
        if has_changed {
            resource = latest.borrow_and_update().clone();
        }
        let mut next = Next::Retry;
        if context.term.is_current() {
            // Boxed, so that a task takes the memory of its requests only while they last.
            let round = Box::pin(reconciler.reconcile(&resource)).await;
            match Box::pin(publish(&context, &*resource, round.status)).await {
                Ok(None) => next = round.next,
                Ok(Some(written)) => {
                    reconciler.published(&resource, &written);
                    (resource, next) = (Arc::new(written), round.next);
                    catch_up(latest.clone()).await;
                }
                Err(error) if has_code(&error, 409) => {
                    catch_up(latest.clone()).await;
                    continue;
                }
                Err(error) => tracing::warn!(error = describe(&error), "cannot write the status"),
            }
        }

        let (wait, heeds_news) = match next {
            Next::At(time) => {
                backoff = Duration::ZERO;
                (time_until(time), true)
            }
            Next::Retry => {
                backoff = (backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
                (backoff, false)
            }
        };
        tokio::select! {
            () = sleep(wait) => {}
            () = edited(latest.clone(), &*resource) => {}
            () = reconciler.has_news(), if heeds_news => {}
        }
    }
}

/// Replaces the status, on condition that `resource` is still the current version. Returns the
/// resource as it then is, or `None` if nothing was written.
async fn publish<K>(
    context: &Context,
    resource: &K,
    status: Option<K::Status>,
) -> Result<Option<K>, kube::Error>
where
    K: Resource<DynamicType = ()> + HasStatus<Status: PartialEq + Serialize> + Clone,
{
    let Some(status) = status.filter(|new| resource.status() != Some(new)) else { return Ok(None) };
    let _turn = context.api_turns.acquire().await;
    if !context.term.is_current() {
        return Ok(None);
    }
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.resource_version()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let patch = Patch::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
    let answer = patch_status::<K>(context, resource.meta(), &patch).await?;
    let mut written = resource.clone();
    written.meta_mut().resource_version = answer.metadata.resource_version;
    *written.status_mut() = Some(status);
    Ok(Some(written))
}

/// Untyped, because the answer may hold a spec that this release cannot read.
async fn patch_status<K: Resource<DynamicType = ()>>(
    context: &Context,
    of: &ObjectMeta,
    patch: &Patch<Value>,
) -> Result<DynamicObject, kube::Error> {
    let params = PatchParams { field_manager: Some(names::OPERATOR.into()), ..Default::default() };
    let (client, kind) = (context.cluster.client.clone(), ApiResource::erase::<K>(&()));
    let api: Api<DynamicObject> = match &of.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    };
    api.patch_status(of.name.as_deref().unwrap_or_default(), &params, patch).await
}

/// Waits until the watch has brought a newer version, so that no round starts from an old status.
async fn catch_up<K>(mut latest: Receiver<K>) {
    let _ = timeout(WATCH_DELAY, latest.changed()).await;
}

async fn edited<K: Resource>(mut latest: Receiver<Arc<K>>, known: &K) {
    let differs = |new: &Arc<K>| {
        new.meta().generation != known.meta().generation || new.annotations() != known.annotations()
    };
    drop(latest.wait_for(differs).await);
}

fn time_until(time: Millis) -> Duration {
    // One more, because a timer may fire a moment before the clock agrees.
    let left = time.saturating_sub(clock::now().as_millisecond()).saturating_add(1);
    Duration::from_millis(left.try_into().unwrap_or(0))
}
