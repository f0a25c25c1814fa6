//! Resources and records as a newer release would write them.

use overdraft::{api::names::THROTTLED, engine::Stage};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    api::{Api, condition, condition_message, path},
    assert_contains,
    gateway::factory::Factory,
    objects::{job, marks, workload},
    records::with_unknown_fields,
    sleepers::{POLICY, Sleepers},
    stack::Stack,
    tenant::Tenant,
    timed::{make_ready, series, timed},
    wait_eq, wait_until,
};

/// Lets every structure in a schema have the field `future`, and every enum the value `Future`.
fn widen(schema: &mut Value) {
    if let Some(values) = schema.get_mut("enum") {
        values.as_array_mut().unwrap().push("Future".into());
    }
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.values_mut().for_each(widen);
        properties.insert("future".into(), json!({"type": "string", "default": "x"}));
    }
    schema.get_mut("items").into_iter().for_each(widen);
}

/// Changes an object, however often its owner writes it meanwhile.
fn update(api: &Api, path: &str, change: impl Fn(Value) -> Value) {
    wait_eq(|| api.send(Method::PUT, path, "application/json", &change(api.get(path))).code, 200);
}

#[test]
fn unknown_fields_change_nothing_and_an_unknown_value_keeps_the_last_good_spec() {
    let stack = Stack::start("newer-release", &[]);
    let api = &stack.api;
    let spec = json!({
        "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
        "classes": [{"class": "Critical", "kinds": ["DaemonSet"]}],
        "throttling": {"whenRefused": "Hold"},
        "autoscale": {"maxSku": "F1"},
        "surgeProtection": {"rejectAbovePercent": 90, "recoverBelowPercent": 80},
        "workspaceLimit": {"percent": 100},
    });
    let tenant = Sleepers::of(
        Tenant::on(api, "newer", spec),
        json!({"selector": {"matchExpressions": [{"key": "overdraft.dev/component", "operator": "DoesNotExist"}]}}),
    );
    tenant.create(&timed("Deployment", "idle", 1)).ok();
    stack.exporter.set(&series("in_use", &tenant, &make_ready(&tenant, "idle", 1)[0]), 0.0);
    stack.exporter.set(r#"waiting{namespace="newer"}"#, 500.0);
    let thresholds = json!({"messages": {"metric": "waiting", "high": 100, "low": 20}});
    let factory = Factory::create(api, "newer", "orders", json!({"thresholds": thresholds}));
    factory.wait("Armed", "True/Messages");
    tenant.wait_until_asleep("idle");
    tenant.overdraw(Stage::AllRejected);
    tenant.create(&job("held")).ok();
    let resources = [
        path("Capacity", "", "newer"),
        factory.path("ConnectionFactory"),
        tenant.path("DehydrationPolicy", POLICY),
    ];
    let untouched = || {
        let versions = [
            tenant.get("Job", "held"),
            tenant.get("Deployment", "idle"),
            factory.get("Deployment"),
        ];
        (versions.map(|mut it| it["metadata"]["generation"].take()), marks(&tenant.namespace()))
    };
    let before = untouched();
    let assert_nothing_changed = || {
        tenant.wait_for_timepoints(2);
        for replica in [0, 1] {
            tenant.answer_from(replica);
            tenant.create(&workload("Deployment", "new")).refused();
        }
        assert_eq!(untouched(), before);
        assert_eq!(tenant.status()["totalUsageCuSeconds"], 40_000);
        assert_eq!(
            [tenant.state("idle"), factory.condition("Armed")],
            ["Dehydrated/Idle", "True/Messages"]
        );
    };

    // The API server fills the new defaults in, at every depth of each spec and status.
    for plural in ["capacities", "connectionfactories", "dehydrationpolicies"] {
        update(
            api,
            &path("CustomResourceDefinition", "", &format!("{plural}.overdraft.dev")),
            |mut crd| {
                let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
                ["spec", "status"].iter().for_each(|part| widen(&mut schema["properties"][part]));
                crd
            },
        );
    }
    let refusals = path("ConfigMap", "overdraft", "refusals.newer");
    wait_until("the refusals", || !api.get(&refusals).is_null());
    wait_until("the new fields", || {
        resources.iter().all(|it| api.get(it)["spec"]["future"] == "x")
    });
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
    update(api, &refusals, with_unknown_fields);
    update(api, &tenant.checkpoint_path(), with_unknown_fields);
    // Replicas that have never seen them without.
    stack.start_operator();
    assert_nothing_changed();
    assert_eq!([tenant.condition("Ready"), tenant.condition("Recorded")], ["True/Metering", "/"]);

    for (resource, field) in resources.iter().zip(["mode", "class", "mode"]) {
        let edited = api.patch(resource, json!({"spec": {field: "Future"}})).ok();
        wait_eq(|| condition(&api.get(resource), "Ready"), "False/UnreadableSpec");
        let shown = api.get(resource);
        assert_contains(&condition_message(&shown, "Ready"), "unknown variant `Future`");
        assert_ne!(shown["status"]["observedGeneration"], edited["metadata"]["generation"]);
    }
    assert_nothing_changed();

    // Replicas that have no last good spec.
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
    stack.start_operator();
    for resource in &resources {
        let message = || condition_message(&api.get(resource), "Ready");
        wait_until("the condition", || message().contains("does not act on it"));
        assert_contains(&message(), "unknown variant `Future`");
    }
    for command in ["status", "doctor"] {
        let output = api.overdraft(&[command]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_contains(
            &said,
            "this release cannot read the Capacity newer: Unknown variant Future",
        );
    }
    wait_eq(|| tenant.get("Deployment", "idle")["spec"]["replicas"].clone(), 1);
    wait_until("the mark to go", || tenant.namespace()["metadata"]["labels"][THROTTLED].is_null());
    assert_eq!(factory.get("Deployment")["metadata"]["generation"], before.0[2]);
    tenant.edit(json!({"mode": "Enforce"}));
    wait_eq(|| tenant.condition("Ready"), "True/Metering");
    assert_eq!(tenant.get("Job", "held")["metadata"]["generation"], before.0[0]);
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 40_000);
}
