//! What is remembered of the objects around a workload: those that lead connections to it, keep
//! them from it, or scale it.

use std::{collections::BTreeMap, net::IpAddr};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use crate::{
    api::{Duration, Labels, Selector, dehydration::DEFAULT_WAKE_TIMEOUT, names},
    workload::{Kind, Manifest, OwnerRef},
};

pub type ByName<T> = BTreeMap<Box<str>, Box<T>>;

/// Of one namespace.
#[derive(Debug, Default)]
pub struct Network {
    pub services: ByName<Service>,
    pub slices: ByName<Slice>,
    pub policies: ByName<NetworkPolicy>,
    pub autoscalers: ByName<Hpa>,
}

/// A HorizontalPodAutoscaler.
#[derive(Debug)]
pub struct Hpa {
    pub kind: Option<Kind>,
    pub name: Box<str>,
    /// An HPA rests at zero, but KEDA, which makes one for each of its targets, does not.
    pub is_kedas: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    selector: Labels,
    #[serde(rename = "clusterIP")]
    cluster_ip: Box<str>,
    internal_traffic_policy: Box<str>,
    pub ports: Box<[Port]>,
}

/// Of a Service, a slice or a NetworkPolicy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: Box<str>,
    protocol: Protocol,
    pub port: Option<IntOrString>,
    pub target_port: Option<IntOrString>,
    pub end_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
enum Protocol {
    #[default]
    #[serde(rename = "TCP")]
    Tcp,
    #[serde(other)]
    Other,
}

/// An EndpointSlice.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "SliceObject")]
pub struct Slice {
    pub service: Box<str>,
    /// Only Overdraft's own have one.
    pub purpose: Option<Box<Purpose>>,
    pub ports: Box<[(Box<str>, u16)]>,
    /// Ready, and not terminating.
    pub ready: Box<[IpAddr]>,
}

/// What Overdraft made a slice for.
#[derive(Clone, Debug)]
pub struct Purpose {
    /// The slice's own.
    pub uid: Box<str>,
    pub policy_uid: Box<str>,
    /// The workload whose Service it sends to the waker. A waker's anchor has none.
    pub workload_uid: Option<Box<str>>,
    pub wake_timeout: Duration,
}

#[derive(Deserialize)]
struct SliceObject {
    metadata: SliceMetadata,
    ports: Option<Vec<Port>>,
    endpoints: Option<Vec<Endpoint>>,
}

#[derive(Deserialize)]
struct SliceMetadata {
    uid: Box<str>,
    #[serde(default)]
    labels: Labels,
}

#[derive(Deserialize)]
struct Endpoint {
    addresses: Vec<String>,
    #[serde(default)]
    conditions: EndpointConditions,
}

#[derive(Default, Deserialize)]
struct EndpointConditions {
    ready: Option<bool>,
    serving: Option<bool>,
    terminating: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkPolicy {
    pod_selector: Selector,
    policy_types: Vec<String>,
    pub ingress: Vec<IngressRule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct IngressRule {
    /// Empty means all.
    pub ports: Vec<Port>,
}

impl Network {
    pub const EMPTY: &Self = &Self {
        services: ByName::new(),
        slices: ByName::new(),
        policies: ByName::new(),
        autoscalers: ByName::new(),
    };

    pub fn is_empty(&self) -> bool {
        self.services.len() + self.slices.len() + self.policies.len() + self.autoscalers.len() == 0
    }
}

impl From<Manifest> for Hpa {
    fn from(Manifest { metadata, spec, .. }: Manifest) -> Self {
        Self {
            kind: Kind::named(&spec.scale_target_ref.kind),
            name: spec.scale_target_ref.name.into(),
            is_kedas: OwnerRef::of(&metadata).is_some_and(|owner| owner.kind() == "ScaledObject"),
        }
    }
}

impl Service {
    pub fn selects(&self, pod: &Labels) -> bool {
        let mut required = self.selector.iter().peekable();
        required.peek().is_some() && required.all(|(key, value)| pod.get(key) == Some(value))
    }

    pub fn has_address(&self) -> bool {
        !matches!(&*self.cluster_ip, "" | "None")
    }

    /// Whether kube-proxy would send its connections to a waker on any node.
    pub fn can_be_diverted(&self) -> bool {
        self.has_address() && &*self.internal_traffic_policy != "Local"
    }
}

impl Port {
    pub fn is_tcp(&self) -> bool {
        self.protocol == Protocol::Tcp
    }

    pub fn number(&self) -> Option<u16> {
        match self.port.as_ref()? {
            IntOrString::Int(number) => u16::try_from(*number).ok(),
            IntOrString::String(_) => None,
        }
    }
}

impl Slice {
    /// The pods that serve a port of `service`, if this is one of the Service's own slices.
    pub fn backends(&self, service: &str, port: &str) -> impl Iterator<Item = (IpAddr, u16)> {
        let is_own = self.purpose.is_none() && *self.service == *service;
        let port = self.ports.iter().find(|(name, _)| is_own && **name == *port);
        port.into_iter().flat_map(|(_, port)| self.ready.iter().map(|address| (*address, *port)))
    }
}

impl From<SliceObject> for Slice {
    fn from(SliceObject { metadata, ports, endpoints }: SliceObject) -> Self {
        let SliceMetadata { uid, labels } = metadata;
        let is_ours = labels.get(names::SLICE_MANAGED_BY) == Some(names::SLICE_MANAGER);
        let purpose = is_ours.then(|| {
            let wake_timeout = labels.get(names::WAKE_TIMEOUT).and_then(|it| it.parse().ok());
            Box::new(Purpose {
                uid,
                policy_uid: labels.get(names::POLICY_UID).unwrap_or_default().into(),
                workload_uid: labels.get(names::WORKLOAD_UID).map(Into::into),
                wake_timeout: wake_timeout.unwrap_or(DEFAULT_WAKE_TIMEOUT),
            })
        });
        // With `publishNotReadyAddresses`, every pod is "ready"; `serving` tells the truth.
        let is_ready = |Endpoint { conditions, .. }: &Endpoint| {
            conditions.serving.or(conditions.ready) != Some(false)
                && conditions.terminating != Some(true)
        };
        let ready = endpoints.into_iter().flatten().filter(is_ready);
        let ports = ports.into_iter().flatten();
        Self {
            service: labels.get(names::SLICE_SERVICE).unwrap_or_default().into(),
            purpose,
            ports: ports.filter_map(|port| Some((port.name.clone(), port.number()?))).collect(),
            ready: ready.filter_map(|endpoint| endpoint.addresses.first()?.parse().ok()).collect(),
        }
    }
}

impl NetworkPolicy {
    pub fn guards(&self, pod: &Labels) -> bool {
        self.policy_types.iter().any(|kind| kind == "Ingress") && self.pod_selector.matches(pod)
    }
}
