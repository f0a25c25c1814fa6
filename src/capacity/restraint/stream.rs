//! Slows Stream pods by lowering their CPU limits in place.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Quantity, names},
    cluster::{
        ClusterView,
        restraint::{Edit, Plan, Restraint, Step, Target, Wanted},
    },
    engine::Verdict,
    workload::{Kind, Pod, PodContainer},
};

/// The least that the kernel can be asked for.
const MIN_MILLICORES: u64 = 10;

/// By container. It is saved in an annotation before any limit is touched.
type Lowered = BTreeMap<String, LimitChange>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct LimitChange {
    from: Quantity,
    to: Quantity,
}

pub(super) struct CpuLimits;

impl Restraint for CpuLimits {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        for (namespace, workspace) in wanted.view.inventory.iter() {
            let may_throttle = wanted.may_throttle(namespace);
            for (name, pod) in &workspace.pods {
                if !may_throttle && annotation(pod).is_none() {
                    continue;
                }
                // A tenant can write any limit to restore, and Overdraft's own writes pass the webhook.
                if annotation(pod).is_some() && wanted.refuses(workspace.work_of(namespace, pod)) {
                    continue;
                }
                let steps = steps(pod, percent_for(wanted, namespace, pod));
                if !steps.is_empty() {
                    let target = Target::of(Kind::Pod, namespace, name);
                    plan.add(Edit::in_steps("cpu-limits", target, steps));
                }
            }
        }
    }
}

/// How many of a Capacity's pods should be slowed, and are not.
pub fn unslowed_pods(view: &ClusterView, capacity: &str, now: Timestamp) -> usize {
    let wanted = Wanted { view, now, releasing: false };
    let members = view.members_of(capacity).filter(|(namespace, _)| wanted.may_throttle(namespace));
    let pods = members.flat_map(|(namespace, _)| {
        view.inventory.get(namespace).pods.values().map(move |pod| (namespace, pod))
    });
    pods.filter(|(namespace, pod)| {
        percent_for(&wanted, namespace, pod).is_some() && !is_slowed(pod)
    })
    .count()
}

fn is_slowed(pod: &Pod) -> bool {
    let saved = saved(pod);
    pod.containers
        .iter()
        .any(|it| saved.get(&*it.name).is_some_and(|limits| limits.to == it.cpu_limit))
}

fn percent_for(wanted: &Wanted, namespace: &str, pod: &Pod) -> Option<u32> {
    let percent = wanted.capacity_of(namespace)?.spec.throttling.stream_cpu_percent;
    let verdict = wanted.verdict(wanted.view.inventory.get(namespace).work_of(namespace, pod));
    (pod.running && percent < 100 && matches!(verdict, Verdict::Slow(_))).then_some(percent)
}

fn annotation(pod: &Pod) -> Option<&String> {
    pod.annotations.as_ref()?.cpu_limits.as_ref()
}

/// Leaves out a container whose limit someone else has changed since: that one is theirs.
fn saved(pod: &Pod) -> Lowered {
    let mut saved: Lowered =
        annotation(pod).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    saved.retain(|name, limits| {
        pod.containers
            .iter()
            .any(|it| *it.name == **name && [limits.from, limits.to].contains(&it.cpu_limit))
    });
    saved
}

fn steps(pod: &Pod, percent: Option<u32>) -> Vec<Step> {
    let saved = saved(pod);
    let lower = |container: &PodContainer| {
        let from = saved.get(&*container.name).map_or(container.cpu_limit, |limits| limits.from);
        // Above the request, or the pod's QoS class could change, which a resize may not do.
        let floor = (container.cpu_request.millis() + 1).max(MIN_MILLICORES);
        let to =
            Quantity::from_millis((from.millis().saturating_mul(percent?.into()) / 100).max(floor));
        let can = to < from && !container.is_init && !container.restarts_on_resize;
        can.then(|| (container.name.to_string(), LimitChange { from, to }))
    };
    let wanted: Lowered = pod.containers.iter().filter_map(lower).collect();

    let mut steps = Vec::new();
    let is_outdated = wanted != saved || wanted.is_empty() == annotation(pod).is_some();
    if is_outdated {
        // The limit is restored even if the cache shows it unchanged, because the cache may not have
        // seen the resize yet. If the pod cannot be resized at all, this step is invalid.
        let restore = resize(pod, &saved, |limits| limits.from).filter(|_| pod.ended.is_none());
        steps.extend(restore.map(|step| Step { may_be_invalid: !is_slowed(pod), ..step }));
        let note = Some(json!(wanted).to_string()).filter(|_| !wanted.is_empty());
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {names::CPU_LIMITS: note}}});
        steps.push(Step::new(None, patch));
    }
    let is_due =
        |it: &PodContainer| wanted.get(&*it.name).is_some_and(|limits| limits.to != it.cpu_limit);
    if is_outdated || pod.containers.iter().any(is_due) {
        steps.extend(resize(pod, &wanted, |limits| limits.to));
    }
    steps
}

fn resize(pod: &Pod, lowered: &Lowered, pick: fn(&LimitChange) -> Quantity) -> Option<Step> {
    let container =
        |(name, limits)| json!({"name": name, "resources": {"limits": {"cpu": pick(limits)}}});
    let containers: Vec<Value> = lowered.iter().map(container).collect();
    let patch = json!({"metadata": {"uid": pod.uid}, "spec": {"containers": containers}});
    (!lowered.is_empty()).then_some(Step::new(Some("resize"), patch))
}
