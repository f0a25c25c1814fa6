//! Lifts, forgiveness, the two protections, and the bill.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    api::path,
    assert_contains,
    objects::{job, marks, pod},
    process::{stderr, stdout},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

fn annotate(tenant: &Tenant, key: &str, value: Value) {
    tenant
        .api
        .patch(
            &path("Capacity", "", &tenant.name),
            json!({"metadata": {"annotations": {key: value}}}),
        )
        .ok();
}

#[test]
fn a_lift_suspends_throttling_for_its_time_and_metering_goes_on() {
    let tenant = Tenant::new("lifted", json!({"namespaces": ["lifted", "lifted-not"]}));
    tenant.api.create_namespace("lifted-not", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let lift = |args: &[&str]| {
        tenant.api.overdraft(&[&["lift", "lifted", "--reason", "incident"], args].concat())
    };

    assert_contains(
        &stderr(&mut lift(&["-n", "default", "--for", "1h"]), 2),
        "does not belong to \"lifted\"",
    );
    stdout(&mut lift(&["-n", "lifted", "--for", "1h"]));
    wait_eq(|| marks(&tenant.namespace()), ["capacity", "stage"]);
    tenant.wait_for_webhook();
    tenant.create(&pod("a")).ok();
    tenant.api.create("lifted-not", &pod("a")).refused();
    tenant.use_at_once(40_000);
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 80_000, "the same charge, throttled or not");
    assert_contains(&tenant.events("Lifted").concat(), ": incident");

    stdout(&mut lift(&["-n", "lifted", "--for", "0"]));
    stdout(&mut lift(&["--for", "6s"]));
    assert_eq!(tenant.condition("Throttling"), "False/Lifted");
    wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
    wait_until("the label to return", || marks(&tenant.namespace()).contains(&"throttled".into()));
    tenant.wait_for_webhook();
    tenant.create(&pod("b")).refused();
}

