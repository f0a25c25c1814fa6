//! What users write. The doc comments here are the text of `kubectl explain`.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DehydrationPolicyStatus, WorkloadStatus};
use crate::{
    api::{Duration, PodTemplate, Quantity, Selector},
    engine::DehydrationRule,
};

pub const DEFAULT_WAKE_TIMEOUT: Duration = Duration::from_mins(2);

/// Which workloads may sleep, how to tell that they are idle, and how long they stay up.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "overdraft.dev",
    version = "v1alpha1",
    kind = "DehydrationPolicy",
    plural = "dehydrationpolicies",
    namespaced,
    category = "overdraft",
    status = "DehydrationPolicyStatus",
    derive = "PartialEq",
    doc = "A DehydrationPolicy scales idle Deployments and StatefulSets to zero, sooner when memory is short. The first connection wakes them.",
    validation = Rule::new("size(self.metadata.name) <= 57 && !self.metadata.name.contains('.')").message("metadata.name must have no dot, and at most 57 characters: the waker is named after it"),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Selected", type_ = "integer", json_path = ".status.selected"),
    printcolumn(name = "Dehydrated", type_ = "integer", json_path = ".status.dehydrated"),
    printcolumn(name = "Blocked", type_ = "integer", json_path = ".status.blocked"),
    printcolumn(name = "Threshold (s)", type_ = "integer", json_path = ".status.thresholdSeconds"),
    printcolumn(name = "Freed (MiB)", type_ = "integer", json_path = ".status.freedMemoryMiB"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "duration(self.minThreshold) <= duration(self.maxThreshold)",
        "fieldPath": ".minThreshold",
        "message": "must be at most maxThreshold",
    },
    {
        "rule": "duration(self.minIdle) >= duration('1s')",
        "fieldPath": ".minIdle",
        "message": "must be at least 1s",
    },
    {
        "rule": "duration(self.wakeTimeout) >= duration('1s') && duration(self.wakeTimeout) <= duration('1h')",
        "fieldPath": ".wakeTimeout",
        "message": "must be from 1s to 1h",
    },
]))]
pub struct DehydrationPolicySpec {
    /// Selects Deployments and StatefulSets in this namespace by their own labels.
    pub selector: Selector,
    /// Signs of use, read from Prometheus. A workload is idle while all are quiet in all its pods.
    #[schemars(length(min = 1, max = 8), extend("x-kubernetes-list-type" = "atomic"))]
    pub activity: Vec<Activity>,
    /// Measures of pressure. Only those given are active, and the tightest sets the threshold.
    #[serde(default = "default_criteria")]
    pub criteria: Criteria,
    /// Names or numbers of Service ports that wake nothing, such as those that are only scraped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub ignore_ports: Vec<String>,
    /// Adaptive follows the threshold. Always sleeps after minIdle. With Never all stay awake, and
    /// the status shows what would sleep.
    #[serde(default)]
    pub mode: Mode,
    /// The threshold when a criterion is at its maximal.
    #[serde(default = "seconds::<1>")]
    pub min_threshold: Duration,
    /// The threshold with memory to spare. A workload sleeps once it has been idle for twice the
    /// threshold, or if its overdraft.dev/wake-at is further off than the threshold.
    #[serde(default = "seconds::<1800>")]
    pub max_threshold: Duration,
    /// Nothing sleeps before it has been idle for this long.
    #[serde(default = "seconds::<60>")]
    pub min_idle: Duration,
    /// How long a connection is held while its workload wakes.
    #[serde(default = "default_wake_timeout")]
    pub wake_timeout: Duration,
    /// The pods that take connections while a workload sleeps.
    #[serde(default)]
    pub waker: WakerSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.counter), has(self.gauge), has(self.cpuBelow)].exists_one(given, given)",
        "message": "exactly one of counter, gauge and cpuBelow must be given",
    },
    {
        "rule": "!has(self.cpuBelow) || quantity(string(self.cpuBelow)).compareTo(quantity('1m')) >= 0",
        "fieldPath": ".cpuBelow",
        "message": "must be at least 1m",
    },
]))]
pub struct Activity {
    /// The name of a counter, which is quiet while it does not rise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[a-zA-Z_:][a-zA-Z0-9_:]*$"))]
    pub counter: Option<String>,
    /// The name of a gauge, which is quiet while it is zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[a-zA-Z_:][a-zA-Z0-9_:]*$"))]
    pub gauge: Option<String>,
    /// Quiet while each container uses fewer cores than this, such as 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_below: Option<Quantity>,
    /// Labels that the series must have, with exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16, "x-kubernetes-validations" = [{
        "rule": "self.all(name, name.matches('^[a-zA-Z][a-zA-Z0-9_]*$') && name != 'namespace')",
        "message": "keys must be Prometheus label names, other than namespace",
    }]))]
    pub match_labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Criteria {
    /// The memory that the selected pods use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_set: Option<ByteBounds>,
    /// The memory that the selected pods request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<ByteBounds>,
    /// How much of the memory of a workload's fullest node is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.optimalPercent <= self.maximalPercent && self.maximalPercent <= 100",
        "fieldPath": ".maximalPercent",
        "message": "must be from optimalPercent to 100",
    }]))]
    pub node_memory: Option<PercentBounds>,
    /// The interactiveDelayPercent of the namespace's Capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.optimalPercent <= self.maximalPercent",
        "fieldPath": ".maximalPercent",
        "message": "must be at least optimalPercent",
    }]))]
    pub capacity_debt: Option<PercentBounds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "quantity(string(self.optimal)).compareTo(quantity(string(self.maximal))) <= 0",
    "fieldPath": ".maximal",
    "message": "must be at least optimal",
}]))]
pub struct ByteBounds {
    /// Up to this, the threshold is maxThreshold.
    pub optimal: Quantity,
    /// From this, the threshold is minThreshold.
    pub maximal: Quantity,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PercentBounds {
    /// Up to this, the threshold is maxThreshold.
    #[schemars(range(min = 0))]
    pub optimal_percent: i32,
    /// From this, the threshold is minThreshold.
    #[schemars(range(min = 0))]
    pub maximal_percent: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Adaptive,
    Always,
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WakerSpec {
    /// How many run. With one, connections to sleeping workloads fail while it is replaced.
    #[schemars(range(min = 1, max = 5))]
    pub replicas: i32,
    /// Their labels, annotations, resources and placement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

impl Default for WakerSpec {
    fn default() -> Self {
        Self { replicas: 2, pod_template: None }
    }
}

fn seconds<const N: i64>() -> Duration {
    Duration::from_secs(N)
}

fn default_wake_timeout() -> Duration {
    DEFAULT_WAKE_TIMEOUT
}

fn default_criteria() -> Criteria {
    let node_memory = Some(PercentBounds { optimal_percent: 90, maximal_percent: 95 });
    Criteria { node_memory, ..Criteria::default() }
}

impl DehydrationPolicySpec {
    pub fn rule(&self) -> DehydrationRule {
        let (min, max) = match self.mode {
            Mode::Always => (0, 0),
            Mode::Adaptive | Mode::Never => {
                (self.min_threshold.millis(), self.max_threshold.millis())
            }
        };
        DehydrationRule { min_threshold: min, max_threshold: max }
    }
}

impl DehydrationPolicy {
    pub fn workloads(&self) -> &[WorkloadStatus] {
        self.status.as_ref().map_or(&[], |status| &status.workloads)
    }

    pub fn workload(&self, uid: &str) -> Option<&WorkloadStatus> {
        self.workloads().iter().find(|workload| workload.uid == uid)
    }
}
