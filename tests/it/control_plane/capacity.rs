//! The Capacity resource: validation, membership, status and faults of its meters.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    api::{condition, condition_message, path},
    assert_contains, metric,
    objects::{self, With, marks, pod},
    process::{stderr, stdout},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

#[test]
fn rejects_an_invalid_capacity_naming_the_field() {
    let api = &Stack::shared().api;
    let meter = |meter: Value| json!({"meters": [meter]});
    let cases = [
        (json!({"sku": "8"}), "spec.sku"),
        (json!({"sku": "F0"}), "spec.sku"),
        (json!({"namespaces": ["Reports"]}), "spec.namespaces[0]"),
        (json!({"mode": "Warn"}), "spec.mode"),
        (json!({"timepoint": "500ms"}), "spec.timepoint"),
        (
            json!({"timepoint": "1s"}),
            "spec.smoothing.background: Invalid value: must be at most 20160",
        ),
        (json!({"smoothing": {"background": "1d"}}), "spec.smoothing.background"),
        (json!({"smoothing": {"interactiveMin": "2h"}}), "spec.smoothing.interactiveMax"),
        (
            json!({"throttling": {"interactiveDelayAfter": "2h"}}),
            "spec.throttling.interactiveRejectionAfter",
        ),
        (
            json!({"throttling": {"backgroundRejectionAfter": "169h"}}),
            "spec.throttling.backgroundRejectionAfter",
        ),
        (json!({"throttling": {"streamCpuPercent": 0}}), "spec.throttling.streamCpuPercent"),
        (json!({"autoscale": {"maxSku": "F4"}}), "spec.autoscale.maxSku"),
        (
            json!({"surgeProtection": {"rejectAbovePercent": 60, "recoverBelowPercent": 80}}),
            "spec.surgeProtection.recoverBelowPercent",
        ),
        (json!({"workspaceLimit": {"percent": 101}}), "spec.workspaceLimit.percent"),
        (json!({"classes": [{"class": "Urgent"}]}), "spec.classes[0].class"),
        (
            json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "spec.namespaceSelector.matchExpressions[0].values",
        ),
        (json!({"meters": []}), "spec.meters"),
        (meter(json!({"name": "a", "preset": "CpuUsage", "labels": {}})), "spec.meters[0].labels"),
        (meter(json!({"name": "a"})), "spec.meters[0]: Invalid value: exactly one of"),
        (
            meter(json!({"name": "a", "preset": "CpuUsage", "gauge": "up"})),
            "spec.meters[0]: Invalid value: exactly one of",
        ),
        (meter(json!({"name": "a", "gauge": "up", "cuPerUnit": -1})), "spec.meters[0].cuPerUnit"),
        (
            json!({"meters": [{"name": "a", "gauge": "up"}, {"name": "a", "gauge": "up"}]}),
            "spec.meters[1]: Duplicate",
        ),
    ];
    let mut simulated = Vec::new();
    for (spec, field) in cases {
        let capacity = objects::capacity("invalid", json!({"sku": "F8"}).with(spec));
        let from_file = serde_json::from_value::<overdraft::api::Capacity>(capacity.clone());
        simulated.extend(from_file.is_ok_and(|it| it.spec.policy().is_ok()).then_some(field));
        // Releases differ in how they show the value.
        let message = api.create("", &capacity).error(422).replace("\"object\": ", "");
        assert_contains(&message, field);
    }
    // `simulate` reads manifests without an API server, and must refuse all that the ledger relies on.
    let not_of_the_ledger = [
        "spec.namespaces[0]",
        "spec.throttling.streamCpuPercent",
        "spec.namespaceSelector.matchExpressions[0].values",
    ];
    assert_eq!(simulated, not_of_the_ledger);
    let long = objects::capacity(&"x".repeat(64), json!({"sku": "F8"}));
    assert_contains(&api.create("", &long).error(422), "metadata.name must be at most 63");
}

#[test]
fn fills_in_the_defaults_and_keeps_the_timepoint() {
    let api = &Stack::shared().api;
    let spec =
        api.create("", &objects::capacity("defaults", json!({"sku": "F8"}))).ok()["spec"].take();
    let expected = overdraft::api::capacity::CapacitySpec::new("F8".parse().unwrap());
    assert_eq!(
        serde_json::from_value::<overdraft::api::capacity::CapacitySpec>(spec.clone()).unwrap(),
        expected
    );
    assert_eq!(
        (&spec["smoothing"]["interactiveMax"], &spec["throttling"]["delay"]),
        (&json!("64m"), &json!("20s"))
    );

    let path = path("Capacity", "", "defaults");
    assert_contains(
        &api.patch(&path, json!({"spec": {"timepoint": "1m"}})).error(422),
        "is immutable",
    );
    wait_eq(|| condition(&api.get(&path), "MetricsAvailable"), "True/Answered");
    api.delete(&path).ok();
}

