//! Connections that come while a workload is going to sleep, or waking.

use std::{
    net::SocketAddr,
    thread::{self, sleep},
    time::Duration,
};

use overdraft::api::dehydration::REPORT_PORT;
use serde_json::json;

use crate::support::{
    api::Api,
    http_get,
    process::stdout,
    sleepers::{Sleepers, fetch},
    wait_eq, wait_for, wait_until,
};

/// The signals here never show use, so every workload goes back to sleep as soon as it can.
#[test]
fn thirty_cycles_with_connections_at_random_moments_lose_none() {
    let sleepers = &Sleepers::new(&Api::of_node(), "cycles", json!({}));
    thread::scope(|scope| {
        for seed in 0..10 {
            scope.spawn(move || {
                cycle(sleepers, &format!("web{seed}"), fastrand::Rng::with_seed(seed))
            });
        }
    });
    let woken = |seed| sleepers.api.events("cycles", &format!("web{seed}"), "Rehydrating");
    wait_until("three wakes of each", || (0..10).all(|seed| woken(seed).len() >= 3));
}

/// Three times: connects from a random moment around the zero until the workload is back.
fn cycle(sleepers: &Sleepers, name: &str, mut random: fastrand::Rng) {
    sleepers.add_web(name, 1, "");
    let address = sleepers.address(name);
    for _ in 0..3 {
        wait_until("the next sleep", || {
            sleep(Duration::from_millis(300));
            sleepers.state(name) == "Dehydrated/Idle"
        });
        sleep(Duration::from_millis(random.u64(0..4000)));
        let mut visit = || {
            fetch(address);
            sleep(Duration::from_millis(random.u64(0..400)));
        };
        let sleep_of = || sleepers.record(name)["generation"].take();
        let this_sleep = sleep_of();
        wait_until("the workload to be back", || {
            visit();
            sleep_of() != this_sleep
        });
        // Through the removal of the slice.
        (0..5).for_each(|_| visit());
    }
}

#[test]
fn waking_wins_at_each_step_of_going_to_sleep() {
    let sleepers = &Sleepers::new(&Api::of_node(), "steps", json!({"mode": "Never"}));
    for name in ["diverted", "decided"] {
        sleepers.add_web(name, 1, "");
    }
    // Its pods are ready three seconds before they listen.
    sleepers.add_web("terminating", 1, "sleep 3");
    let refusal = sleepers.refuse_zero("decided");
    sleepers.edit_policy(json!({"mode": "Always"}));
    // Were this connection forgotten, the workload would stay asleep: no other follows.
    let assert_wins = |name: &str, address: SocketAddr, then: Box<dyn FnOnce() + Send>| {
        let pod = fetch(address);
        then();
        wait_until("the sleep to end", || sleepers.record(name)["replicas"].is_null());
        assert_eq!(sleepers.replicas(name), 1);
        pod
    };
    // While pods are up, kube-proxy sends only some connections there.
    let waker = |name: &str| {
        let port = sleepers.record(name)["routes"][0]["wakerPort"].as_u64().unwrap();
        sleepers.waker_address(port.try_into().unwrap())
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the slice", || !sleepers.diversions("diverted").is_empty());
            assert_wins("diverted", waker("diverted"), Box::new(|| {}));
        });
        scope.spawn(|| {
            wait_eq(|| sleepers.state("decided"), "Dehydrated/Idle");
            assert_wins("decided", waker("decided"), Box::new(|| drop(refusal)));
        });
        scope.spawn(|| {
            let old = wait_for("a pod", || sleepers.pods_of("terminating").pop());
            wait_eq(|| sleepers.replicas("terminating"), 0);
            let uid = sleepers.record("terminating")["uid"].as_str().unwrap().to_owned();
            let check = format!("http://{}/check/{uid}", sleepers.waker_address(REPORT_PORT));
            wait_until("the waker to hear that the old pod no longer serves", || {
                http_get(&check).is_some_and(|answer| answer.contains("knows no ready pod"))
            });
            let pod = assert_wins("terminating", waker("terminating"), Box::new(|| {}));
            assert_ne!(old["metadata"]["name"], pod);
            let log = stdout(&mut sleepers.api.kubectl(&["logs", "-n", "steps", &pod]));
            assert_eq!(log.matches("url:/index.html").count(), 1, "{log}");
        });
    });
}
