//! What a Capacity measures.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    api::{InvalidSpec, accelerators::is_gpu, invalid_spec::require},
    engine::Smoothing,
};

/// One source of usage: what pods use or reserve, or series that carry `namespace`. What a pod
/// reserves is charged by the first meter that matches it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.preset), has(self.resource), has(self.deviceClass), has(self.counter), has(self.gauge)].exists_one(given, given)",
        "message": "exactly one of preset, resource, deviceClass, counter and gauge must be given",
    },
    {
        "rule": "!has(self.nodeSelector) || has(self.resource) || has(self.deviceClass) || (has(self.preset) && self.preset.endsWith('Requests'))",
        "fieldPath": ".nodeSelector",
        "message": "must be given only with CpuRequests, MemoryRequests, GpuRequests, resource or deviceClass",
    },
    {
        "rule": "!has(self.resource) || self.resource.matches('^[-a-z0-9.]+/[-A-Za-z0-9_.]+$')",
        "fieldPath": ".resource",
        "message": "must be an extended resource, such as google.com/tpu; CPU and memory have presets",
    },
    {
        "rule": "!has(self.deviceClass) || self.deviceClass.matches('^[-a-z0-9.]+$')",
        "fieldPath": ".deviceClass",
        "message": "must be the name of a DeviceClass, such as fpga.example.com",
    },
    {
        "rule": "!has(self.whenUnmeasured) || (has(self.preset) && self.preset.endsWith('Usage'))",
        "fieldPath": ".whenUnmeasured",
        "message": "must be given only with CpuUsage or MemoryUsage",
    },
    {
        "rule": "!has(self.labels) || has(self.counter) || has(self.gauge)",
        "fieldPath": ".labels",
        "message": "must be given only with counter or gauge",
    },
]))]
pub struct Meter {
    /// Names the meter in conditions, metrics and bills.
    #[schemars(length(max = 32), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// A built-in meter. Its unit is a core, a GiB or a GPU, for one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// An extended resource, such as `google.com/tpu`. Its unit is one of them, for one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub resource: Option<String>,
    /// A DeviceClass. Its unit is one device that a ResourceClaim gets from it, for one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub device_class: Option<String>,
    /// Counts only the pods on nodes with all of these labels. For the meters of what pods reserve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-map-type" = "atomic"))]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// A series selector, such as `llm_tokens_total{model="large"}`, whose increase is charged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub counter: Option<String>,
    /// A PromQL expression, whose value is charged for every second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub gauge: Option<String>,
    /// The labels that say whose a series of `counter` or `gauge` is, if they have other names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<MeterLabels>,
    /// CU-seconds for each unit that is measured.
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cu_per_unit: f64,
    /// How this meter's usage is smoothed. By default, as the class of its pod is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smooth_as: Option<Smoothing>,
    /// What `CpuUsage` and `MemoryUsage` charge for a container's time without samples: its
    /// `Request`, which is the default, or `Nothing`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_unmeasured: Option<WhenUnmeasured>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenUnmeasured {
    Request,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Preset {
    CpuUsage,
    MemoryUsage,
    CpuRequests,
    MemoryRequests,
    GpuRequests,
}

impl Meter {
    /// Whether it charges what pods reserve, which the API server tells, and not Prometheus.
    pub fn is_of_reservations(&self) -> bool {
        matches!(self.preset, Some(Preset::CpuRequests | Preset::MemoryRequests))
            || self.is_of_devices()
    }

    pub fn is_of_devices(&self) -> bool {
        self.resource.is_some() || self.counts_claims()
    }

    /// Whether asking for more of a container's `resource` can cost more on this meter.
    pub fn counts_resource(&self, resource: &str) -> bool {
        match self.preset {
            Some(Preset::CpuUsage | Preset::CpuRequests) => resource == "cpu",
            Some(Preset::MemoryUsage | Preset::MemoryRequests) => resource == "memory",
            Some(Preset::GpuRequests) => is_gpu(resource),
            None => self.resource.as_deref() == Some(resource),
        }
    }

    /// Whether the devices of a ResourceClaim can cost something on this meter.
    pub fn counts_claims(&self) -> bool {
        self.device_class.is_some() || self.preset == Some(Preset::GpuRequests)
    }

    /// Whether what it charges depends on the labels of a pod's node.
    pub fn needs_nodes(&self) -> bool {
        self.node_selector.is_some() || self.preset == Some(Preset::GpuRequests)
    }

    pub(super) fn validate_source(&self) -> Result<(), InvalidSpec> {
        let named = [&self.resource, &self.device_class, &self.counter, &self.gauge];
        require(
            named.into_iter().flatten().count() + usize::from(self.preset.is_some()) == 1,
            "meters",
            "given exactly one of preset, resource, deviceClass, counter and gauge",
        )?;
        require(
            self.node_selector.is_none() || self.is_of_reservations(),
            "meters.nodeSelector",
            "given only with CpuRequests, MemoryRequests, GpuRequests, resource or deviceClass",
        )?;
        require(
            self.labels.is_none() || self.counter.is_some() || self.gauge.is_some(),
            "meters.labels",
            "given only with counter or gauge",
        )?;
        require(
            self.when_unmeasured.is_none()
                || matches!(self.preset, Some(Preset::CpuUsage | Preset::MemoryUsage)),
            "meters.whenUnmeasured",
            "given only with CpuUsage or MemoryUsage",
        )?;
        let is_extended = |resource: &str| {
            resource.split_once('/').is_some_and(|(domain, name)| {
                is_subdomain(domain) && is_subdomain(&name.to_ascii_lowercase().replace('_', "-"))
            })
        };
        require(
            self.resource.as_deref().is_none_or(is_extended),
            "meters.resource",
            "an extended resource, such as google.com/tpu; CPU and memory have presets",
        )?;
        require(
            self.device_class.as_deref().is_none_or(is_subdomain),
            "meters.deviceClass",
            "the name of a DeviceClass, such as fpga.example.com",
        )
    }
}

fn is_subdomain(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

const LABEL_PATTERN: &str = "^[a-zA-Z_][a-zA-Z0-9_]*$";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeterLabels {
    /// The label that holds the namespace to charge. By default, `namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), regex(pattern = LABEL_PATTERN))]
    pub namespace: Option<String>,
    /// The label that holds the pod's name. By default, `pod`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), regex(pattern = LABEL_PATTERN))]
    pub pod: Option<String>,
    /// The label that holds the user's name. None by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), regex(pattern = LABEL_PATTERN))]
    pub user: Option<String>,
}

fn one() -> f64 {
    1.0
}

pub(super) fn default_meters() -> Vec<Meter> {
    vec![Meter {
        name: "cpu".into(),
        preset: Some(Preset::CpuUsage),
        resource: None,
        device_class: None,
        node_selector: None,
        counter: None,
        gauge: None,
        labels: None,
        cu_per_unit: one(),
        smooth_as: None,
        when_unmeasured: None,
    }]
}
