//! Faults of Prometheus and of the API server.

use overdraft::engine::Stage;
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
