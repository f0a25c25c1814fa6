//! What users read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Resources;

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
    /// Ready, MetricsAvailable and Armed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::api::conditions_schema")]
    pub conditions: Vec<Condition>,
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
