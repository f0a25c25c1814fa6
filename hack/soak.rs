//! `make soak`: 30 minutes of churn, killed replicas and restarts of Prometheus. Memory must stay
//! flat, and nothing may be left restrained.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;
use support::{
    api::path,
    bench::{memory_mib, percentile},
    objects::{With, is_gated, job, marks, typical_pod, workload},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

const MINUTES: u64 = 30;
/// Deleted pods are remembered for less than this, so memory has levelled off by then.
const WARM_UP_MINUTES: usize = 10;
const KINDS: [&str; 3] = ["Pod", "Job", "Deployment"];

fn main() {
    let stack = Stack::start("soak", &["--lease-duration=4s"]);
    let started = Instant::now();
    let is_over = || started.elapsed() >= Duration::from_secs(60 * MINUTES);
    let memory = std::thread::scope(|scope| {
        for seed in 0..4 {
            let stack = &stack;
            scope.spawn(move || churn(stack, seed, is_over));
        }
        (0..MINUTES).map(|minute| disturb_for_a_minute(&stack, minute)).collect::<Vec<_>>()
    });

    let [early, late] = [&memory[WARM_UP_MINUTES..][..5], &memory[memory.len() - 5..]]
        .map(|it| percentile(it.to_vec(), 50));
    println!(
        "private memory of the replica that was never killed: {early:.1} MiB after warming up, {late:.1} MiB at the end"
    );
    assert!(late <= early * 1.1, "memory grew");
    let refusals =
        path("ConfigMap", "overdraft", "") + "?labelSelector=overdraft.dev/record=refusals";
    wait_eq(|| stack.api.list(&refusals).len(), 0);
    println!("nothing is left restrained");
}

/// Replica 1 is killed; replica 0 only loses the lease, so that its memory tells of the whole run.
fn disturb_for_a_minute(stack: &Stack, minute: u64) -> f64 {
    let started = Instant::now();
    match minute % 4 {
        0 => {
            stack.replicas[0].signal("STOP");
            sleep(Duration::from_secs(6));
            stack.replicas[0].signal("CONT");
        }
        2 => {
            stack.prometheus.stop();
            sleep(Duration::from_secs(15));
            stack.prometheus.restart();
        }
        _ => stack.replicas[1].start(),
    }
    sleep(Duration::from_secs(60).saturating_sub(started.elapsed()));
    // Not the mapped code, which the kernel may drop at any time.
    let memory = memory_mib(stack.replicas[0].id(), "RssAnon");
    println!("minute {}: {memory:.1} MiB", minute + 1);
    memory
}

/// One tenant after another bursts through the stages while it makes and deletes work, and leaves.
fn churn(stack: &Stack, seed: u64, is_over: impl Fn() -> bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    for generation in (0..).take_while(|_| !is_over()) {
        let name = format!("soak-{seed}-{generation}");
        let spec = json!({
            "meters": [{"name": "work", "counter": "soak_total", "smoothAs": "Interactive"}],
            "throttling": {"interactiveDelayAfter": "10s", "interactiveRejectionAfter": "30s", "backgroundRejectionAfter": "60s", "whenRefused": "Hold"},
        });
        let (tenant, series) =
            (Tenant::on(&stack.api, &name, spec), format!("soak_total{{namespace=\"{name}\"}}"));
        for step in 0..150 {
            if step % 25 == 0 {
                stack.exporter.rise(&series, random.f64() * 5.0);
            }
            let (kind, name) = (KINDS[random.usize(..3)], format!("work-{}", random.u8(..15)));
            let object = match kind {
                "Pod" => typical_pod(&name),
                "Job" => job(&name),
                _ => workload(kind, &name).with(json!({"spec": {"replicas": 2}})),
            };
            let reply = if random.u8(..3) == 0 {
                tenant.api.delete(&tenant.path(kind, &name))
            } else {
                tenant.create(&object)
            };
            assert!([200, 201, 403, 404, 409].contains(&reply.code), "{reply:?}");
            sleep(Duration::from_millis(400));
        }
        stack.exporter.remove(&series);
        tenant.api.delete(&path("Capacity", "", &name)).ok();
        wait_until("every restraint to go", || {
            let mut objects = KINDS
                .iter()
                .flat_map(|kind| tenant.api.list(&tenant.path(kind, "")))
                .chain([tenant.namespace()]);
            objects
                .all(|it| marks(&it).is_empty() && !is_gated(&it) && it["spec"]["suspend"] != true)
        });
    }
}
