//! Deactivates the Workloads in Kueue's queues that would be refused, and reactivates them.
//!
//! The webhook holds those that are created during a throttle. This finds those that were queued
//! before it.

use std::cmp::Reverse;

use serde_json::json;

use crate::{
    api::names,
    cluster::{
        kueue::{self, Presence, QueuedJob},
        restraint::{Edit, Plan, Restraint, Target, Verb, Wanted},
    },
    engine::{Reason, Verdict},
};

pub(super) struct QueuedJobs;

impl Restraint for QueuedJobs {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        plan.is_unfinished |= wanted.view.queues.kueue == Presence::Unlisted;
        let mut changes = Vec::new();
        for (namespace, jobs) in &wanted.view.queues.workloads {
            if wanted.unreadable_capacity_of(namespace).is_some() {
                continue;
            }
            for (name, job) in jobs.iter().filter(|(_, job)| job.active || job.held) {
                let refusal = refusal_of(wanted, namespace, job);
                let is_wrong = if refusal.is_some() { job.active } else { job.held };
                if is_wrong {
                    changes.push((job, hold(namespace, name, job, refusal)));
                }
            }
        }
        // In Kueue's own order, since it admits whatever is active first. Its quota limits how much
        // starts at once.
        changes.sort_by_key(|(job, _)| (Reverse(job.priority), job.created));
        plan.edits.extend(changes.into_iter().map(|(_, edit)| edit));
    }
}

fn refusal_of(wanted: &Wanted, namespace: &str, job: &QueuedJob) -> Option<Reason> {
    if !wanted.may_throttle(namespace) {
        return None;
    }
    match wanted.verdict(job.new_work(namespace, wanted.view, wanted.now)?) {
        Verdict::Refuse(cause) => Some(cause.reason),
        _ => None,
    }
}

/// Without a reason, it ends the hold.
fn hold(namespace: &str, name: &str, job: &QueuedJob, reason: Option<Reason>) -> Edit {
    // The version makes it fail if Kueue has reserved quota meanwhile, for it would evict the job.
    let metadata =
        json!({"resourceVersion": job.resource_version, "annotations": {names::HELD: reason}});
    let patch = json!({"metadata": metadata, "spec": {"active": reason.is_none()}});
    let target = Target::new(names::KUEUE_GROUP, kueue::PLURAL, namespace, name);
    Edit { verb: Verb::JsonMerge, ..Edit::patch("kueue", target, patch) }
}
