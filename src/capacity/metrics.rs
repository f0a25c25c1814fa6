//! The Capacities' statuses, as metrics.

use std::sync::Arc;

use kube::ResourceExt;
use parking_lot::Mutex;
use prometheus::{
    GaugeVec,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use crate::{
    api::{Capacity, capacity::CapacityStatus},
    cluster::Context,
    engine::Stage,
    runtime::metrics::{Error, Registry},
};

type Figure = fn(&Capacity, &CapacityStatus) -> Option<f64>;

#[rustfmt::skip]
const FIGURES: [(&str, &str, Figure); 14] = [
    ("sku", "spec.sku, in CU", |it, _| Some(it.spec.sku.units().into())),
    ("effective_sku", "The SKU in force, in CU", |_, it| Some(it.effective_sku?.units().into())),
    ("sufficient_sku", "The smallest SKU that would not be throttled", |_, it| Some(it.sufficient_sku?.units().into())),
    ("utilization_percent", "Smoothed usage against the SKU", |_, it| Some(it.utilization_percent as f64)),
    ("carry_forward_cu_seconds", "The debt", |_, it| Some(it.carry_forward_cu_seconds as f64)),
    ("interactive_delay_percent", "Use of the shortest window", |_, it| Some(it.interactive_delay_percent as f64)),
    ("interactive_rejection_percent", "Use of the middle window", |_, it| Some(it.interactive_rejection_percent as f64)),
    ("background_rejection_percent", "Use of the longest window", |_, it| Some(it.background_rejection_percent as f64)),
    ("total_usage_cu_seconds", "All usage that the ledger has booked", |_, it| Some(it.total_usage_cu_seconds as f64)),
    ("workspaces", "Namespaces that belong to it", |_, it| Some(it.workspaces as f64)),
    ("unslowed_stream_pods", "Stream pods that cannot be slowed", |_, it| Some(it.unslowed_stream_pods as f64)),
    ("timepoint_seconds", "spec.timepoint", |it, _| Some(it.spec.timepoint.millis() as f64 / 1000.0)),
    ("last_closed_timestamp_seconds", "The end of the last closed timepoint", |_, it| Some(it.last_closed_time?.as_second() as f64)),
    ("earliest_recovery_timestamp_seconds", "The earliest end of the throttle", |_, it| Some(it.earliest_recovery_time?.as_second() as f64)),
];

/// Shows the statuses when it is scraped, on the leader only, so that each figure has one series.
#[derive(Clone)]
struct Statuses {
    context: Context,
    /// `FIGURES`, then the stage, the conditions, the top workspaces and whether this replica leads.
    gauges: Vec<GaugeVec>,
    collecting: Arc<Mutex<()>>,
}

impl Collector for Statuses {
    fn desc(&self) -> Vec<&Desc> {
        self.gauges.iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let _one_at_a_time = self.collecting.lock();
        let [figures @ .., stages, conditions, workspaces, leader] = &self.gauges[..] else {
            return Vec::new();
        };
        let is_leader = self.context.term.is_current();
        leader.with_label_values::<&str>(&[]).set(f64::from(is_leader));
        let capacities = self.context.cache.read().capacities().clone();
        for (name, capacity) in capacities.iter().filter(|_| is_leader) {
            let (name, Some(status)) = (&**name, &capacity.status) else { continue };
            for (gauge, (_, _, figure)) in figures.iter().zip(FIGURES) {
                if let Some(value) = figure(capacity, status) {
                    gauge.with_label_values(&[name]).set(value);
                }
            }
            for stage in Stage::ALL {
                stages
                    .with_label_values(&[name, stage.name()])
                    .set(f64::from(stage == status.stage));
            }
            for condition in &status.conditions {
                conditions
                    .with_label_values(&[name, &condition.type_])
                    .set(f64::from(condition.status == "True"));
            }
            for top in &status.top_workspaces {
                workspaces
                    .with_label_values(&[name, &top.namespace])
                    .set(top.cu_seconds_last_day as f64);
            }
        }
        for unreadable in self.context.cache.capacities.unreadable().iter().filter(|_| is_leader) {
            conditions.with_label_values(&[&unreadable.object.name_any(), "Ready"]).set(0.0);
        }
        let families = self.gauges.iter().flat_map(Collector::collect).collect();
        self.gauges.iter().for_each(GaugeVec::reset);
        families
    }
}

pub(super) fn register(registry: &Registry, context: &Context) -> Result<(), Error> {
    let unlisted = Registry::default();
    let figures = FIGURES
        .iter()
        .map(|(name, help, _)| unlisted.gauge(&format!("capacity_{name}"), help, &["capacity"]));
    let others = [
        unlisted.gauge("capacity_stage", "1 for the current stage", &["capacity", "stage"]),
        unlisted.gauge(
            "capacity_condition",
            "1 if the condition is true",
            &["capacity", "condition"],
        ),
        unlisted.gauge(
            "workspace_last_day_cu_seconds",
            "Usage of the top workspaces",
            &["capacity", "workspace"],
        ),
        unlisted.gauge("leader", "1 on the replica that leads", &[]),
    ];
    let gauges = figures.chain(others).collect::<Result<_, _>>()?;
    registry
        .add(Statuses { context: context.clone(), gauges, collecting: Arc::default() })
        .map(drop)
}
