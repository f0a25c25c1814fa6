//! What a gateway is told. Each change is a write to a ConfigMap and to every pod, so the times in
//! it are kept for as long as they will do.

use std::mem::discriminant;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{ConnectionFactorySpec, GatewayConfig, LONGEST_VALIDITY},
    },
    engine::{Throttle, Verdict},
};

/// How long arming outlives the operator. The last two thirds are the kubelet's, to bring a renewal.
const ARMED_FOR: SignedDuration = SignedDuration::from_mins(3);

/// `capacity` is the name and the throttle of the namespace's Capacity.
pub fn next(
    factory: &ConnectionFactory,
    is_armed: bool,
    capacity: Option<(String, &Throttle)>,
    previous: Option<&GatewayConfig>,
    now: Timestamp,
) -> GatewayConfig {
    let namespace = factory.namespace().unwrap_or_default();
    let (capacity, throttle) =
        capacity.map(|(name, throttle)| (name, own_part(throttle, &namespace))).unzip();
    let mut config = GatewayConfig {
        generated: true,
        name: factory.name_any(),
        namespace,
        spec: ConnectionFactorySpec { pod_template: None, ..factory.spec.clone() },
        armed_until: is_armed.then_some(now + ARMED_FOR),
        capacity: capacity.unwrap_or_default(),
        throttle,
    };
    // The gateway would cut a longer throttle short, and it would not be renewed in time.
    config.expire_by(now + LONGEST_VALIDITY);
    if config.verdict(now) == Verdict::Admit {
        (config.capacity, config.throttle) = (String::new(), None);
    }
    match previous {
        Some(previous) if will_do(previous, &config, now) => previous.clone(),
        _ => config,
    }
}

/// Tenants can read the file, so it says nothing of their neighbours.
fn own_part(throttle: &Throttle, namespace: &str) -> Throttle {
    let blocked = throttle.blocked.iter().filter(|block| block.namespace == namespace);
    let lifts = throttle
        .lifts
        .iter()
        .filter(|lift| lift.namespace.as_ref().is_none_or(|it| it == namespace));
    Throttle { blocked: blocked.cloned().collect(), lifts: lifts.cloned().collect(), ..*throttle }
}

fn will_do(old: &GatewayConfig, new: &GatewayConfig, now: Timestamp) -> bool {
    // Whether the old time is at least `share` as far off as the new, and not much farther.
    let is_near = |old: Option<Timestamp>, new: Option<Timestamp>, share: f64| match (old, new) {
        (Some(old), Some(new)) => (share..=1.1)
            .contains(&old.duration_since(now).div_duration_f64(new.duration_since(now))),
        _ => old == new,
    };
    let verdicts = [old, new].map(|config| config.verdict(now));
    let [old_cause, new_cause] = verdicts.map(Verdict::cause);
    let [old_expiry, new_expiry] =
        [old, new].map(|config| config.throttle.as_ref().map(|it| it.expires_at));
    let [old_delay, new_delay] =
        [old, new].map(|config| config.throttle.as_ref().map(|it| it.delay_milliseconds));
    (&old.spec, &old.capacity, old_delay) == (&new.spec, &new.capacity, new_delay)
        && discriminant(&verdicts[0]) == discriminant(&verdicts[1])
        && old_cause.map(|it| it.reason) == new_cause.map(|it| it.reason)
        && is_near(old_cause.map(|it| it.not_before), new_cause.map(|it| it.not_before), 0.9)
        && is_near(old_expiry, new_expiry, 2.0 / 3.0)
        && is_near(old.armed_until, new.armed_until, 2.0 / 3.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Block, Lift};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn factory(class: &str) -> ConnectionFactory {
        let spec =
            format!("{{protocol: Http, destination: {{host: web, port: 80}}, class: {class}}}");
        let mut factory = ConnectionFactory::new("orders", serde_saphyr::from_str(&spec).unwrap());
        factory.metadata.namespace = Some("shop".into());
        factory
    }

    /// The seconds at which the file is rewritten, of the first 200.
    fn writes(is_armed: bool, throttle: impl Fn(i64) -> Throttle) -> Vec<i64> {
        let mut told: Option<GatewayConfig> = None;
        let mut is_rewritten = |second: &i64| {
            let throttle = throttle(*second);
            let config = next(
                &factory("Interactive"),
                is_armed,
                Some(("retail".into(), &throttle)),
                told.as_ref(),
                at(*second),
            );
            told.replace(config.clone()) != Some(config)
        };
        (0..200).filter(&mut is_rewritten).collect()
    }

    #[test]
    fn arming_is_renewed_once_a_minute() {
        assert_eq!(writes(true, |_| Throttle::default()), [0, 61, 122, 183]);
        assert_eq!(writes(false, |_| Throttle::default()), [0]);
    }

    #[test]
    fn a_throttle_that_moves_every_second_is_passed_on_when_it_ages_or_its_verdict_changes() {
        let throttle = |second| Throttle {
            expires_at: at(second + 135),
            interactive_delay_until: Some(at(5000 + second)),
            interactive_rejected_until: (second >= 100).then_some(at(3000 + second)),
            ..Throttle::default()
        };
        assert_eq!(writes(false, throttle), [0, 46, 92, 100, 146, 192]);
    }

    #[test]
    fn a_gateway_learns_only_what_concerns_it() {
        let block = |namespace: &str| Block { namespace: namespace.into(), until: at(900) };
        let throttle = Throttle {
            expires_at: at(86_400),
            blocked: vec![block("bank"), block("shop")],
            lifts: vec![Lift { namespace: Some("bank".into()), until: at(900) }],
            ..Throttle::default()
        };
        let told = |class| {
            next(&factory(class), false, Some(("retail".into(), &throttle)), None, at(0)).throttle
        };
        let expected =
            Throttle { expires_at: at(300), blocked: vec![block("shop")], ..Throttle::default() };
        assert_eq!((told("Stream"), told("Critical")), (Some(expected), None));
    }
}
