//! What users read. It is also the record that wakers, the webhook and `overdraft release` go by,
//! because tenants cannot write it.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_WORKLOADS: usize = 250;
/// Of one workload.
pub const MAX_ROUTES: usize = 32;

/// The threshold in force, and the state of each workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DehydrationPolicyStatus {
    /// The generation of the spec that this status follows.
    pub observed_generation: i64,
    /// The threshold; where nodes differ, the lowest. It is rewritten when it moves by 2 %.
    pub threshold_seconds: i64,
    /// The working set that the sleeping workloads had when they went to sleep.
    #[serde(rename = "freedMemoryMiB")]
    pub freed_memory_mib: i64,
    /// How many workloads the selector matches.
    pub selected: i64,
    /// How many of them sleep.
    pub dehydrated: i64,
    /// How many of them may not.
    pub blocked: i64,
    /// Each of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_WORKLOADS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["kind", "name"]))]
    pub workloads: Vec<WorkloadStatus>,
    /// Ready and MetricsAvailable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::api::conditions_schema")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadStatus {
    /// Deployment or StatefulSet.
    pub kind: WorkloadKind,
    /// The workload's name.
    pub name: String,
    /// Its UID, since a name can be used again.
    pub uid: String,
    /// Whether it is awake.
    pub state: WorkloadState,
    /// When the state or the reason last changed.
    pub since: Timestamp,
    /// Why it is in this state.
    pub reason: String,
    /// What blocks it, and how to mend that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The size to wake it to. Present from just before its sleep until it is ready again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub replicas: Option<u32>,
    /// Its generation when that size was saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// It is Rehydrating, but has not been scaled up yet, so a connection does that too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_zero: bool,
    /// Its working set at that time.
    #[serde(default, rename = "freedMemoryMiB", skip_serializing_if = "Option::is_none")]
    pub freed_memory_mib: Option<i64>,
    /// How many sleeps in a row ended because something else scaled it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_ups: Option<i32>,
    /// After several of those, when it may sleep again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The Service ports that wake it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROUTES), extend("x-kubernetes-list-type" = "atomic"))]
    pub routes: Vec<Route>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::EnumIter,
)]
pub enum WorkloadState {
    Active,
    Idle,
    Dehydrated,
    Rehydrating,
    Blocked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// The Service's name.
    pub service: String,
    /// The name of its port, which may be empty.
    pub port: String,
    /// Where the waker takes that port's connections.
    #[schemars(with = "i32")]
    pub waker_port: u16,
}

impl WorkloadKind {
    pub const ALL: [Self; 2] = [Self::Deployment, Self::StatefulSet];
}

impl fmt::Display for WorkloadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}
