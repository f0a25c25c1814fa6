//! Marks each CronJob whose Jobs would be refused.
//!
//! A refused CronJob backs off for minutes, whatever its schedule, but tries at once when it is
//! changed. Removing the mark is that change.

use serde_json::json;

use crate::{
    api::names,
    cluster::restraint::{Edit, Plan, Restraint, Target, Wanted},
    engine::Verdict,
    workload::Kind,
};

pub(super) struct CronJobMarks;

impl Restraint for CronJobMarks {
    fn plan(&mut self, wanted: &Wanted, plan: &mut Plan) {
        for (namespace, workspace) in wanted.view.inventory.iter() {
            for (name, cron_job) in workspace.workloads_of(Kind::CronJob) {
                let work = workspace.work_of_workload(namespace, Kind::CronJob, cron_job);
                let reason = match wanted.verdict(work) {
                    Verdict::Refuse(cause) => Some(cause.reason.name()),
                    _ => None,
                };
                if reason != cron_job.refused.as_deref() {
                    let target = Target::of(Kind::CronJob, namespace, name);
                    let patch = json!({"metadata": {"annotations": {names::REFUSED: reason}}});
                    plan.add(Edit::patch("cron-jobs", target, patch));
                }
            }
        }
    }
}
