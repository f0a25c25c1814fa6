//! The annotations and the label on each workspace. The label is what turns the webhook on.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    api::names::{self, Marks},
    cluster::restraint::{Edit, Plan, Restraint, Target, Wanted},
    engine::Stage,
};

pub(super) struct NamespaceMarks;

impl Restraint for NamespaceMarks {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        for (name, namespace) in wanted.view.namespaces() {
            let marks = marks_for(wanted, name, &namespace.marks);
            let label = marks.reason.as_ref().map(|_| "true");
            if marks == namespace.marks && label == namespace.labels.get(names::THROTTLED) {
                continue;
            }
            let patch =
                json!({"metadata": {"labels": {names::THROTTLED: label}, "annotations": marks}});
            let target = Target {
                group: "",
                plural: "namespaces".into(),
                namespace: None,
                name: name.to_string(),
            };
            plan.add(Edit::patch("marks", target, patch));
        }
    }
}

fn marks_for(wanted: &Wanted, namespace: &str, current: &Marks) -> Marks {
    let Some(capacity) = wanted.capacity_of(namespace) else {
        let capacity = wanted.unreadable_capacity_of(namespace).cloned();
        return Marks { capacity, ..Marks::default() };
    };
    let (throttle, now) = (wanted.view.throttle_of(namespace), wanted.now);
    let stage = throttle.map_or(Stage::NotOverloaded, |throttle| throttle.stage_in(namespace, now));
    let cause = throttle.and_then(|throttle| throttle.cause(namespace, now));
    let surge_end = cause.and(throttle).and_then(|throttle| throttle.surge_protection_until);
    Marks {
        capacity: Some(capacity.name_any()),
        stage: Some(stage.to_string()),
        reason: cause.map(|cause| cause.reason.to_string()),
        not_before: cause.map(|cause| {
            let kept = current.not_before.clone().filter(|old| is_near(old, cause.not_before, now));
            kept.unwrap_or_else(|| cause.not_before.to_string())
        }),
        surge_protection: surge_end.filter(|end| now < *end).map(|_| "true".into()),
        mode: cause.and(throttle).filter(|throttle| throttle.audit).map(|_| "Audit".into()),
    }
}

/// Within a tenth of the time that is left: a forecast moves a little with every timepoint, and
/// each move would be a write to every namespace.
fn is_near(written: &str, forecast: Timestamp, now: Timestamp) -> bool {
    written.parse().is_ok_and(|written: Timestamp| {
        forecast.duration_since(written).abs() * 10 < forecast.duration_since(now)
    })
}
