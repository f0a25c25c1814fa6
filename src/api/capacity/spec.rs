//! What users write. The doc comments here are the text of `kubectl explain`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    meter::{Meter, default_meters},
    status::CapacityStatus,
};
use crate::{
    api::{Duration, Selector},
    engine::{Class, Sku, Smoothing},
};

/// The average that a group of namespaces may use, and what happens when they use more.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "overdraft.dev",
    version = "v1alpha1",
    kind = "Capacity",
    plural = "capacities",
    category = "overdraft",
    status = "CapacityStatus",
    derive = "PartialEq",
    doc = "A Capacity meters the usage of its namespaces, carries what exceeds its SKU forward as debt, and delays and then refuses new work as the debt grows.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("metadata.name must be at most 63 characters"),
    printcolumn(name = "SKU", type_ = "string", json_path = ".spec.sku"),
    printcolumn(name = "Effective", type_ = "string", json_path = ".status.effectiveSku"),
    printcolumn(name = "Stage", type_ = "string", json_path = ".status.stage"),
    printcolumn(name = "Delay%", type_ = "integer", json_path = ".status.interactiveDelayPercent"),
    printcolumn(name = "Interactive%", type_ = "integer", json_path = ".status.interactiveRejectionPercent"),
    printcolumn(name = "Background%", type_ = "integer", json_path = ".status.backgroundRejectionPercent"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "duration(self.smoothing.interactiveMax).getSeconds() <= 20160 * duration(self.timepoint).getSeconds()",
        "fieldPath": ".smoothing.interactiveMax",
        "message": "must be at most 20160 timepoints",
    },
    {
        "rule": "duration(self.smoothing.background).getSeconds() <= 20160 * duration(self.timepoint).getSeconds()",
        "fieldPath": ".smoothing.background",
        "message": "must be at most 20160 timepoints",
    },
    {
        "rule": "duration(self.throttling.backgroundRejectionAfter).getSeconds() <= 20160 * duration(self.timepoint).getSeconds()",
        "fieldPath": ".throttling.backgroundRejectionAfter",
        "message": "must be at most 20160 timepoints",
    },
    {
        "rule": "!has(self.autoscale) || int(self.autoscale.maxSku.substring(1)) >= int(self.sku.substring(1))",
        "fieldPath": ".autoscale.maxSku",
        "message": "must be at least spec.sku",
    },
]))]
pub struct CapacitySpec {
    /// The size: F and a number of capacity units (CU). By default 1 CU is one CPU core.
    pub sku: Sku,
    /// The namespaces that belong to this Capacity. `*` stands for any run of characters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2000), inner(length(max = 63), regex(pattern = NAMESPACE_PATTERN)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Vec<String>,
    /// Adds the namespaces whose labels match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// Audit measures, warns and records, but slows and refuses nothing. Switching to Enforce
    /// clears the carry.
    #[serde(default)]
    pub mode: Mode,
    /// What is measured. By default, the CPU that pods use.
    #[serde(default = "default_meters")]
    #[schemars(length(min = 1, max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub meters: Vec<Meter>,
    /// Rules that give work its class. The first match wins; the built-in classes come after.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "atomic"))]
    pub classes: Vec<ClassRule>,
    /// Pod labels that name a run. A pod or a workload that shares a value of one with a pod of the
    /// last day is in flight, and is never refused. The table of engines names more.
    #[serde(default = "default_operation_labels")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 317)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub operation_labels: Vec<String>,
    /// The step of the ledger, from 1s to 24h. Windows are rounded up to whole timepoints.
    #[serde(default = "default_timepoint")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('1s') && duration(self) <= duration('24h')", "message": "must be from 1s to 24h"},
        {"rule": "duration(self) == duration(oldSelf)", "message": "is immutable"},
    ]))]
    pub timepoint: Duration,
    /// Over how long usage is spread.
    #[serde(default)]
    pub smoothing: SmoothingWindows,
    /// How much future capacity may be used before each stage, and what the stages do.
    #[serde(default)]
    pub throttling: Throttling,
    /// Raises the simulated SKU to pay debt down. Off unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscale: Option<Autoscale>,
    /// Refuses new Background work early, so that it cannot starve people. Off unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surge_protection: Option<SurgeProtection>,
    /// Blocks a namespace that uses more than its share of a day. Off unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_limit: Option<WorkspaceLimit>,
}

const NAMESPACE_PATTERN: &str = "^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$";

impl CapacitySpec {
    /// A spec with no namespaces and every default.
    pub fn new(sku: Sku) -> Self {
        Self {
            sku,
            namespaces: Vec::new(),
            namespace_selector: None,
            mode: Mode::default(),
            meters: default_meters(),
            classes: Vec::new(),
            operation_labels: default_operation_labels(),
            timepoint: default_timepoint(),
            smoothing: SmoothingWindows::default(),
            throttling: Throttling::default(),
            autoscale: None,
            surge_protection: None,
            workspace_limit: None,
        }
    }
}

fn default_timepoint() -> Duration {
    Duration::from_secs(30)
}

