//! What `kubectl apply` takes, and what it refuses.

use serde_json::{Value, json};

use crate::support::{
    api::{Reply, path},
    assert_contains,
    gateway::factory::manifest,
    objects::With,
    process::stdout,
    stack::Stack,
    wait_eq,
};

fn try_out(name: &str, spec: Value) -> Reply {
    let dry_run = path("ConnectionFactory", "default", "") + "?dryRun=All";
    Stack::shared().api.post(&dry_run, &manifest(name, spec))
}

#[track_caller]
fn assert_rejects(spec: Value, field: &str, why: &str) {
    let message = try_out("orders", spec).error(422);
    assert_contains(&message, &format!("spec.{field}: "));
    assert_contains(&message, why);
}

#[test]
fn accepts_the_examples_and_fills_in_the_defaults() {
    for example in ["amqp", "http", "redis", "tls"] {
        let file = format!("--filename=examples/connection-factory-{example}.yaml");
        stdout(&mut Stack::shared().api.kubectl(&["apply", "--dry-run=server", &file]));
    }
    let spec = try_out("orders", json!({})).ok()["spec"].take();
    assert_eq!(
        spec["flowControl"],
        json!({"enabled": true, "maximum": 500, "minimum": 50, "interval": "1m", "steps": 10, "per": "Producer"})
    );
    assert_eq!(spec["oneWaySend"], json!({"mode": "Disabled", "windowSize": 1}));
    assert_eq!((&spec["replicas"], &spec["destination"]["type"]), (&json!(2), &json!("Queue")));
    let largest =
        json!({"maximum": i32::MAX, "minimum": i32::MAX, "steps": i32::MAX, "interval": "0s"});
    try_out("orders", json!({"flowControl": largest})).ok();
}

#[test]
fn rejects_an_invalid_spec_naming_the_field() {
    let bytes = |threshold| json!({"thresholds": {"bytes": threshold}});
    let labels = |labels| bytes(json!({"metric": "a", "high": 2, "low": 1, "matchLabels": labels}));
    let apparmor = "container.apparmor.security.beta.kubernetes.io/gateway";
    for (spec, field, why) in [
        (json!({"protocol": "Kafka"}), "protocol", "Unsupported value"),
        (json!({"destination": {"port": 0}}), "destination.port", "greater than or equal to 1"),
        (json!({"destination": {"host": "http://web"}}), "destination.host", "should match"),
        (
            json!({"destination": {"host": "orders"}}),
            "destination.host",
            "the gateway's own Service",
        ),
        (
            json!({"flowControl": {"minimum": 501}}),
            "flowControl.minimum",
            "must be at most maximum",
        ),
        (json!({"flowControl": {"steps": 0}}), "flowControl.steps", "greater than or equal to 1"),
        (
            json!({"flowControl": {"maximum": 1u32 << 31}}),
            "flowControl.maximum",
            "less than or equal to",
        ),
        (json!({"flowControl": {"interval": "1d"}}), "flowControl.interval", "should match"),
        (
            json!({"oneWaySend": {"windowSize": 0}}),
            "oneWaySend.windowSize",
            "greater than or equal to 1",
        ),
        (
            json!({"protocol": "Amqp", "oneWaySend": {"mode": "Enabled"}}),
            "oneWaySend.mode",
            "must be Disabled",
        ),
        (
            json!({"protocol": "Amqp", "class": "Interactive"}),
            "class",
            "must be Stream or Critical",
        ),
        (json!({"protocol": "Amqp", "http": {}}), "http", "must be absent"),
        (json!({"redis": {}}), "redis", "must be absent"),
        (
            json!({"protocol": "Redis", "thresholds": {"messages": {"high": 2, "low": 1}}}),
            "thresholds.messages.queue",
            "must be given, or else metric",
        ),
        (
            bytes(json!({"high": "1Mi", "low": "1Gi"})),
            "thresholds.bytes.low",
            "must be at most high",
        ),
        (bytes(json!({"high": 1, "low": 0})), "thresholds.bytes.low", "must be above 0"),
        (
            bytes(json!({"high": 2, "low": 1, "namespace": "a"})),
            "thresholds.bytes.metric",
            "must be given with",
        ),
        (
            bytes(json!({"high": 2, "low": 1, "metric": "sum(up)"})),
            "thresholds.bytes.metric",
            "should match",
        ),
        (
            labels(json!({"a=\"\"} or up{b": "c"})),
            "thresholds.bytes.matchLabels",
            "Prometheus label names",
        ),
        (
            labels(json!({"namespace": "bank"})),
            "thresholds.bytes.matchLabels",
            "must not name the namespace",
        ),
        (json!({"http": {"exemptPaths": ["health"]}}), "http.exemptPaths[0]", "should match"),
        (
            json!({"podTemplate": {"labels": {"overdraft.dev/owner": "x"}}}),
            "podTemplate.labels",
            "must not start",
        ),
        (
            json!({"podTemplate": {"annotations": {apparmor: "unconfined"}}}),
            "podTemplate.annotations",
            "AppArmor",
        ),
    ] {
        assert_rejects(spec, field, why);
    }
}

