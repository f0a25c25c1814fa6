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
        for (namespace, workspace) in wanted.state.inventory.iter() {
            for (name, cron_job) in workspace.workloads_of(Kind::CronJob) {
                let reason = match wanted.verdict(workspace.work_of_workload(
                    namespace,
                    Kind::CronJob,
                    cron_job,
                )) {
                    Verdict::Refuse(cause) => Some(cause.reason.name()),
                    _ => None,
                };
                if reason != cron_job.refused.as_deref() {
                    let patch = json!({"metadata": {"annotations": {names::REFUSED: reason}}});
                    plan.add(Edit::patch(
                        "cron-jobs",
                        Target::of(Kind::CronJob, namespace, name),
                        patch,
                    ));
                }
            }
        }
    }
}
