//! Runs the sweep of restraints on the leader, and reports what it does.

use prometheus::{CounterVec, HistogramVec};

use super::{Edit, Restraint, Sweep};
use crate::{
    cluster::Context,
    runtime::{
        clock,
        metrics::{self, Registry},
    },
};

pub struct Releaser {
    changes: CounterVec,
    lag: HistogramVec,
}

impl Releaser {
    pub fn new(registry: &Registry) -> Result<Self, metrics::Error> {
        Ok(Self {
            changes: registry.counter(
                "restraint_changes_total",
                "Changes made to tenants' objects, or undone",
                &["concern", "result"],
            )?,
            lag: registry.histogram(
                "gate_lag_seconds",
                "From the end of a pod's delay to the removal of its gate",
                &[],
                &[0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0],
            )?,
        })
    }

    pub async fn run(&self, context: &Context, restraints: Vec<Box<dyn Restraint>>) {
        let (client, cache) = (context.cluster.client.clone(), context.cache.clone());
        Sweep::new(client, cache, restraints).keep(|edit, result| self.report(edit, &result)).await;
    }

    fn report(&self, edit: &Edit, result: &Result<(), String>) {
        let (concern, target) = (edit.concern, &edit.target);
        let label = if result.is_ok() { "ok" } else { "error" };
        self.changes.with_label_values(&[concern, label]).inc();
        match result {
            Ok(()) => tracing::debug!(concern, %target, "changed"),
            Err(error) => tracing::warn!(concern, %target, error, "cannot change"),
        }
        if let Some(due) = edit.due.filter(|_| result.is_ok()) {
            let lag = clock::now().duration_since(due).as_secs_f64();
            self.lag.with_label_values::<&str>(&[]).observe(lag);
        }
    }
}
