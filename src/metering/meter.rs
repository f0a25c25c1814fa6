//! What each meter asks Prometheus. The presets are rows over the two kinds.

use std::sync::Arc;

use super::{PodFacts, Resource, counter::MAX_TAIL, reserved::Recorded};
use crate::{
    api::capacity::{self, MeterLabels, Preset, WhenUnmeasured},
    engine::{Amount, CU_SECOND, Millis, Smoothing},
    prometheus::{EXPORTED_NAMESPACE, Error, LabelNames, Query, matchers::within},
};

/// More than any one series can stand for: a value above it is a fault, not usage.
const MAX_CU_PER_SERIES: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum MeterKind {
    /// Raw samples are read from `lookback` before the open timepoint, for those that came late.
    Raw {
        lookback: Millis,
    },
    Gauge,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Meter {
    pub name: String,
    pub expression: String,
    /// Whether every running container has a series, so that an empty answer is a fault.
    pub from_cadvisor: bool,
    is_preset: bool,
    /// The spec of a meter of what pods reserve. Such a meter has no expression.
    pub(super) reservation: Option<Arc<capacity::Meter>>,
    /// As the spec gives them.
    pub(super) given_labels: Option<MeterLabels>,
    pub(super) resource: Option<Resource>,
    /// For a container's time without samples.
    pub(super) charges_requests: bool,
    pub(super) kind: MeterKind,
    pub(super) smooth_as: Option<Smoothing>,
    /// The most units that one series can use in a second.
    pub(super) max_rate: f64,
    cu_per_unit: f64,
}

const BYTES_IN_GIB: f64 = (1 << 30) as f64;

fn row(preset: Preset) -> (MeterKind, String, f64) {
    match preset {
        Preset::CpuUsage => {
            (MeterKind::Raw { lookback: MAX_TAIL }, Resource::Cpu.selector(), 4096.0)
        }
        Preset::MemoryUsage => (
            MeterKind::Raw { lookback: MAX_TAIL },
            Resource::Memory.selector(),
            65_536.0 * BYTES_IN_GIB,
        ),
        Preset::CpuRequests | Preset::MemoryRequests | Preset::GpuRequests => {
            (MeterKind::Gauge, String::new(), f64::MAX)
        }
    }
}

impl From<&capacity::Meter> for Meter {
    fn from(spec: &capacity::Meter) -> Self {
        let max_rate = MAX_CU_PER_SERIES / spec.cu_per_unit;
        let (kind, expression, max_rate) = match (spec.preset, &spec.counter) {
            (Some(preset), _) => row(preset),
            (None, Some(selector)) => {
                (MeterKind::Raw { lookback: 300_000 }, selector.trim().to_owned(), max_rate)
            }
            (None, None) => (MeterKind::Gauge, spec.gauge.clone().unwrap_or_default(), max_rate),
        };
        let (resource, unit) = match spec.preset {
            Some(Preset::CpuUsage) => (Some(Resource::Cpu), 1.0),
            Some(Preset::MemoryUsage) => (Some(Resource::Memory), BYTES_IN_GIB),
            _ => (None, 1.0),
        };
        Self {
            name: spec.name.clone(),
            expression,
            from_cadvisor: resource.is_some(),
            resource,
            charges_requests: spec.when_unmeasured != Some(WhenUnmeasured::Nothing),
            is_preset: spec.preset.is_some(),
            reservation: spec.is_of_reservations().then(|| Arc::new(spec.clone())),
            given_labels: spec.labels.clone(),
            kind,
            smooth_as: spec.smooth_as,
            max_rate,
            cu_per_unit: spec.cu_per_unit / unit,
        }
    }
}

impl Meter {
    /// A meter that does not is booked from what is known of pods alone.
    pub fn asks_prometheus(&self) -> bool {
        self.reservation.is_none()
    }

    pub fn namespace_label(&self) -> &str {
        self.given_labels.as_ref().and_then(|it| it.namespace.as_deref()).unwrap_or("namespace")
    }

    /// `None` for a preset.
    pub fn label_names(&self) -> Option<LabelNames> {
        let MeterLabels { pod, user, .. } = self.given_labels.clone().unwrap_or_default();
        let (namespace, pod) = (self.namespace_label().into(), pod.unwrap_or("pod".into()));
        (!self.is_preset).then_some(LabelNames { namespace, pod, user })
    }

    /// Whether its author may not know that a scrape can replace a series' `namespace`.
    pub(super) fn may_charge_exporter(&self) -> bool {
        !self.is_preset
            && self.given_labels.is_none()
            && !self.expression.contains(EXPORTED_NAMESPACE)
    }

    /// An expression with one series for each namespace that this meter has any for.
    pub fn count_by_namespace(&self) -> String {
        if !self.asks_prometheus() {
            return Recorded::count_by_namespace();
        }
        // The line ends first, in case the expression ends in a comment.
        let count = format!("count by ({}) ({}\n)", self.namespace_label(), self.expression);
        format!(
            r#"label_replace({count}, "namespace", "$1", {:?}, "(.*)")"#,
            self.namespace_label()
        )
    }

    /// For a query that is shared with nobody. A user's gauge stays as it is, because its
    /// expression may make up the label.
    pub fn narrowed_to(mut self, namespaces: &[String]) -> Result<Self, Error> {
        if self.kind != MeterKind::Gauge || self.from_cadvisor {
            self.expression = within(&self.expression, self.namespace_label(), namespaces)?;
        }
        Ok(self)
    }

    /// How long before the open timepoint its samples are read.
    pub(crate) fn lookback(&self) -> Millis {
        if let MeterKind::Raw { lookback } = self.kind { lookback } else { 0 }
    }

    /// The last time up to `time` that a query can tell of.
    pub(super) fn last_value_by(&self, time: Millis, timepoint: Millis) -> Millis {
        if self.kind == MeterKind::Gauge { time - time % gauge_step(timepoint) } else { time }
    }

    /// Everything from just after `from` until `to`.
    pub(super) fn query(&self, from: Millis, to: Millis, timepoint: Millis) -> Query {
        let (expression, step) = (self.expression.clone(), gauge_step(timepoint));
        let [from, to] = [from, to].map(|time| self.last_value_by(time, timepoint));
        if self.kind == MeterKind::Gauge {
            Query::Range { expression, from: to.min(from + step), to, step }
        } else {
            Query::Instant { expression: format!("{expression}[{}ms]", to - from), at: to }
        }
    }

    pub(super) fn smoothing(&self, pods: &dyn PodFacts, namespace: &str, pod: &str) -> Smoothing {
        self.smooth_as.unwrap_or_else(|| pods.smoothing(namespace, pod))
    }

    pub(super) fn amount(&self, units: f64) -> Amount {
        (units * self.cu_per_unit * CU_SECOND as f64).round().min(1e30) as Amount
    }

    /// Whether a counter or a gauge could have this value.
    pub(super) fn is_sound(&self, value: f64) -> bool {
        value.is_finite()
            && value >= 0.0
            && (self.kind != MeterKind::Gauge || value <= self.max_rate)
    }
}

/// How often a gauge is evaluated. Each value stands for the step that ends at it.
pub(super) fn gauge_step(timepoint: Millis) -> Millis {
    timepoint.min(15_000).max(timepoint / 60)
}
