//! A second owner of a waker's objects, so that Kubernetes does not collect them with their policy
//! while a Service still leads to them.
//!
//! A finalizer would hang while no operator runs, and a deletion in the foreground would take the
//! waker all the same. It is an empty EndpointSlice because Overdraft may delete nothing else there.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{API_VERSION, KIND, slice_manifest, slice_name};
use crate::{
    api::{DehydrationPolicy, names},
    cluster::{
        ClusterView,
        network::{Network, Purpose},
    },
};

/// `None` until the sweep has made it.
pub fn anchor_of(view: &ClusterView, policy: &DehydrationPolicy) -> Option<OwnerReference> {
    let name = name(policy);
    let slice = view.network(policy.metadata.namespace.as_deref()?).slices.get(&*name)?;
    Some(OwnerReference {
        api_version: API_VERSION.into(),
        kind: KIND.into(),
        uid: slice.purpose.as_ref()?.uid.to_string(),
        name,
        ..OwnerReference::default()
    })
}

pub(super) fn name(policy: &DehydrationPolicy) -> String {
    slice_name(&names::waker_of(&policy.name_any()), &[&policy.uid().unwrap_or_default()])
}

/// kube-proxy complains of a slice that names no Service, but not of one whose Service is absent.
pub(super) fn manifest(policy: &DehydrationPolicy) -> Value {
    let (service, uid) = (names::waker_of(&policy.name_any()), policy.metadata.uid.as_deref());
    slice_manifest(&name(policy), &service, uid, &json!({"addressType": "IPv4", "endpoints": []}))
}

/// Whether a diversion of the same policy is left.
pub(super) fn is_needed(network: &Network, anchor: &Purpose) -> bool {
    let mut all = network.slices.values().filter_map(|slice| slice.purpose.as_deref());
    all.any(|it| it.workload_uid.is_some() && it.policy_uid == anchor.policy_uid)
}
