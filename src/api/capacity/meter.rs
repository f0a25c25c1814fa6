//! What a Capacity measures.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::Smoothing;

/// One source of usage. Its series must carry `namespace`; `pod` tells how they are smoothed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.preset) ? 1 : 0) + (has(self.counter) ? 1 : 0) + (has(self.gauge) ? 1 : 0) == 1",
    "message": "exactly one of preset, counter and gauge must be given",
}]))]
pub struct Meter {
    /// Names the meter in conditions, metrics and bills.
    #[schemars(length(max = 32), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// A built-in meter. Its unit is a core, a GiB or a GPU, for one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// A series selector, such as `llm_tokens_total{model="large"}`, whose increase is charged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub counter: Option<String>,
    /// A PromQL expression, whose value is charged for every second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub gauge: Option<String>,
    /// CU-seconds for each unit that is measured.
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cu_per_unit: f64,
    /// How this meter's usage is smoothed. By default, as the class of its pod is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smooth_as: Option<Smoothing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Preset {
    CpuUsage,
    MemoryUsage,
    CpuRequests,
    MemoryRequests,
    GpuRequests,
}

fn one() -> f64 {
    1.0
}

pub(super) fn default_meters() -> Vec<Meter> {
    vec![Meter {
        name: "cpu".into(),
        preset: Some(Preset::CpuUsage),
        counter: None,
        gauge: None,
        cu_per_unit: one(),
        smooth_as: None,
    }]
}
