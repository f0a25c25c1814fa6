//! Starts what the webhook made wait: delayed pods on time, and held pods and Jobs gradually.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    api::{capacity::Mode, names},
    cluster::restraint::{Edit, Plan, Restraint, Target, Wanted},
    engine::Verdict,
    workload::{Kind, Pod, Work},
};

/// Between two starts of held work in one Capacity. Started all at once, it would run the debt up
/// again before the meter had seen any of it.
const START_EVERY: SignedDuration = SignedDuration::from_millis(500);

#[derive(Default)]
pub(super) struct Gates {
    /// By Capacity.
    next_start: HashMap<String, Timestamp>,
    /// The UIDs of held work whose turn has come.
    starting: HashSet<Box<str>>,
}

struct Held<'a> {
    created: Timestamp,
    kind: Kind,
    name: &'a str,
    uid: &'a str,
    work: Work<'a>,
}

impl Restraint for Gates {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        let mut held = Vec::new();
        for (namespace, workspace) in wanted.view.inventory.iter() {
            for (name, pod) in &workspace.pods {
                if pod.is_held() && pod.gated {
                    let work = workspace.work_of(namespace, pod);
                    let (created, uid) = (pod.created, &pod.uid);
                    held.push(Held { created, kind: Kind::Pod, name, uid, work });
                } else if pod.gated || pod.is_held() || delayed_until(pod).is_some() {
                    plan_delay(wanted, namespace, name, pod, plan);
                }
            }
            for (name, job) in workspace.workloads_of(Kind::Job).filter(|(_, job)| job.held) {
                let work = workspace.work_of_workload(namespace, Kind::Job, job);
                let (created, uid) = (job.created, &job.uid);
                held.push(Held { created, kind: Kind::Job, name, uid, work });
            }
        }
        held.retain(|Held { work, .. }| {
            !wanted.refuses(*work) && wanted.unreadable_capacity_of(work.namespace).is_none()
        });
        held.sort_by_key(|held| (held.created, held.name));
        self.plan_starts(wanted, &held, plan);
    }
}

impl Gates {
    fn plan_starts(&mut self, wanted: &Wanted, admitted: &[Held], plan: &mut Plan) {
        self.next_start.retain(|_, time| wanted.now < *time);
        let was_starting = std::mem::take(&mut self.starting);
        for held in admitted {
            let capacity =
                enforcer(wanted, held.work.namespace).filter(|_| !was_starting.contains(held.uid));
            if let Some(capacity) = capacity {
                if let Some(time) = self.next_start.get(&capacity) {
                    plan.again_at(*time);
                    continue;
                }
                self.next_start.insert(capacity, wanted.now + START_EVERY);
            }
            self.starting.insert(held.uid.into());
            plan.add(start(held.kind, held.work.namespace, held.name, held.uid));
        }
    }
}

fn plan_delay(wanted: &Wanted, namespace: &str, name: &str, pod: &Pod, plan: &mut Plan) {
    let workspace = wanted.view.inventory.get(namespace);
    let is_throttled =
        pod.gated && wanted.verdict(workspace.work_of(namespace, pod)) != Verdict::Admit;
    let due = delayed_until(pod).and_then(|time| time.parse().ok()).filter(|_| is_throttled);
    match due {
        Some(due) if wanted.now < due => plan.again_at(due),
        _ => plan.add(Edit { due, ..start(Kind::Pod, namespace, name, &pod.uid) }),
    }
}

fn delayed_until(pod: &Pod) -> Option<&String> {
    pod.annotations.as_ref()?.delayed_until.as_ref()
}

/// The Capacity that could refuse work in `namespace` again.
fn enforcer(wanted: &Wanted, namespace: &str) -> Option<String> {
    let capacity = wanted.capacity_of(namespace)?;
    (capacity.spec.mode == Mode::Enforce).then(|| capacity.name_any())
}

fn start(kind: Kind, namespace: &str, name: &str, uid: &str) -> Edit {
    let spec = match kind {
        Kind::Job => json!({"suspend": false}),
        _ => json!({"schedulingGates": [{"$patch": "delete", "name": names::GATE}]}),
    };
    let annotations = BTreeMap::from([(names::HELD, ()), (names::DELAYED_UNTIL, ())]);
    // The UID makes it fail on another object of the same name.
    let patch = json!({"metadata": {"uid": uid, "annotations": annotations}, "spec": spec});
    Edit::patch("gates", Target::of(kind, namespace, name), patch)
}
