//! Reads a ConnectionFactory's measures from Prometheus. Tenants write no PromQL.

use std::time::Duration;

use kube::ResourceExt;

use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{Measure, Threshold},
    },
    prometheus::{self, Client, Query, selector},
    runtime::clock,
};

/// Twice the longest usual scrape interval. Prometheus itself looks back five minutes.
const FRESH_SECONDS: u32 = 120;
const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("{}: no fresh series matches {selector}", .measure.field())]
    NoSeries { measure: Measure, selector: String },
    #[error("{}.namespace: the Helm value sharedMetricsNamespaces does not list {namespace:?}", .measure.field())]
    NotShared { measure: Measure, namespace: String },
    #[error(transparent)]
    Prometheus(#[from] prometheus::Error),
}

impl Fault {
    /// The reason of the `MetricsAvailable` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoSeries { .. } => "NoSeries",
            Self::NotShared { .. } => "NamespaceNotShared",
            Self::Prometheus(error) => error.reason(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// The measure in Prometheus that has it armed.
    pub armed_by: Option<Measure>,
    pub fault: Option<Fault>,
    /// By measure, of the thresholds that have a metric with fresh series.
    pub values: [Option<f64>; 2],
}

impl Backlog {
    /// `was_armed_by` is what makes a value between `low` and `high` count as armed.
    pub async fn read(
        prometheus: &Client,
        shared_namespaces: &[String],
        factory: &ConnectionFactory,
        was_armed_by: Option<Measure>,
    ) -> Self {
        let own_namespace = factory.namespace().unwrap_or_default();
        let mut backlog = Self::default();
        for (measure, Threshold { metric, match_labels, namespace, .. }) in
            factory.spec.thresholds.iter()
        {
            let namespace = namespace.as_ref().unwrap_or(&own_namespace);
            let Some(metric) = metric else { continue };
            let value = if *namespace == own_namespace || shared_namespaces.contains(namespace) {
                let labels =
                    match_labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
                sum(prometheus, measure, selector(metric, namespace, labels)).await
            } else {
                Err(Fault::NotShared { measure, namespace: namespace.clone() })
            };
            backlog.values[measure as usize] = value.as_ref().ok().copied();
            backlog.fault = backlog.fault.or(value.err());
        }
        backlog.armed_by = factory
            .spec
            .thresholds
            .judge(was_armed_by, |measure, _| backlog.values[measure as usize]);
        backlog
    }
}

/// Summed here and not in PromQL, so that a series that is scraped twice counts once.
async fn sum(prometheus: &Client, measure: Measure, selector: String) -> Result<f64, Fault> {
    let expression = format!("{selector} and timestamp({selector}) > time() - {FRESH_SECONDS}");
    let query = Query::Instant { expression, at: clock::now().as_millisecond() };
    let answer = prometheus::within(READ_TIMEOUT, prometheus.query(query)).await?;
    let values = answer.series().iter().filter_map(|series| Some(series.samples.last()?.value));
    let total = values.filter(|value| value.is_finite() && *value >= 0.0).reduce(|a, b| a + b);
    total.ok_or(Fault::NoSeries { measure, selector })
}
