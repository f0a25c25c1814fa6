//! Answers the dry run of an Event, by which the leader checks that the webhook is called.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::review::add;
use crate::{api::names::Marks, cluster::ClusterView};

/// The patch that gives the Event the marks that this replica would give its namespace.
pub(super) fn answer(namespace: &str, view: &ClusterView, now: Timestamp) -> Value {
    let throttle = view.throttle_of(namespace);
    let cause = throttle.and_then(|throttle| throttle.cause(namespace, now));
    let marks = Marks {
        capacity: view.capacity_of(namespace).map(|capacity| capacity.name_any()),
        stage: throttle.map(|throttle| throttle.stage_in(namespace, now).to_string()),
        reason: cause.map(|cause| cause.reason.to_string()),
        ..Marks::default()
    };
    json!([add("/metadata/annotations", json!(marks))])
}
