//! What users read.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::{Sku, Stage, Throttle};

/// The ledger as of the last closed timepoint. Percents are rounded up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CapacityStatus {
    /// The generation of the spec that this status follows.
    pub observed_generation: i64,
    /// What happens to new work.
    pub stage: Stage,
    /// The size in force: `spec.sku`, or more while autoscale has raised it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effective_sku: Option<Sku>,
    /// The smallest size that would not be throttled now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sufficient_sku: Option<Sku>,
    /// The end of the last timepoint that was closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_closed_time: Option<Timestamp>,
    /// That timepoint's smoothed usage, against the size in force.
    pub utilization_percent: i64,
    /// The debt: smoothed usage that past timepoints could not pay for.
    pub carry_forward_cu_seconds: i64,
    /// How much of the next 10 min (interactiveDelayAfter) is used. Above 100, work is delayed.
    pub interactive_delay_percent: i64,
    /// How much of the next 60 min (interactiveRejectionAfter) is used. Above 100, interactive
    /// work is refused.
    pub interactive_rejection_percent: i64,
    /// How much of the next 24 h (backgroundRejectionAfter) is used. Above 100, background work is
    /// refused too.
    pub background_rejection_percent: i64,
    /// When the stage would be NotOverloaded again if nothing more were used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earliest_recovery_time: Option<Timestamp>,
    /// All usage since a Capacity of this name was first created.
    pub total_usage_cu_seconds: i64,
    /// How many namespaces belong to the Capacity.
    pub workspaces: i64,
    /// The namespaces that used most in the last day.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10), extend("x-kubernetes-list-type" = "atomic"))]
    pub top_workspaces: Vec<WorkspaceUsage>,
    /// Stream pods that should be slowed, but whose CPU limit cannot be lowered.
    pub unslowed_stream_pods: i64,
    /// The id of the last request to forgive debt that was carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_forgiven_id: Option<String>,
    /// What every replica judges new work by. Absent while nothing is throttled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Throttle>,
    /// Ready, MetricsAvailable, FullyMetered, Saturated, Throttling, ScaledUp, Undersized and NamespaceConflict;
    /// Enforcing, once it has throttled; and Recorded, once a stored record has had a fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::api::conditions_schema")]
    pub conditions: Vec<Condition>,
}

impl CapacityStatus {
    /// While there is a throttle: when it began. In Audit mode that is not recorded, and this is earlier.
    pub fn throttled_since(&self) -> Option<Timestamp> {
        let condition = self.conditions.iter().find(|it| it.type_ == "Throttling");
        condition.map(|it| it.last_transition_time.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceUsage {
    /// The namespace.
    pub namespace: String,
    /// What it used in the last day.
    pub cu_seconds_last_day: i64,
}
