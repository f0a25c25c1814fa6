//! Arming from Prometheus.

use serde_json::{Value, json};

use crate::support::{
    assert_contains, gateway::factory::Factory, stack::Stack, wait_eq, wait_until,
};

fn watching(namespace: &str, thresholds: Value) -> Factory {
    let api = &Stack::shared().api;
    api.create_namespace(namespace, json!({}));
    Factory::create(api, namespace, "orders", json!({"thresholds": thresholds}))
}

#[test]
fn follows_both_measures_with_hysteresis_and_disarms_without_metrics() {
    let Stack { exporter, prometheus, api, .. } = Stack::shared();
    let [first, second] =
        ["a", "b"].map(|queue| format!(r#"waiting{{namespace="factory-arming",queue="{queue}"}}"#));
    let size = r#"waiting_bytes{namespace="factory-arming"}"#;
    exporter.set(&first, 60.0);
    exporter.set(&second, 60.0);
    exporter.set(size, 0.0);
    let factory = watching(
        "factory-arming",
        json!({
            "messages": {"metric": "waiting", "high": 100, "low": 20},
            "bytes": {"metric": "waiting_bytes", "high": "2Ki", "low": "1Ki"},
        }),
    );
    factory.wait("Armed", "True/Messages");
    assert!(factory.config()["armedUntil"].is_string());
    assert_eq!(factory.get("ConnectionFactory")["status"]["length"], 120);
    wait_eq(|| api.events("factory-arming", "orders", "Messages").len(), 1);

    // A series that goes missing shows that Prometheus was read again.
    exporter.set(&first, 20.0);
    exporter.set(&second, f64::NAN);
    exporter.remove(size);
    wait_until("the scrape", || prometheus.value(size).is_none());
    assert_contains(
        &factory.wait("MetricsAvailable", "False/NoSeries"),
        "thresholds.bytes: no fresh series",
    );
    assert_eq!(factory.condition("Armed"), "True/Messages");

    exporter.set(&first, 19.0);
    exporter.set(size, 1023.0);
    factory.wait("Armed", "False/NoBacklog");
    assert_eq!(factory.config()["armedUntil"], Value::Null);

    factory.edit(json!({"flowControl": {"enabled": false}}));
    exporter.set(size, 2049.0);
    assert_contains(&factory.wait("Armed", "True/Bytes"), "nothing is paced");
    exporter.remove(size);
    factory.wait("Armed", "False/NoMetrics");
}

#[test]
fn sees_only_its_own_namespace_or_a_shared_one_and_labels_stay_text() {
    let exporter = &Stack::shared().exporter;
    let queue = "a\"} or {b=\"\\\n";
    exporter.set(&format!(r#"sum{{namespace="factory-confined",queue={}}}"#, json!(queue)), 1.0);
    for series in ["factory-confined", "bank", "brokers"]
        .map(|it| format!(r#"sum{{namespace="{it}",queue="other"}}"#))
    {
        exporter.set(&series, 1000.0);
    }
    let threshold =
        json!({"metric": "sum", "high": 100, "low": 20, "matchLabels": {"queue": queue}});
    let factory = watching("factory-confined", json!({"messages": threshold}));
    factory.wait("MetricsAvailable", "True/Fresh");
    assert_eq!(factory.condition("Armed"), "False/NoBacklog");

    let of = |namespace| json!({"thresholds": {"messages": {"namespace": namespace, "matchLabels": null}}});
    factory.edit(of("bank"));
    assert_contains(
        &factory.wait("MetricsAvailable", "False/NamespaceNotShared"),
        "sharedMetricsNamespaces",
    );
    assert_eq!(factory.condition("Armed"), "False/NoMetrics");
    factory.edit(of("brokers"));
    factory.wait("Armed", "True/Messages");
}
