//! Requests as operations: the namespace's Capacity may delay or refuse each one.

use std::time::Duration;

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};

use super::refusal::Refusal;
use crate::{
    api::connection_factory::GatewayConfig,
    engine::{Cause, Verdict},
    gateway::Gateway,
};

pub enum Admission {
    Now,
    After(Duration),
    Refused(Box<Refusal>),
}

pub fn admit(gateway: &Gateway, config: &GatewayConfig) -> Admission {
    let Some(throttle) = &config.throttle else { return Admission::Now };
    let now = Timestamp::now();
    match config.verdict(now) {
        Verdict::Admit | Verdict::Slow(_) => Admission::Now,
        Verdict::Delay(_) => {
            gateway.metrics.delayed.inc();
            let delay = throttle.delay_milliseconds.try_into().unwrap_or(0);
            Admission::After(Duration::from_millis(delay))
        }
        Verdict::Refuse(cause) => {
            gateway.metrics.refused.inc();
            Admission::Refused(refusal(config, cause, now).into())
        }
    }
}

fn refusal(config: &GatewayConfig, Cause { reason, not_before }: Cause, now: Timestamp) -> Refusal {
    let whole_seconds = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
    let message = format!(
        "CapacityLimitExceeded: capacity {:?} refuses new {} work in namespace {:?} ({reason}). \
         Try again later, not before {}.",
        config.capacity,
        config.spec.class.map_or("", |class| class.name()),
        config.namespace,
        not_before.round(whole_seconds).unwrap_or(not_before),
    );
    Refusal::too_many_requests(message, not_before.duration_since(now).unsigned_abs())
}
