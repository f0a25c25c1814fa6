//! The real kubelet's series in a current Prometheus and in VictoriaMetrics, scraped as three charts
//! do it. `make test-metering` runs this on the real node.

use std::{
    collections::BTreeMap,
    sync::Arc,
    thread::{scope, sleep},
    time::Duration,
};

use jiff::Timestamp;
use overdraft::{
    api::capacity::CapacitySpec,
    capacity::Checkpoint,
    engine::{Millis, Policy, Smoothing, cu_seconds},
    metering::{Meter, MeterReader, PodFacts, Reading, Run, runs_of},
    prometheus::{Client, Connection},
    workload::{Manifest, NamespaceInventory},
};
use serde_json::{Value, json};

use crate::support::{
    api::{Api, path},
    burners::{burner, frugal, kernel_seconds, run_short_pods},
    objects::{With, container, pod},
    process::scratch,
    prometheus::{Prometheus, Store},
};

/// Each has a Capacity's ledger of its own: the name, the preset, and the percent that it may be off
/// by with cAdvisor's timestamps and with the scrape's.
const NAMESPACES: [(&str, &str, [f64; 2]); 4] = [
    ("short", "CpuUsage", [10.0, 10.0]),
    ("crashing", "CpuUsage", [10.0, 10.0]),
    ("steady", "CpuUsage", [3.0, 20.0]),
    ("restarted", "MemoryUsage", [10.0, 10.0]),
];

/// What each chart's defaults do to the series that Overdraft reads.
fn scrape_jobs(chart: &str, store: Store) -> Vec<Value> {
    let job = |path: &str, settings: &Value| {
        let labels = json!({"node": "node", "metrics_path": path});
        let target = json!({"targets": ["10.244.0.1:10250"], "labels": labels});
        let tls = json!({"insecure_skip_verify": true});
        json!({"job_name": path, "scheme": "https", "metrics_path": path, "tls_config": tls})
            .with(
                json!({"static_configs": [target], "honor_labels": true, "honor_timestamps": true}),
            )
            .with(settings.clone())
    };
    let drop = |labels: [&str; 2], regex| json!({"action": "drop", "source_labels": labels, "regex": regex});
    match chart {
        "kube-prometheus-stack" => {
            let mut settings = json!({"scrape_interval": "10s", "metric_relabel_configs": [drop(["id", "pod"], ".+;")]});
            if store == Store::Prometheus {
                settings["track_timestamps_staleness"] = true.into();
            }
            vec![job("/metrics/cadvisor", &settings)]
        }
        "victoria-metrics-k8s-stack" => {
            let settings = json!({
                "scrape_interval": "30s",
                "honor_timestamps": false,
                "metric_relabel_configs": [{"action": "labeldrop", "regex": "uid|id|name"}],
            });
            vec![job("/metrics/cadvisor", &settings), job("/metrics/resource", &settings)]
        }
        _ => {
            let kept = "container_cpu_usage_seconds_total|container_memory_working_set_bytes|machine_memory_bytes";
            let rules = [
                json!({"action": "keep", "source_labels": ["__name__"], "regex": kept}),
                drop(["__name__", "container"], "container_.*;"),
                drop(["__name__", "image"], "container_.*;"),
            ];
            vec![job(
                "/metrics/cadvisor",
                &json!({"scrape_interval": "60s", "metric_relabel_configs": rules}),
            )]
        }
    }
}

struct Pods<'a>(&'a NamespaceInventory);

impl PodFacts for Pods<'_> {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Background
    }

    fn each_run<'a>(&'a self, _: &str, visit: &mut dyn FnMut(&'a str, &'a str, Run)) {
        for (name, pod) in self.0.all_pods() {
            runs_of(pod).for_each(|(container, run)| visit(name, container, run));
        }
    }
}

struct Ledger {
    name: String,
    namespace: &'static str,
    tolerance: f64,
    meters: [Meter; 1],
    reader: MeterReader,
    checkpoint: Checkpoint,
}

/// Holds 200 MiB for 100 s, and then next to nothing for as long in a second life.
fn restarting() -> Value {
    let script = "[ -f /lives/first ] && exec sleep 100; touch /lives/first; \
        dd if=/dev/zero bs=200M count=1 | sleep 100; exit 1";
    let main = container(script, json!({}))
        .with(json!({"volumeMounts": [{"name": "lives", "mountPath": "/lives"}]}));
    let volumes = json!([{"name": "lives", "emptyDir": {}}]);
    pod("p").with(
        json!({"spec": {"restartPolicy": "OnFailure", "containers": [main], "volumes": volumes}}),
    )
}

