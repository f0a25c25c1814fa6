//! What the cache says of a policy's workloads, copied out so that no lock is held while acting.

use std::net::IpAddr;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;

use super::{block::Blocker, handover, phase::WorkloadFacts, routes::Router};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{MAX_WORKLOADS, Route, Sleep, WorkloadKind, WorkloadStatus},
        names,
    },
    cluster::ClusterView,
    engine::Millis,
    workload::{Kind, Pod, Scaling, Workload},
};

pub(super) struct Survey {
    pub subjects: Vec<Subject>,
    /// One address for each ready waker.
    pub wakers: Vec<IpAddr>,
    pub anchor: Option<OwnerReference>,
    /// Whether workloads were left out, beyond `MAX_WORKLOADS`.
    pub is_partial: bool,
}

/// A workload that the policy selects, or still has to wake.
pub(super) struct Subject {
    pub kind: WorkloadKind,
    pub name: String,
    pub uid: String,
    /// What a sleep that began now would save.
    pub size: Sleep,
    /// Only those that are ready.
    pub pods: Vec<ReadyPod>,
    pub routes: Vec<Route>,
    pub facts: WorkloadFacts,
}

pub(super) struct ReadyPod {
    pub name: String,
    pub node: Box<str>,
    pub since: Millis,
    pub memory_request: f64,
}

struct Found<'a> {
    kind: WorkloadKind,
    name: &'a str,
    workload: &'a Workload,
    scaling: &'a Scaling,
    record: Option<&'a WorkloadStatus>,
}

pub(super) fn survey(view: &ClusterView, policy: &DehydrationPolicy, now: Timestamp) -> Survey {
    let namespace = policy.metadata.namespace.as_deref().unwrap_or_default();
    let workspace = view.inventory.get(namespace);
    let mut found = Vec::new();
    for kind in WorkloadKind::ALL {
        for (name, workload) in workspace.workloads_of(kind.into()) {
            let Some(scaling) = workload.scaling.as_deref() else { continue };
            let record = policy.workload(&workload.uid);
            if selects(policy, workload) || record.is_some_and(|it| it.saved().is_some()) {
                found.push(Found { kind, name, workload, scaling, record });
            }
        }
    }
    // If there are too many, those that are in the status already stay in it.
    found.sort_by_key(|it| it.record.is_none());
    let is_partial = found.len() > MAX_WORKLOADS;
    found.truncate(MAX_WORKLOADS);
    found.sort_by_key(|it| (it.kind, it.name));

    let mut surveyor = Surveyor { view, policy, namespace, now, router: Router::new(view, policy) };
    let wakers = workspace.wakers_of(&policy.name_any());
    Survey {
        subjects: found.iter().map(|it| surveyor.subject(it)).collect(),
        wakers: wakers.iter().filter_map(|pod| pod.addresses.first().copied()).collect(),
        anchor: handover::anchor_of(view, policy),
        is_partial,
    }
}

fn selects(policy: &DehydrationPolicy, workload: &Workload) -> bool {
    let is_overdrafts = workload.labels.get(names::COMPONENT).is_some();
    !is_overdrafts
        && workload.scaling.as_ref().is_some_and(|it| policy.spec.selector.matches(&it.labels))
}

struct Surveyor<'a> {
    view: &'a ClusterView,
    policy: &'a DehydrationPolicy,
    namespace: &'a str,
    now: Timestamp,
    router: Router<'a>,
}

impl Surveyor<'_> {
    fn subject(&mut self, found: &Found) -> Subject {
        let Self { view, policy, namespace, .. } = *self;
        let Found { kind, name, workload, scaling, record } = *found;
        let pods: Vec<_> = view.inventory.get(namespace).pods_of(kind.into(), name).collect();
        let wake_at = scaling.wake_at().map(|text| {
            text.parse().map_err(|_| Blocker::InvalidWakeAt(text.chars().take(64).collect()))
        });
        let (routes, unroutable) = match self.router.routes(workload, &pods, record) {
            Ok(routes) => (routes, None),
            Err(block) => (Vec::new(), Some(block)),
        };
        let has_timer = matches!(wake_at, Some(Ok(time)) if time > self.now);
        let is_busy =
            |(_, pod): &(&str, &Pod)| pod.annotations.as_ref().is_some_and(|it| it.is_busy());
        let obstacle = (self.rival(found))
            .or(scaling.deletes_claims.then_some(Blocker::DeletesClaims))
            .or(wake_at.clone().and_then(Result::err))
            .or((scaling.is_busy() || pods.iter().any(is_busy)).then_some(Blocker::Busy))
            .or(unroutable)
            .or((routes.is_empty() && !has_timer).then_some(Blocker::NoWayToWake));
        let pods: Vec<_> = pods.iter().filter_map(|(name, pod)| ReadyPod::of(name, pod)).collect();
        let in_sleep = record.filter(|record| record.saved().is_some());
        let facts = WorkloadFacts {
            is_selected: selects(policy, workload),
            obstacle,
            wake_at: wake_at.and_then(Result::ok),
            is_at_zero: scaling.replicas == 0,
            is_steady: scaling.is_rolled_out
                && !scaling.has_note()
                && pods.len() == scaling.replicas as usize,
            size: record.and_then(|it| Some(scaling.change_since(it.saved()?))).unwrap_or_default(),
            is_diverted: in_sleep
                .is_some_and(|it| handover::is_diverted(view, namespace, policy, it)),
            serves: in_sleep.is_some_and(|it| handover::serves_again(view, namespace, it)),
        };
        let size = Sleep { replicas: scaling.replicas, generation: scaling.generation };
        Subject {
            kind,
            name: name.to_owned(),
            uid: workload.uid.to_string(),
            size,
            pods,
            routes,
            facts,
        }
    }

    /// Whoever else decides its size.
    fn rival(&self, found: &Found) -> Option<Blocker> {
        let age = |policy: &DehydrationPolicy| (policy.creation_timestamp(), policy.name_any());
        let policies = self.view.inventory.get(self.namespace).policies.values();
        let oldest = policies.filter(|it| selects(it, found.workload)).min_by_key(|it| age(it));
        if let Some(older) = oldest.filter(|oldest| age(oldest) < age(self.policy)) {
            return Some(Blocker::OlderPolicy(older.name_any()));
        }
        if let Some(owner) = &found.workload.owner {
            return Some(Blocker::OtherController(format!("the {} that owns it", owner.kind())));
        }
        let mut autoscalers = self.view.network(self.namespace).autoscalers.values();
        let target = (Some(Kind::from(found.kind)), found.name);
        let has_keda = autoscalers.any(|it| it.is_kedas && (it.kind, &*it.name) == target);
        has_keda.then(|| Blocker::OtherController("KEDA".into()))
    }
}

impl ReadyPod {
    fn of(name: &str, pod: &Pod) -> Option<Self> {
        Some(Self {
            name: name.to_owned(),
            node: pod.node.clone(),
            since: pod.ready_since?,
            memory_request: pod.reservation.requests.size.memory.value(),
        })
    }
}
