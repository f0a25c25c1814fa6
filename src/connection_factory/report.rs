//! A ConnectionFactory's status.

use super::{
    figures,
    growth::Trend,
    history::Observation,
    replicas::{Replicas, Silence},
    size::{Admitted, Refusal},
};
use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{
            CONDITIONS, ConnectionFactorySpec, ConnectionFactoryStatus, GatewayConfig, Measure,
            Problem, Protocol, SecretRole,
        },
    },
    cluster::{
        owned::{self, Rollout},
        status::{Conditions, find},
    },
    engine::Verdict,
    runtime::clock,
};

/// What one condition is to say.
struct State {
    /// `None` if it is not known.
    is_true: Option<bool>,
    reason: String,
    message: String,
}

impl State {
    fn yes(reason: &str, message: impl Into<String>) -> Self {
        Self { is_true: Some(true), reason: reason.into(), message: message.into() }
    }

    fn no(reason: &str, message: impl Into<String>) -> Self {
        Self { is_true: Some(false), ..Self::yes(reason, message) }
    }

    fn unobserved() -> Self {
        Self { is_true: None, ..Self::yes("Unobserved", "No gateway pod reports to the operator") }
    }
}

impl From<&Problem> for State {
    fn from(problem: &Problem) -> Self {
        Self::no(&problem.reason, &problem.message)
    }
}

impl From<Silence> for State {
    fn from(silence: Silence) -> Self {
        Self::no(silence.reason(), silence.to_string())
    }
}

/// The conditions whose changes are Events, each with the status that is right.
pub fn announced(old: &ConnectionFactory, new: &ConnectionFactory) -> Vec<(&'static str, bool)> {
    let is_unknown = |factory: &ConnectionFactory, kind: &str| {
        find(factory.conditions(), kind).is_some_and(|it| it.status == "Unknown")
    };
    let is_announced = |&(kind, right): &(&str, bool)| {
        let Some(condition) = find(new.conditions(), kind) else { return false };
        // That a new gateway is not ready yet is no warning, and that it then is well is no news.
        let is_starting = condition.reason == "Starting" && old.status.is_none();
        let turns_out_well = is_unknown(old, kind) && (condition.status == "True") == right;
        !(is_starting || turns_out_well || is_unknown(new, kind))
    };
    CONDITIONS.into_iter().filter(is_announced).collect()
}

/// The status is the only memory of arming, so it survives a change of leader.
pub fn armed_by(factory: &ConnectionFactory) -> Option<Measure> {
    let armed = find(factory.conditions(), "Armed")?;
    let mut in_prometheus = factory.spec.thresholds.iter().filter(|(_, it)| it.metric.is_some());
    in_prometheus.find_map(|(measure, _)| (armed.reason == measure.reason()).then_some(measure))
}

pub fn status(
    factory: &ConnectionFactory,
    seen: &Observation,
    config: &GatewayConfig,
    admitted: &Admitted,
    rollout: &Result<Rollout, owned::Error>,
) -> ConnectionFactoryStatus {
    let (spec, replicas) = (&factory.spec, seen.replicas);
    let mut conditions = Conditions::new(factory.conditions(), &factory.metadata);
    for (kind, State { is_true, reason, message }) in [
        ("Ready", ready(config, replicas, admitted, rollout)),
        ("Armed", armed(config, seen)),
        ("Bounded", bounded(factory, seen)),
        ("GatewaysReporting", reporting(replicas)),
        ("MetricsAvailable", metrics_available(spec, seen)),
        ("ProducersSlowed", producers_slowed(replicas)),
        ("SecretsValid", secrets_valid(spec, replicas)),
    ] {
        match is_true {
            Some(is_true) => conditions.set(kind, is_true, &reason, &message),
            None => conditions.set_unknown(kind, &reason, &message),
        }
    }
    let old = factory.status.clone().unwrap_or_default();
    let mut new = ConnectionFactoryStatus {
        observed_generation: factory.metadata.generation.unwrap_or_default(),
        ready_replicas: rollout.as_ref().map_or(0, |rollout| rollout.ready_replicas),
        admitted: Some(admitted.size.clone()),
        figures: old.figures.clone(),
        conditions: conditions.finish(),
    };
    let measured = figures::measure(spec, seen, clock::now());
    if new != old || figures::are_due(&old.figures, &measured) {
        new.figures = measured;
    }
    new
}

fn ready(
    config: &GatewayConfig,
    replicas: &Replicas,
    admitted: &Admitted,
    rollout: &Result<Rollout, owned::Error>,
) -> State {
    let rollout = match rollout {
        Ok(rollout) => rollout,
        Err(error) => return State::no(error.reason(), error.to_string()),
    };
    let is_down = rollout.ready_replicas == 0;
    if let Some(Refusal { capacity, class, reason }) = &admitted.refusal {
        let message = format!(
            "Capacity {capacity:?} refuses new {} work ({reason}), so the gateway waits to start \
             or grow. `overdraft status -n {}` says until when",
            class.name(),
            config.namespace,
        );
        State::no("CapacityLimitExceeded", message)
    } else if config.spec.has_tls() && replicas.silence == Some(Silence::OutdatedImage) {
        Silence::OutdatedImage.into()
    } else if let Some(problem) = replicas.problem(|it| &it.secret_problem).filter(|_| is_down) {
        problem.into()
    } else if let Some(why) = &rollout.failure {
        State::no("RolloutFailed", why)
    } else if is_down {
        State::no("Starting", "No gateway pod is ready")
    } else if let Some(problem) = replicas.problem(|it| &it.destination_problem) {
        problem.into()
    } else {
        State::yes("Serving", "The gateway takes connections")
    }
}

