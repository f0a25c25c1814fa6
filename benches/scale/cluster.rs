//! Memory, CPU and writes in a steady state, in a cluster that is grown in steps.

use std::{
    ops::Range,
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use overdraft::{
    api::capacity::CapacitySpec,
    capacity::Checkpoint,
    engine::{CU_SECOND, Smoothing},
};
use serde_json::{Value, json};

use crate::support::{
    api::{condition, path},
    bench::{api_writes, cpu_time, in_parallel, memory_mib, row},
    http_get, metric,
    objects::{With, cadvisor_labels, capacity, typical_pod, workload},
    process::stdout,
    stack::Stack,
    wait_eq, wait_until,
};

const TIMEPOINTS: u32 = 3;
const PRESETS: [&str; 5] =
    ["CpuUsage", "MemoryUsage", "CpuRequests", "MemoryRequests", "GpuRequests"];

pub fn run() {
    let stack = Stack::without_operator("bench-cluster", &["--settle=2m"], "15s");
    for capacities in [0..10, 10..100] {
        let count = capacities.end;
        grow(&stack, capacities);
        measure(&stack, count);
    }
}

/// Each Capacity has every preset, a node and ten namespaces. Each of those has two Deployments of
/// five pods, and one of the two asks for GPUs.
fn grow(stack: &Stack, capacities: Range<usize>) {
    let api = &stack.api;
    for index in capacities {
        let namespaces: Vec<String> =
            (0..10).map(|number| format!("team-{index}-{number}")).collect();
        let node = format!("node-{index}");
        add_gpu_node(stack, &node);
        in_parallel(10, &namespaces, |namespace| {
            api.create_namespace(namespace, json!({}));
            for name in ["frontend", "backend"] {
                let mut template = typical_pod(name)
                    .with(json!({"apiVersion": null, "kind": null, "metadata": {"name": null}, "spec": {"nodeName": node}}));
                if name == "backend" {
                    template["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] =
                        1.into();
                }
                api.create(
                    namespace,
                    &workload("Deployment", name)
                        .with(json!({"spec": {"replicas": 5, "template": template}})),
                )
                .ok();
            }
            wait_eq(|| api.list(&path("Pod", namespace, "")).len(), 10);
            api.list(&path("Pod", namespace, "")).iter().for_each(|pod| {
                run_pod(stack, namespace, pod["metadata"]["name"].as_str().unwrap())
            });
        });
        let name = format!("team-{index}");
        let meters = PRESETS.map(
            |preset| json!({"name": preset.to_lowercase(), "preset": preset, "cuPerUnit": 0.5}),
        );
        let created = api
            .create(
                "",
                &capacity(
                    &name,
                    json!({"sku": "F64", "namespaces": [format!("{name}-*")], "meters": meters}),
                ),
            )
            .ok();
        store_a_days_history(stack, &created, &namespaces);
    }
}

/// With about as many labels as GPU feature discovery gives it.
fn add_gpu_node(stack: &Stack, name: &str) {
    let features =
        (0..60).map(|index| (format!("feature.node.kubernetes.io/number-{index}"), "true"));
    let labels: Value = features.chain([("nvidia.com/gpu.replicas".into(), "8")]).collect();
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
    stack.api.create("", &node).ok();
}

/// Does what a kubelet and its cAdvisor would.
fn run_pod(stack: &Stack, namespace: &str, name: &str) {
    let state = json!({"running": {"startedAt": Timestamp::now().strftime("%FT%TZ").to_string()}});
    let container = json!({"name": "main", "image": "a", "imageID": "a", "ready": true, "restartCount": 0, "state": state});
    let status = json!({"status": {"phase": "Running", "containerStatuses": [container]}});
    stack.api.patch(&(path("Pod", namespace, name) + "/status"), status).ok();
    let labels = cadvisor_labels(namespace, name, &mut fastrand::Rng::new());
    let labels: Vec<String> =
        labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    stack.exporter.rise(
        &format!("container_cpu_usage_seconds_total{{{}}}", labels.join(",")),
        fastrand::f64() / 2.0,
    );
    let memory = format!("container_memory_working_set_bytes{{{}}}", labels.join(","));
    stack.exporter.set(&memory, 1e8);
}

/// So that the ledgers and their checkpoints are as large as they get.
fn store_a_days_history(stack: &Stack, capacity: &Value, namespaces: &[String]) {
    let policy =
        serde_json::from_value::<CapacitySpec>(capacity["spec"].clone()).unwrap().policy().unwrap();
    let mut checkpoint = Checkpoint::new(&policy, Timestamp::now().as_millisecond());
    checkpoint.account =
        overdraft::engine::Account::new(&policy, Timestamp::now().as_millisecond() - 86_400_000);
    for _ in 0..2880 {
        for namespace in namespaces {
            checkpoint.account.charge(
                namespace,
                Smoothing::Background,
                fastrand::i128(0..150 * CU_SECOND),
            );
        }
        checkpoint.account.close(&policy);
    }
    let [name, uid] = ["name", "uid"].map(|field| capacity["metadata"][field].as_str().unwrap());
    checkpoint.uid = uid.to_owned();
    stack.api.create("overdraft", &json!(checkpoint.encode(name).unwrap().0)).ok();
}

fn measure(stack: &Stack, capacities: usize) {
    let (api, size) = (
        &stack.api,
        format!(
            "{} pods, {} namespaces and {capacities} Capacities",
            capacities * 100,
            capacities * 10
        ),
    );
    stack.start_operator();
    let started = Timestamp::now();
    wait_until("every Capacity to have closed a timepoint", || {
        sleep(Duration::from_secs(1));
        api.list(&path("Capacity", "", "")).iter().all(|it| {
            let closed = it["status"]["lastClosedTime"]
                .as_str()
                .and_then(|time| time.parse::<Timestamp>().ok());
            closed > Some(started) && condition(it, "MetricsAvailable") == "True/Answered"
        })
    });
    // Start between two rounds of writes.
    sleep(Duration::from_millis((40_000 - Timestamp::now().as_millisecond() % 30_000) as u64));

    let leader = stack.leader().id();
    let counts = || {
        let queries = http_get(&format!("{}/metrics", stack.prometheus.url)).unwrap();
        [
            cpu_time(leader).as_secs_f64() * 1000.0,
            api_writes(api, &["configmaps", "capacities", "namespaces", "events"]),
            metric(&queries, "prometheus_http_requests_total", &["/api/v1/query"]),
        ]
    };
    let before = counts();
    sleep(Duration::from_secs(30) * TIMEPOINTS);
    let after = counts();
    let [cpu, writes, queries] =
        [0, 1, 2].map(|index| (after[index] - before[index]) / f64::from(TIMEPOINTS));

    let target = |text| if capacities == 100 { text } else { "" };
    let [peak, all, own] = ["VmHWM", "VmRSS", "RssAnon"].map(|field| memory_mib(leader, field));
    let memory =
        format!("{peak:.0} MiB at most; then {all:.0}, of which {own:.0} is not shared code");
    row(format!("The leader's memory at {size}, from its start"), memory, "", target("40 MiB"));
    row(
        "All its CPU in 30 s at that size, with saving, publishing and the lease",
        format!("{cpu:.0} ms"),
        "",
        "",
    );
    let counts = format!("{:.2} a Capacity, {queries:.2} in all", writes / capacities as f64);
    row(
        "API writes and Prometheus queries in a timepoint at that size",
        counts,
        "",
        "2 a Capacity, 1 a meter",
    );

    let month = Timestamp::now().strftime("%Y-%m").to_string();
    let times = [&["status"][..], &["bill", "--month", &month]].map(|args| {
        let started = Instant::now();
        stdout(&mut api.overdraft(args));
        format!("{} ms", started.elapsed().as_millis())
    });
    row("`status` and `bill` at that size", times.join(", "), "", "no wait");
    stack.replicas.iter().for_each(|replica| assert!(replica.stop().success()));
}
