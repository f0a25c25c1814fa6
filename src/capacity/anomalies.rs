//! Tells of usage that could not be charged as usual: always in a counter, now and then in an Event.

use std::{collections::HashMap, time::Duration};

use prometheus::CounterVec;
use tokio::time::Instant;

use super::{checkpoint::Booked, events::Note, unwatched};
use crate::{
    cluster::Severity,
    engine::{Millis, cu_seconds, timestamp},
    metering::Refused,
    runtime::metrics::{self, Error, Registry},
};

const EVENT_EVERY: Duration = Duration::from_secs(1800);

pub(super) struct AnomalyCounters {
    dropped_samples: CounterVec,
    unmeasured_seconds: CounterVec,
    late_usage: CounterVec,
    skipped_seconds: CounterVec,
    by_request: CounterVec,
    refunded: CounterVec,
}

impl AnomalyCounters {
    pub fn new(registry: &Registry) -> Result<Self, Error> {
        let counter = |name, help| registry.counter(name, help, &["capacity", "meter"]);
        Ok(Self {
            dropped_samples: counter(
                "meter_dropped_samples_total",
                "Samples that were NaN, negative or impossible",
            )?,
            unmeasured_seconds: counter(
                "meter_unmeasured_seconds_total",
                "Run time of containers that had no usable samples",
            )?,
            by_request: counter(
                "meter_by_request_cu_seconds_total",
                "What that time was charged by the containers' requests",
            )?,
            refunded: counter(
                "meter_refunded_cu_seconds_total",
                "Charges by request that were taken back, because samples came",
            )?,
            late_usage: counter(
                "meter_late_cu_seconds_total",
                "Usage that came too late to make debt",
            )?,
            skipped_seconds: counter(
                "meter_skipped_seconds_total",
                "Time that was skipped because Prometheus would not answer for it",
            )?,
        })
    }

    pub fn retain(&self, is_capacity: impl Fn(&str) -> bool) {
        for counter in [
            &self.dropped_samples,
            &self.unmeasured_seconds,
            &self.late_usage,
            &self.skipped_seconds,
            &self.by_request,
            &self.refunded,
        ] {
            metrics::retain(counter, "capacity", &is_capacity);
        }
    }
}

/// When one Capacity last had an Event about each kind of anomaly.
#[derive(Default)]
pub(super) struct AnomalyLog {
    /// By meter and reason.
    last_event: HashMap<(String, &'static str), Instant>,
    /// The reason of the last Event about a time that no replica watched, and the end of that time.
    told_unwatched: Option<(&'static str, Millis)>,
}

impl AnomalyLog {
    pub fn record(
        &mut self,
        counters: &AnomalyCounters,
        capacity: &str,
        booked: &Booked,
    ) -> Vec<Note> {
        let mut notes = Vec::new();
        for (meter, found) in &booked.anomalies {
            let (dropped, late) = (found.dropped_samples as f64, cu_seconds(found.late));
            // Short pods are routine, so these get no Event. `FullyMetered` tells of what stays free.
            for (counter, amount) in [
                (&counters.unmeasured_seconds, found.unmeasured_time as f64 / 1000.0),
                (&counters.by_request, cu_seconds(found.by_request)),
                (&counters.refunded, cu_seconds(found.refunded)),
            ] {
                if amount > 0.0 {
                    counter.with_label_values(&[capacity, meter]).inc_by(amount);
                }
            }
            let mut report = |counter: &CounterVec, amount: f64, reason, text: String| {
                if amount > 0.0 {
                    counter.with_label_values(&[capacity, meter]).inc_by(amount);
                    notes.extend(self.note(meter, reason, &text));
                }
            };
            let text = format!(
                "dropped {dropped} samples that were NaN, infinite, negative or impossible"
            );
            report(&counters.dropped_samples, dropped, "SamplesDropped", text);
            let text = format!(
                "{late:.0} CU-seconds arrived after a gap; they are billed, but make no debt"
            );
            report(&counters.late_usage, late, "LateUsage", text);
            for Refused { time, cause } in &found.skipped {
                let (from, to) = (timestamp(time.start), timestamp(time.end));
                let text = format!("skipped the time from {from} to {to}: {cause}");
                let seconds = (time.end - time.start) as f64 / 1000.0;
                report(&counters.skipped_seconds, seconds, "UsageSkipped", text);
            }
            // It is the same time for every meter.
            let note = found.unwatched.as_ref().map(|it| (unwatched::note(it), it.time.end));
            if let Some((note, end)) = note
                && self.told_unwatched.replace((note.reason, end)) != Some((note.reason, end))
            {
                notes.push(note);
            }
        }
        notes
    }

    fn note(&mut self, meter: &str, reason: &'static str, text: &str) -> Option<Note> {
        let key = (meter.to_owned(), reason);
        self.last_event.get(&key).is_none_or(|last| last.elapsed() >= EVENT_EVERY).then(|| {
            self.last_event.insert(key, Instant::now());
            Note { severity: Severity::Warning, reason, text: format!("Meter {meter:?}: {text}") }
        })
    }
}
