//! Faults of Prometheus, of the checkpoint and of the API server.

use overdraft::{cluster::Record, engine::Stage};
use serde_json::{Value, json};

use crate::support::{
    api::condition_message,
    assert_contains,
    objects::{creation_review, marks, pod},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

#[test]
fn while_prometheus_is_down_the_ledger_waits_and_the_stage_follows_the_forecast() {
    let stack = Stack::start("prometheus-down", &[]);
    let tenant = Tenant::on(&stack.api, "forecast", json!({}));
    tenant.use_at_once(615);
    stack.prometheus.stop();
    wait_eq(|| tenant.condition("MetricsAvailable"), "False/Unreachable");
    assert_contains(
        &condition_message(&tenant.capacity(), "MetricsAvailable"),
        &format!("cannot reach {}: Connection refused", stack.prometheus.url),
    );
    let waiting = tenant.status();
    assert!(waiting["interactiveDelayPercent"].as_i64() > Some(100));

    wait_eq(|| tenant.status()["stage"].take(), "NotOverloaded");
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);
    assert_eq!(tenant.status()["lastClosedTime"], waiting["lastClosedTime"]);

    stack.prometheus.restart();
    wait_eq(|| tenant.condition("MetricsAvailable"), "True/Answered");
    tenant.wait_for_timepoints(1);
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 615);
    assert_eq!(tenant.events("StageChanged").len(), 2);
}

#[test]
fn a_replica_that_is_cut_off_admits_once_its_state_has_expired() {
    let stack = Stack::start("cut-off", &[]);
    let tenant = Tenant::on(&stack.api, "cut-off", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let (client, url) = (stack.webhook_client(), stack.webhook_url(0));
    let is_allowed = || {
        let response = client
            .post(&url)
            .body(creation_review("cut-off", &pod("a")).to_string())
            .send()
            .unwrap();
        response.json::<Value>().unwrap()["response"]["allowed"] == true
    };
    let expires_at: jiff::Timestamp =
        tenant.status()["throttle"]["expiresAt"].as_str().unwrap().parse().unwrap();
    stack.control_plane.kill_api_server();
    assert!(!is_allowed());
    wait_until("the state to expire", is_allowed);
    assert!(jiff::Timestamp::now() >= expires_at);
    assert!(!stack.replicas.iter().any(|replica| replica.is_leader()));
}

#[test]
fn an_unreadable_checkpoint_is_kept_and_reported_and_throttles_nothing() {
    let tenant = Tenant::new("unreadable", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let path = tenant.checkpoint_path();
    let newer = tenant.api.patch(&path, json!({"data": {"format": "99"}})).ok();
    wait_eq(|| tenant.condition("Ready"), "False/CheckpointUnreadable");
    assert_contains(
        &condition_message(&tenant.capacity(), "Ready"),
        "does not know its format, \"99\"",
    );
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);

    let damaged = tenant
        .api
        .patch(&path, json!({"data": {"format": "1"}, "binaryData": {"checkpoint": "AAAA"}}))
        .ok();
    wait_until("the new cause", || {
        !condition_message(&tenant.capacity(), "Ready").contains("format")
    });
    Tenant::new("unreadable-neighbour", json!({})).overdraw(Stage::InteractiveDelay);
    assert_eq!(
        (tenant.api.get(&path), tenant.condition("Ready").as_str()),
        (damaged, "False/CheckpointUnreadable")
    );

    tenant.api.patch(&path, json!({"binaryData": newer["binaryData"]})).ok();
    wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 40_000);
}

#[test]
fn a_checkpoint_that_outgrows_its_config_map_throttles_nothing_until_it_is_split() {
    let (stack, tenant) = (Stack::shared(), Tenant::new("outgrown", json!({})));
    tenant.overdraw(Stage::AllRejected);
    stack.api.create_namespace("outgrown-series", json!({}));
    let meters = json!([{"name": "work", "counter": "outgrown_total"}]);
    tenant.edit(json!({"namespaces": ["outgrown*"], "meters": meters}));
    tenant.wait_for_timepoints(1);

    // Noise takes the place of the 70,000 series that would nearly fill it.
    let (mut checkpoint, mut random) = (tenant.checkpoint(), fastrand::Rng::with_seed(1));
    let mut encoded = |noise: usize| {
        checkpoint.forgiven.push_back((0..noise).map(|_| random.alphanumeric()).collect());
        checkpoint.encode("", "").unwrap().binary_data.unwrap()
    };
    let mut nearly_full = encoded(0);
    while let room @ 8000.. = (1 << 20) - nearly_full["checkpoint"].0.len() {
        nearly_full = encoded(room - 6000);
    }
    tenant.api.patch(&tenant.checkpoint_path(), json!({"binaryData": nearly_full})).ok();
    tenant.wait_for_timepoints(1);
    assert_eq!(tenant.condition("Throttling"), "True/AllRejected");

    let series =
        (0..1500).map(|n| format!(r#"outgrown_total{{namespace="outgrown-series",n="{n}"}}"#));
    series.clone().for_each(|series| stack.exporter.set(&series, 0.0));
    wait_eq(|| tenant.condition("Ready"), "False/CheckpointTooLarge");
    assert_contains(&condition_message(&tenant.capacity(), "Ready"), "split the Capacity");
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);

    tenant.edit(json!({"namespaces": ["outgrown"]}));
    wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
    tenant.wait_for_timepoints(2);
    assert_eq!(tenant.condition("Ready"), "True/Metering");
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 40_000);
    series.for_each(|series| stack.exporter.remove(&series));
}
