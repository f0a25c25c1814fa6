//! Scales to zero the workloads that a policy's status calls dehydrated, and all others back.

use std::collections::HashMap;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::handover::Handover;
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{Sleep, SleepNote, SleepPhase, WorkloadKind, WorkloadStatus},
        names,
    },
    cluster::restraint::{Edit, Plan, Restraint, Step, Target, Verb, Wanted},
    workload::{Kind, Scaling, SizeChange, Workload},
};

/// A decision that is older than this is not carried out: the workload may be in use again.
pub const ZERO_WITHIN: SignedDuration = SignedDuration::from_secs(10);
pub(super) const CONCERN: &str = "sleep";

/// The restraint that follows from DehydrationPolicies. It needs [`crate::cluster::Cache::follow_sleep`].
pub fn of_sleep() -> Box<dyn Restraint> {
    Box::new(Sleepers::default())
}

/// The same restraint, to be released beside an operator that goes on throttling.
pub fn of_sleep_alone() -> Box<dyn Restraint> {
    Box::new(Sleepers { throttles_hold: true, ..Sleepers::default() })
}

#[derive(Default)]
pub(super) struct Sleepers {
    /// By UID: the sizes that policies recorded. They outlast a deleted policy.
    sizes: HashMap<Box<str>, u32>,
    handover: Handover,
    /// Throttles count even in a release, so that a note that a tenant wrote is no way around one.
    throttles_hold: bool,
}

struct Sleeper<'a> {
    namespace: &'a str,
    kind: Kind,
    name: &'a str,
    workload: &'a Workload,
    scaling: &'a Scaling,
}

impl Restraint for Sleepers {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        let known = std::mem::take(&mut self.sizes);
        let throttles = Wanted { releasing: wanted.releasing && !self.throttles_hold, ..*wanted };
        let planned = plan.edits.len();
        for (namespace, workspace) in wanted.view.inventory.iter() {
            for kind in WorkloadKind::ALL.map(Kind::from) {
                for (name, workload) in workspace.workloads_of(kind) {
                    let Some(scaling) = workload.scaling.as_deref() else { continue };
                    let record = workspace.sleep_of(&workload.uid);
                    let size = record.and_then(|(_, record)| record.replicas);
                    let size =
                        size.or(known.get(&workload.uid).copied().filter(|_| scaling.has_note()));
                    // Without a note the sleep is over. A note that a rollback brings back gets no size from here.
                    let remembered = size.filter(|_| scaling.has_note());
                    self.sizes.extend(remembered.map(|size| (workload.uid.clone(), size)));
                    let sleeper = Sleeper { namespace, kind, name, workload, scaling };
                    let asleep = record.filter(|(_, it)| it.phase() == SleepPhase::Asleep);
                    plan.edits.extend(sleeper.disown().or_else(|| match asleep {
                        Some((policy, record)) if !wanted.releasing => {
                            sleeper.keep_asleep(wanted, policy, record)
                        }
                        _ => sleeper.restore(&throttles, size, &mut plan.withheld),
                    }));
                }
            }
        }
        self.handover.plan(wanted, plan);
        if wanted.releasing && plan.edits.len() == planned && !plan.is_unfinished {
            clear_statuses(wanted, plan);
        }
    }
}

impl Sleeper<'_> {
    /// Owning `spec.replicas` would make the tenant's next server-side apply conflict. While nobody
    /// owns it, a write to `/scale` takes no ownership either.
    fn disown(&self) -> Option<Edit> {
        let entry = format!("/metadata/managedFields/{}", self.scaling.own_entry?);
        let patch = json!([
            {"op": "test", "path": format!("{entry}/manager"), "value": names::SLEEP_MANAGER},
            {"op": "remove", "path": entry},
        ]);
        Some(Edit { verb: Verb::JsonPatch, ..Edit::patch(CONCERN, self.target(), patch) })
    }

    fn keep_asleep(
        &self,
        wanted: &Wanted,
        policy: &DehydrationPolicy,
        record: &WorkloadStatus,
    ) -> Option<Edit> {
        let sleep @ Sleep { replicas, generation } = record.saved()?;
        let note = SleepNote { replicas, generation, policy_uid: policy.uid()?, wake: false };
        let found = self.scaling.note().map(|found| SleepNote { wake: false, ..found });
        let is_due = match self.scaling.change_since(sleep) {
            SizeChange::Unchanged => wanted.now < record.since + ZERO_WITHIN,
            SizeChange::Dehydrated | SizeChange::NoteLost => found.as_ref() != Some(&note),
            SizeChange::ZeroedByUser | SizeChange::WakeRequested | SizeChange::ScaledUp => false,
        };
        let metadata = self.with_note(Some(json!(note).to_string()));
        let patch = json!({"metadata": metadata, "spec": {"replicas": 0}});
        is_due.then(|| Edit::patch(CONCERN, self.target(), patch))
    }

    /// Restores the size in one plan, and removes the note in a later one.
    fn restore(
        &self,
        wanted: &Wanted,
        recorded: Option<u32>,
        withheld: &mut Vec<Target>,
    ) -> Option<Edit> {
        if !self.scaling.has_note() {
            return None;
        }
        let noted = self.scaling.note().filter(|note| self.is_current(wanted, note));
        let size = recorded.or(noted.map(|note| note.replicas));
        let Some(replicas) = size.filter(|size| *size > 0 && self.scaling.replicas == 0) else {
            let patch = json!({"metadata": self.with_note(None)});
            return Some(Edit::patch(CONCERN, self.target(), patch));
        };
        // A tenant can write any note, and Overdraft's own writes pass the webhook.
        let workspace = wanted.view.inventory.get(self.namespace);
        let work = workspace.work_of_workload(self.namespace, self.kind, self.workload);
        if recorded.is_none() && wanted.refuses(work) {
            withheld.push(self.target());
            return None;
        }
        let metadata = json!({"resourceVersion": self.scaling.resource_version});
        let patch = json!({"metadata": metadata, "spec": {"replicas": replicas}});
        let steps = vec![Step::new(Some("scale"), patch)];
        Some(Edit::in_steps(CONCERN, self.target(), steps))
    }

    /// Whether a note without a record can be believed: the zero was the latest change, or the policy
    /// that held the record has gone.
    fn is_current(&self, wanted: &Wanted, note: &SleepNote) -> bool {
        self.scaling.generation.checked_sub(1) == Some(note.generation)
            || !wanted.view.inventory.get(self.namespace).has_policy(&note.policy_uid)
    }

    /// The version makes the patch fail if anyone, such as a waker, has written since.
    fn with_note(&self, note: Option<String>) -> Value {
        json!({
            "resourceVersion": self.scaling.resource_version,
            "annotations": {names::DEHYDRATED: note},
        })
    }

    fn target(&self) -> Target {
        Target::of(self.kind, self.namespace, self.name)
    }
}

/// Comes last, because wakers go by the status. With no operator, it would go on showing sleep.
fn clear_statuses(wanted: &Wanted, plan: &mut Plan) {
    for (namespace, workspace) in wanted.view.inventory.iter() {
        for (name, policy) in &workspace.policies {
            if policy.workloads().iter().all(|workload| workload.saved().is_none()) {
                continue;
            }
            let target = Target::new(names::GROUP, "dehydrationpolicies", namespace, name);
            let patch = json!([{"op": "add", "path": "/status", "value": {}}]);
            let steps = vec![Step::new(Some("status"), patch)];
            plan.add(Edit { verb: Verb::JsonPatch, ..Edit::in_steps(CONCERN, target, steps) });
        }
    }
}
