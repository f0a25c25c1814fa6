//! Work that is made to wait: the delay, Hold, and CronJobs.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    objects::{With, cron_job, is_gated, job, marks, pod, sleeper, workload},
    process::stdout,
    tenant::Tenant,
    wait_eq, wait_for, wait_until,
};

fn delayed_until(pod: &Value) -> Timestamp {
    pod["metadata"]["annotations"]["overdraft.dev/delayed-until"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_delayed_pod_loses_only_overdrafts_gate_and_not_before_its_time() {
    let tenant = Tenant::new("delay", json!({"throttling": {"delay": "3s"}}));
    tenant.overdraw(Stage::InteractiveDelay);
    let theirs = json!([{"name": "example.com/other"}]);
    let before = Timestamp::now();
    let reply = tenant.create(&pod("a").with(
        json!({"metadata": {"annotations": {"a/b": "c"}}, "spec": {"schedulingGates": theirs}}),
    ));
    assert_contains(&reply.warnings, "Delayed by 3s: capacity \\\"delay\\\" has used ");
    let mut created = reply.ok();
    assert!(is_gated(&created));
    assert!(
        (before..Timestamp::now()).contains(&(delayed_until(&created) - Duration::from_secs(3)))
    );

    wait_until("the gate to go", || !is_gated(&tenant.get("Pod", "a")));
    assert!(Timestamp::now() >= delayed_until(&created));
    let released = tenant.get("Pod", "a");
    created["spec"]["schedulingGates"] = theirs;
    assert_eq!(
        (&released["spec"], &released["metadata"]["annotations"]),
        (&created["spec"], &json!({"a/b": "c"}))
    );

    assert!(!is_gated(
        &tenant.create(&pod("bound").with(json!({"spec": {"nodeName": "node"}}))).ok()
    ));
}

#[test]
fn only_a_new_workloads_first_pods_are_delayed_and_never_its_template() {
    let tenant = Tenant::new("first-pods", json!({"throttling": {"delay": "8s"}}));
    tenant.overdraw(Stage::InteractiveDelay);
    let deployment =
        tenant.create(&workload("Deployment", "web").with(json!({"spec": {"replicas": 2}}))).ok();
    assert!(!is_gated(&deployment["spec"]["template"]));
    wait_eq(|| tenant.pods_of("web").len(), 2);
    let created: Timestamp =
        deployment["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    for pod in tenant.pods_of("web") {
        assert!(is_gated(&pod));
        assert!(delayed_until(&pod) >= created + Duration::from_secs(8));
    }
    wait_until("the gates to go", || !tenant.pods_of("web").iter().any(is_gated));

    tenant.patch("Deployment", "web", json!({"spec": {"replicas": 3}})).ok();
    wait_eq(|| tenant.pods_of("web").len(), 3);
    assert!(!tenant.pods_of("web").iter().any(is_gated));
}

#[test]
fn held_work_starts_oldest_first_and_gradually() {
    let tenant = Tenant::new("hold", json!({"throttling": {"whenRefused": "Hold"}}));
    tenant.overdraw(Stage::AllRejected);
    let reply = tenant.create(&job("z-oldest"));
    assert_contains(&reply.warnings, "Held: capacity \\\"hold\\\" has used ");
    assert_eq!(reply.ok()["spec"]["suspend"], true);
    // Creation times are whole seconds.
    tenant.wait_for_timepoints(1);
    for name in ["a", "b", "c"] {
        assert!(is_gated(&tenant.create(&pod(name)).ok()));
    }
    let reapplied = tenant.patch("Job", "z-oldest", json!({"spec": {"suspend": false}})).ok();
    assert_eq!(reapplied["spec"]["suspend"], true);
    assert_eq!(
        marks(&tenant.create(&job("own").with(json!({"spec": {"suspend": true}}))).ok()),
        [""; 0]
    );
    tenant.patch("Job", "own", json!({"spec": {"suspend": false}})).refused();
    tenant.create(&workload("Deployment", "web")).refused();
    wait_until("an Event", || !tenant.api.events("hold", "z-oldest", "HeldByCapacity").is_empty());

    // Newest first, so that a start between two reads cannot look like one out of order.
    let held = [("Pod", "c"), ("Pod", "b"), ("Pod", "a"), ("Job", "z-oldest")];
    let has_started = |(kind, name)| marks(&tenant.get(kind, name)).is_empty();
    let mut none_started_at = Instant::now();
    let first_to_last = std::thread::scope(|scope| {
        scope.spawn(|| tenant.recover());
        wait_for("the last start", || {
            let (asked_at, started) = (Instant::now(), held.map(has_started));
            assert!(started.is_sorted(), "out of order: {started:?}");
            if started == [false; 4] {
                none_started_at = asked_at;
            }
            started[0].then(|| none_started_at.elapsed())
        })
    });
    // Three pauses of 500 ms, less the time that the first start's own write may have taken.
    assert!(first_to_last >= Duration::from_secs(1), "all started within {first_to_last:?}");
    assert!(["a", "b", "c"].iter().all(|name| !is_gated(&tenant.get("Pod", name))));
    assert_eq!(tenant.get("Job", "z-oldest")["spec"]["suspend"], false);
    assert_eq!(tenant.get("Job", "own")["spec"]["suspend"], true);
}

#[test]
fn cron_jobs_neither_pile_up_nor_lose_a_running_job_and_resume_promptly() {
    let tenant = Tenant::new("cron", json!({"throttling": {"whenRefused": "Hold"}}));
    let jobs_of = |name: &str| -> Vec<Value> {
        let jobs = tenant
            .api
            .list(&tenant.path("Job", ""))
            .into_iter()
            .map(|mut job| job["metadata"]["name"].take());
        jobs.filter(|job| job.as_str().unwrap().starts_with(name)).collect()
    };
    // A run that seems to have been missed starts at once, which saves waiting for the minute.
    let miss_a_run = |name: &str, ago: Duration| {
        let status = json!({"status": {"lastScheduleTime": Timestamp::now() - ago}});
        tenant.api.patch(&(tenant.path("CronJob", name) + "/status"), status).ok();
    };
    let names = ["allow", "forbid", "replace"];
    for (name, policy) in names.into_iter().zip(["Allow", "Forbid", "Replace"]) {
        tenant
            .create(&cron_job(name, policy).with(json!({"spec": {"schedule": "0 0 1 1 *"}})))
            .ok();
        miss_a_run(name, Duration::from_secs(367 * 86_400));
        wait_eq(|| jobs_of(name).len(), 1);
    }
    let running = names.map(jobs_of);

    tenant.overdraw(Stage::AllRejected);
    for name in names {
        wait_eq(|| marks(&tenant.get("CronJob", name)), ["refused"]);
        tenant.patch("CronJob", name, json!({"spec": {"schedule": "* * * * *"}})).ok();
        miss_a_run(name, Duration::from_secs(90));
    }
    for (name, reason) in [("allow", "FailedCreate"), ("replace", "FailedDelete")] {
        wait_until(reason, || {
            tenant.api.events("cron", name, reason).concat().contains("CapacityLimitExceeded")
        });
    }
    assert_eq!(names.map(jobs_of), running);

    tenant.recover();
    wait_until("the next runs", || jobs_of("allow").len() > 1 && jobs_of("replace") != running[2]);
    assert_eq!(jobs_of("forbid"), running[1]);
    wait_until("the marks to go", || {
        names.iter().all(|name| marks(&tenant.get("CronJob", name)).is_empty())
    });
}

#[test]
fn a_stream_pod_that_cannot_be_resized_is_counted_and_keeps_no_mark() {
    let tenant = Tenant::new("unresizable", json!({"classes": [{"class": "Stream"}]}));
    let main = sleeper(json!({"requests": {"cpu": "10m"}, "limits": {"cpu": "1"}}));
    tenant
        .create(&pod("a").with(json!({"spec": {"os": {"name": "windows"}, "containers": [main]}})))
        .ok();
    tenant.patch("Pod", "a/status", json!({"status": {"phase": "Running"}})).ok();
    tenant.overdraw(Stage::InteractiveDelay);
    wait_eq(|| marks(&tenant.get("Pod", "a")), ["cpu-limits"]);
    tenant.wait_for_timepoints(1);
    assert_eq!(tenant.status()["unslowedStreamPods"], 1);
    tenant.recover();
    wait_eq(|| marks(&tenant.get("Pod", "a")), [""; 0]);
}

#[test]
fn a_forged_note_raises_no_limit_while_new_work_is_refused() {
    let tenant = Tenant::new("forged-limit", json!({}));
    let main = sleeper(json!({"requests": {"cpu": "10m"}, "limits": {"cpu": "1"}}));
    tenant.create(&pod("a").with(json!({"spec": {"containers": [main]}}))).ok();
    tenant.overdraw(Stage::AllRejected);
    let note = json!({"main": {"from": "64", "to": "1"}}).to_string();
    let forged = json!({"metadata": {"annotations": {"overdraft.dev/cpu-limits": note}}});
    let forged = tenant.patch("Pod", "a", forged).ok();
    tenant.wait_for_timepoints(2);
    assert_eq!(tenant.get("Pod", "a"), forged);
}

#[test]
fn audit_marks_warns_and_records_but_restrains_nothing() {
    let tenant = Tenant::new("audit", json!({"mode": "Audit"}));
    tenant.overdraw(Stage::InteractiveDelay);
    let reply = tenant.create(&pod("a"));
    assert_contains(&reply.warnings, "Not delayed, but only because of Audit mode");
    assert!(!is_gated(&reply.ok()));

    tenant.overdraw(Stage::AllRejected);
    let reply = tenant.create(&pod("b"));
    assert_contains(
        &reply.warnings,
        "Admitted, but only because of Audit mode: capacity \\\"audit\\\" has used ",
    );
    reply.ok();
    wait_eq(|| tenant.api.events("audit", "b", "CapacityLimitAudited").len(), 1);
    assert_eq!(tenant.condition("Throttling"), "False/Audit");
    let shown = stdout(&mut tenant.api.overdraft(&["status", "-n", "audit"]));
    assert_contains(&shown, "All work runs: the Capacity is in Audit mode");

    tenant.edit(json!({"mode": "Enforce"}));
    wait_eq(|| tenant.events("CarryCleared").len(), 1);
    wait_eq(|| tenant.status()["carryForwardCuSeconds"].take(), 0);
    assert_eq!(tenant.status()["stage"], "NotOverloaded");
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);
}
