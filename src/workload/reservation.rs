//! What a pod takes from its node, as the scheduler adds it up, and since when.

use std::sync::Arc;

use super::manifest::{Container, ContainerStatus, Manifest, ResourceList, Spec, Status};
use crate::{api::Quantity, engine::Millis};

/// Sizes are needed only until they are booked, which is about a minute after they end.
const MAX_EARLIER_SIZES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reservation {
    /// When the pod got its node.
    pub bound: Option<Millis>,
    /// Shared between the pods of a workload.
    pub requests: Arc<Requests>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requests {
    pub size: Size,
    /// Resources whose name has a domain, such as `nvidia.com/gpu`.
    pub extended: Box<[(Box<str>, Quantity)]>,
    /// The names of its ResourceClaims.
    pub claims: Box<[Box<str>]>,
    /// Its sizes before it was resized in place, each with its end, oldest first.
    pub earlier: Box<[(Size, Millis)]>,
}

/// The part of a pod's requests that can change while it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub cpu: Quantity,
    pub memory: Quantity,
}

impl Reservation {
    pub(super) fn of(pod: &Manifest) -> Self {
        let Manifest { metadata, spec, status } = pod;
        let scheduled = pod.condition("PodScheduled").and_then(|it| it.last_transition_time);
        let bound = scheduled.or(metadata.creation_timestamp);
        let of = |resource| reserved(spec, status, resource);
        let containers = spec.containers.iter().chain(&spec.init_containers);
        let lists = containers.map(|it| &it.resources.requests).chain([&spec.overhead]);
        let mut extended: Vec<&str> = lists
            .flat_map(|list| list.keys())
            .filter(|it| it.contains('/'))
            .map(|it| &**it)
            .collect();
        extended.sort_unstable();
        extended.dedup();
        // A claim that is made from a template has its name in the status.
        let claims = spec.resource_claims.iter().chain(&status.resource_claim_statuses);
        let requests = Requests {
            size: Size { cpu: of("cpu"), memory: of("memory") },
            extended: extended.into_iter().map(|name| (name.into(), of(name))).collect(),
            claims: claims
                .filter_map(|it| it.resource_claim_name.as_deref().map(Into::into))
                .collect(),
            earlier: Box::default(),
        };
        Self {
            bound: bound.filter(|_| !spec.node_name.is_empty()).map(super::pod::mid_second),
            requests: Arc::new(requests),
        }
    }

    /// Keeps what only the pod's last version tells.
    pub(super) fn follow(&mut self, last: &Self, now: Millis) {
        let Some(bound) = last.bound else { return };
        // To a pod that was created on a node, the kubelet adds `PodScheduled` only later.
        self.bound = Some(bound);
        let mut earlier = last.requests.earlier.to_vec();
        if self.requests.size != last.requests.size {
            earlier.push((last.requests.size, now));
        }
        let excess = earlier.len().saturating_sub(MAX_EARLIER_SIZES);
        Arc::make_mut(&mut self.requests).earlier = earlier[excess..].into();
    }
}

/// What the scheduler would reserve of `resource` for a new pod, or a template's pod.
pub fn requested(spec: &Spec, resource: &str) -> Quantity {
    reserved(spec, &Status::default(), resource)
}

/// While a resize is under way, the scheduler reserves the largest of what is asked for, what the
/// kubelet has granted, and what is in force. It ignores a resize that the node can never grant.
fn reserved(spec: &Spec, status: &Status, resource: &str) -> Quantity {
    let get = |list: &ResourceList| list.get(resource).map(|it| it.millis());
    let is_infeasible = (status.conditions.iter().flatten())
        .any(|it| it.kind == "PodResizePending" && it.reason == "Infeasible");
    let wanted = |amount: Option<u64>| amount.filter(|_| !is_infeasible);
    // In a template, a request has not yet been defaulted to its limit.
    let asked = |it: &Container| wanted(get(&it.resources.requests).or(get(&it.resources.limits)));
    let reported = |container: &Container, list: fn(&ContainerStatus) -> &ResourceList| {
        let mut all = status.container_statuses.iter().chain(&status.init_container_statuses);
        get(list(all.find(|it| it.name == container.name)?))
    };
    let granted = |it: &Container| reported(it, |it| &it.allocated_resources).or(asked(it));
    let in_force = |it: &Container| reported(it, |it| &it.resources.requests).or(granted(it));
    let containers = peak(spec, asked).max(peak(spec, granted)).max(peak(spec, in_force));

    let pod_level = match get(&spec.resources.requests) {
        Some(request) => wanted(Some(request))
            .max(get(&status.allocated_resources))
            .max(get(&status.resources.requests))
            .or(Some(request)),
        None => get(&spec.resources.limits).filter(|_| containers == 0),
    };
    let overhead = get(&spec.overhead).unwrap_or(0);
    Quantity::from_millis(pod_level.unwrap_or(containers).saturating_add(overhead))
}

/// The most that the containers need at once. An init container runs beside the sidecars before it.
fn peak(spec: &Spec, of: impl Fn(&Container) -> Option<u64>) -> u64 {
    let with = |sum: u64, container| sum.saturating_add(of(container).unwrap_or(0));
    let (mut sidecars, mut starting) = (0, 0);
    for container in &spec.init_containers {
        starting = with(sidecars, container).max(starting);
        if container.restart_policy == "Always" {
            sidecars = with(sidecars, container);
        }
    }
    spec.containers.iter().fold(sidecars, with).max(starting)
}
