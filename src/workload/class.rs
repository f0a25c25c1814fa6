//! Gives work its class: by the Capacity's rules, and then by what it is.

use crate::{
    api::{
        Labels,
        capacity::{ClassRule, matches_any},
    },
    engine::{Class, Smoothing},
};

#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub namespace: &'a str,
    /// The kind of its top owner: `Pod` for a pod without one, and empty if it is not known.
    pub kind: &'a str,
    /// The labels of its pods.
    pub labels: &'a Labels,
    /// It is a pod without an owner, and has one of an engine's `batchLabels`.
    pub is_batch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classed {
    pub class: Class,
    pub smoothing: Smoothing,
}

pub fn classify(rules: &[ClassRule], work: Work) -> Classed {
    let (class, smooth_as) = match rules.iter().find(|rule| applies(rule, work)) {
        Some(rule) => (rule.class, rule.smooth_as),
        None => match work.kind {
            "Pod" if !work.is_batch => (Class::Interactive, None),
            // A Deployment runs all day, so its usage is smoothed over a day.
            "Deployment" | "ReplicaSet" => (Class::Interactive, Some(Smoothing::Background)),
            _ => (Class::Background, None),
        },
    };
    Classed { class, smoothing: smooth_as.unwrap_or(class.smoothing()) }
}

fn applies(rule: &ClassRule, work: Work) -> bool {
    (rule.namespaces.is_empty() || matches_any(&rule.namespaces, work.namespace))
        && (rule.kinds.is_empty() || rule.kinds.iter().any(|kind| kind == work.kind))
        && rule.selector.as_ref().is_none_or(|selector| selector.matches(work.labels))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::workload::NamespaceInventory;

    fn classed(
        rules: &[ClassRule],
        namespace: &str,
        kind: &str,
        label: &str,
    ) -> (Class, Smoothing) {
        let labels = [(label, "ingest")].into_iter().collect();
        let shop = NamespaceInventory::with_engines();
        let Classed { class, smoothing } =
            classify(rules, shop.work(namespace, kind, None, &labels));
        (class, smoothing)
    }

    #[test]
    fn built_in_classes() {
        use {Class as C, Smoothing as S};
        assert_eq!(classed(&[], "a", "Pod", "run"), (C::Interactive, S::Interactive));
        assert_eq!(classed(&[], "a", "Pod", "spark-role"), (C::Background, S::Background));
        assert_eq!(classed(&[], "a", "Deployment", "app"), (C::Interactive, S::Background));
        for kind in ["Job", "CronJob", "StatefulSet", "Workflow", ""] {
            assert_eq!(classed(&[], "a", kind, "app"), (C::Background, S::Background));
        }
    }

    #[test]
    fn the_first_rule_that_matches_wins() {
        use {Class as C, Smoothing as S};
        let rules: Vec<ClassRule> = from_value(json!([
            {"class": "Critical", "namespaces": ["pay*"]},
            {"class": "Stream", "selector": {"matchLabels": {"app": "ingest"}}},
            {"class": "Interactive", "kinds": ["StatefulSet"], "smoothAs": "Background"},
        ]))
        .unwrap();
        assert_eq!(classed(&rules, "payments", "Pod", "app"), (C::Critical, S::Background));
        assert_eq!(classed(&rules, "a", "StatefulSet", "app"), (C::Stream, S::Background));
        assert_eq!(classed(&rules, "a", "StatefulSet", "tier"), (C::Interactive, S::Background));
        assert_eq!(classed(&rules, "a", "Job", "tier"), (C::Background, S::Background));
    }
}
