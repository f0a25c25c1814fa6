use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::capacity::CapacitySpec,
    engine::{Account, Millis, Smoothing, cu_seconds},
    metering::{
        Batch, Meter, MeterReading, MeterState, Metering, PodFacts, Reading,
        reserved::{Unwatched, Watched},
    },
    prometheus::Error,
    workload::{
        Claims, Device, Inventory, Nodes,
        fixtures::{at, manifest, merged, parse},
    },
};

fn time(second: i64) -> Millis {
    at(second).as_millisecond()
}

/// One namespace, whose pods are all bound at 0.5 s.
#[derive(Default)]
struct Cluster {
    inventory: Inventory,
    nodes: Option<Nodes>,
    claims: Claims,
}

impl PodFacts for Cluster {
    fn smoothing(&self, _: &str, _: &str) -> Smoothing {
        Smoothing::Background
    }

    fn watched(&self) -> Option<Watched<'_>> {
        let (inventory, nodes, claims) = (&self.inventory, self.nodes.as_ref(), Some(&self.claims));
        Some(Watched { inventory, nodes, claims, deletions_seen_since: Some(0) })
    }
}

#[derive(Default)]
struct Outcome {
    /// CU-seconds, by meter and pod.
    charged: BTreeMap<String, f64>,
    closed_until: Millis,
    problems: Vec<String>,
}

impl Cluster {
    fn put(&mut self, name: &str, requests: Value, more: Value, second: i64) {
        let spec = json!({"nodeName": "n", "containers": [{"resources": {"requests": requests}}]});
        let pod = manifest(name, json!({"spec": merged(spec, more)}));
        self.inventory.get_mut("a").put_pod(name, pod.into(), time(second));
    }

    fn delete(&mut self, name: &str, second: i64) {
        self.inventory.get_mut("a").remove_pod(name, time(second));
    }

    /// Books what follows second `from`, as of second `now`.
    fn book(&self, meters: Value, mut metering: Metering, from: i64, now: i64) -> Outcome {
        let spec: CapacitySpec = parse(json!({"sku": "F2", "meters": meters}));
        let (policy, meters) =
            (spec.policy().unwrap(), Vec::from_iter(spec.meters.iter().map(Meter::from)));
        let mut account = Account::new(&policy, time(from));
        metering.set_members(&[("a".into(), 0)].into(), |_| None, time(0), time(0));
        let unasked = meters.iter().map(|_| MeterReading::NotAsked).collect();
        let unwatched =
            Some(Unwatched { asked: time(0)..time(now), recorded: Err(Error::Overdue) });
        let reading =
            Reading { unwatched, ..Reading::new(unasked, time(from), time(now), &policy) };
        let (mut batch, mut outcome) =
            (Batch::new(&meters, &reading, &mut metering, self), Outcome::default());
        while let Some(_closed) = batch.close_next(&mut account, &policy, |usage| {
            let key = format!("{} {}", usage.meter, usage.pod);
            *outcome.charged.entry(key).or_default() += cu_seconds(usage.amount);
        }) {}
        outcome.closed_until = account.closed_until();
        outcome.problems.extend(batch.faults().iter().map(ToString::to_string));
        for (_, found) in batch.finish(outcome.closed_until) {
            outcome.problems.extend(found.gaps.iter().map(ToString::to_string));
            outcome.problems.extend(found.unwatched.and_then(|it| it.missed_because));
        }
        outcome
    }

    fn book_a_minute(&self, meters: Value) -> Outcome {
        self.book(meters, Metering::default(), 0, 80)
    }
}

fn cpu() -> Value {
    json!([{"name": "cpu", "preset": "CpuRequests"}])
}

