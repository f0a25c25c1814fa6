//! Keeps a workload's Services with the waker from before its zero until it serves again, even if
//! its policy is deleted on the way.

mod anchor;
mod diversion;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use anchor::anchor_of;
pub use diversion::is_diverted;

use self::diversion::diversions;
use super::restraint::CONCERN;
use crate::{
    api::{
        Duration,
        dehydration::{SleepPhase, WorkloadKind, WorkloadStatus},
        names,
    },
    cluster::{
        ClusterView,
        network::{Network, Purpose, Slice},
        restraint::{Edit, Plan, Target, Verb, Wanted},
    },
    workload::Scaling,
};

/// The longest that a release waits for a woken workload. It has 2 min in all.
const RELEASE_WAITS: Duration = Duration::from_secs(90);
const API_VERSION: &str = "discovery.k8s.io/v1";
const KIND: &str = "EndpointSlice";

#[derive(Default)]
pub(super) struct Handover {
    /// By a diversion's UID: since when it has outlasted its policy, or a release has waited for it.
    left_since: HashMap<Box<str>, Timestamp>,
}

/// Namespace and name.
type Slices<'a> = HashSet<(&'a str, String)>;

impl Handover {
    pub fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        let kept = if wanted.releasing { Slices::new() } else { keep(wanted.view, plan) };
        let left_since = std::mem::take(&mut self.left_since);
        for (namespace, network) in &wanted.view.networks {
            for (name, slice) in &network.slices {
                let Some(purpose) = slice.purpose.as_deref() else { continue };
                if kept.contains(&(&**namespace, name.to_string())) {
                    continue;
                }
                let stays = match &purpose.workload_uid {
                    Some(workload) => {
                        let since = left_since.get(&purpose.uid).copied().unwrap_or(wanted.now);
                        self.left_since.insert(purpose.uid.clone(), since);
                        let waited = wanted.now.as_millisecond() - since.as_millisecond();
                        waited < patience(wanted, namespace, purpose).millis()
                            && is_needed(wanted.view, namespace, slice, workload)
                    }
                    None => anchor::is_needed(network, purpose),
                };
                if stays {
                    plan.is_unfinished = true;
                } else {
                    plan.add(slice_edit(Verb::Delete, namespace, name, Value::Null));
                }
            }
        }
    }
}

/// Writes the slices that the policies want, and returns them.
fn keep<'a>(view: &'a ClusterView, plan: &mut Plan) -> Slices<'a> {
    let mut kept = Slices::new();
    for (namespace, workspace) in view.inventory.iter() {
        let slices = &view.network(namespace).slices;
        for policy in workspace.policies.values() {
            let name = anchor::name(policy);
            if anchor_of(view, policy).is_none() {
                plan.add(slice_edit(Verb::Apply, namespace, &name, anchor::manifest(policy)));
            }
            kept.insert((namespace, name));
            let is_back = |it: &WorkloadStatus| {
                matches!(it.phase(), SleepPhase::ScalingUp | SleepPhase::Starting)
                    && serves_again(view, namespace, it)
            };
            let away = policy.workloads().iter().filter(|it| it.saved().is_some() && !is_back(it));
            for diversion in away.flat_map(|it| diversions(view, namespace, policy, it)) {
                let name = diversion.name();
                if !slices.get(&*name).is_some_and(|slice| diversion.matches(slice)) {
                    plan.add(slice_edit(Verb::Apply, namespace, &name, diversion.manifest()));
                }
                kept.insert((namespace, name));
            }
        }
    }
    kept
}

/// How long a slice that no policy wants any more may stay, while its workload comes back.
fn patience(wanted: &Wanted, namespace: &str, purpose: &Purpose) -> Duration {
    if wanted.releasing {
        purpose.wake_timeout.min(RELEASE_WAITS)
    } else if wanted.view.inventory.get(namespace).has_policy(&purpose.policy_uid) {
        Duration::from_secs(0)
    } else {
        purpose.wake_timeout
    }
}

/// Whether a diversion leads to a waker, for a workload that is on its way back. It needs no record,
/// so a new leader can finish what a deleted policy left.
fn is_needed(view: &ClusterView, namespace: &str, slice: &Slice, workload_uid: &str) -> bool {
    let workspace = view.inventory.get(namespace);
    let mut ready = workspace.pods.values().filter(|pod| pod.ready_since.is_some());
    let has_waker = ready.any(|pod| pod.addresses.iter().any(|it| slice.ready.contains(it)));
    let mut all = WorkloadKind::ALL.into_iter().flat_map(|it| workspace.workloads_of(it.into()));
    let workload = all.find(|(_, workload)| *workload.uid == *workload_uid);
    let ports = slice.ports.iter().map(|(port, _)| (&*slice.service, &**port));
    has_waker
        && workload.and_then(|(_, it)| it.scaling.as_deref()).is_some_and(|it| {
            (it.replicas > 0 || it.has_note()) && !serves(it, view.network(namespace), ports)
        })
}

/// Whether it has a ready pod, and its Services' own slices show one.
pub fn serves_again(view: &ClusterView, namespace: &str, record: &WorkloadStatus) -> bool {
    let workload = view.inventory.get(namespace).workload(record.kind.into(), &record.name);
    let ports = record.routes.iter().map(|route| (&*route.service, &*route.port));
    let scaling = workload.and_then(|it| it.scaling.as_deref());
    scaling.is_some_and(|it| serves(it, view.network(namespace), ports))
}

fn serves<'a>(
    scaling: &Scaling,
    network: &Network,
    mut ports: impl Iterator<Item = (&'a str, &'a str)>,
) -> bool {
    let has_backend = |(service, port)| {
        network.slices.values().any(|slice| slice.backends(service, port).next().is_some())
    };
    scaling.replicas > 0 && scaling.ready_replicas > 0 && ports.all(has_backend)
}

/// ingress-nginx finds a Service's slices by the start of their names.
fn slice_name(service: &str, parts: &[&str]) -> String {
    let hash = parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed));
    format!("{service}-overdraft-{:010x}", hash >> 24)
}

/// What all of Overdraft's slices have, with `more` merged in.
fn slice_manifest(name: &str, service: &str, policy_uid: Option<&str>, more: &Value) -> Value {
    let labels = json!({
        names::SLICE_SERVICE: service,
        names::SLICE_MANAGED_BY: names::SLICE_MANAGER,
        names::POLICY_UID: policy_uid,
    });
    let mut manifest = json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": name, "labels": labels},
    });
    json_patch::merge(&mut manifest, more);
    manifest
}

fn slice_edit(verb: Verb, namespace: &str, name: &str, body: Value) -> Edit {
    let target = Target::new("discovery.k8s.io", "endpointslices", namespace, name);
    Edit { verb, ..Edit::patch(CONCERN, target, body) }
}
