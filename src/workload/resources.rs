//! Whether a change to a pod lets it use more.

use std::collections::BTreeSet;

use super::{
    manifest::{Container, Resources, Spec},
    requested,
};

/// No CPU or memory limit is an infinite one, but no GPU limit is no GPU.
const UNLIMITED_BY_DEFAULT: [&str; 2] = ["cpu", "memory"];

/// Looks at the pod as a whole, and only at the resources that `is_metered` accepts.
pub(super) fn is_raised(old: &Spec, new: &Spec, is_metered: impl Fn(&str) -> bool) -> bool {
    let containers = new.containers.iter().chain(&new.init_containers);
    let all = containers.map(|container| &container.resources).chain([&new.resources]);
    let named = all.flat_map(|resources| resources.requests.keys().chain(resources.limits.keys()));
    let names: BTreeSet<&str> = named.map(String::as_str).chain(UNLIMITED_BY_DEFAULT).collect();
    names.into_iter().filter(|name| is_metered(name)).any(|name| {
        requested(new, name) > requested(old, name)
            || Limit::of_pod(new, name) > Limit::of_pod(old, name)
    })
}

/// A claim's template cannot be edited, so a pod gets more devices by naming another.
pub(super) fn adds_a_claim(old: &Spec, new: &Spec) -> bool {
    let count = |spec: &Spec, claim| spec.resource_claims.iter().filter(|it| *it == claim).count();
    new.resource_claims.iter().any(|claim| count(new, claim) > count(old, claim))
}

/// The most that containers may use together. One without a limit outweighs any sum of limits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Limit {
    unlimited_containers: usize,
    millis: u64,
}

impl Limit {
    fn of(resources: &Resources, name: &str) -> Self {
        let limit = resources.limits.get(name);
        Self {
            unlimited_containers: (limit.is_none() && UNLIMITED_BY_DEFAULT.contains(&name)).into(),
            millis: limit.map_or(0, |it| it.millis()),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            unlimited_containers: self.unlimited_containers + other.unlimited_containers,
            millis: self.millis.saturating_add(other.millis),
        }
    }

    fn of_pod(spec: &Spec, name: &str) -> Self {
        let of = |container: &Container| Self::of(&container.resources, name);
        let (sidecars, steps): (Vec<&Container>, Vec<&Container>) =
            spec.init_containers.iter().partition(|it| it.restart_policy == "Always");
        let together = spec.containers.iter().chain(sidecars).map(of);
        let peak =
            steps.into_iter().map(of).fold(together.fold(Self::default(), Self::plus), Self::max);
        if spec.resources.limits.contains_key(name) {
            peak.min(Self::of(&spec.resources, name))
        } else {
            peak
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn container(name: &str, request: &str, limit: Option<&str>) -> Value {
        let limits = limit.map_or(json!({}), |limit| json!({"cpu": limit}));
        json!({"name": name, "resources": {"requests": {"cpu": request}, "limits": limits}})
    }

    #[test]
    fn only_what_could_use_more_is_a_raise() {
        let (main, proxy) = (container("main", "2", Some("4")), container("proxy", "100m", None));
        let old = from_value(json!({"containers": [main, proxy]})).unwrap();
        let raises = |spec| is_raised(&old, &from_value(spec).unwrap(), |name| name == "cpu");
        let mut migration = container("migrate", "1", None);

        assert!(!raises(json!({"containers": [main, container("proxy", "100m", Some("1"))]})));
        assert!(!raises(json!({"containers": [main, proxy], "initContainers": [migration]})));
        assert!(raises(json!({"containers": [container("main", "2", None), proxy]})));
        assert!(raises(json!({"containers": [container("main", "2", Some("5")), proxy]})));
        migration["restartPolicy"] = "Always".into();
        assert!(raises(json!({"containers": [main, proxy], "initContainers": [migration]})));
    }

    #[test]
    fn the_names_and_the_number_of_containers_hide_nothing() {
        let old =
            from_value(json!({"containers": [container("main", "100m", Some("2"))]})).unwrap();
        let raises = |spec| is_raised(&old, &from_value(spec).unwrap(), |name| name == "cpu");
        let halves = ["a", "b"].map(|name| container(name, "50m", Some("1")));
        let unlimited = [container("main", "100m", Some("2")), json!({"name": "more"})];

        assert!(!raises(json!({"containers": halves})));
        assert!(raises(json!({"containers": [container("renamed", "100m", Some("64"))]})));
        assert!(raises(json!({"containers": unlimited})));
        assert!(!raises(
            json!({"containers": unlimited, "resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "100m"}}})
        ));
    }
}