#[test]
fn every_store_under_every_charts_settings_is_charged_as_the_kernel_counts() {
    let (api, now) = (Api::of_node(), || Timestamp::now().as_millisecond());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let policy: Policy = CapacitySpec::new("F1".parse().unwrap()).policy().unwrap();
    let (mut servers, mut ledgers) = (Vec::new(), Vec::new());
    for store in [Store::Prometheus, Store::VictoriaMetrics] {
        for chart in ["kube-prometheus-stack", "victoria-metrics-k8s-stack", "k8s-monitoring"] {
            let name = format!("{store:?}-{chart}");
            let config = json!({"scrape_configs": scrape_jobs(chart, store)});
            let server = Prometheus::with_config(&scratch(&name), Some(store), &config);
            let client = Arc::new(Client::new(&server.url, Connection::default()).unwrap());
            for (namespace, preset, tolerances) in NAMESPACES {
                let meter = serde_json::from_value(json!({"name": "m", "preset": preset})).unwrap();
                let mut checkpoint = Checkpoint::new(&policy, now());
                checkpoint.metering.set_members(
                    &[(namespace.into(), 0)].into(),
                    |_| None,
                    now(),
                    now(),
                );
                ledgers.push(Ledger {
                    name: format!("{name}, {namespace}"),
                    namespace,
                    tolerance: tolerances[usize::from(chart.starts_with("victoria"))],
                    meters: [Meter::from(&meter)],
                    reader: MeterReader::new(
                        client.clone(),
                        Meter::from(&meter),
                        policy.timepoint,
                        120_000,
                    ),
                    checkpoint,
                });
            }
            servers.push(server);
        }
    }

    NAMESPACES.iter().for_each(|(name, ..)| api.create_namespace(name, json!({})));
    api.create("steady", &frugal("p", 200)).ok();
    api.create("crashing", &burner("p", "100m", 8, 5)).ok();
    api.create("restarted", &restarting()).ok();
    let mut inventories: BTreeMap<&str, NamespaceInventory> = BTreeMap::new();
    let (end, mut next_read): (Millis, Millis) = (now() + 225_000, 0);
    scope(|scope| {
        scope.spawn(|| run_short_pods(&api, "short", 25));
        while ledgers.iter().any(|ledger| ledger.checkpoint.account.closed_until() < end) {
            assert!(now() < end + 300_000, "a ledger stands still");
            sleep(Duration::from_secs(3));
            for (namespace, ..) in NAMESPACES {
                for pod in api.list(&path("Pod", namespace, "")) {
                    let manifest: Manifest = serde_json::from_value(pod).unwrap();
                    let name = manifest.metadata.name.clone();
                    inventories.entry(namespace).or_default().put_pod(
                        &name,
                        manifest.into(),
                        now(),
                    );
                }
            }
            if now() < next_read {
                continue;
            }
            next_read = now() + policy.timepoint;
            for Ledger { name, namespace, meters, reader, checkpoint, .. } in &mut ledgers {
                let closed_until = checkpoint.account.closed_until();
                let (now, past) = (now(), checkpoint.metering.past_to_read("m", 0));
                let members = checkpoint.metering.namespaces();
                let read =
                    runtime.block_on(reader.read_again(past).read(&members, closed_until, now));
                let reading =
                    Reading::new(vec![Ok(read.unwrap()).into()], closed_until, now, &policy);
                let pods = Pods(inventories.entry(namespace).or_default());
                let booked = checkpoint.book(&policy, meters, &reading, pods);
                assert!(booked.anomalies.iter().all(|(_, it)| it.dropped_samples == 0), "{name}");
            }
        }
    });

    let is_off = |ledger: &&Ledger| {
        let used = match ledger.namespace {
            "restarted" => 100.0 * 200.0 / 1024.0,
            namespace => kernel_seconds(&api, namespace).unwrap(),
        };
        let percent = 100.0 * cu_seconds(ledger.checkpoint.account.total_usage()) / used;
        println!("{}: {percent:.1} %", ledger.name);
        (percent - 100.0).abs() > ledger.tolerance
    };
    let off: Vec<&str> = ledgers.iter().filter(is_off).map(|ledger| &*ledger.name).collect();
    assert_eq!(off, [""; 0]);
}
