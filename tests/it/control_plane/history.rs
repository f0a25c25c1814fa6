//! Days of usage in a real Prometheus, metered as the operator would, on a clock that the test moves.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    process::Command,
    sync::{Arc, LazyLock},
};

use overdraft::{
    api::capacity::CapacitySpec,
    capacity::Checkpoint,
    engine::{Millis, Policy, Smoothing, Stage, cu_seconds, timestamp},
    metering::{Meter, MeterReader, PodFacts, Reading, Run},
    prometheus::{Client, Connection},
};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::support::{
    assert_contains,
    exporter::Exporter,
    objects::capacity,
    process::{overdraft, scratch, stderr, stdout},
    prometheus::Prometheus,
    wait_eq,
};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;
const GIB: f64 = (1 << 30) as f64;

static START: LazyLock<Millis> =
    LazyLock::new(|| jiff::Timestamp::now().as_millisecond() / HOUR * HOUR - 5 * DAY);

/// The samples of one minute. kube-state-metrics' series are as its documentation gives them.
fn samples(time: Millis) -> Vec<(String, f64)> {
    let seconds = (time / 1000) as f64;
    let mut samples = vec![(r#"slots{namespace="a"}"#.to_owned(), 2.0)];
    if !(HOUR + 1..HOUR + 3 * DAY).contains(&time) {
        samples.push((r#"gappy_total{namespace="a"}"#.into(), seconds));
    }
    if time > 2 * HOUR {
        return samples;
    }
    for job in ["one", "two"] {
        let mut add = |name: &str, labels: &str, value| {
            samples.push((format!(r#"{name}{{namespace="a",job="{job}",{labels}}}"#), value))
        };
        add("twice_total", "", seconds);
        add("clustered_total", r#"cluster="ours""#, seconds);
        add("clustered_total", r#"cluster="theirs""#, 100.0 * seconds);
        for (container, share) in [("main", 3.0), ("sidecar", 1.0), ("", 4.0), ("POD", 0.5)] {
            let labels = format!(
                r#"pod="p",container="{container}",id="/p/{container}",node="as-{job}-calls-it""#
            );
            add("container_cpu_usage_seconds_total", &labels, share * seconds);
            add("container_memory_working_set_bytes", &labels, share * GIB / 2.0);
        }
        for (container, is_running) in [("proxy", true), ("migration", false)] {
            let labels = format!(r#"pod="running",uid="u",container="{container}""#);
            add("kube_pod_init_container_status_running", &labels, f64::from(is_running));
            add(
                "kube_pod_init_container_resource_requests",
                &format!(r#"{labels},node="n",resource="cpu",unit="core""#),
                0.25,
            );
        }
        for (pod, node, current) in [
            ("running", "n", "Running"),
            ("done", "n", "Succeeded"),
            ("unscheduled", "", "Pending"),
        ] {
            for (resource, unit, value) in [
                ("cpu", "core", 1.5),
                ("memory", "byte", 3.0 * GIB),
                ("nvidia_com_gpu", "integer", 2.0),
            ] {
                let labels = format!(
                    r#"pod="{pod}",uid="u",container="c",node="{node}",resource="{resource}",unit="{unit}""#
                );
                add("kube_pod_container_resource_requests", &labels, value);
            }
            for phase in ["Pending", "Running", "Succeeded", "Failed", "Unknown"] {
                add(
                    "kube_pod_status_phase",
                    &format!(r#"pod="{pod}",uid="u",phase="{phase}""#),
                    f64::from(phase == current),
                );
            }
        }
    }
    // As kube-state-metrics is scraped without `honor_labels`.
    let exporter = r#"namespace="monitoring",pod="kube-state-metrics",container="exporter""#;
    for (resource, value) in
        [("nvidia_com_mig_3g_40gb", 7.0), ("nvidia_com_gpu_shared", 2.0), ("google_com_tpu", 4.0)]
    {
        let own = r#"exported_namespace="b",exported_pod="p",exported_container="c",node="sliced""#;
        let labels = format!(r#"{exporter},{own},resource="{resource}""#);
        samples.push((format!("kube_pod_container_resource_requests{{{labels}}}"), value));
    }
    let node = r#"node="sliced",label_nvidia_com_gpu_replicas="4",label_pool_name="tpu""#;
    samples.push((format!("kube_node_labels{{{exporter},{node}}}"), 1.0));
    samples
}

static PROMETHEUS: LazyLock<Prometheus> = LazyLock::new(|| {
    let lines = (0..=4 * DAY + HOUR).step_by(MINUTE as usize).flat_map(|time| {
        samples(time)
            .into_iter()
            .map(move |(series, value)| format!("{series} {value} {}\n", *START + time))
    });
    let prometheus = Prometheus::start(
        &scratch("history"),
        &[Exporter::with_history(lines.collect()).address],
        "10s",
    );
    // VictoriaMetrics shows a large scrape part by part, and each part has some of `slots`.
    let minutes = ((4 * DAY + HOUR) / MINUTE + 1) as f64;
    wait_eq(|| prometheus.value("count_over_time(slots[6d])"), Some(minutes));
    prometheus
});

/// Knows only the run of one container, if that.
#[derive(Clone, Copy)]
struct Known(Option<Run>);

impl PodFacts for Known {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Interactive
    }

    fn each_run<'a>(&'a self, _: &str, visit: &mut dyn FnMut(&'a str, &'a str, Run)) {
        self.0.into_iter().for_each(|run| visit("p", "main", run));
    }
}

/// An F2 with one meter.
struct Metered {
    policy: Policy,
    meters: [Meter; 1],
    reader: MeterReader,
    checkpoint: Checkpoint,
    gravest: Stage,
    runtime: Runtime,
}

impl Metered {
    fn new(meter: Value, client: Client, start: Millis) -> Self {
        let spec: CapacitySpec =
            serde_json::from_value(json!({"sku": "F2", "meters": [meter]})).unwrap();
        let policy = spec.policy().unwrap();
        let mut checkpoint = Checkpoint::new(&policy, start);
        checkpoint.metering.set_members(&BTreeMap::from([("a".into(), 0)]), |_| None, start, start);
        Self {
            meters: [Meter::from(&spec.meters[0])],
            reader: MeterReader::new(
                Arc::new(client),
                Meter::from(&spec.meters[0]),
                policy.timepoint,
                2 * MINUTE,
            ),
            gravest: Stage::NotOverloaded,
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
            policy,
            checkpoint,
        }
    }

    /// Returns the reason of the fault, if there is one.
    fn catch_up(&mut self, now: Millis, pods: Known) -> Option<&'static str> {
        let Self { policy, meters, reader, checkpoint, gravest, runtime } = self;
        loop {
            let closed_until = checkpoint.account.closed_until();
            let read =
                runtime.block_on(reader.read(&checkpoint.metering.namespaces(), closed_until, now));
            let reading = Reading::new(vec![Ok(read.unwrap()).into()], closed_until, now, policy);
            let booked = checkpoint.book(policy, meters, &reading, pods);
            *gravest = checkpoint.account.stage(policy).max(*gravest);
            if !booked.is_behind {
                return booked.faults.first().map(|fault| fault.error.reason());
            }
        }
    }
}

/// Meters from the start of the history, catching up at each of `reads`. Also returns the gravest
/// stage.
fn closed(
    meter: Value,
    connection: Connection,
    reads: impl IntoIterator<Item = Millis>,
) -> (Checkpoint, Stage) {
    let mut metered =
        Metered::new(meter, Client::new(&PROMETHEUS.url, connection).unwrap(), *START);
    for now in reads {
        metered.catch_up(*START + now, Known(None));
    }
    (metered.checkpoint, metered.gravest)
}

/// The CU that were used on average, and the gravest stage.
fn meter(
    meter: Value,
    connection: Connection,
    reads: impl IntoIterator<Item = Millis>,
) -> (f64, Stage) {
    let (checkpoint, gravest) = closed(meter, connection, reads);
    let seconds = (checkpoint.account.closed_until() - *START) / 1000;
    assert!(seconds >= 3600, "only {seconds} s were closed");
    (cu_seconds(checkpoint.account.total_usage()) / seconds as f64, gravest)
}

#[test]
fn a_three_day_gap_at_half_load_is_charged_in_full_and_throttles_nothing() {
    let gappy = || json!({"name": "m", "counter": "gappy_total"});
    let (gap_ends, end) = (3 * DAY + HOUR, 3 * DAY + 2 * HOUR);
    let after_the_gap = || (gap_ends..=end).step_by(MINUTE as usize);
    let caught_up_afterwards =
        meter(gappy(), Connection::default(), [HOUR].into_iter().chain(after_the_gap()));
    assert_eq!(caught_up_afterwards, (1.0, Stage::NotOverloaded));

    let through_the_gap = (HOUR..gap_ends).step_by(HOUR as usize).chain([gap_ends - MINUTE]);
    let closed_meanwhile =
        meter(gappy(), Connection::default(), through_the_gap.chain(after_the_gap()));
    assert_eq!(closed_meanwhile, (1.0, Stage::NotOverloaded));
}

#[test]
fn a_gap_that_a_stalled_remote_write_fills_in_is_read_again() {
    let start = jiff::Timestamp::now().as_millisecond() / MINUTE * MINUTE - 45 * MINUTE;
    let series = r#"container_memory_working_set_bytes{namespace="a",pod="p",container="main"}"#;
    let lines = |minutes: RangeInclusive<Millis>| -> String {
        minutes.map(|minute| format!("{series} {GIB} {}\n", start + minute * MINUTE)).collect()
    };
    let exporter = Exporter::with_history(lines(0..=2));
    let prometheus = Prometheus::start(&scratch("backfill"), &[exporter.address], "500ms");
    let samples = || prometheus.value(&format!("count_over_time({series}[1h])"));
    let client = Client::new(&prometheus.url, Connection::default()).unwrap();
    let mut metered = Metered::new(json!({"name": "m", "preset": "MemoryUsage"}), client, start);
    let running = Known(Some(Run { started: start - HOUR, ..Run::default() }));

    wait_eq(samples, Some(3.0));
    assert_eq!(metered.catch_up(start + 39 * MINUTE, running), Some("NoSeries"));
    exporter.backfill(&lines(3..=40));
    wait_eq(samples, Some(41.0));
    assert_eq!(metered.catch_up(start + 40 * MINUTE, running), None);
    assert_eq!(cu_seconds(metered.checkpoint.account.total_usage()), 2400.0);
}

#[test]
fn an_outage_of_23_000_steps_is_caught_up_with_no_gap_or_overlap() {
    assert_eq!(
        meter(json!({"name": "m", "gauge": "slots"}), Connection::default(), [4 * DAY]).0,
        2.0
    );
}

#[test]
fn a_preset_of_usage_charges_each_container_once_though_it_is_scraped_twice() {
    let cases = [("CpuUsage", 4.0), ("MemoryUsage", 2.0)];
    for (preset, expected) in cases {
        assert_eq!(
            meter(json!({"name": "m", "preset": preset}), Connection::default(), [HOUR]).0,
            expected,
            "{preset}"
        );
        let labels = vec![("namespace".to_owned(), "a".to_owned())];
        let confined = meter(
            json!({"name": "m", "preset": preset}),
            Connection { labels, ..Connection::default() },
            [HOUR],
        );
        assert_eq!(confined.0, expected, "{preset}, confined");
    }
    assert_eq!(
        meter(
            json!({"name": "m", "counter": "twice_total", "cuPerUnit": 0.25}),
            Connection::default(),
            [HOUR]
        )
        .0,
        0.25
    );
}

#[test]
fn simulate_reads_reservations_from_kube_state_metrics_or_says_that_it_cannot() {
    let manifest = scratch("reservations").join("capacity.json");
    let simulate = |meters: Value, from: Millis| {
        let spec = json!({"sku": "F64", "meters": meters});
        std::fs::write(&manifest, capacity("past", spec).to_string()).unwrap();
        let [from, until] = [from, from + HOUR].map(|time| timestamp(*START + time).to_string());
        let mut command = Command::new(overdraft());
        command
            .env("NO_PROXY", "*")
            .args(["simulate", "-o", "json", "--from", &from, "--until", &until]);
        command.args(["--prometheus", &PROMETHEUS.url, "--capacity"]).arg(&manifest);
        command
    };
    let units = |meters| {
        let summary: Value = serde_json::from_str(&stdout(&mut simulate(meters, 0))).unwrap();
        let of = |it: &Value| {
            let units = it["usageCuSeconds"].as_f64().unwrap() / 3600.0;
            format!("{} {units}", it["name"].as_str().unwrap())
        };
        summary["workspaces"].as_array().unwrap().iter().map(of).collect::<Vec<_>>()
    };
    let preset = |preset| json!([{"name": "m", "preset": preset}]);
    assert_eq!(units(preset("CpuRequests")), ["a 1.75"]);
    assert_eq!(units(preset("MemoryRequests")), ["a 3"]);
    assert_eq!(units(preset("GpuRequests")), ["b 3.5", "a 2"]);
    let tpus = |key: &str| {
        json!([
            {"name": "pool", "resource": "google.com/tpu", "nodeSelector": {key: "tpu"}, "cuPerUnit": 10},
            {"name": "rest", "resource": "google.com/tpu"},
        ])
    };
    assert_eq!(units(tpus("poolName")), ["b 40"]);
    assert_contains(&stdout(&mut simulate(tpus("unlisted"), 0)), "--metric-labels-allowlist");

    let after_its_end = stderr(&mut simulate(preset("GpuRequests"), DAY), 2);
    assert_contains(&after_its_end, "comes from kube-state-metrics, and Prometheus has none");
    let mixed =
        json!([{"name": "m", "preset": "GpuRequests"}, {"name": "slots", "gauge": "slots"}]);
    assert_contains(&stdout(&mut simulate(mixed, DAY)), "has no series for 100 % of the period");
}

#[test]
fn a_gauge_waits_for_samples_that_have_not_come_yet() {
    // Its last sample is at two hours. Until `settle` has passed, nothing is closed on that value.
    let gauge = json!({"name": "m", "gauge": "twice_total >= bool 0"});
    let (checkpoint, _) = closed(gauge, Connection::default(), [2 * HOUR + MINUTE]);
    assert_eq!(checkpoint.account.closed_until() - *START, 2 * HOUR);
}

#[test]
fn extra_labels_leave_out_other_clusters() {
    let ours =
        || Connection { labels: vec![("cluster".into(), "ours".into())], ..Connection::default() };
    assert_eq!(meter(json!({"name": "m", "counter": "clustered_total"}), ours(), [HOUR]).0, 1.0);
    let gauge = json!({"name": "m", "gauge": "sum by (namespace) (clustered_total{job=\"one\"} >= bool 0)"});
    assert_eq!(meter(gauge, ours(), [HOUR]).0, 1.0);
}

#[test]
fn a_burst_of_70_000_series_is_charged_and_stops_nothing() {
    let start = jiff::Timestamp::now().as_millisecond() / MINUTE * MINUTE - 30 * MINUTE;
    let line = |id: u32, value: f64, time| {
        format!("burst_total{{namespace=\"a\",id=\"{id}\"}} {value} {time}\n")
    };
    let steady = (0..=20).map(|minute| line(0, minute as f64, start + minute * MINUTE));
    let burst = [0, 1].map(|rise| {
        (1..=70_000)
            .map(move |id| line(id, f64::from(id + rise), start + Millis::from(rise) * 30_000))
    });
    let exporter = Exporter::with_history(steady.chain(burst.into_iter().flatten()).collect());
    let prometheus = Prometheus::start(&scratch("burst"), &[exporter.address], "10s");
    wait_eq(|| prometheus.value("count(count_over_time(burst_total[1h]))"), Some(70_001.0));

    let client = Client::new(&prometheus.url, Connection::default()).unwrap();
    let mut metered = Metered::new(json!({"name": "m", "counter": "burst_total"}), client, start);
    for minute in [3, 20] {
        assert_eq!(metered.catch_up(start + minute * MINUTE, Known(None)), None);
        metered.checkpoint =
            Checkpoint::decode(&metered.checkpoint.encode("a").unwrap().0).unwrap();
    }
    assert_eq!(cu_seconds(metered.checkpoint.account.total_usage()), 70_020.0);
}
