//! A Prometheus that accepts connections and never answers.

use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{
    api::Api,
    gateway::factory::Factory,
    objects::{self, job, marks, workload},
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

/// Makes Capacities that each ask Prometheus something of their own.
fn ask_many_queries(api: &Api, count: usize) {
    for index in 0..count {
        let meters = json!([{"name": "m", "counter": format!("pending_{index}_total")}]);
        let spec = json!({"sku": "F1", "meters": meters});
        api.create("", &objects::capacity(&format!("pending-{index}"), spec)).ok();
    }
}

/// Work is refused until `seconds` into the hang, and then admitted.
fn assert_throttle_holds_for(seconds: u32) {
    let stack = Stack::start(&format!("hanging-{seconds}"), &[]);
    let throttling = json!({"interactiveRejectionAfter": "10m", "backgroundRejectionAfter": "10m", "whenRefused": "Hold"});
    let tenant = Tenant::on(&stack.api, "hanging", json!({"throttling": throttling}));
    tenant.use_at_once(600 + seconds + 5);
    stack.prometheus.signal("STOP");
    let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let throttle = tenant.status()["throttle"].take();
    let end = time(&throttle["allRejectedUntil"]);
    assert!(time(&throttle["expiresAt"]) + Duration::from_secs(5) < end, "it needs no renewal");
    ask_many_queries(&stack.api, 50);
    wait_until("the label", || marks(&tenant.namespace()).contains(&"throttled".into()));
    tenant.wait_for_webhook();
    assert_eq!(tenant.create(&job("held")).ok()["spec"]["suspend"], true);

    // The forecast moves by a timepoint or two, with how late the last one closed.
    let is_before_end = || Timestamp::now() + Duration::from_secs(2) < end;
    loop {
        let (held, new) =
            (tenant.get("Job", "held"), tenant.create(&workload("Deployment", "new")));
        if !is_before_end() {
            break;
        }
        assert_eq!(held["spec"]["suspend"], true);
        new.refused();
        thread::sleep(Duration::from_millis(250));
    }
    wait_eq(|| tenant.get("Job", "held")["spec"]["suspend"].take(), false);
    wait_eq(|| tenant.condition("MetricsAvailable"), "False/Unreachable");

    stack.prometheus.signal("CONT");
    wait_eq(|| tenant.condition("MetricsAvailable"), "True/Answered");
    assert_eq!(tenant.status()["totalUsageCuSeconds"], 600 + seconds + 5);
}

#[test]
fn a_throttle_is_renewed_and_ends_as_forecast_with_50_queries_pending() {
    assert_throttle_holds_for(60);
}

#[test]
#[ignore = "it takes 11 minutes"]
fn a_throttle_holds_for_ten_minutes_with_50_queries_pending() {
    assert_throttle_holds_for(600);
}

#[test]
fn the_capacities_hanging_queries_do_not_hold_up_a_factorys() {
    static HANGING: AtomicUsize = AtomicUsize::new(0);
    static GIVEN_UP: AtomicUsize = AtomicUsize::new(0);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("--prometheus=http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            thread::spawn(move || {
                let (mut request, mut chunk) = (String::new(), [0; 4096]);
                while let Ok(length @ 1..) = stream.read(&mut chunk) {
                    request += &String::from_utf8_lossy(&chunk[..length]);
                    if request.contains("waiting") {
                        let empty = json!({"status": "success", "data": {"resultType": "vector", "result": []}});
                        return drop(write!(
                            stream,
                            "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{empty}"
                        ));
                    }
                    HANGING.fetch_add(request.contains("query=pending").into(), Relaxed);
                }
                GIVEN_UP.fetch_add(1, Relaxed);
            });
        }
    });
    let stack = Stack::start("starving", &[&url]);
    ask_many_queries(&stack.api, 20);
    wait_until("every turn to be taken", || HANGING.load(Relaxed) >= 8);

    let thresholds = json!({"messages": {"metric": "waiting", "high": 100, "low": 20}});
    let factory =
        Factory::create(&stack.api, "default", "orders", json!({"thresholds": thresholds}));
    factory.wait("MetricsAvailable", "False/NoSeries");
    assert_eq!(GIVEN_UP.load(Relaxed), 0, "the factory waited until a query had timed out");
}
