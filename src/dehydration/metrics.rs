//! The operator's metrics of sleep.

use kube::ResourceExt;
use prometheus::{CounterVec, GaugeVec};
use strum::IntoEnumIterator;

use super::report::changed;
use crate::{
    api::{DehydrationPolicy, dehydration::WorkloadState},
    runtime::metrics::{self, Registry},
};

pub(super) struct SleepMetrics {
    workloads: GaugeVec,
    threshold: GaugeVec,
    freed: GaugeVec,
    transitions: CounterVec,
}

impl SleepMetrics {
    pub fn new(registry: &Registry) -> Result<Self, metrics::Error> {
        let gauge = |name, help, more: &[&str]| {
            registry.gauge(name, help, &[&["namespace", "policy"], more].concat())
        };
        Ok(Self {
            workloads: gauge("dehydration_workloads", "Workloads in each state", &["state"])?,
            threshold: gauge("dehydration_threshold_seconds", "The threshold in force", &[])?,
            freed: gauge("dehydration_freed_bytes", "The working set of those that sleep", &[])?,
            transitions: registry.counter(
                "dehydration_transitions_total",
                "Workloads that entered a state",
                &["state", "reason"],
            )?,
        })
    }

    pub fn count(&self, before: &DehydrationPolicy, after: &DehydrationPolicy) {
        for workload in changed(before, after) {
            let labels = [&format!("{:?}", workload.state), &workload.reason];
            self.transitions.with_label_values(&labels).inc();
        }
    }

    pub fn show(&self, policy: &DehydrationPolicy) {
        self.each_series(policy, |gauge, labels, value| gauge.with_label_values(labels).set(value));
    }

    pub fn forget(&self, policy: &DehydrationPolicy) {
        self.each_series(policy, |gauge, labels, _| drop(gauge.remove_label_values(labels)));
    }

    fn each_series(&self, policy: &DehydrationPolicy, visit: impl Fn(&GaugeVec, &[&str], f64)) {
        let Some(status) = &policy.status else { return };
        let (namespace, name) = (&policy.namespace().unwrap_or_default(), &policy.name_any());
        visit(&self.threshold, &[namespace, name], status.threshold_seconds as f64);
        visit(&self.freed, &[namespace, name], (status.freed_memory_mib << 20) as f64);
        for state in WorkloadState::iter() {
            let count = status.workloads.iter().filter(|it| it.state == state).count();
            visit(&self.workloads, &[namespace, name, &format!("{state:?}")], count as f64);
        }
    }
}
