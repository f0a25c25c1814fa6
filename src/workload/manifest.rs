//! The few fields that Overdraft reads of a pod, a workload, an HPA or a Scale.
//!
//! One shape serves every kind. Everything else is skipped unread, so a field that a later
//! Kubernetes adds can do no harm.

use core::net::IpAddr;
use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{NodeSelector, Toleration};
use serde::{Deserialize, de::IgnoredAny};

use crate::api::{Labels, Quantity, names::Annotations};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub generate_name: String,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: Option<Annotations>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<ManagedFields>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ManagedFields {
    pub manager: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    // A pod's:
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Resources,
    pub overhead: ResourceList,
    pub resource_claims: Vec<ClaimRef>,
    pub node_name: String,
    pub scheduling_gates: Option<Vec<Named>>,
    pub restart_policy: String,
    pub node_selector: BTreeMap<String, String>,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    // A workload's:
    #[serde(alias = "jobTemplate")]
    pub template: Option<Box<Manifest>>,
    pub replicas: Option<u32>,
    pub parallelism: Option<u32>,
    pub suspend: bool,
    pub persistent_volume_claim_retention_policy: Retention,
    // An HPA's:
    pub scale_target_ref: Named,
    pub min_replicas: u32,
    pub max_replicas: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retention {
    pub when_scaled: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: NodeAffinity,
}

#[derive(Debug, Default, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Named {
    pub kind: String,
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub resources: Resources,
    pub resize_policy: Vec<ResizePolicy>,
    pub restart_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

pub type ResourceList = BTreeMap<String, Quantity>;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimRef {
    pub resource_claim_name: Option<String>,
    pub resource_claim_template_name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResizePolicy {
    pub resource_name: String,
    pub restart_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Option<Vec<Condition>>,
    // A pod's:
    pub phase: String,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub resources: Resources,
    pub allocated_resources: ResourceList,
    pub resource_claim_statuses: Vec<ClaimRef>,
    #[serde(rename = "podIPs")]
    pub pod_ips: Vec<PodIp>,
    // A Deployment's or a StatefulSet's:
    pub observed_generation: i64,
    pub replicas: u32,
    pub updated_replicas: u32,
    pub ready_replicas: u32,
    // A Job's:
    /// A count, but a list in a CronJob; absent if there are none.
    pub active: Option<IgnoredAny>,
    pub succeeded: u32,
    pub failed: u32,
    pub terminating: u32,
}

#[derive(Debug, Deserialize)]
pub struct PodIp {
    pub ip: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub state: ContainerState,
    pub last_state: ContainerState,
    pub resources: Resources,
    pub allocated_resources: ResourceList,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub running: Option<Span>,
    pub terminated: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Span {
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub exit_code: i32,
}

impl Manifest {
    /// The pod itself, or the template of a workload's pods.
    pub fn pod(&self) -> &Self {
        self.spec.template.as_deref().map_or(self, Self::pod)
    }

    pub fn is_held(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.held.is_some())
    }

    /// The condition, if it is true.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.find(|condition| condition.kind == kind && condition.status == "True")
    }
}

impl Annotations {
    /// The note of a pod's creator is the only one that the sweep never acts on.
    pub fn concern_the_sweep(&self) -> bool {
        Self { created_by: None, ..self.clone() } != Self::default()
    }

    pub fn is_busy(&self) -> bool {
        self.busy.as_deref() == Some("true")
    }
}

impl Status {
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.pod_ips.iter().filter_map(|it| it.ip.parse().ok())
    }
}

impl Spec {
    pub fn has_gate(&self, name: &str) -> bool {
        self.scheduling_gates.iter().flatten().any(|gate| gate.name == name)
    }
}
