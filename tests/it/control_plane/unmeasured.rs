//! Container time that has no samples, with the real operator. There is no kubelet, so the tests
//! write the pods' statuses.

use jiff::Timestamp;
use overdraft::engine::CU_SECOND;
use serde_json::{Value, json};

use crate::support::{
    assert_contains, metric,
    objects::{With, capacity, pod, sleeper},
    process::stdout,
    stack::Stack,
    tenant::Tenant,
    uncharged::assert_reported,
    wait_eq, wait_until,
};

fn second(time: i64) -> String {
    Timestamp::from_second(time).unwrap().to_string()
}

/// Returns when its container started.
fn start(tenant: &Tenant, name: &str, spec: Value) -> i64 {
    tenant.create(&pod(name).with(json!({"spec": spec.with(json!({"nodeName": "node"}))}))).ok();
    let started = Timestamp::now().as_second();
    set_state(tenant, name, json!({"running": {"startedAt": second(started)}}));
    started
}

fn finish(tenant: &Tenant, name: &str, started: i64, finished: i64) {
    let ended =
        json!({"exitCode": 0, "startedAt": second(started), "finishedAt": second(finished)});
    set_state(tenant, name, json!({"terminated": ended}));
}

fn set_state(tenant: &Tenant, name: &str, state: Value) {
    let status = json!({"name": "main", "state": state, "image": "i", "imageID": "", "ready": true, "restartCount": 0});
    let patch = json!({"status": {"phase": "Running", "containerStatuses": [status]}});
    tenant.patch("Pod", &format!("{name}/status"), patch).ok();
}

fn requesting(requests: Value) -> Value {
    json!({"containers": [sleeper(json!({"requests": requests}))]})
}

