//! What users read.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{gateway_report::NotSlowed, spec::ConnectionFactory};
use crate::api::Resources;

/// Each with the status that it has when all is well.
pub const CONDITIONS: [(&str, bool); 7] = [
    ("Ready", true),
    ("Armed", false),
    ("Bounded", true),
    ("GatewaysReporting", true),
    ("MetricsAvailable", true),
    ("ProducersSlowed", true),
    ("SecretsValid", true),
];

impl ConnectionFactory {
    pub fn conditions(&self) -> &[Condition] {
        self.status.as_ref().map_or(&[], |status| &status.conditions)
    }
}

/// Whether the gateway runs, and whether it slows producers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ConnectionFactoryStatus {
    /// The generation of the spec that this status follows.
    pub observed_generation: i64,
    /// How many gateway pods are ready.
    pub ready_replicas: i32,
    /// The size that the gateway runs at. It is the spec's, unless the Capacity refuses that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admitted: Option<Size>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Ready, Armed, Bounded, GatewaysReporting, MetricsAvailable, ProducersSlowed and SecretsValid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::api::conditions_schema")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Figures {
    /// The value of `thresholds.messages`: the queue's length, the metric, or for Http the requests
    /// in flight in all pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<i64>,
    /// The most messages a second that one producer may send, by the step or the ceiling that is in
    /// force. Absent if there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<i64>,
    /// The messages a second that the ceiling allows all producers together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_limit: Option<i64>,
    /// The producers that could not be slowed in the last five minutes. The condition
    /// ProducersSlowed gives the setting that they need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_slowed: Vec<NotSlowed>,
    /// When length, limit, totalLimit and notSlowed were last written. Changes to them are written
    /// every 30 s while there is a limit, and otherwise every 10 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Size {
    /// How many pods.
    pub replicas: i32,
    /// Each pod's requests and limits, if not the default ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}
