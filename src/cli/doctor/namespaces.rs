//! Namespaces that no Capacity claims, or that several do.

use k8s_openapi::api::core::v1;
use kube::{ResourceExt, api::ListParams};

use super::unanswered;
use crate::{
    api::Capacity,
    cluster::{Cluster, ClusterView, Namespace},
    report::findings::{Check, Finding},
};

const CHECK: Check = Check("namespaces");
/// No tenant runs anything in these.
const KUBERNETES_OWN: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

pub async fn check(cluster: &Cluster, capacities: &[Capacity]) -> Vec<Finding> {
    let listed = match cluster.all::<v1::Namespace>().list_metadata(&ListParams::default()).await {
        Ok(listed) => listed,
        Err(error) => return vec![unanswered(CHECK, &error)],
    };
    // The operator's own rules for who has what.
    let mut state = ClusterView::new(&cluster.namespace);
    for capacity in capacities.iter().filter(|it| it.metadata.deletion_timestamp.is_none()) {
        state.set_capacity(&capacity.name_any(), Some(capacity.clone().into()));
    }
    for namespace in listed.iter().filter(|it| it.metadata.deletion_timestamp.is_none()) {
        let labels = namespace.labels().iter().collect();
        state
            .set_namespace(&namespace.name_any(), Some(Namespace { labels, ..Default::default() }));
    }

    let (mut findings, mut unclaimed) = (Vec::new(), Vec::new());
    for (name, namespace) in state.namespaces() {
        match &namespace.claims[..] {
            [] if KUBERNETES_OWN.contains(&&**name) || **name == cluster.namespace => {}
            [] => unclaimed.push(&**name),
            [_] => {}
            [oldest, others @ ..] => findings.push(CHECK.failed(
                format!(
                    "{name} is claimed by {oldest}, which is older, and by {}",
                    others.join(", ")
                ),
                "Narrow spec.namespaces or spec.namespaceSelector, so that only one claims it.",
            )),
        }
    }
    if !unclaimed.is_empty() {
        findings.push(CHECK.warning(
            format!("in no Capacity, so never metered or throttled: {}", unclaimed.join(", ")),
            "Add those that should be to a Capacity's spec.namespaces.",
        ));
    }
    if findings.is_empty() {
        findings.push(CHECK.ok("each is in one Capacity"));
    }
    findings
}