fn default_operation_labels() -> Vec<String> {
    vec!["tekton.dev/pipelineRun".into(), "run_id".into()]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

/// Gives a class to the work that meets all of its conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassRule {
    /// The class of the work that matches.
    pub class: Class,
    /// Matches work in these namespaces. `*` stands for any run of characters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), regex(pattern = NAMESPACE_PATTERN)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Vec<String>,
    /// Matches the labels of the work's pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Matches the kind of the top owner, such as Deployment or CronJob; Pod if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 63), regex(pattern = "^[A-Z][A-Za-z0-9]*$")))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub kinds: Vec<String>,
    /// How the work's usage is smoothed, if not as its class is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smooth_as: Option<Smoothing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "duration(self.interactiveMin) > duration('0s')", "fieldPath": ".interactiveMin", "message": "must be above 0"},
    {"rule": "duration(self.interactiveMin) <= duration(self.interactiveMax)", "fieldPath": ".interactiveMax", "message": "must be at least interactiveMin"},
    {"rule": "duration(self.background) > duration('0s')", "fieldPath": ".background", "message": "must be above 0"},
]))]
pub struct SmoothingWindows {
    /// The shortest time that interactive usage is spread over.
    pub interactive_min: Duration,
    /// The longest time that interactive usage is spread over.
    pub interactive_max: Duration,
    /// The time that background usage is spread over.
    pub background: Duration,
}

impl Default for SmoothingWindows {
    fn default() -> Self {
        Self {
            interactive_min: Duration::from_mins(5),
            interactive_max: Duration::from_mins(64),
            background: Duration::from_hours(24),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "duration(self.interactiveDelayAfter) > duration('0s')", "fieldPath": ".interactiveDelayAfter", "message": "must be above 0"},
    {"rule": "duration(self.interactiveDelayAfter) <= duration(self.interactiveRejectionAfter)", "fieldPath": ".interactiveRejectionAfter", "message": "must be at least interactiveDelayAfter"},
    {"rule": "duration(self.interactiveRejectionAfter) <= duration(self.backgroundRejectionAfter)", "fieldPath": ".backgroundRejectionAfter", "message": "must be at least interactiveRejectionAfter"},
    {"rule": "duration(self.delay) <= duration('1h')", "fieldPath": ".delay", "message": "must be at most 1h"},
]))]
pub struct Throttling {
    /// New Interactive work is delayed once more than this much future capacity is used.
    pub interactive_delay_after: Duration,
    /// New Interactive and Realtime work is refused once more than this much is used.
    pub interactive_rejection_after: Duration,
    /// New Background work is refused too once more than this much is used.
    pub background_rejection_after: Duration,
    /// How long delayed work waits.
    pub delay: Duration,
    /// Hold admits a refused Job suspended, and a pod without an owner gated, and starts them when
    /// they would be admitted.
    pub when_refused: WhenRefused,
    /// The share of its CPU limit that a Stream pod keeps while the Capacity throttles.
    #[schemars(range(min = 1, max = 100))]
    pub stream_cpu_percent: u32,
}

impl Default for Throttling {
    fn default() -> Self {
        Self {
            interactive_delay_after: Duration::from_mins(10),
            interactive_rejection_after: Duration::from_mins(60),
            background_rejection_after: Duration::from_hours(24),
            delay: Duration::from_secs(20),
            when_refused: WhenRefused::Reject,
            stream_cpu_percent: 50,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenRefused {
    Reject,
    Hold,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscale {
    /// The largest size.
    pub max_sku: Sku,
    /// How much larger each size is than the last, rounded up. 100 doubles it.
    #[serde(default = "default_growth_percent")]
    #[schemars(range(min = 1, max = 1000))]
    pub growth_percent: u32,
    /// The least time from a resize to the next step down.
    #[serde(default = "default_hold_for")]
    pub hold_for: Duration,
    /// When the last day's CU-hours above `sku` reach this, the size returns to `sku` until half
    /// of the limit is free again. No limit by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.001, max = 1_000_000_000))]
    pub daily_limit_cu_hours: Option<f64>,
}

impl Autoscale {
    /// Autoscale with every default.
    pub fn up_to(max_sku: Sku) -> Self {
        Self {
            max_sku,
            growth_percent: default_growth_percent(),
            hold_for: default_hold_for(),
            daily_limit_cu_hours: None,
        }
    }
}

fn default_growth_percent() -> u32 {
    25
}

fn default_hold_for() -> Duration {
    Duration::from_mins(5)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.recoverBelowPercent <= self.rejectAbovePercent",
    "fieldPath": ".recoverBelowPercent",
    "message": "must be at most rejectAbovePercent",
}]))]
pub struct SurgeProtection {
    /// New Background work is refused from when interactiveRejectionPercent reaches this.
    #[schemars(range(min = 1, max = 100))]
    pub reject_above_percent: u32,
    /// It is admitted again once interactiveRejectionPercent is below this.
    #[schemars(range(min = 1, max = 100))]
    pub recover_below_percent: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "duration(self.blockFor) > duration('0s')",
    "fieldPath": ".blockFor",
    "message": "must be above 0",
}]))]
pub struct WorkspaceLimit {
    /// The share of a day of `sku` that one namespace may use in a day.
    #[schemars(range(min = 1, max = 100))]
    pub percent: u32,
    /// How long a namespace that passes it is treated as AllRejected.
    #[serde(default = "default_block_for")]
    pub block_for: Duration,
}

fn default_block_for() -> Duration {
    Duration::from_hours(6)
}
