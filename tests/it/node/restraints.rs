//! Whatever ends a throttle, no gate, held Job or lowered limit is left behind.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    objects::{With, cron_job, is_gated, job, marks, pod, sleeper},
    process::stdout,
    tenant::Tenant,
    wait_eq, wait_until,
};

/// A tenant with one of every restraint.
pub struct Restrained(pub Tenant);

impl Restrained {
    pub fn new(name: &str) -> Self {
        let spec = json!({
            "classes": [{"class": "Stream", "selector": {"matchLabels": {"stream": "true"}}}],
            "throttling": {"whenRefused": "Hold", "delay": "1h"},
        });
        let tenant = Tenant::on(&Api::of_node(), name, spec);
        for (name, resources) in [
            ("stream", json!({"requests": {"cpu": "10m"}, "limits": {"cpu": "400m"}})),
            ("unlimited", json!({})),
        ] {
            let patch = json!({"metadata": {"labels": {"stream": "true"}}, "spec": {"containers": [sleeper(resources)]}});
            tenant.create(&pod(name).with(patch)).ok();
            wait_eq(|| tenant.get("Pod", name)["status"]["phase"].take(), "Running");
        }
        tenant.create(&cron_job("yearly", "Allow").with(json!({"spec": {"suspend": true}}))).ok();
        let this = Self(tenant);
        assert_eq!(this.kernel_quota(), "40000");

        let tenant = &this.0;
        tenant.overdraw(Stage::InteractiveDelay);
        assert!(is_gated(&tenant.create(&pod("delayed")).ok()));
        tenant.overdraw(Stage::AllRejected);
        assert!(is_gated(&tenant.create(&pod("held")).ok()));
        assert_eq!(tenant.create(&job("held")).ok()["spec"]["suspend"], true);
        wait_eq(|| this.kernel_quota(), "20000");
        wait_eq(|| tenant.status()["unslowedStreamPods"].take(), 1);
        wait_eq(|| marks(&tenant.get("CronJob", "yearly")), ["refused"]);
        assert!(is_gated(&tenant.get("Pod", "delayed")));
        this
    }

    /// Microseconds of CPU in each 100 ms, under either version of cgroups.
    fn kernel_quota(&self) -> String {
        let script = "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu/cpu.cfs_quota_us";
        let quota = stdout(&mut self.0.api.kubectl(&[
            "exec",
            "stream",
            "-n",
            &self.0.name,
            "--",
            "sh",
            "-c",
            script,
        ]));
        quota.split_whitespace().next().unwrap().to_owned()
    }

    pub fn assert_released(&self, namespace_marks: &[&str]) {
        let tenant = &self.0;
        let objects = || -> Vec<Value> {
            ["Pod", "Job", "CronJob"]
                .iter()
                .flat_map(|kind| tenant.api.list(&tenant.path(kind, "")))
                .collect()
        };
        wait_until("every mark to go", || {
            objects().iter().all(|object| marks(object).is_empty() && !is_gated(object))
        });
        wait_eq(|| marks(&tenant.namespace()), namespace_marks);
        assert_eq!(tenant.get("Job", "held")["spec"]["suspend"], false);
        wait_eq(|| self.kernel_quota(), "40000");
        let stream = tenant.get("Pod", "stream");
        assert_eq!(
            stream["spec"]["containers"][0]["resources"],
            json!({"requests": {"cpu": "10m"}, "limits": {"cpu": "400m"}})
        );
        assert_eq!(stream["status"]["containerStatuses"][0]["restartCount"], 0);
    }
}

#[test]
fn recovery_leaves_nothing_behind() {
    let restrained = Restrained::new("recovers");
    restrained.0.recover();
    restrained.assert_released(&["capacity", "stage"]);
}

#[test]
fn leaving_the_capacity_leaves_nothing_behind() {
    let restrained = Restrained::new("leaves");
    restrained.0.edit(json!({"namespaces": []}));
    restrained.assert_released(&[]);
}

#[test]
fn switching_to_audit_leaves_only_the_marks() {
    let restrained = Restrained::new("audits");
    restrained.0.edit(json!({"mode": "Audit"}));
    restrained.assert_released(&["capacity", "mode", "not-before", "reason", "stage", "throttled"]);
}

#[test]
fn deleting_the_capacity_leaves_nothing_behind() {
    let restrained = Restrained::new("deleted");
    restrained.0.api.delete(&path("Capacity", "", "deleted")).ok();
    restrained.assert_released(&[]);
}
