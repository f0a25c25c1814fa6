//! Series whose labels have other names, or would charge the wrong tenant, or twice.

use serde_json::json;

use crate::support::{stack::Stack, tenant::Tenant, uncharged::assert_reported, wait_eq};

#[test]
fn a_gauge_that_would_charge_its_exporter_is_given_the_line_that_charges_the_tenant() {
    let stack = Stack::shared();
    let labels =
        r#"namespace="gpu-operator",pod="dcgm",exported_namespace="exported",exported_pod="train""#;
    stack.exporter.set(&format!("EXPORTED_GPU_ACTIVE{{{labels}}}"), 1.0);
    let meter = json!({"name": "gpu", "gauge": "sum by (namespace, pod) (EXPORTED_GPU_ACTIVE)"});
    let tenant = Tenant::new("exported", json!({"meters": [meter]}));
    let line = "labels: {namespace: exported_namespace, pod: exported_pod}";
    assert_reported(stack, &tenant, "FullyMetered", "ChargesExporter", line);
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 0);

    let labels = json!({"namespace": "exported_namespace", "pod": "exported_pod"});
    tenant.edit(
        json!({"meters": [{"name": "gpu", "gauge": "EXPORTED_GPU_ACTIVE", "labels": labels}]}),
    );
    wait_eq(|| tenant.condition("FullyMetered"), "True/NoGap");
    wait_eq(|| tenant.status()["totalUsageCuSeconds"].as_i64() >= Some(2), true);
}

#[test]
fn the_callers_of_a_shared_service_pay_and_a_label_that_no_series_has_is_named() {
    let stack = Stack::shared();
    let series = r#"callers_tokens_total{namespace="llm",team="callers",caller="ada"}"#;
    stack.start_counter(series);
    let with = |labels| json!({"meters": [{"name": "tokens", "counter": "callers_tokens_total", "labels": labels}]});
    let tenant = Tenant::new("callers", with(json!({"namespace": "tenant"})));
    assert_reported(stack, &tenant, "MetricsAvailable", "MissingNamespace", "no tenant label");

    tenant.edit(with(json!({"namespace": "team", "user": "who"})));
    wait_eq(|| tenant.condition("MetricsAvailable"), "True/Answered");
    assert_reported(
        stack,
        &tenant,
        "FullyMetered",
        "LabelNotFound",
        r#""who", which labels.user names"#,
    );

    tenant.edit(with(json!({"namespace": "team", "user": "caller"})));
    stack.exporter.set(series, 7.0);
    wait_eq(|| tenant.status()["totalUsageCuSeconds"].take(), 7);
    assert_eq!(tenant.condition("FullyMetered"), "True/NoGap");
}

#[test]
fn a_counter_that_two_jobs_scrape_with_different_labels_names_them() {
    let stack = Stack::shared();
    for scrape in [r#"job="pods",app="a""#, r#"job="monitor",endpoint="web""#] {
        for code in [200, 500] {
            let target = r#"namespace="doubled",instance="10.0.0.1:80""#;
            stack
                .exporter
                .set(&format!(r#"doubled_total{{{target},{scrape},code="{code}"}}"#), 0.0);
        }
    }
    let with = |counter| json!({"meters": [{"name": "calls", "counter": counter}]});
    let tenant = Tenant::new("doubled", with("doubled_total"));
    let cause =
        r#""monitor" and "pods" scrape the same target with different labels (app, endpoint)"#;
    assert_reported(stack, &tenant, "FullyMetered", "ScrapedTwice", cause);
    tenant.edit(with(r#"doubled_total{job="pods"}"#));
    wait_eq(|| tenant.condition("FullyMetered"), "True/NoGap");
}
