//! Reads what a tenant may see of its namespace: its marks and Events, and nothing of the Capacity.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    api::{names, refusal::RefusalOutcome},
    cli::Error,
    cluster::{Cluster, has_code},
    engine::Stage,
    report::workspace::{RefusalEvent, WorkspaceView},
};

const LISTED_REFUSALS: usize = 10;

pub async fn read(cluster: &Cluster, name: &str, now: Timestamp) -> Result<WorkspaceView, Error> {
    let namespace = cluster.all::<Namespace>().get_opt(name).await?;
    let namespace =
        namespace.ok_or_else(|| Error::input(format!("there is no namespace {name:?}")))?;
    let mark = |key| namespace.annotations().get(key).cloned();
    let stage = Stage::ALL.into_iter().find(|it| mark(names::STAGE).as_deref() == Some(it.name()));
    Ok(WorkspaceView {
        namespace: name.to_owned(),
        capacity: mark(names::CAPACITY),
        stage: stage.unwrap_or_default(),
        reason: mark(names::REASON),
        not_before: mark(names::NOT_BEFORE).and_then(|time| time.parse().ok()),
        surge_protection: mark(names::SURGE_PROTECTION).is_some(),
        audit: mark(names::MODE).is_some(),
        recent_refusals: recent_refusals(cluster, name).await?,
        now,
    })
}

/// None for someone who may not read the namespace's Events.
async fn recent_refusals(
    cluster: &Cluster,
    namespace: &str,
) -> Result<Vec<RefusalEvent>, kube::Error> {
    let events: Api<Event> = Api::namespaced(cluster.client.clone(), namespace);
    let mut refusals = Vec::new();
    for outcome in [RefusalOutcome::Refused, RefusalOutcome::Held, RefusalOutcome::Audited] {
        let reason = format!("reason={}", outcome.event_reason());
        let found = match events.list(&ListParams::default().fields(&reason)).await {
            Err(error) if has_code(&error, 403) => break,
            listed => listed?,
        };
        refusals.extend(found.into_iter().map(|event| RefusalEvent {
            time: event.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            outcome,
            kind: event.involved_object.kind.unwrap_or_default(),
            name: event.involved_object.name.unwrap_or_default(),
            message: event.message.unwrap_or_default(),
        }));
    }
    refusals.sort_by_key(|refusal| refusal.time);
    Ok(refusals.split_off(refusals.len().saturating_sub(LISTED_REFUSALS)))
}
