//! The `overdraft_gateway_*` metrics.

use prometheus::{Counter, CounterVec, Gauge, GaugeVec};

use super::{arming::Snapshot, fault::Fault, pacer::LimitsInForce};
use crate::{
    api::connection_factory::{Measure, NotSlowedReason},
    runtime::metrics::{Error, Registry},
};

const FACTORY: &str = "connection_factory";

pub struct Metrics {
    pub messages: Counter,
    pub paced: Counter,
    pub delayed: Counter,
    pub refused: Counter,
    pub pacing_refusals: Counter,
    pub one_way: Counter,
    pub one_way_failed: Counter,
    pub connections: Gauge,
    pub producers: Gauge,
    pub config_valid: Gauge,
    limit: Gauge,
    ceiling_limit: Gauge,
    queue_length: GaugeVec,
    not_slowed: CounterVec,
    in_flight: [Gauge; 2],
    armed: GaugeVec,
    faults: CounterVec,
    factory: String,
}

impl Metrics {
    pub fn new(registry: &Registry, factory: &str) -> Result<Self, Error> {
        let counter = |name, help| {
            registry.counter(name, help, &[FACTORY])?.get_metric_with_label_values(&[factory])
        };
        let gauge = |name, help| {
            registry.gauge(name, help, &[FACTORY])?.get_metric_with_label_values(&[factory])
        };
        let metrics = Self {
            messages: counter("gateway_messages_total", "Messages passed on")?,
            paced: counter(
                "gateway_paced_messages_total",
                "Messages whose answer, or whose request, had to wait its turn",
            )?,
            delayed: counter(
                "gateway_delayed_requests_total",
                "Requests that the Capacity delayed",
            )?,
            refused: counter(
                "gateway_refused_requests_total",
                "Requests that the Capacity refused",
            )?,
            pacing_refusals: counter(
                "gateway_pacing_refusals_total",
                "Requests that were refused because they would wait longer than maxWait",
            )?,
            one_way: counter(
                "gateway_one_way_sends_total",
                "Requests answered 202 before being sent",
            )?,
            one_way_failed: counter("gateway_one_way_failures_total", "One-way sends that failed")?,
            connections: gauge("gateway_connections", "Open connections from producers")?,
            producers: gauge("gateway_producers", "Connections, or for HTTP recent clients")?,
            config_valid: gauge(
                "gateway_config_valid",
                "0 while the file is bad and an older one is used",
            )?,
            limit: gauge("gateway_limit", "Messages a second; +Inf when there is no limit")?,
            ceiling_limit: gauge(
                "gateway_ceiling_limit",
                "Messages a second for all producers together; +Inf when there is no limit",
            )?,
            queue_length: registry.gauge(
                "gateway_queue_length",
                "As it was last read; absent while it cannot be",
                &[FACTORY],
            )?,
            not_slowed: registry.counter(
                "gateway_not_slowed_messages_total",
                "Messages whose producer could not be held to the limit",
                &[FACTORY, "reason"],
            )?,
            in_flight: [
                gauge(
                    "gateway_in_flight_messages",
                    "HTTP messages that the destination has not finished",
                )?,
                gauge("gateway_in_flight_bytes", "The size of their bodies")?,
            ],
            armed: registry.gauge(
                "gateway_armed",
                "1 for each reason that it is armed",
                &[FACTORY, "reason"],
            )?,
            faults: registry.counter(
                "gateway_faults_total",
                "Connections and requests that were not served",
                &[FACTORY, "reason"],
            )?,
            factory: factory.to_owned(),
        };
        metrics.config_valid.set(1.0);
        Ok(metrics)
    }

    pub fn fault(&self, fault: &Fault) {
        self.faults.with_label_values(&[&self.factory, fault.reason()]).inc();
    }

    pub fn not_slowed(&self, reason: NotSlowedReason, messages: u64) {
        self.not_slowed
            .with_label_values(&[&self.factory, &format!("{reason:?}")])
            .inc_by(messages as f64);
    }

    pub fn show(&self, limits: LimitsInForce, arming: &Snapshot) {
        self.limit.set(limits.step.unwrap_or(f64::INFINITY));
        self.ceiling_limit.set(limits.ceiling.unwrap_or(f64::INFINITY));
        match arming.length {
            Some(length) => {
                self.queue_length.with_label_values(&[&self.factory]).set(length as f64)
            }
            None => self.queue_length.reset(),
        }
        let show_armed = |reason, armed: bool| {
            self.armed.with_label_values(&[self.factory.as_str(), reason]).set(armed.into());
        };
        show_armed("Operator", arming.by_operator);
        show_armed("Capacity", arming.by_capacity);
        for measure in Measure::ALL {
            show_armed(measure.reason(), arming.by_measure == Some(measure));
            self.in_flight[measure as usize].set(arming.in_flight[measure as usize] as f64);
        }
    }
}