#[test]
fn shows_a_throttle_in_status_marks_events_and_metrics() {
    let tenant = Tenant::new("shown", json!({}));
    assert_eq!(marks(&tenant.namespace()), ["capacity", "stage"]);
    tenant.overdraw(Stage::InteractiveRejected);

    let status = tenant.status();
    assert_eq!(
        (&status["stage"], &status["effectiveSku"]),
        (&json!("InteractiveRejected"), &json!("F1"))
    );
    assert_eq!(status["totalUsageCuSeconds"], 12_000);
    assert_eq!(
        status["topWorkspaces"],
        json!([{"namespace": "shown", "cuSecondsLastDay": 12_000}])
    );
    assert_eq!(status["observedGeneration"], tenant.capacity()["metadata"]["generation"]);
    let time = |field: &str| {
        status[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
    };
    let forecast = time("earliestRecoveryTime") - time("lastClosedTime");
    assert!(
        (11_300..11_420).contains(&forecast),
        "12,000 s of debt less the window of 600 s: {forecast}"
    );
    assert_eq!(tenant.condition("Ready"), "True/Metering");
    assert_eq!(tenant.condition("Throttling"), "True/InteractiveRejected");

    let namespace = tenant.namespace();
    assert_eq!(marks(&namespace), ["capacity", "not-before", "reason", "stage", "throttled"]);
    assert_eq!(namespace["metadata"]["annotations"]["overdraft.dev/reason"], "CarryForward");
    wait_eq(
        || tenant.events("StageChanged"),
        ["The stage went from NotOverloaded to InteractiveRejected"],
    );
    let page = Stack::shared().leader().metrics();
    assert_eq!(
        metric(&page, "overdraft_capacity_total_usage_cu_seconds", &["\"shown\""]),
        12_000.0
    );
    assert_eq!(
        metric(&page, "overdraft_capacity_stage", &["\"shown\"", "InteractiveRejected"]),
        1.0
    );
    let table = stdout(&mut tenant.api.kubectl(&["get", "capacities", "shown"]));
    let row: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((&row[..4], row[7]), (&["shown", "F1", "F1", "InteractiveRejected"][..], "True"));

    tenant.wait_for_timepoints(2);
    assert_eq!(
        tenant.namespace()["metadata"]["resourceVersion"],
        namespace["metadata"]["resourceVersion"]
    );
}

#[test]
fn a_contested_namespace_belongs_to_the_older_and_leaves_its_debt_behind() {
    let older = Tenant::new(
        "member-z",
        json!({"namespaces": ["member-z", "joins-*", "kube-system", "overdraft"]}),
    );
    let api = &older.api;
    api.create_namespace("joins-1", json!({"team": "member"}));
    older.overdraw(Stage::AllRejected);
    let younger =
        Tenant::new("member-a", json!({"namespaceSelector": {"matchLabels": {"team": "member"}}}));
    let annotations =
        |name| api.get(&path("Namespace", "", name))["metadata"]["annotations"].take();

    for tenant in [&older, &younger] {
        wait_eq(|| tenant.condition("NamespaceConflict"), "True/ClaimedTwice");
        let message = condition_message(&tenant.capacity(), "NamespaceConflict");
        assert_eq!(
            message,
            "joins-1 belongs to the older member-z, and is also claimed by member-a"
        );
    }
    let lift = ["lift", "member-a", "-n", "joins-1", "--for", "1h", "--reason", "incident"];
    assert_contains(
        &stderr(&mut api.overdraft(&lift), 2),
        r#"does not belong to "member-a", but to "member-z""#,
    );
    api.create("joins-1", &pod("a")).refused();
    assert_eq!((annotations("kube-system"), annotations("overdraft")), (Value::Null, Value::Null));

    older.edit(json!({"namespaces": ["member-z"]}));
    wait_eq(
        || annotations("joins-1"),
        json!({"overdraft.dev/capacity": "member-a", "overdraft.dev/stage": "NotOverloaded"}),
    );
    younger.wait_for_webhook_in("joins-1");
    api.create("joins-1", &pod("a")).ok();
    assert_eq!(older.status()["stage"], "AllRejected");
}

#[test]
fn a_bad_meter_is_named_throttles_nothing_and_stops_no_other_capacity() {
    let (broken, neighbour) =
        (Tenant::new("bad-meter", json!({})), Tenant::new("good-meter", json!({})));
    let cases = [
        (json!({"gauge": "sum(("}), "False/BadQuery", "parse error"),
        (
            json!({"counter": "sum(up)"}),
            "False/BadQuery",
            "ranges only allowed for vector selectors",
        ),
        (json!({"gauge": "vector(1e5)"}), "False/MissingNamespace", "no namespace label"),
    ];
    for (meter, expected, cause) in cases {
        broken.edit(json!({"meters": [meter.with(json!({"name": "odd"}))]}));
        wait_until(cause, || {
            condition_message(&broken.capacity(), "MetricsAvailable").contains(cause)
        });
        assert_eq!(broken.condition("MetricsAvailable"), expected);
        assert_contains(
            &condition_message(&broken.capacity(), "MetricsAvailable"),
            "meter \"odd\"",
        );
    }
    neighbour.overdraw(Stage::InteractiveDelay);
    assert_eq!(
        (broken.condition("Ready").as_str(), &broken.status()["stage"]),
        ("True/Metering", &json!("NotOverloaded"))
    );
    assert!(!broken.events("BadQuery").is_empty());
}
