//! The `overdraft_connection_factory_*` metrics.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use prometheus::{CounterVec, GaugeVec};

use crate::{
    api::{ConnectionFactory, connection_factory::CONDITIONS},
    cluster::status::find,
    runtime::metrics::{Error, Registry},
};

pub struct Metrics {
    errors: CounterVec,
    conditions: GaugeVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Result<Self, Error> {
        Ok(Self {
            errors: registry.counter(
                "connection_factory_errors_total",
                "Times that a ConnectionFactory's objects could not be made right",
                &["reason"],
            )?,
            conditions: registry.gauge(
                "connection_factory_condition",
                "1 if the condition is true, 0 if it is false",
                // Prometheus would rename a label `namespace`, since the operator's pod has one.
                &["workspace", "connection_factory", "condition"],
            )?,
        })
    }

    pub fn count_error(&self, reason: &str) {
        self.errors.with_label_values(&[reason]).inc();
    }

    pub fn conditions_of(&self, factory: &ConnectionFactory) -> ConditionSeries {
        ConditionSeries {
            gauge: self.conditions.clone(),
            namespace: factory.namespace().unwrap_or_default(),
            name: factory.name_any(),
        }
    }
}

/// One factory's series, which go when this is dropped.
pub struct ConditionSeries {
    gauge: GaugeVec,
    namespace: String,
    name: String,
}

impl ConditionSeries {
    pub fn show(&self, conditions: &[Condition]) {
        for (kind, _) in CONDITIONS {
            let labels = [self.namespace.as_str(), &self.name, kind];
            match find(conditions, kind).filter(|it| it.status != "Unknown") {
                Some(it) => self.gauge.with_label_values(&labels).set((it.status == "True").into()),
                // It fails only if there is no such series.
                None => drop(self.gauge.remove_label_values(&labels)),
            }
        }
    }
}

impl Drop for ConditionSeries {
    fn drop(&mut self) {
        self.show(&[]);
    }
}