#[test]
fn each_size_is_charged_for_its_own_time() {
    let mut cluster = Cluster::default();
    for (cores, second) in [(2, 0), (4, 10), (4, 15), (1, 40)] {
        cluster.put("p", json!({"cpu": cores}), json!({}), second);
    }
    cluster.delete("p", 50);
    assert_eq!(cluster.book_a_minute(cpu()).charged["cpu p"], 2.0 * 9.5 + 4.0 * 30.0 + 10.0);
}

#[test]
fn a_timepoint_waits_for_the_kubelet_to_report_exits() {
    let closed_at = |now| Cluster::default().book(cpu(), Metering::default(), 0, now).closed_until;
    assert_eq!([35, 36].map(closed_at), [time(0), time(30)]);
}

#[test]
fn a_checkpoint_that_was_metered_from_prometheus_goes_on_where_it_stopped() {
    let mut cluster = Cluster::default();
    cluster.put("p", json!({"cpu": 1}), json!({}), 0);
    let expression = "sum by (namespace, pod) (kube_pod_container_resource_requests)".into();
    let meters = [("cpu".into(), MeterState { expression, ..MeterState::default() })].into();
    let outcome = cluster.book(cpu(), Metering { meters, ..Metering::default() }, 30, 100);
    assert_eq!((outcome.charged["cpu p"], outcome.closed_until), (60.0, time(90)));
}

#[test]
fn a_shared_claim_is_charged_to_one_pod_at_a_time_while_it_is_allocated() {
    let mut cluster = Cluster::default();
    let device = Device { class: "fpga.io".into(), driver: "fpga.io".into(), name: "a".into() };
    cluster.claims.put("a", "shared", vec![device], time(0));
    for pod in ["first", "second"] {
        cluster.put(
            pod,
            json!({}),
            json!({"resourceClaims": [{"resourceClaimName": "shared"}]}),
            0,
        );
    }
    cluster.delete("first", 20);
    cluster.claims.put("a", "shared", Vec::new(), time(45));
    let charged = cluster.book_a_minute(json!([{"name": "m", "deviceClass": "fpga.io"}])).charged;
    assert_eq!(charged, [("m first".into(), 19.5), ("m second".into(), 25.0)].into());
}

#[test]
fn only_a_capacity_that_meters_devices_is_told_of_those_that_it_does_not() {
    let mut cluster = Cluster { nodes: Some(Nodes::default()), ..Cluster::default() };
    cluster.put("p", json!({"a.io/card": 1, "nvidia.com/gpu": 1, "rdma/hca": 1}), json!({}), 0);
    assert_eq!(cluster.book_a_minute(cpu()).problems, [""; 0]);
    let elsewhere = json!([{"name": "m", "resource": "a.io/card", "nodeSelector": {"a": "b"}}]);
    let problems = cluster.book_a_minute(elsewhere).problems;
    assert!(problems[0].contains("hold a.io/card, nvidia.com/gpu, which"), "{problems:?}");
}

#[test]
fn a_meter_whose_nodes_cannot_be_listed_waits_and_then_says_so() {
    let gpus = || json!([{"name": "gpu", "preset": "GpuRequests"}]);
    assert_eq!(Cluster::default().book_a_minute(gpus()).problems, [""; 0]);
    let later = Cluster::default().book(gpus(), Metering::default(), 0, 200);
    assert_eq!(later.closed_until, time(0));
    assert!(later.problems[0].contains("cannot list nodes"), "{:?}", later.problems);
}

#[test]
fn more_deleted_pods_than_can_be_remembered_are_reported_unless_they_were_booked() {
    let mut cluster = Cluster::default();
    for index in 0..6000 {
        cluster.put(&index.to_string(), json!({"cpu": 1}), json!({}), 0);
        cluster.delete(&index.to_string(), 1 + index / 100);
    }
    assert_eq!(cluster.book_a_minute(cpu()).problems, [Error::Overdue.to_string()]);
    let later = cluster.book(cpu(), Metering::default(), 30, 80);
    assert_eq!((later.charged.len(), later.problems.len()), (3000, 0));
}
