//! Each criterion moves the threshold as the formula says.

use overdraft::engine::Stage;
use serde_json::json;

use super::sleepers;
use crate::support::{
    metric,
    objects::{With, sleeper},
    sleepers::{POLICY, Sleepers, policy},
    stack::Stack,
    tenant::Tenant,
    timed::{annotated, make_idle, series, timed},
    wait_eq,
};

const MIB: f64 = 1_048_576.0;

#[test]
fn the_tightest_criterion_sets_the_threshold_and_never_only_shows_what_would_sleep() {
    let criteria = json!({"workingSet": {"optimal": "50Mi", "maximal": "350Mi"}});
    let sleepers = sleepers("criteria", json!({"mode": "Never", "criteria": criteria}));
    let (stack, threshold) =
        (Stack::shared(), || sleepers.policy()["status"]["thresholdSeconds"].take());
    let containers = [sleeper(json!({"requests": {"memory": "1200Mi"}}))];
    let pod =
        json!({"spec": {"template": {"spec": {"nodeName": "tight", "containers": containers}}}});
    let in_ten_minutes = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(10);
    let timer = annotated("wake-at", in_ten_minutes.to_string());
    sleepers.create(&timed("Deployment", "web", 1).with(pod).with(timer)).ok();
    let pods = make_idle(stack, &sleepers, "web", 1);
    wait_eq(threshold, 1800);

    let working_set = series("container_memory_working_set_bytes", &sleepers, &pods[0]);
    stack.exporter.set(&working_set, 200.0 * MIB);
    wait_eq(threshold, 901);
    wait_eq(|| sleepers.state("web"), "Idle/BelowThreshold");
    let version = sleepers.policy()["metadata"]["resourceVersion"].take();
    // A second policy, whose threshold turns on that one MiB, shows when the samples have been read.
    let step = json!({"workingSet": {"optimal": "200Mi", "maximal": "201Mi"}});
    sleepers.create(&policy("witness", json!({"mode": "Never", "criteria": step}))).ok();
    for (mib, seconds) in [(200.0, 1800), (201.0, 1)].repeat(2) {
        stack.exporter.set(&working_set, mib * MIB);
        wait_eq(
            || sleepers.get("DehydrationPolicy", "witness")["status"]["thresholdSeconds"].take(),
            seconds,
        );
    }
    sleepers.api.delete(&sleepers.path("DehydrationPolicy", "witness")).ok();
    assert_eq!(sleepers.policy()["metadata"]["resourceVersion"], version, "it is written at rest");

    sleepers
        .edit_policy(json!({"criteria": {"requests": {"optimal": "900Mi", "maximal": "1300Mi"}}}));
    wait_eq(threshold, 451);
    wait_eq(|| sleepers.state("web"), "Idle/WouldDehydrate");

    // As node-exporter gives them, with no `node` label.
    for (name, value) in [("MemTotal", 100_000.0), ("MemAvailable", 6000.0)] {
        stack
            .exporter
            .set(&format!(r#"node_memory_{name}_bytes{{instance="10.0.0.1:9100"}}"#), value * MIB);
    }
    stack.exporter.set(r#"node_uname_info{instance="10.0.0.1:9100",nodename="tight"}"#, 1.0);
    sleepers.edit_policy(
        json!({"criteria": {"nodeMemory": {"optimalPercent": 90, "maximalPercent": 95}}}),
    );
    wait_eq(threshold, 361);
    assert_eq!(sleepers.replicas("web"), 1);

    sleepers.edit_policy(json!({"mode": "Adaptive"}));
    sleepers.wait_until_asleep("web");
    assert_eq!(sleepers.policy()["status"]["freedMemoryMiB"], 201);
    let labels = ["namespace=\"criteria\"", POLICY];
    let freed = || metric(&stack.leader().metrics(), "overdraft_dehydration_freed_bytes", &labels);
    wait_eq(freed, 201.0 * MIB);
}

#[test]
fn debt_is_pressure_unless_the_capacity_only_audits() {
    let criteria = json!({"capacityDebt": {"optimalPercent": 50, "maximalPercent": 100}});
    let spec = json!({"mode": "Adaptive", "criteria": criteria});
    let sleepers = Sleepers::of(Tenant::new("indebted", json!({})), spec);
    let threshold = || sleepers.policy()["status"]["thresholdSeconds"].take();
    wait_eq(threshold, 1800);
    sleepers.overdraw(Stage::InteractiveDelay);
    wait_eq(threshold, 1);
    sleepers.edit(json!({"mode": "Audit"}));
    wait_eq(threshold, 1800);
    assert!(sleepers.status()["interactiveDelayPercent"].as_i64() > Some(100));
}
