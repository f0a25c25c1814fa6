//! What is remembered of a pod. There is one of these for each in the cluster, so it is small.

use core::net::IpAddr;

use jiff::Timestamp;

use super::{
    OwnerRef, Reservation,
    manifest::{self, ContainerState, Manifest},
};
use crate::{
    api::{
        Labels, Quantity,
        names::{self, Annotations},
    },
    engine::Millis,
};

/// A crash loop at its usual pace has this many lives in five hours.
const MAX_LIVES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub uid: Box<str>,
    pub created: Timestamp,
    pub labels: Labels,
    pub owner: Option<OwnerRef>,
    pub containers: Box<[PodContainer]>,
    pub running: bool,
    /// `None` also while it terminates.
    pub ready_since: Option<Millis>,
    pub node: Box<str>,
    pub reservation: Reservation,
    /// Only a waker's and a gateway's are kept, until it terminates.
    pub addresses: Box<[IpAddr]>,
    /// When it finished or was deleted.
    pub ended: Option<Millis>,
    pub gated: bool,
    /// Its containers are not restarted once they succeed.
    pub runs_to_completion: bool,
    /// Present only if it has one of Overdraft's.
    pub annotations: Option<Box<Annotations>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodContainer {
    pub name: Box<str>,
    pub is_init: bool,
    pub cpu_request: Quantity,
    /// Zero if it has none.
    pub cpu_limit: Quantity,
    pub restarts_on_resize: bool,
    /// What it is charged by while it has no samples: cores and bytes.
    pub share: [f32; 2],
    /// Newest first. A status has only the last two, so the rest are from statuses seen before.
    pub lives: Box<[Life]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Life {
    pub started: Millis,
    pub finished: Option<Millis>,
}

impl Pod {
    pub fn is_held(&self) -> bool {
        self.annotations.as_ref().is_some_and(|annotations| annotations.held.is_some())
    }

    /// A pod may ask for children before its status says that it runs.
    pub fn is_alive(&self) -> bool {
        self.ended.is_none() && !self.gated
    }

    /// Ends whatever its last status still showed running.
    pub fn end(&mut self, time: Millis) {
        self.running = false;
        self.ended.get_or_insert(time);
        for life in self.containers.iter_mut().flat_map(|container| &mut container.lives) {
            life.finished.get_or_insert(time);
        }
    }
}

impl From<Manifest> for Pod {
    fn from(manifest: Manifest) -> Self {
        let ready = manifest.condition("Ready").and_then(|it| it.last_transition_time);
        let (reservation, ended) = (Reservation::of(&manifest), recorded_end(&manifest));
        let Manifest { metadata, spec, status } = manifest;
        let component = metadata.labels.get(names::COMPONENT);
        let is_asked = matches!(component, Some(names::WAKER | names::GATEWAY))
            && metadata.deletion_timestamp.is_none();
        let regular = spec.containers.iter().map(|container| (container, false));
        let init = spec.init_containers.iter().map(|container| (container, true));
        let containers: Box<[PodContainer]> = regular
            .chain(init)
            .map(|(container, is_init)| PodContainer::new(container, is_init, &spec, &status))
            .collect();
        let created = metadata.creation_timestamp.unwrap_or_default();
        let mut pod = Self {
            created,
            owner: OwnerRef::of(&metadata),
            containers,
            running: status.phase == "Running",
            ready_since: ready
                .filter(|_| metadata.deletion_timestamp.is_none())
                .map(Timestamp::as_millisecond),
            node: spec.node_name.as_str().into(),
            reservation,
            addresses: status.addresses().filter(|_| is_asked).collect(),
            ended: None,
            gated: spec.has_gate(names::GATE),
            runs_to_completion: matches!(&*spec.restart_policy, "Never" | "OnFailure"),
            annotations: metadata
                .annotations
                .filter(|own| *own != Annotations::default())
                .map(Box::new),
            uid: metadata.uid.into(),
            labels: metadata.labels,
        };
        if let Some(ended) = ended {
            pod.end(ended);
        }
        pod
    }
}

/// Kubernetes cuts off the fraction of a second, which is half of one on average.
pub fn mid_second(time: Timestamp) -> Millis {
    time.as_millisecond() + 500
}

/// When a pod's last container exited for good. The phase shows that only seconds later.
fn recorded_end(Manifest { metadata, spec, status }: &Manifest) -> Option<Millis> {
    let all = status.container_statuses.iter().chain(&status.init_container_statuses);
    let states = all.map(|container| &container.state);
    let is_running = states.clone().any(|state| state.running.is_some());
    let is_final = |exit: manifest::Span| match &*spec.restart_policy {
        "Never" => true,
        "OnFailure" if exit.exit_code == 0 => true,
        _ => metadata.deletion_timestamp.is_some(),
    };
    let have_exited = !status.container_statuses.is_empty()
        && !is_running
        && status.container_statuses.iter().all(|it| it.state.terminated.is_some_and(is_final));
    if !have_exited && !matches!(&*status.phase, "Succeeded" | "Failed") {
        return None;
    }
    let last_exit = states.filter_map(|state| state.terminated?.finished_at).max();
    // If the pod never started, or its node was lost, only its conditions tell when it failed.
    let changes = status.conditions.iter().flatten().filter_map(|it| it.last_transition_time);
    let end = last_exit.filter(|_| !is_running).or(changes.max()).or(metadata.creation_timestamp);
    Some(mid_second(end.unwrap_or_default()))
}

/// A container's request, or else an even part of what the others leave of the pod's own.
fn share_of(container: &manifest::Container, pod: &manifest::Spec, resource: &str) -> f64 {
    let of =
        |resources: &manifest::Resources| resources.requests.get(resource).map(|it| it.value());
    of(&container.resources).unwrap_or_else(|| {
        let sidecars = pod.init_containers.iter().filter(|it| it.restart_policy == "Always");
        let requests = pod.containers.iter().chain(sidecars).map(|it| of(&it.resources));
        let left = of(&pod.resources).unwrap_or(0.0) - requests.clone().flatten().sum::<f64>();
        left.max(0.0) / requests.filter(Option::is_none).count().max(1) as f64
    })
}

impl PodContainer {
    fn new(
        spec: &manifest::Container,
        is_init: bool,
        pod: &manifest::Spec,
        status: &manifest::Status,
    ) -> Self {
        let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses);
        let status = statuses.find(|status| status.name == spec.name);
        let states = status.into_iter().flat_map(|status| [&status.state, &status.last_state]);
        let restarts = |policy: &manifest::ResizePolicy| {
            policy.resource_name == "cpu" && policy.restart_policy == "RestartContainer"
        };
        Self {
            name: spec.name.as_str().into(),
            is_init,
            cpu_request: spec.resources.requests.get("cpu").copied().unwrap_or_default(),
            cpu_limit: spec.resources.limits.get("cpu").copied().unwrap_or_default(),
            restarts_on_resize: spec.resize_policy.iter().any(restarts),
            share: ["cpu", "memory"].map(|resource| share_of(spec, pod, resource) as f32),
            lives: states.filter_map(Life::of).collect(),
        }
    }

    /// Keeps the earlier lives of a crash loop, which may not have been charged yet.
    pub(super) fn follow(&mut self, last: &Self) {
        let mut lives = std::mem::take(&mut self.lives).into_vec();
        for life in &last.lives {
            let next = lives.last().map(|next| next.started);
            if next.is_none_or(|next| life.started < next) && lives.len() < MAX_LIVES {
                lives.push(Life { finished: life.finished.or(next), ..*life });
            }
        }
        self.lives = lives.into();
    }
}

impl Life {
    fn of(state: &ContainerState) -> Option<Self> {
        let span = state.running.or(state.terminated)?;
        let finished = span.finished_at.map(mid_second);
        // A container that never started has the epoch as its start.
        let started = span.started_at?.as_millisecond();
        (started > 0).then_some(Self { started, finished })
    }
}