fn cpu(namespace: &str, pod: &str, container: &str) -> String {
    let labels = format!(r#"namespace="{namespace}",pod="{pod}",container="{container}""#);
    format!(r#"container_cpu_usage_seconds_total{{{labels},cpu="total",id="/{pod}/{container}"}}"#)
}

/// With cAdvisor's series for a pod of no Capacity, so that it is known to be scraped.
fn stack(name: &str) -> Stack {
    let stack = Stack::start(name, &["--settle=2s", "--lease-duration=2s"]);
    stack.exporter.rise(&cpu("elsewhere", "dns", "main"), 1.0);
    let memory =
        r#"container_memory_working_set_bytes{namespace="elsewhere",pod="dns",container="main"}"#;
    stack.exporter.set(memory, 1e6);
    stack
}

fn tenant(stack: &Stack, name: &str, meter: Value) -> Tenant {
    let meter = json!({"name": "m", "preset": "CpuUsage"}).with(meter);
    Tenant::on(&stack.api, name, json!({"meters": [meter]}))
}

fn total(tenant: &Tenant) -> i128 {
    tenant.checkpoint().account.total_usage()
}

fn bill(tenant: &Tenant) -> Value {
    let month = tenant.checkpoint().totals.month;
    let rows = stdout(&mut tenant.api.overdraft(&["bill", "--month", &month, "-o", "json"]));
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    rows.into_iter().find(|row| row["namespace"] == *tenant.name).unwrap()
}

#[test]
fn time_without_samples_is_charged_by_request_or_reported() {
    let stack = stack("unmeasured");
    std::thread::scope(|scope| {
        scope.spawn(|| short_lives_are_charged_by_request(&stack));
        scope.spawn(|| a_sandbox_is_charged_by_its_pods_cgroup(&stack));
        scope.spawn(|| time_without_a_request_is_reported(&stack));
        scope.spawn(|| short_lives_without_a_request_are_reported(&stack));
    });
    late_samples_correct_the_charge_of_another_leader(&stack);
}

fn short_lives_are_charged_by_request(stack: &Stack) {
    let requests = json!({"cpu": "360", "memory": "720Gi"});
    let whole_pod = json!({"resources": {"requests": requests}});
    let cases = [
        ("cpu", json!({}), requesting(requests.clone()), 3 * 360),
        ("memory", json!({"preset": "MemoryUsage"}), requesting(requests.clone()), 3 * 720),
        ("whole-pod", json!({}), whole_pod, 3 * 360),
        ("nothing", json!({"whenUnmeasured": "Nothing"}), requesting(requests), 0),
    ];
    let cases =
        cases.map(|(name, meter, spec, expected)| (tenant(stack, name, meter), spec, expected));
    // A namespace is charged from when it is seen to join.
    cases[3].0.wait_for_timepoints(1);
    let starts = cases.each_ref().map(|(tenant, spec, _)| {
        let started = start(tenant, "ci", spec.clone());
        finish(tenant, "ci", started, started + 1);
        // Only the last two lives are in a pod's status, and here only the last.
        finish(tenant, "ci", started + 2, started + 4);
        started
    });
    for ((tenant, _, expected), started) in cases.iter().zip(starts) {
        tenant.wait_for_timepoints(started + 11 - Timestamp::now().as_second());
        assert_eq!(total(tenant), expected * CU_SECOND, "{}", tenant.name);
    }
    let row = bill(&cases[0].0);
    assert_eq!((&row["usageCuHours"], &row["byRequestCuHours"]), (&json!(0.3), &json!(0.3)));
    let name = "overdraft_meter_by_request_cu_seconds_total";
    let charged = metric(&stack.leader().metrics(), name, &[r#"capacity="cpu""#]);
    assert!((charged - 1080.0).abs() < 1e-6, "{charged}");
}

fn a_sandbox_is_charged_by_its_pods_cgroup(stack: &Stack) {
    let tenant = tenant(stack, "sandbox", json!({}));
    tenant.wait_for_timepoints(1);
    start(&tenant, "gvisor", requesting(json!({"cpu": "100"})));
    stack.exporter.set(&cpu("sandbox", "gvisor", "main"), 0.0);
    stack.exporter.set(&cpu("sandbox", "gvisor", ""), 7.0);
    tenant.wait_for_timepoints(8);
    wait_eq(|| total(&tenant), 7 * CU_SECOND);
}

fn time_without_a_request_is_reported(stack: &Stack) {
    let tenant = tenant(stack, "best-effort", json!({}));
    start(&tenant, "free", json!({}));
    assert_reported(stack, &tenant, "FullyMetered", "NotScraped", "more than 5 % of the last hour");

    stack.exporter.set(&cpu("best-effort", "free", "main"), 1.0);
    wait_until("the condition", || tenant.condition("FullyMetered").starts_with("True/"));
}

fn short_lives_without_a_request_are_reported(stack: &Stack) {
    let tenant = tenant(stack, "free-ci", json!({}));
    let started = Timestamp::now().as_second() + 1;
    tenant.create(&pod("ci").with(json!({"spec": {"nodeName": "node"}}))).ok();
    finish(&tenant, "ci", started, started + 2);
    assert_reported(stack, &tenant, "FullyMetered", "ShortLived", "end before they are scraped");

    let meter = json!({"name": "m", "counter": "c_total", "whenUnmeasured": "Nothing"});
    let refusal = stack.api.create("", &capacity("wrong", json!({"sku": "F1", "meters": [meter]})));
    assert_contains(&refusal.error(422), "must be given only with CpuUsage or MemoryUsage");
}

fn late_samples_correct_the_charge_of_another_leader(stack: &Stack) {
    let tenant = tenant(stack, "unscraped", json!({}));
    tenant.wait_for_timepoints(1);
    start(&tenant, "quiet", requesting(json!({"cpu": "300"})));
    wait_eq(|| tenant.status()["stage"].take(), "InteractiveDelay");
    assert!(bill(&tenant)["byRequestCuHours"].as_f64() > Some(0.1));

    stack.leader().start();
    stack.exporter.set(&cpu("unscraped", "quiet", "main"), 0.5);
    wait_eq(|| total(&tenant), CU_SECOND / 2);
    wait_eq(|| tenant.status()["stage"].take(), "NotOverloaded");
    wait_eq(|| tenant.checkpoint().account.outstanding(), 0);
    let row = bill(&tenant);
    assert_eq!((&row["usageCuHours"], &row["byRequestCuHours"]), (&json!(0.0001), &json!(0.0)));
}
