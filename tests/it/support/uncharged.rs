//! Usage that goes uncharged is told in three places: a condition, `doctor` and an alert.

use std::fs;

use serde_json::Value;

use super::{
    api::condition_message, assert_contains, process::ROOT, prometheus::query, stack::Stack,
    tenant::Tenant, wait_eq, wait_for, wait_until,
};

/// Waits until `condition` is false for `reason`, with `cause` in its message.
pub fn assert_reported(stack: &Stack, tenant: &Tenant, condition: &str, reason: &str, cause: &str) {
    wait_eq(|| tenant.condition(condition), format!("False/{reason}"));
    let message = condition_message(&tenant.capacity(), condition);
    assert_contains(&message, cause);

    let doctor =
        String::from_utf8(stack.api.overdraft(&["doctor"]).output().unwrap().stdout).unwrap();
    let is_about_it = |line: &str| [&*tenant.name, cause].iter().all(|part| line.contains(part));
    assert!(doctor.lines().any(|line| line.starts_with("FAILED") && is_about_it(line)), "{doctor}");

    let series = format!(
        r#"overdraft_capacity_condition{{capacity="{}",condition="{condition}"}}"#,
        tenant.name
    );
    wait_for("the metric", || stack.leader().metrics().find(&format!("{series} 0")));
    assert_alert_fires(stack, &tenant.name, &series);
}

/// Has the stack's Prometheus scrape the series, and runs the chart's rules on it.
fn assert_alert_fires(stack: &Stack, capacity: &str, series: &str) {
    stack.exporter.set(series, 0.0);
    let file = fs::read_to_string(format!("{ROOT}/charts/overdraft/files/alerts.yaml")).unwrap();
    let file: Value = serde_saphyr::from_str(&file).unwrap();
    let fires = |rule: &Value| {
        let found = query(&stack.prometheus.url, rule["expr"].as_str().unwrap());
        let mut all_series = found["data"]["result"].as_array().into_iter().flatten();
        all_series.any(|series| series["metric"]["capacity"] == capacity)
    };
    wait_until("an alert", || file["groups"][0]["rules"].as_array().unwrap().iter().any(fires));
    stack.exporter.remove(series);
}
