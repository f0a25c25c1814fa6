//! The extra EndpointSlices that send a sleeping workload's Services to the waker.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{slice_manifest, slice_name};
use crate::{
    api::{DehydrationPolicy, dehydration::WorkloadStatus, names},
    cluster::{ClusterView, network::Slice},
    workload::Pod,
};

/// One slice: of one workload, one Service and one address family.
pub(super) struct Diversion<'a> {
    policy: &'a DehydrationPolicy,
    workload: &'a WorkloadStatus,
    service: &'a str,
    address_type: &'static str,
    wakers: Vec<(IpAddr, &'a Pod)>,
}

/// Whether every Service of `workload` leads to the waker.
pub fn is_diverted(
    view: &ClusterView,
    namespace: &str,
    policy: &DehydrationPolicy,
    workload: &WorkloadStatus,
) -> bool {
    let (all, slices) =
        (diversions(view, namespace, policy, workload), &view.network(namespace).slices);
    all.is_empty() == workload.routes.is_empty()
        && all.iter().all(|it| slices.get(&*it.name()).is_some_and(|slice| it.matches(slice)))
}

pub(super) fn diversions<'a>(
    view: &'a ClusterView,
    namespace: &str,
    policy: &'a DehydrationPolicy,
    workload: &'a WorkloadStatus,
) -> Vec<Diversion<'a>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for waker in view.inventory.get(namespace).wakers_of(&policy.name_any()) {
        for address in &waker.addresses {
            let family = if address.is_ipv4() { "IPv4" } else { "IPv6" };
            families.entry(family).or_default().push((*address, waker));
        }
    }
    let services: BTreeSet<&str> = workload.routes.iter().map(|route| &*route.service).collect();
    let mut all = Vec::new();
    for service in services {
        for (address_type, wakers) in families.clone() {
            all.push(Diversion { policy, workload, service, address_type, wakers });
        }
    }
    all
}

impl Diversion<'_> {
    pub fn name(&self) -> String {
        slice_name(self.service, &[&self.workload.uid, self.address_type])
    }

    fn ports(&self) -> impl Iterator<Item = (&str, u16)> {
        let own = self.workload.routes.iter().filter(|route| route.service == self.service);
        own.map(|route| (&*route.port, route.waker_port))
    }

    pub fn matches(&self, slice: &Slice) -> bool {
        let policy = (self.policy.metadata.uid.as_deref(), self.policy.spec.wake_timeout);
        slice.purpose.as_ref().is_some_and(|it| (Some(&*it.policy_uid), it.wake_timeout) == policy)
            && slice.ports.iter().map(|(name, port)| (&**name, *port)).eq(self.ports())
            && slice.ready.iter().eq(self.wakers.iter().map(|(address, _)| address))
    }

    /// The slice names no pod, or Prometheus would scrape the waker's other ports as the Service's.
    /// The workload owns it, because the slice must outlast the policy.
    pub fn manifest(&self) -> Value {
        let WorkloadStatus { kind, name, uid, .. } = self.workload;
        let endpoint = |(address, pod): &(IpAddr, &Pod)| json!({"addresses": [address], "nodeName": pod.node, "conditions": {"ready": true}});
        let port = |(name, port)| json!({"name": name, "port": port, "protocol": "TCP"});
        let own = json!({
            "metadata": {
                "labels": {names::WORKLOAD_UID: uid, names::WAKE_TIMEOUT: self.policy.spec.wake_timeout},
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid}],
            },
            "addressType": self.address_type,
            "endpoints": self.wakers.iter().map(endpoint).collect::<Value>(),
            "ports": self.ports().map(port).collect::<Value>(),
        });
        slice_manifest(&self.name(), self.service, self.policy.metadata.uid.as_deref(), &own)
    }
}
