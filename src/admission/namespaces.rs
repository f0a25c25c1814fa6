//! Labels a new namespace of a throttled Capacity as it is created. The sweep would do so a moment
//! later, and work that came in between would pass unseen.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::review::add;
use crate::{api::names, cluster::ClusterView, workload::manifest::Metadata};

/// The patch that adds the label, if some work in the namespace would be held back.
pub(super) fn throttle_new(
    namespace: &Metadata,
    view: &ClusterView,
    now: Timestamp,
) -> Option<Value> {
    // A generated name is not known yet, but a pattern such as `preview-*` matches its start.
    let name = if namespace.name.is_empty() { &namespace.generate_name } else { &namespace.name };
    let capacity = view.capacity_of_new(name, &namespace.labels)?;
    capacity.status.as_ref()?.throttle.as_ref()?.cause(name, now)?;
    Some(json!([if namespace.labels.iter().next().is_some() {
        add(&format!("/metadata/labels/{}", names::THROTTLED.replace('/', "~1")), "true".into())
    } else {
        add("/metadata/labels", json!({names::THROTTLED: "true"}))
    }]))
}
