//! A ConnectionFactory's status.

use jiff::Timestamp;

use super::{
    backlog::Backlog,
    size::{Admitted, Refusal},
};
use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{ConnectionFactoryStatus, GatewayConfig, Measure},
    },
    cluster::{
        owned::{self, Rollout},
        status::{Conditions, find},
    },
    engine::Verdict,
};

/// The conditions whose changes are Events, each with the status that is right.
pub fn announced(
    factory: &ConnectionFactory,
    new: &ConnectionFactoryStatus,
) -> &'static [(&'static str, bool)] {
    const ALL: &[(&str, bool)] = &[("Ready", true), ("MetricsAvailable", true), ("Armed", false)];
    let is_starting = find(&new.conditions, "Ready").is_some_and(|it| it.reason == "Starting");
    // That a new gateway is not ready yet is no warning.
    if is_starting && factory.status.is_none() { &ALL[1..] } else { ALL }
}

/// The status is the only memory of arming, so it survives a change of leader.
pub fn armed_by(factory: &ConnectionFactory) -> Option<Measure> {
    let armed = find(&factory.status.as_ref()?.conditions, "Armed")?;
    let mut in_prometheus = factory.spec.thresholds.iter().filter(|(_, it)| it.metric.is_some());
    in_prometheus.find_map(|(measure, _)| (armed.reason == measure.reason()).then_some(measure))
}

pub fn status(
    factory: &ConnectionFactory,
    backlog: &Backlog,
    config: &GatewayConfig,
    admitted: &Admitted,
    rollout: &Result<Rollout, owned::Error>,
) -> ConnectionFactoryStatus {
    let previous = factory.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let mut conditions = Conditions::new(previous, factory.metadata.generation);
    let (is_ready, reason, message) = ready(&config.namespace, admitted, rollout);
    conditions.set("Ready", is_ready, reason, &message);

    let needs_metrics = factory.spec.thresholds.iter().any(|(_, it)| it.metric.is_some());
    let (is_available, reason, message) = match &backlog.fault {
        Some(fault) => (false, fault.reason(), fault.to_string()),
        None if needs_metrics => {
            (true, "Fresh", "Every threshold's metric has fresh series".into())
        }
        None => (true, "NotNeeded", "No threshold names a metric".into()),
    };
    conditions.set("MetricsAvailable", is_available, reason, &message);

    let (is_armed, reason, mut message) = armed(backlog, config);
    if is_armed && !factory.spec.flow_control.enabled {
        message += "; nothing is paced, because flowControl.enabled is false";
    }
    conditions.set("Armed", is_armed, reason, &message);

    ConnectionFactoryStatus {
        observed_generation: factory.metadata.generation.unwrap_or_default(),
        ready_replicas: rollout.as_ref().map_or(0, |rollout| rollout.ready_replicas),
        admitted: Some(admitted.size.clone()),
        conditions: conditions.finish(),
    }
}

fn ready(
    namespace: &str,
    admitted: &Admitted,
    rollout: &Result<Rollout, owned::Error>,
) -> (bool, &'static str, String) {
    match (rollout, &admitted.refusal) {
        (Err(error), _) => (false, error.reason(), error.to_string()),
        (_, Some(Refusal { capacity, class, reason })) => {
            let message = format!(
                "Capacity {capacity:?} refuses new {} work ({reason}), so the gateway waits to \
                 start or grow. `overdraft status -n {namespace}` says until when",
                class.name()
            );
            (false, "CapacityLimitExceeded", message)
        }
        (Ok(Rollout { failure: Some(why), .. }), _) => (false, "RolloutFailed", why.clone()),
        (Ok(Rollout { ready_replicas: 0, .. }), _) => {
            (false, "Starting", "No gateway pod is ready".into())
        }
        _ => (true, "Serving", "The gateway takes connections".into()),
    }
}

fn armed(backlog: &Backlog, config: &GatewayConfig) -> (bool, &'static str, String) {
    if let Some(measure) = backlog.armed_by.or(backlog.in_flight) {
        let message =
            format!("{} went above high, and not every measure is below low", measure.field());
        (true, measure.reason(), message)
    } else if matches!(config.verdict(Timestamp::now()), Verdict::Slow(_)) {
        (true, "Capacity", format!("Capacity {:?} throttles this namespace", config.capacity))
    } else if backlog.fault.is_some() {
        (false, "NoMetrics", "It does not arm without fresh metrics".into())
    } else if backlog.is_unobserved {
        let message =
            "Each gateway pod arms itself by what it has in flight; scrape them to see it here";
        (false, "Unobserved", message.into())
    } else {
        (false, "NoBacklog", "No threshold is passed".into())
    }
}
