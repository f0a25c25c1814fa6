//! Which namespaces and which resources a spec speaks of.

use wildmatch::WildMatch;

use super::{CapacitySpec, Meter};
use crate::api::Labels;

/// Whether `namespace` is one of `patterns`, in which `*` stands for any run of characters.
pub fn matches_any(patterns: &[String], namespace: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern == namespace
            || (pattern.contains('*') && WildMatch::new(pattern).matches(namespace))
    })
}

/// Whether a namespace could have this name.
pub fn is_namespace(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim_matches('-') == name
}

/// Whether a Capacity that names or selects `namespace` gets it. The operator also keeps its own out.
pub fn may_join(namespace: &str) -> bool {
    namespace != "kube-system"
}

impl CapacitySpec {
    pub fn claims(&self, namespace: &str, labels: &Labels) -> bool {
        let is_selected = || self.namespace_selector.as_ref().is_some_and(|it| it.matches(labels));
        may_join(namespace) && (matches_any(&self.namespaces, namespace) || is_selected())
    }

    /// Whether asking for more of a container's `resource` can cost this Capacity more.
    pub fn meters_resource(&self, resource: &str) -> bool {
        self.meters.iter().any(|meter| meter.counts_resource(resource))
    }

    /// Whether asking for another ResourceClaim can.
    pub fn meters_claims(&self) -> bool {
        self.meters.iter().any(Meter::counts_claims)
    }
}
