//! The waker must be open to exactly those who can reach the pods.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::block::Blocker;
use crate::{
    api::{Labels, dehydration::ROUTE_PORTS},
    cluster::network::{IngressRule, Network, Port},
};

/// `ports` are those that wake the workload, each with its Service's name.
pub(super) fn check(
    network: &Network,
    pods: &Labels,
    waker: &Labels,
    ports: &[(&str, &Port)],
) -> Result<(), Blocker> {
    let is_isolated = network.policies.values().any(|policy| policy.guards(pods));
    for (name, policy) in &network.policies {
        let mut rules = policy.ingress.iter();
        let shuts_off = match (policy.guards(pods), policy.guards(waker)) {
            (true, false) => return Err(Blocker::WakerUnguarded(name.to_string())),
            (true, true) => rules.any(|rule| opens_any(rule, ports) && !opens_waker(rule)),
            (false, true) => !is_isolated,
            (false, false) => false,
        };
        if shuts_off {
            return Err(Blocker::WakerShutOff(name.to_string()));
        }
        // Policies add up, and the waker joins whoever reaches it to any of the pods' ports.
        let opens_all = |rule: &IngressRule| {
            policy.guards(pods)
                && (rule.ports.is_empty() || ports.chunks(1).all(|port| opens_any(rule, port)))
        };
        if policy.guards(waker)
            && policy.ingress.iter().any(|rule| touches_waker(rule) && !opens_all(rule))
        {
            return Err(Blocker::WakerExposed(name.to_string()));
        }
    }
    Ok(())
}

/// Whether `rule` opens any of `ports`. A port's name and a number are taken to be the same port.
fn opens_any(rule: &IngressRule, ports: &[(&str, &Port)]) -> bool {
    let opens = |open: &Port, target: &Option<IntOrString>| match (&open.port, target) {
        (Some(IntOrString::String(open)), Some(IntOrString::String(target))) => open == target,
        (Some(IntOrString::Int(first)), Some(IntOrString::Int(target))) => {
            (*first..=open.end_port.map_or(*first, i32::from)).contains(target)
        }
        _ => true,
    };
    let mut open = rule.ports.iter().filter(|open| open.is_tcp());
    open.any(|open| ports.iter().any(|(_, port)| opens(open, &port.target_port)))
}

fn touches_waker(rule: &IngressRule) -> bool {
    let touches = |open: &Port| {
        let overlaps = |first: u16| {
            first <= *ROUTE_PORTS.end() && open.end_port.unwrap_or(first) >= *ROUTE_PORTS.start()
        };
        open.is_tcp() && (open.port.is_none() || open.number().is_some_and(overlaps))
    };
    rule.ports.is_empty() || rule.ports.iter().any(touches)
}

fn opens_waker(rule: &IngressRule) -> bool {
    let covers = |open: &Port| {
        open.port.is_none()
            || (open.number().is_some_and(|first| first <= *ROUTE_PORTS.start())
                && open.end_port.is_some_and(|last| last >= *ROUTE_PORTS.end()))
    };
    rule.ports.iter().any(|open| open.is_tcp() && covers(open))
}
