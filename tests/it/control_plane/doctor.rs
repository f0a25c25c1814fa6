//! `doctor`, on an installation that is broken in one way after another.

use serde_json::{Value, json};

use crate::support::{
    api::{condition, path},
    assert_contains, objects,
    process::free_port,
    stack::Stack,
    wait_eq, wait_until,
};

/// Its findings, one a line as `Level check: message => mend`. It must exit 1 if one has failed.
fn doctor(stack: &Stack, arguments: &[&str]) -> String {
    let output = stack.api.overdraft(&["doctor", "-o", "json"]).args(arguments).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let has_failed = findings.iter().any(|finding| finding["level"] == "Failed");
    assert_eq!(output.status.code(), Some(has_failed.into()));
    let line = |finding: &Value| {
        let [level, check, message, mend] =
            ["level", "check", "message", "mend"].map(|key| finding[key].as_str().unwrap_or(""));
        assert_eq!(mend.is_empty(), level == "Ok", "{finding}");
        format!("{level} {check}: {message} => {mend}\n")
    };
    findings.iter().map(line).collect()
}

#[track_caller]
fn assert_finds(findings: &str, parts: &[&str]) {
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(findings.lines().any(has_all), "no line has {parts:?}:\n{findings}");
}

fn create_capacity(stack: &Stack, name: &str, namespaces: &[&str]) {
    let windows = json!({"smoothing": {"background": "1h"}, "throttling": {"backgroundRejectionAfter": "1h"}});
    let spec = objects::With::with(
        windows,
        json!({"sku": "F1", "timepoint": "1s", "namespaces": namespaces}),
    );
    stack.api.create("", &objects::capacity(name, spec)).ok();
}

fn wait_for_metrics(stack: &Stack, state: &str) {
    wait_eq(
        || condition(&stack.api.get(&path("Capacity", "", "first")), "MetricsAvailable"),
        state,
    );
}

/// One test, because each step breaks what all would share.
#[test]
fn finds_each_fault_and_says_how_to_mend_it() {
    let stack = Stack::start("doctor", &["--settle=2s"]);
    stack.api.create_namespace("team", json!({}));
    create_capacity(&stack, "first", &["team", "default"]);
    wait_for_metrics(&stack, "True/Answered");
    wait_until("a clean bill of health", || {
        doctor(&stack, &[]).lines().all(|line| line.starts_with("Ok "))
    });

    namespaces_in_no_capacity_or_in_two(&stack);
    missing_cadvisor_series(&stack);
    wrong_urls(&stack);
    a_webhook_that_cannot_be_called(&stack);

    let configurations = stack.api.list(&path("MutatingWebhookConfiguration", "", ""));
    assert_eq!(configurations.len(), 2, "doctor left something behind");
    assert!(stack.api.get(&path("ConfigMap", "overdraft", "overdraft-doctor")).is_null());
}

fn namespaces_in_no_capacity_or_in_two(stack: &Stack) {
    stack.api.create_namespace("stray", json!({}));
    create_capacity(stack, "second", &["te*"]);
    let findings = doctor(stack, &[]);
    assert_finds(
        &findings,
        &["Warning namespaces: in no Capacity", ": stray =>", "spec.namespaces"],
    );
    assert_finds(
        &findings,
        &[
            "Failed namespaces: team is claimed by first, which is older, and by second",
            "=> Narrow",
        ],
    );
    stack.api.delete(&path("Capacity", "", "second")).ok();
}

fn missing_cadvisor_series(stack: &Stack) {
    stack.api.create("team", &objects::pod("busy")).ok();
    let container = json!({
        "name": "main", "image": "busybox", "imageID": "", "ready": true, "restartCount": 0,
        "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}},
    });
    let running = json!({"status": {"phase": "Running", "containerStatuses": [container]}});
    stack.api.patch(&(path("Pod", "team", "busy") + "/status"), running).ok();
    wait_for_metrics(stack, "False/NoSeries");

    let from_here = ["--prometheus", &stack.prometheus.url];
    let findings = doctor(stack, &from_here);
    assert_finds(
        &findings,
        &["Failed prometheus: the operator cannot meter first", "/metrics/cadvisor"],
    );
    assert_finds(
        &findings,
        &["Failed meter: cpu: Prometheus has none of cAdvisor's", "/metrics/cadvisor"],
    );

    let series =
        r#"container_cpu_usage_seconds_total{namespace="team",pod="busy",container="main"}"#;
    stack.exporter.rise(series, 0.1);
    wait_for_metrics(stack, "True/Answered");
    assert_finds(&doctor(stack, &from_here), &["Ok meter: cpu: namespaces with series: 1"]);
}

fn wrong_urls(stack: &Stack) {
    let wrong_path = format!("{}/prometheus", stack.prometheus.url);
    let findings = doctor(stack, &["--prometheus", &wrong_path]);
    assert_finds(&findings, &["Failed prometheus:", "404", "=> Correct the URL"]);

    stack.prometheus.stop();
    wait_for_metrics(stack, "False/Unreachable");
    assert_finds(
        &doctor(stack, &[]),
        &["Failed prometheus:", &stack.prometheus.url, "prometheus.url"],
    );
}

fn a_webhook_that_cannot_be_called(stack: &Stack) {
    let configuration = path("MutatingWebhookConfiguration", "", "zzz-overdraft");
    let point = |client_config: Value| {
        let webhook = json!({"name": "admit.overdraft.dev", "clientConfig": client_config});
        stack.api.patch_strategic(&configuration, json!({"webhooks": [webhook]})).ok();
    };
    // The certificate of the API server is not signed by Overdraft's CA.
    point(json!({"url": stack.api.server}));
    assert_finds(&doctor(stack, &[]), &["Failed webhook:", "x509", "=> The leader sets caBundle"]);

    point(json!({"url": format!("https://127.0.0.1:{}", free_port())}));
    let findings = doctor(stack, &[]);
    assert_finds(&findings, &["Failed webhook:", "connection refused", "port 10250"]);
    let secret_path = stack.webhook_configuration()["metadata"]["uid"].take();
    assert!(!findings.contains(secret_path.as_str().unwrap()), "{findings}");

    let output = stack.api.overdraft(&["doctor", "--operator-namespace", "default"]).output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    assert_contains(&printed, "FAILED   operator: no replica leads in the namespace default");
}
