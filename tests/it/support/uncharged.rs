//! Usage that goes uncharged is told in three places: a condition, `doctor` and an alert.

use std::{fs, process::Command};

use serde_json::json;

use super::{
    api::condition_message,
    assert_contains,
    process::{ROOT, stdout, tool},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_for,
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

/// Runs the chart's rules on a series that stays at 0.
fn assert_alert_fires(stack: &Stack, capacity: &str, series: &str) {
    let firing = format!(r#"count(ALERTS{{alertstate="firing",capacity="{capacity}"}})"#);
    let test = json!({
        "interval": "1m",
        "input_series": [{"series": series, "values": "0x15"}],
        "promql_expr_test": [{"expr": firing, "eval_time": "11m", "exp_samples": [{"labels": "{}", "value": 1}]}],
    });
    let rules = format!("{ROOT}/charts/overdraft/files/alerts.yaml");
    let file = stack.dir.join(format!("alert-of-{capacity}.yaml"));
    fs::write(&file, json!({"rule_files": [rules], "tests": [test]}).to_string()).unwrap();
    stdout(Command::new(tool("promtool")).args(["test", "rules"]).arg(file));
}
