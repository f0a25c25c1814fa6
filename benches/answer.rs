//! Reading one made-up answer of cAdvisor's and closing a timepoint from it, for 100 Capacities.
//! Each size runs in a process of its own, so that its memory can be told.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpListener,
    process::Command,
    sync::Arc,
};

use overdraft::{
    api::capacity::CapacitySpec,
    capacity::Checkpoint,
    engine::{Millis, Smoothing},
    metering::{Meter, MeterReader, PodFacts, Reading},
    prometheus::{Client, Connection},
};
use serde_json::json;
use support::{
    bench::{cpu_time, memory_mib, row},
    objects::cadvisor_labels,
    process::stdout,
};

const START: Millis = 1_800_000_000_000;
const NOW: Millis = START + 50_000;
const CAPACITIES: usize = 100;
const PODS_IN_A_NAMESPACE: usize = 10;

struct Unknown;

impl PodFacts for Unknown {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Background
    }
}

/// The last 150 s of each series, scraped every 15 s, as the operator asks for them.
fn answer(pods: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let series = (0..pods).map(|pod| {
        let mut labels = cadvisor_labels(
            &format!("team-{}", pod / PODS_IN_A_NAMESPACE),
            &format!("backend-7d4b9c6f5d-{pod:05}"),
            &mut random,
        );
        let target = [
            ("__name__", "container_cpu_usage_seconds_total"),
            ("instance", "10.0.0.1:10250"),
            ("job", "kubelet"),
        ];
        labels.extend(target.map(|(name, value)| (name, value.into())));
        let (first, value) = (NOW - 150_000 + random.i64(1..15_000), random.f64() * 1e5);
        let samples: Vec<_> = (0..10)
            .map(|index| {
                json!([
                    (first + index * 15_000) as f64 / 1000.0,
                    format!("{:.6}", value + index as f64)
                ])
            })
            .collect();
        json!({"metric": BTreeMap::from_iter(labels), "values": samples}).to_string()
    });
    format!(
        r#"{{"status":"success","data":{{"resultType":"matrix","result":[{}]}}}}"#,
        series.collect::<Vec<_>>().join(",")
    )
}

fn serve(body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 65_536]);
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    url
}

fn measure(url: &str, pods: usize) {
    overdraft::runtime::install_tls_provider();
    let spec = CapacitySpec::new("F64".parse().unwrap());
    let (policy, meters) = (spec.policy().unwrap(), [Meter::from(&spec.meters[0])]);
    let client = Arc::new(Client::new(url, Connection::default()).unwrap());
    let close = async |capacity: usize| {
        let namespaces = (capacity..pods / PODS_IN_A_NAMESPACE).step_by(CAPACITIES);
        let mut checkpoint = Checkpoint::new(&policy, START);
        checkpoint.metering.set_members(
            &namespaces.map(|index| (format!("team-{index}"), 0)).collect(),
            |_| None,
            START,
            START,
        );
        let mut reader =
            MeterReader::new(client.clone(), meters[0].clone(), policy.timepoint, 120_000);
        let read = reader.read(&checkpoint.metering.namespaces(), START, NOW).await;
        let reading = Reading::new(vec![read.into()], START, NOW, &policy);
        assert_eq!(checkpoint.book(&policy, &meters, &reading, Unknown).timepoints, 1);
        assert!(checkpoint.account.total_usage() > 0);
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let round = || runtime.block_on(futures::future::join_all((0..CAPACITIES).map(&close)));
    round();
    let (pid, rounds) = (std::process::id(), (300_000 / pods).min(100) as u32);
    let before = cpu_time(pid);
    (0..rounds).for_each(|_| drop(round()));
    print!(
        "{:.0} ms of CPU, {:.0} MiB",
        (cpu_time(pid) - before).as_secs_f64() * 1000.0 / f64::from(rounds),
        memory_mib(pid, "VmHWM")
    );
}

fn main() {
    if let [_, url, pods] = &std::env::args().collect::<Vec<_>>()[..] {
        return measure(url, pods.parse().unwrap());
    }
    for (pods, target) in [(1000, ""), (10_000, "50 ms"), (150_000, "no faster than the input")] {
        let body = answer(pods);
        let measure = format!(
            "Closing a timepoint from a made-up answer of {pods} pods ({:.1} MiB)",
            body.len() as f64 / 1_048_576.0
        );
        let figures = stdout(
            Command::new(std::env::current_exe().unwrap()).args([serve(body), pods.to_string()]),
        );
        row(measure, figures, "", target);
    }
}