#[test]
fn debt_is_forgiven_exactly_once_and_a_malformed_override_changes_nothing() {
    let tenant = Tenant::new("forgiven", json!({}));
    tenant.overdraw(Stage::AllRejected);
    let carry_in_hours =
        || (tenant.status()["carryForwardCuSeconds"].as_f64().unwrap() / 3600.0).round();
    stdout(&mut tenant.api.overdraft(&[
        "forgive",
        "forgiven",
        "--cu-hours",
        "2",
        "--reason",
        "our fault",
    ]));
    assert_eq!(carry_in_hours(), 9.0);

    // As when a GitOps tool removes the annotation, and a backup brings it back.
    let request = tenant.capacity()["metadata"]["annotations"]["overdraft.dev/forgive"].take();
    let malformed = [
        r#"{"id": "2", "cuHours": -1, "reason": "r"}"#,
        r#"{"id": "3", "all": true}"#,
        "everything",
    ];
    for (index, value) in malformed.into_iter().enumerate() {
        annotate(&tenant, "overdraft.dev/forgive", value.into());
        wait_eq(|| tenant.events("InvalidOverride").len(), index + 1);
    }
    annotate(&tenant, "overdraft.dev/forgive", request);
    annotate(&tenant, "overdraft.dev/lift", r#"{"until": "tomorrow", "reason": "r"}"#.into());
    wait_eq(|| tenant.events("InvalidOverride").len(), 4);
    assert_contains(
        &tenant.events("InvalidOverride").concat(),
        "overdraft.dev/forgive is ignored: missing field `reason`",
    );
    assert_eq!(
        (carry_in_hours(), tenant.events("Forgiven")),
        (9.0, vec!["Forgave 2.000 CU-hours: our fault".into()])
    );
    tenant.create(&pod("a")).refused();

    let mut negative =
        tenant.api.overdraft(&["forgive", "forgiven", "--cu-hours=-1", "--reason", "r"]);
    assert_contains(&stderr(&mut negative, 2), "cuHours above 0");
}

#[test]
fn surge_protection_refuses_background_work_only() {
    let surge = json!({"rejectAbovePercent": 10, "recoverBelowPercent": 5});
    let tenant = Tenant::new("surge", json!({"surgeProtection": surge}));
    tenant.use_at_once(550);
    wait_eq(
        || tenant.namespace()["metadata"]["annotations"]["overdraft.dev/reason"].take(),
        "SurgeProtection",
    );
    tenant.wait_for_webhook();
    assert_contains(
        &tenant.create(&job("a")).refused(),
        "its surge protection refuses new background work until that is below 5 %",
    );
    assert_eq!(tenant.create(&pod("a")).warnings, "");
}

#[test]
fn status_tells_of_surge_protection_beside_a_delay_that_ends_later() {
    let surge = json!({"rejectAbovePercent": 50, "recoverBelowPercent": 40});
    let tenant = Tenant::new("surge-and-delay", json!({"surgeProtection": surge}));
    tenant.overdraw(Stage::InteractiveDelay);
    assert_contains(&tenant.create(&job("a")).refused(), "its surge protection");
    let shown = stdout(&mut tenant.api.overdraft(&["status", "-n", "surge-and-delay"]));
    for part in ["CarryForward", "Interactive  waits, then runs", "Background   is refused"] {
        assert_contains(&shown, part);
    }
    tenant.recover();
}

#[test]
fn a_workspace_limit_blocks_one_namespace_and_not_its_neighbour() {
    let spec = json!({"sku": "F10", "namespaces": ["greedy", "greedy-not"], "workspaceLimit": {"percent": 1}, "smoothing": {"background": "4h"}});
    let tenant = Tenant::new("greedy", spec);
    tenant.api.create_namespace("greedy-not", json!({}));
    tenant.use_at_once(8641);
    wait_eq(
        || tenant.namespace()["metadata"]["annotations"]["overdraft.dev/reason"].take(),
        "WorkspaceLimit",
    );
    tenant.wait_for_webhook();
    assert_contains(
        &tenant.create(&job("a")).refused(),
        "namespace \"greedy\", which has used more than 1 % of its day",
    );
    assert_eq!(marks(&tenant.api.get(&path("Namespace", "", "greedy-not"))), ["capacity", "stage"]);
    assert_eq!(tenant.condition("Throttling"), "True/WorkspaceLimit");
}

#[test]
fn the_bill_adds_up_and_outlives_the_namespace_and_the_capacity() {
    let stack = Stack::shared();
    let months = [0, 300].map(|ahead| {
        (jiff::Timestamp::now() + std::time::Duration::from_secs(ahead))
            .strftime("%Y-%m")
            .to_string()
    });
    let spec = json!({
        "namespaces": ["billed", "billed-2"],
        "meters": [{"name": "tokens", "counter": "billed_tokens_total", "cuPerUnit": 0.5}],
        "autoscale": {"maxSku": "F1000"},
    });
    stack.api.create_namespace("billed-2", json!({}));
    let tenant = Tenant::new("billed", spec);
    for (namespace, tokens) in [("billed", 7200.0), ("billed-2", 14_400.0)] {
        let series = format!("billed_tokens_total{{namespace=\"{namespace}\"}}");
        stack.start_counter(&series);
        stack.exporter.set(&series, tokens);
    }
    wait_eq(|| tenant.status()["totalUsageCuSeconds"].take(), 10_800);
    stack.api.delete(&path("Namespace", "", "billed-2")).ok();
    let closed = tenant.status()["lastClosedTime"].take();
    wait_until("a timepoint at the larger size", || tenant.status()["lastClosedTime"] != closed);
    drop(tenant);

    let mut rows: Vec<Vec<String>> = Vec::new();
    // A run at the turn of a month is billed in two.
    for month in std::collections::BTreeSet::from(months) {
        let output = stack
            .api
            .overdraft(&["bill", "--month", &month, "--price", "100", "-o", "csv"])
            .output()
            .unwrap();
        let csv = String::from_utf8(output.stdout).unwrap();
        rows.extend(
            csv.lines()
                .filter(|line| line.contains(",billed,"))
                .map(|line| line.split(',').map(String::from).collect()),
        );
    }
    let sum = |namespace: &str, column: usize| -> f64 {
        rows.iter()
            .filter(|row| row[2].starts_with(namespace))
            .map(|row| row[column].parse::<f64>().unwrap())
            .sum()
    };
    assert_eq!((sum("billed", 3), sum("billed-2", 3)), (3.0, 2.0));
    assert!(sum("billed", 4) > 0.0 && sum("billed", 5) > 0.0);
    assert!((sum("billed", 4) + sum("billed", 5) - sum("billed", 6)).abs() < 1e-9);
    assert!((sum("billed", 6) * 100.0 - sum("billed", 7)).abs() < 0.011);
    assert_contains(
        &stderr(&mut stack.api.overdraft(&["bill", "--month", "2001-01"]), 1),
        "holds no totals for 2001-01",
    );
}

#[test]
fn totals_are_deleted_after_13_months_and_no_sooner() {
    let (api, now) =
        (&Stack::shared().api, jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC));
    let [kept, expired] = [12, 14].map(|months| {
        let month =
            now.saturating_sub(jiff::Span::new().months(months)).strftime("%Y-%m").to_string();
        let name = format!("totals-of-{month}");
        let labels = json!({"overdraft.dev/record": "totals", "overdraft.dev/month": month});
        api.create(
            "overdraft",
            &json!({"kind": "ConfigMap", "metadata": {"name": name, "labels": labels}}),
        )
        .ok();
        path("ConfigMap", "overdraft", &name)
    });
    wait_eq(|| api.get(&expired).is_null(), true);
    api.delete(&kept).ok();
}