#[test]
fn rejects_a_bad_queue_ceiling_wait_or_secret_naming_the_field() {
    let messages = |protocol, threshold| {
        let threshold = json!({"queue": "tasks", "high": "1k", "low": 1}).with(threshold);
        json!({"protocol": protocol, "thresholds": {"messages": threshold}})
    };
    let redis = |threshold| messages("Redis", threshold);
    let bytes = json!({"thresholds": {"bytes": {"queue": "tasks", "high": 2, "low": 1}}});
    let wait = |wait| json!({"flowControl": {"maxWait": wait}});
    let tls = |tls| json!({"destination": {"tls": tls}});
    let (queue, ceiling) = ("thresholds.messages.queue", "thresholds.messages.ceiling");
    for (spec, field, why) in [
        (redis(json!({"ceiling": 1000})), ceiling, "must be above high"),
        (redis(json!({"ceiling": "999"})), ceiling, "must be above high"),
        (redis(json!({"queue": null, "metric": "a", "ceiling": "2k"})), ceiling, "must be absent"),
        (redis(json!({"metric": "a"})), queue, "choose one of the two"),
        (redis(json!({"queue": ""})), queue, "at least 1 chars"),
        (redis(json!({"queue": "q".repeat(256)})), queue, "255"),
        (messages("Http", json!({})), queue, "must be absent if protocol is Http"),
        (bytes, "thresholds.bytes.queue", "only thresholds.messages"),
        (wait("9ms"), "flowControl.maxWait", "from 10ms to 5m"),
        (wait("301s"), "flowControl.maxWait", "from 10ms to 5m"),
        (wait("soon"), "flowControl.maxWait", "should match"),
        (json!({"protocol": "Redis", "redis": {"database": -1}}), "redis.database", "equal to 0"),
        (json!({"protocol": "Redis", "amqp": {}}), "amqp", "must be absent"),
        (
            json!({"protocol": "Amqp", "amqp": {"virtualHost": ""}}),
            "amqp.virtualHost",
            "at least 1",
        ),
        (json!({"tls": {}}), "tls.secretName", "Required"),
        (json!({"tls": {"secretName": "bank/tls"}}), "tls.secretName", "should match"),
        (tls(json!({"caSecretName": ""})), "destination.tls.caSecretName", "should match"),
        (
            tls(json!({"clientCertSecretName": "A"})),
            "destination.tls.clientCertSecretName",
            "should match",
        ),
        (tls(json!({"serverName": "*.example.com"})), "destination.tls.serverName", "should match"),
        (
            json!({"destination": {"credentialsSecretName": "../a"}}),
            "destination.credentialsSecretName",
            "should match",
        ),
    ] {
        assert_rejects(spec, field, why);
    }
    // A replica of 0.3.0 could not read a default that the API server had filled in.
    let spec = try_out("orders", redis(json!({})).with(json!({"redis": {}}))).ok()["spec"].take();
    assert_eq!(spec["thresholds"]["messages"], json!({"queue": "tasks", "high": "1k", "low": 1}));
    assert_eq!(spec["redis"], json!({}));
    let amqp =
        messages("Amqp", json!({"ceiling": 1001})).with(json!({"amqp": {"virtualHost": "a"}}));
    try_out("orders", amqp.with(wait("10ms"))).ok();
}

#[test]
fn rejects_a_name_that_no_service_can_have() {
    for name in ["1st", "a.b", &"a".repeat(56)] {
        assert_contains(&try_out(name, json!({})).error(422), "metadata.name must suit a Service");
    }
}

#[test]
fn viewers_may_read_them_and_editors_write_them_but_not_their_status() {
    let api = &Stack::shared().api;
    api.create_namespace("factory-roles", json!({}));
    let kubectl = |args: &str| {
        let output =
            api.kubectl(&args.split(' ').collect::<Vec<_>>()).arg("-n=factory-roles").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    for (role, may_write) in [("view", "no\n"), ("edit", "yes\n"), ("admin", "yes\n")] {
        kubectl(&format!("create rolebinding {role} --clusterrole={role} --user={role}"));
        let may = |what| kubectl(&format!("auth can-i {what} --as={role}"));
        wait_eq(|| may("list connectionfactories"), "yes\n");
        wait_eq(|| may("create connectionfactories"), may_write);
        assert_eq!(may("patch connectionfactories --subresource=status"), "no\n");
    }
}
