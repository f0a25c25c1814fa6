//! Whether a change to a pod lets it run on more nodes, which is how a DaemonSet grows.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};

use super::manifest::Spec;

/// Overdraft does not know the nodes, so a change that is not plainly narrower counts as wider.
pub(super) fn is_widened(old: &Spec, new: &Spec) -> bool {
    let keeps_node = old.node_name.is_empty() || old.node_name == new.node_name;
    let keeps_selector =
        old.node_selector.iter().all(|(key, value)| new.node_selector.get(key) == Some(value));
    let tolerates_more = new.tolerations.iter().any(|it| !old.tolerations.contains(it));
    // A node must match any one of the terms.
    let keeps_affinity = required_terms(old).is_none_or(|before| {
        let is_covered = |term| before.iter().any(|wider| is_within(term, wider));
        required_terms(new).is_some_and(|terms| terms.iter().all(is_covered))
    });
    tolerates_more || !(keeps_node && keeps_selector && keeps_affinity)
}

fn required_terms(spec: &Spec) -> Option<&[NodeSelectorTerm]> {
    Some(&spec.affinity.node_affinity.required.as_ref()?.node_selector_terms)
}

fn is_within(term: &NodeSelectorTerm, wider: &NodeSelectorTerm) -> bool {
    requirements(wider).all(|wide| requirements(term).any(|narrow| implies(narrow, wide)))
}

fn requirements(term: &NodeSelectorTerm) -> impl Iterator<Item = &NodeSelectorRequirement> {
    term.match_expressions.iter().chain(&term.match_fields).flatten()
}

fn implies(narrow: &NodeSelectorRequirement, wide: &NodeSelectorRequirement) -> bool {
    let lists_no_more = |some: &NodeSelectorRequirement, all: &NodeSelectorRequirement| {
        some.values.iter().flatten().all(|value| all.values.iter().flatten().any(|it| it == value))
    };
    narrow.key == wide.key
        && match (&*narrow.operator, &*wide.operator) {
            ("In", "Exists") => true,
            ("In", "In") => lists_no_more(narrow, wide),
            ("NotIn", "NotIn") => lists_no_more(wide, narrow),
            _ => narrow == wide,
        }
}