fn armed(config: &GatewayConfig, seen: &Observation) -> State {
    let (spec, replicas) = (&config.spec, seen.replicas);
    let but = if spec.flow_control.enabled {
        ""
    } else {
        "; nothing is paced, because flowControl.enabled is false"
    };
    let arms_itself = spec.thresholds.iter().any(|(_, it)| it.metric.is_none());
    if let Some(measure) = seen.backlog.armed_by.or(seen.self_armed_by) {
        let field = measure.field();
        let message = format!("{field} went above high, and not every measure is below low{but}");
        State::yes(measure.reason(), message)
    } else if matches!(config.verdict(clock::now()), Verdict::Slow(_)) {
        let message = format!("Capacity {:?} throttles this namespace{but}", config.capacity);
        State::yes("Capacity", message)
    } else if seen.backlog.fault.is_some()
        || replicas.problem(|it| &it.length_problem).is_some()
        || replicas.miss_queue()
    {
        State::no("NoMetrics", "It does not arm without fresh metrics")
    } else if arms_itself && replicas.reports.is_empty() {
        State::no("Unobserved", "Each gateway pod arms itself, and none reports to the operator")
    } else {
        State::no("NoBacklog", "No threshold is passed")
    }
}

fn bounded(factory: &ConnectionFactory, seen: &Observation) -> State {
    let spec = &factory.spec;
    for (measure, trend) in &seen.trends {
        let Trend::Growing(cause) = trend else { continue };
        let (reason, why) = if spec.flow_control.enabled {
            (cause.reason(), cause.explanation())
        } else {
            ("FlowControlDisabled", "Nothing is paced, because flowControl.enabled is false")
        };
        let field = measure.field();
        return State::no(reason, format!("{field} goes on growing past its ceiling. {why}"));
    }
    let is_unclear = seen.trends.iter().any(|(_, trend)| *trend == Trend::Unclear);
    match find(factory.conditions(), "Bounded") {
        Some(last) if is_unclear && last.status == "False" => {
            State::no(&last.reason, &last.message)
        }
        _ if spec.thresholds.iter().next().is_none() => {
            State::yes("NotNeeded", "There is no threshold")
        }
        _ if seen.trends.is_empty() => {
            State { message: "The length is not known".into(), ..State::unobserved() }
        }
        _ => State::yes("NotGrowing", "Nothing goes on growing past its ceiling"),
    }
}

fn reporting(replicas: &Replicas) -> State {
    match replicas.silence {
        Some(silence) => silence.into(),
        None if replicas.reports.is_empty() => State::unobserved(),
        None => State::yes("Reporting", "Every gateway pod that runs reports to the operator"),
    }
}

fn metrics_available(spec: &ConnectionFactorySpec, seen: &Observation) -> State {
    let replicas = seen.replicas;
    if let Some(fault) = &seen.backlog.fault {
        State::no(fault.reason(), fault.to_string())
    } else if let Some(queue) = spec.queue() {
        match replicas.problem(|it| &it.length_problem) {
            Some(problem) => problem.into(),
            None if replicas.miss_queue() => {
                let (place, field) = match spec.protocol {
                    Protocol::Amqp => {
                        (format!("virtual host {:?}", spec.amqp_virtual_host()), "amqp.virtualHost")
                    }
                    _ => (format!("database {}", spec.redis_database()), "redis.database"),
                };
                let message = format!(
                    "Producers send messages, but never to {queue:?} in {place}. Check \
                     thresholds.messages.queue and {field}"
                );
                State::no("QueueNotUsed", message)
            }
            None if replicas.each(|it| it.length).next().is_none() => State::unobserved(),
            None => State::yes("Fresh", "The gateway reads the queue's length"),
        }
    } else if spec.thresholds.iter().any(|(_, it)| it.metric.is_some()) {
        State::yes("Fresh", "Every threshold's metric has fresh series")
    } else {
        State::yes("NotNeeded", "No threshold names a queue or a metric")
    }
}

fn producers_slowed(replicas: &Replicas) -> State {
    let reasons: Vec<_> = replicas.not_slowed().iter().map(|it| it.reason).collect();
    match reasons.first() {
        Some(first) => {
            let each = reasons.iter().map(|it| format!(" Some {}.", it.explanation()));
            let message = String::from_iter(each);
            let lead = "The producers in status.notSlowed are not held to the limit.";
            State::no(&format!("{first:?}"), format!("{lead}{message}"))
        }
        None if replicas.reports.is_empty() => State::unobserved(),
        None => State::yes("NoneMissed", "No producer has escaped a limit in five minutes"),
    }
}

fn secrets_valid(spec: &ConnectionFactorySpec, replicas: &Replicas) -> State {
    match replicas.problem(|it| &it.secret_problem) {
        Some(problem) => problem.into(),
        None if SecretRole::ALL.iter().all(|role| spec.secret(*role).is_none()) => {
            State::yes("NotNeeded", "The spec names no Secret")
        }
        None if replicas.reports.is_empty() => State::unobserved(),
        None => State::yes("Valid", "The gateway can use every Secret that the spec names"),
    }
}
