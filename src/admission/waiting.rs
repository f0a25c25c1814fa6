//! Tells, in an Event on each, why a gated pod or a held Workload of Kueue's waits.
//!
//! `kubectl describe` and JupyterHub show only the Events that have the object's UID. The webhook
//! is called before there is one, so the leader makes these from its cache.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;

use super::message::Explanation;
use crate::{
    api::{names, refusal::RefusalOutcome},
    cluster::{Cache, ClusterView, Events, Severity, kueue},
    engine::Verdict,
    runtime::clock,
    workload::{Kind, Work, classify},
};

/// With the bounds below, this keeps a flood of held work from filling the queue of Events.
const BETWEEN_BATCHES: Duration = Duration::from_millis(250);
const BATCH: usize = 20;
const BATCH_PER_NAMESPACE: usize = 5;

struct Waiting<'a> {
    kind: &'static str,
    name: &'a str,
    uid: &'a str,
    work: Work<'a>,
}

/// Runs for as long as this replica leads.
pub async fn announce_waiting(cache: &Cache, events: &Events) {
    let (mut changes, mut announced) = (cache.subscribe(), HashSet::new());
    loop {
        changes.mark_unchanged();
        let published = announce_batch(&cache.read(), events, &mut announced);
        tokio::time::sleep(BETWEEN_BATCHES).await;
        if published == 0 {
            // The sender is the cache's, so it cannot have gone.
            let _ = changes.changed().await;
        }
    }
}

/// `announced` has the UIDs of what has had its Event and still waits.
fn announce_batch(view: &ClusterView, events: &Events, announced: &mut HashSet<Box<str>>) -> usize {
    let (earlier, now, mut published) = (std::mem::take(announced), clock::now(), 0);
    for namespace in view.namespaces().keys().filter(|it| view.throttle_of(it).is_some()) {
        let limit = BATCH.min(published + BATCH_PER_NAMESPACE);
        for waiting in waiting_in(view, namespace, now) {
            if !earlier.contains(waiting.uid) {
                if published >= limit {
                    continue;
                }
                let Some((reason, message)) = explain(view, waiting.work, now) else { continue };
                let regarding = ObjectReference {
                    uid: Some(waiting.uid.into()),
                    ..reference(waiting.kind, namespace, waiting.name)
                };
                events.publish(regarding, Severity::Warning, reason, &message);
                published += 1;
            }
            announced.insert(waiting.uid.into());
        }
    }
    published
}

fn waiting_in<'a>(
    view: &'a ClusterView,
    namespace: &'a str,
    now: Timestamp,
) -> impl Iterator<Item = Waiting<'a>> {
    let workspace = view.inventory.get(namespace);
    let pods = workspace.pods.iter().filter(|(_, pod)| pod.gated).map(move |(name, pod)| Waiting {
        kind: "Pod",
        name,
        uid: &pod.uid,
        work: workspace.work_of(namespace, pod),
    });
    let queued = view.queues.in_namespace(namespace).filter(|(_, job)| job.held);
    pods.chain(queued.filter_map(move |(name, job)| {
        let work = job.new_work(namespace, view, now)?;
        Some(Waiting { kind: kueue::KIND, name, uid: &job.uid, work })
    }))
}

/// The Event's reason and message.
fn explain(view: &ClusterView, work: Work, now: Timestamp) -> Option<(&'static str, String)> {
    let (namespace, capacity) = (work.namespace, view.capacity_of(work.namespace)?);
    let class = classify(&capacity.spec.classes, work).class;
    let explanation = |cause| Explanation { capacity, namespace, class, cause, now };
    match view.verdict(namespace, class, now) {
        Verdict::Refuse(cause) => {
            Some((RefusalOutcome::Held.event_reason(), explanation(cause).hold()))
        }
        Verdict::Delay(cause) => Some(("DelayedByCapacity", explanation(cause).delay(false))),
        _ => None,
    }
}

/// To an object of any kind that the webhook judges.
pub(super) fn reference(kind: &str, namespace: &str, name: &str) -> ObjectReference {
    let api_version = match Kind::named(kind).map(Kind::group) {
        None => format!("{}/{}", names::KUEUE_GROUP, names::KUEUE_VERSION),
        Some("") => "v1".into(),
        Some(group) => format!("{group}/v1"),
    };
    ObjectReference {
        api_version: Some(api_version),
        kind: Some(kind.into()),
        namespace: Some(namespace.into()),
        name: Some(name.into()),
        ..ObjectReference::default()
    }
}
