//! No fault of a meter, of Prometheus or of a clock stops a ledger for good, or passes in silence.

use jiff::Timestamp;
use overdraft::engine::{CU_SECOND, Stage};
use serde_json::{Value, json};

use crate::support::{
    api::path,
    assert_contains,
    objects::{job, pod},
    stack::Stack,
    tenant::Tenant,
    uncharged::assert_reported,
    wait_eq, wait_until,
};

/// A gauge that is `cu` in the seconds after `from` and until `to`.
fn during(namespace: &str, cu: u32, from: i64, to: i64) -> String {
    let steady = format!(r#"label_replace(vector({cu}), "namespace", "{namespace}", "", "")"#);
    format!("({steady} and on () vector(time()) > {from} <= {to})")
}

fn total(tenant: &Tenant) -> Value {
    tenant.status()["totalUsageCuSeconds"].take()
}

fn closed_until(tenant: &Tenant) -> i64 {
    tenant.checkpoint().account.closed_until() / 1000
}

#[test]
fn a_meter_that_fails_holds_up_no_other_and_later_makes_the_debt_that_is_still_owed() {
    let stack = Stack::shared();
    let with = |gauge: &str| json!({"meters": [{"name": "sound", "gauge": "vector(0) > 1"}, {"name": "broken", "gauge": gauge}]});
    let tenant = Tenant::new("one-fails", with("sum(("));
    let from = Timestamp::now().as_second() + 1;
    assert_reported(stack, &tenant, "MetricsAvailable", "BadQuery", r#"meter "broken""#);
    wait_until("the ledger to go on", || closed_until(&tenant) > from + 10);

    tenant.edit(with(&during("one-fails", 1000, from, from + 1)));
    wait_eq(|| total(&tenant), 1000);
    assert_eq!(tenant.condition("MetricsAvailable"), "True/Answered");
    // An F1 has paid one CU-second in each second since.
    let account = tenant.checkpoint().account;
    let paid = account.closed_until() / 1000 - (from + 1);
    assert_eq!(account.outstanding(), i128::from(1000 - paid) * CU_SECOND);
}

#[test]
fn the_seconds_in_which_a_join_has_a_duplicate_are_skipped_and_no_others() {
    // The ledger waits for a meter that fails, so it cannot pass `from` before the edit.
    let with = |gauge: &str| json!({"meters": [{"name": "joined", "gauge": gauge}]});
    let (stack, tenant) = (Stack::shared(), Tenant::new("duplicate", with("sum((")));
    let from = Timestamp::now().as_second() + 1;
    let side = |copy, from, to| {
        format!(r#"label_replace({}, "copy", "{copy}", "", "")"#, during("duplicate", 1, from, to))
    };
    let (always, twin) = (side("a", from, from + 10), side("b", from + 3, from + 6));
    let gauge = format!(
        "{} * on (namespace) ({always} or {twin})",
        during("duplicate", 1, from, from + 10)
    );
    tenant.edit(with(&gauge));

    assert_reported(stack, &tenant, "FullyMetered", "StretchSkipped", r#"meter "joined""#);
    wait_until("the ledger to go on", || closed_until(&tenant) > from + 10);
    assert_eq!(
        (total(&tenant), &*tenant.condition("MetricsAvailable")),
        (json!(7), "True/Answered")
    );
    let [start, end] = [3, 6].map(|second| Timestamp::from_second(from + second).unwrap());
    let event = tenant.events("UsageSkipped").concat();
    assert_contains(&event, &format!("from {start} to {end}"));
    assert_contains(&event, "duplicate series");
}

#[test]
fn a_store_that_has_nothing_at_all_is_waited_for() {
    // No series has this label, so every answer is an empty success.
    let stack = Stack::start("no-data", &["--prometheus-label=store=up"]);
    let tenant =
        Tenant::on(&stack.api, "no-data", json!({"meters": [{"name": "slots", "gauge": "slots"}]}));
    assert_reported(&stack, &tenant, "MetricsAvailable", "NoData", "no series at all");
    let waiting = closed_until(&tenant);
    wait_until("`settle` to pass", || Timestamp::now().as_second() > waiting + 10);
    assert_eq!(closed_until(&tenant), waiting);

    stack.exporter.set(r#"target_info{store="up"}"#, 1.0);
    wait_eq(|| tenant.condition("MetricsAvailable"), "True/Answered");
    tenant.wait_for_timepoints(1);
}

#[test]
fn a_namespace_that_came_and_went_while_no_replica_ran_is_charged_by_its_name() {
    let stack = Stack::start("unwatched", &[]);
    let spec = json!({"namespaces": ["unwatched", "ci-*"], "meters": [{"name": "work", "counter": "work_total"}]});
    let tenant = Tenant::on(&stack.api, "unwatched", spec);
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
    for (namespace, used) in [("ci-17", 1200.0), ("other", 5.0)] {
        let series = format!(r#"work_total{{namespace="{namespace}"}}"#);
        stack.start_counter(&series);
        stack.exporter.set(&series, used);
        wait_eq(|| stack.prometheus.value(&series), Some(used));
        stack.exporter.remove(&series);
    }
    stack.start_operator();
    tenant.wait_for_timepoints(1);
    assert_eq!(
        (total(&tenant), &tenant.status()["topWorkspaces"][0]["namespace"]),
        (json!(1200), &json!("ci-17"))
    );
}

#[test]
fn a_wrong_clock_pays_no_debt_and_a_ledger_that_is_ahead_goes_on_from_now() {
    let stack = Stack::without_operator("clock", &[], "500ms");
    let set_clocks = |offset| stack.replicas.iter().for_each(|replica| replica.set_clock(offset));
    set_clocks("+0");
    stack.start_operator();
    let throttling =
        json!({"throttling": {"whenRefused": "Hold", "backgroundRejectionAfter": "1h"}});
    let tenant = Tenant::on(&stack.api, "clock", throttling);
    tenant.use_at_once(5000);
    wait_eq(|| tenant.condition("Throttling"), "True/AllRejected");
    tenant.wait_for_webhook();
    tenant.create(&job("held")).ok();
    let paid_at = || {
        let account = tenant.checkpoint().account;
        account.closed_until() / 1000 + (account.outstanding() / CU_SECOND) as i64
    };
    let before = paid_at();

    set_clocks("+2h");
    tenant.wait_for_timepoints(3);
    // A refusal is logged.
    tenant.create(&pod("a")).ok();
    wait_until("a line in the log", || stack.replicas.iter().any(|it| it.has_been_ahead()));
    assert!(closed_until(&tenant) <= Timestamp::now().as_second() + 1);
    for offset in ["-2h", "+0"] {
        set_clocks(offset);
        tenant.wait_for_timepoints(3);
    }
    assert_eq!(
        (paid_at(), tenant.get("Job", "held")["spec"]["suspend"].take()),
        (before, json!(true))
    );

    // At two hours, its certificates would not be valid yet.
    set_clocks("-2m");
    stack.start_operator();
    assert_reported(&stack, &tenant, "MetricsAvailable", "ClockBehind", "behind the API server's");
    set_clocks("+0");
    wait_eq(|| tenant.condition("MetricsAvailable"), "True/Answered");

    // As the last release would have left it.
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
    let mut checkpoint = tenant.checkpoint();
    let policy = serde_json::from_value::<overdraft::api::Capacity>(tenant.capacity())
        .unwrap()
        .spec
        .policy()
        .unwrap();
    (0..1000).for_each(|_| _ = checkpoint.account.close(&policy));
    let bytes = checkpoint.encode("clock").unwrap().0.binary_data;
    stack
        .api
        .patch(&path("ConfigMap", "overdraft", "checkpoint.clock"), json!({"binaryData": bytes}))
        .ok();
    stack.start_operator();
    wait_eq(|| tenant.events("LedgerRewound").len(), 1);
    tenant.wait_for_timepoints(2);
    assert!(closed_until(&tenant) <= Timestamp::now().as_second() + 1);
    assert_eq!(tenant.checkpoint().account.stage(&policy), Stage::AllRejected);
}
