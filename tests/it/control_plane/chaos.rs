//! No measured CU-second is lost or booked twice, whatever crashes.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use overdraft::engine::amount_of;
use serde_json::json;

use crate::support::{reservations::placed, stack::Stack, tenant::Tenant, wait_eq, wait_until};

const SERIES: &str = r#"chaos_total{namespace="chaos"}"#;

#[test]
fn usage_is_the_same_through_100_kills_and_restarts_of_everything() {
    let stacks = [&Stack::start("chaos", &["--lease-duration=1s"]), Stack::shared()];
    let meters = |gauge: &str| {
        json!([
            {"name": "work", "counter": "chaos_total", "smoothAs": "Interactive"},
            {"name": "steady", "gauge": gauge, "smoothAs": "Interactive"},
            // So cheap that the status' whole numbers do not show it.
            {"name": "reserved", "preset": "CpuRequests", "cuPerUnit": 0.0001},
        ])
    };
    stacks[0].replicas.iter().for_each(|replica| replica.set_clock("+0"));
    // Half load, with windows so short that a few seconds booked twice or at once would throttle.
    let spec = json!({
        "sku": "F2",
        "meters": meters("sum(("),
        "smoothing": {"interactiveMin": "5s", "interactiveMax": "64s"},
        "throttling": {"interactiveDelayAfter": "10s"},
    });
    let [disturbed, undisturbed] =
        stacks.map(|stack| Tenant::on(&stack.api, "chaos", spec.clone()));
    // The second meter uses 15 CU-seconds in the next minute. It has failed since it was made.
    let from = jiff::Timestamp::now().as_second() + 1;
    let steady = format!(
        r#"label_replace(vector(0.25), "namespace", "chaos", "", "") and on () vector(time()) > {from} <= {}"#,
        from + 60
    );
    undisturbed.edit(json!({"meters": meters(&steady)}));
    stacks.iter().for_each(|stack| stack.start_counter(SERIES));
    let started = Instant::now();
    stacks
        .iter()
        .for_each(|stack| stack.exporter.follow(SERIES, move || started.elapsed().as_secs_f64()));

    let (stack, mut random) = (stacks[0], fastrand::Rng::with_seed(2027));
    wait_until("a bookmark", || !disturbed.checkpoint().bookmarks.is_empty());
    let mut core_seconds = 0.0;
    for kill in 0..100 {
        let leader = stack.leader();
        // A new leader reads and writes at once, so early moments are the ones that matter most.
        sleep(Duration::from_secs_f64(random.f64().powi(3)));
        leader.start();
        let pod = format!("pod-{}", kill / 10);
        match kill % 10 {
            0 => drop(disturbed.create(&placed(&pod, json!({"cpu": 1}))).ok()),
            // These are booked before the API server restarts and forgets their deletion.
            7 if kill < 38 => core_seconds += disturbed.finish(&pod),
            7 => core_seconds += (disturbed.exit(&pod) - disturbed.bound_at(&pod)) as f64,
            _ => {}
        }
        match kill {
            20 | 70 => stack.prometheus.stop(),
            26 | 74 => stack.prometheus.restart(),
            38 => {
                wait_until("the ledger to go on without it", || is_one_meter_behind(&disturbed));
                disturbed.wait_for_timepoints(1);
                disturbed.edit(json!({"meters": meters(&steady)}));
            }
            55 => stack.replicas.iter().for_each(|replica| replica.set_clock("+2h")),
            65 => stack.replicas.iter().for_each(|replica| replica.set_clock("+0")),
            45 => {
                stack.control_plane.kill_api_server();
                stack.control_plane.start_api_server();
            }
            _ => {}
        }
        assert_eq!(disturbed.status()["stage"], "NotOverloaded", "after kill {kill}");
    }

    let total = started.elapsed().as_secs() + 1;
    stacks.iter().for_each(|stack| stack.exporter.set(SERIES, total as f64));
    let total = total + 15;
    for tenant in [&disturbed, &undisturbed] {
        wait_eq(|| tenant.status()["totalUsageCuSeconds"].as_u64().unwrap().min(total), total);
        tenant.wait_for_timepoints(2);
        assert_eq!(tenant.status()["totalUsageCuSeconds"], total);
    }
    let exact = |tenant: &Tenant| tenant.checkpoint().account.total_usage();
    assert_eq!(exact(&disturbed), exact(&undisturbed) + amount_of(core_seconds * 0.0001));
    assert_eq!(disturbed.events("StageChanged"), [""; 0]);
    assert!(stack.replicas.iter().any(|replica| replica.has_been_ahead()));
}

fn is_one_meter_behind(tenant: &Tenant) -> bool {
    let checkpoint = tenant.checkpoint();
    let closed_until = checkpoint.account.closed_until();
    checkpoint.metering.booked_until("steady", closed_until) < closed_until
}
