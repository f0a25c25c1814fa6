//! When the API server calls the webhook: after other webhooks, from a namespace's first request,
//! and what a Capacity says if it does not.

use overdraft::{api::names, engine::Stage};
use serde_json::{Value, json};

use crate::support::{
    api::{condition_message, path},
    assert_contains, metric,
    objects::{With, is_gated, job, marks, pod, workload},
    other_webhook::OtherWebhook,
    process::{free_port, stdout},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

fn add_label(key: &str) -> impl Fn(&Value) -> Value + use<> {
    let path = format!("/metadata/labels/{key}");
    move |_| json!([{"op": "add", "path": path, "value": "true"}])
}

#[test]
fn work_is_judged_as_other_webhooks_left_it() {
    let critical = json!({"class": "Critical", "selector": {"matchLabels": {"critical": "true"}}});
    let tenant = Tenant::new("judged-last", json!({"classes": [critical]}));
    tenant.overdraw(Stage::AllRejected);
    tenant.create(&pod("plain")).refused();
    let _other = OtherWebhook::start(&tenant, "policy-engine", add_label("critical"));
    tenant.create(&pod("labelled")).ok();
}

#[test]
fn a_second_call_for_one_request_changes_and_records_nothing_twice() {
    let tenant = Tenant::new("reinvoked", json!({"throttling": {"whenRefused": "Hold"}}));
    // It tells when the delay that it saw was to end, which a second call must not move.
    let _other = OtherWebhook::start(&tenant, "zzzz-later", |object| {
        let seen = &object["metadata"]["annotations"][names::DELAYED_UNTIL];
        let seen = json!([{"name": "SEEN", "value": seen.as_str().unwrap_or("")}]);
        json!([{"op": "add", "path": "/spec/containers/0/env", "value": seen}])
    });
    let pages = || Stack::shared().replicas.each_ref().map(|it| it.metrics()).concat();
    let recorded =
        |outcome| metric(&pages(), "overdraft_refusals_total", &["\"reinvoked\"", outcome]);
    let create = |name| {
        let created = tenant.create(&pod(name)).ok();
        assert_eq!(tenant.get("Pod", name)["metadata"]["selfLink"], Value::Null);
        created
    };
    let one_gate = json!([{"name": names::GATE}]);

    tenant.overdraw(Stage::InteractiveDelay);
    let delayed = create("delayed");
    assert_eq!(delayed["spec"]["schedulingGates"], one_gate);
    assert_eq!(
        delayed["metadata"]["annotations"][names::DELAYED_UNTIL],
        delayed["spec"]["containers"][0]["env"][0]["value"]
    );

    tenant.overdraw(Stage::AllRejected);
    assert_eq!(create("held")["spec"]["schedulingGates"], one_gate);
    assert_eq!(recorded("Held"), 1.0);

    // The note that marks a second call starts nothing.
    let forged = |note| json!({"metadata": {"selfLink": note}});
    assert!(is_gated(&tenant.create(&pod("forged").with(forged("overdraft.dev/held"))).ok()));
    tenant.create(&job("held")).ok();
    let start = forged("overdraft.dev/held").with(json!({"spec": {"suspend": false}}));
    assert_eq!(tenant.patch("Job", "held", start).ok()["spec"]["suspend"], true);

    tenant.edit(json!({"mode": "Audit"}));
    wait_until("Audit mode", || marks(&tenant.namespace()).contains(&"mode".into()));
    tenant.wait_for_timepoints(1);
    assert_eq!(marks(&create("audited")), [""; 0]);
    assert_eq!(recorded("Audited"), 1.0);
}

#[test]
fn a_new_namespace_is_throttled_from_its_first_request_and_no_other_is_labelled() {
    let selector = json!({"matchLabels": {"team": "newborn"}});
    let spec = json!({"namespaces": ["newborn", "newborn-*"], "namespaceSelector": selector});
    let tenant = Tenant::new("newborn", spec);
    let api = &tenant.api;
    let create =
        |metadata| api.create("", &json!({"kind": "Namespace", "metadata": metadata})).ok();
    assert_eq!(marks(&create(json!({"name": "newborn-early"}))), [""; 0]);
    tenant.overdraw(Stage::AllRejected);

    let named = (0..10).map(|index| json!({"name": format!("newborn-{index}")}));
    let others = [
        json!({"generateName": "newborn-"}),
        json!({"name": "selected-newborn", "labels": {"team": "newborn"}}),
    ];
    for metadata in named.chain(others) {
        let namespace = create(metadata)["metadata"]["name"].take();
        api.create(namespace.as_str().unwrap(), &workload("Deployment", "first")).refused();
    }
    assert_eq!(marks(&create(json!({"name": "not-newborn"}))), [""; 0]);
}

#[test]
fn a_capacity_says_when_the_api_server_does_not_call_the_webhook() {
    let stack = Stack::start("enforcing", &[]);
    let tenant = Tenant::on(&stack.api, "unenforced", json!({}));
    let configuration = path("MutatingWebhookConfiguration", "", names::WORKLOAD_WEBHOOKS);
    let working = stack.api.get(&configuration)["webhooks"].take();
    let edit_each = |patch: Value| {
        let webhooks = working.as_array().unwrap().iter().map(|it| it.clone().with(patch.clone()));
        stack.api.patch(&configuration, json!({"webhooks": Vec::from_iter(webhooks)})).ok();
    };
    assert_eq!(tenant.condition("Enforcing"), "/");

    edit_each(json!({"clientConfig": {"url": format!("https://127.0.0.1:{}", free_port())}}));
    tenant.overdraw(Stage::AllRejected);
    tenant.create(&pod("admitted")).ok();
    wait_eq(|| tenant.condition("Enforcing"), "False/WebhookUnreachable");
    let message = condition_message(&tenant.capacity(), "Enforcing");
    assert_contains(&message, "connection refused");
    assert!(!message.contains("/admit/"), "{message}");
    let doctor = stack.api.overdraft(&["doctor"]).output().unwrap().stdout;
    assert_contains(
        &String::from_utf8(doctor).unwrap(),
        "webhook: unenforced: New work is admitted",
    );
    assert_contains(&stdout(&mut stack.api.overdraft(&["status", "unenforced"])), &message);

    edit_each(json!({"namespaceSelector": {"matchLabels": {"edited": "true"}}}));
    wait_eq(|| tenant.condition("Enforcing"), "False/WebhookNotCalled");

    edit_each(json!({}));
    wait_eq(|| tenant.condition("Enforcing"), "True/WebhookCalled");
    tenant.create(&pod("refused")).refused();
    tenant.recover();
    wait_eq(|| tenant.condition("Enforcing"), "True/NothingToEnforce");
    assert_eq!(tenant.api.events("unenforced", "", "Probe"), [""; 0]);
}
