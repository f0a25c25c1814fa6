//! Requests as operations of a throttled Capacity.

use serde_json::json;

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, assert_takes_at_least, in_seconds, throttled,
        web::{Client, Web, request},
    },
    objects::With,
    wait_eq,
};

#[test]
fn each_class_meets_each_stage_as_the_table_says() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let mut client = Client::new(gateway.port);
    for (class, row) in [
        ("Interactive", ["waits", "refused", "refused"]),
        ("Realtime", ["runs", "refused", "refused"]),
        ("Background", ["runs", "runs", "refused"]),
        ("Stream", ["slowed", "slowed", "slowed"]),
        ("Critical", ["runs", "runs", "runs"]),
    ] {
        let met = ["interactiveDelayUntil", "interactiveRejectedUntil", "allRejectedUntil"].map(
            |stage| {
                gateway.configure(throttled(class, stage, json!({})));
                let delayed = gateway.metric("delayed_requests_total", &[]);
                match client.post(&[], "") {
                    429 => "refused",
                    200 if gateway.metric("delayed_requests_total", &[]) > delayed => "waits",
                    200 if gateway.metric("limit", &[]) == 1000.0 => "slowed",
                    200 => "runs",
                    status => panic!("{status}"),
                }
            },
        );
        assert_eq!(met, row, "{class}");
    }
    assert_eq!((web.requests().len(), gateway.metric("refused_requests_total", &[])), (10, 5.0));
}

#[test]
fn a_delayed_request_is_held_for_the_delay() {
    let web = Web::start();
    let gateway = Gateway::start(
        "Http",
        web.port,
        throttled("Interactive", "interactiveDelayUntil", json!({})),
    );
    assert_takes_at_least(0.3, || {
        assert_eq!(Client::new(gateway.port).ask("GET /", &[], "").subject(), "200")
    });
}

#[test]
fn a_refusal_says_who_why_and_when_and_spares_exempt_paths() {
    let web = Web::start();
    let exempt = json!({"spec": {"http": {"exemptPaths": ["/healthz"]}}});
    let config = throttled("Interactive", "allRejectedUntil", json!({})).with(exempt);
    let gateway = Gateway::start("Http", web.port, config);
    let mut client = Client::new(gateway.port);
    let refusal = client.ask("GET /report", &[], "");
    assert_eq!(refusal.subject(), "429");
    assert_contains(
        &refusal.body,
        r#"CapacityLimitExceeded: capacity "retail" refuses new Interactive work in namespace "shop" (CarryForward). Try again later, not before 2"#,
    );
    let wait: u32 = refusal.header("retry-after").unwrap().parse().unwrap();
    assert!((480..=600).contains(&wait), "{wait}");
    assert_eq!(client.ask("GET /healthz", &[], "").subject(), "200");
}

#[test]
fn audit_refuses_nothing_and_a_throttle_runs_out_unless_it_is_renewed() {
    let web = Web::start();
    let refusing = |throttle| throttled("Interactive", "allRejectedUntil", throttle);
    let gateway = Gateway::start("Http", web.port, refusing(json!({"audit": true})));
    let mut client = Client::new(gateway.port);
    assert_eq!(client.post(&[], ""), 200);
    gateway.configure(refusing(json!({})));
    assert_eq!(client.post(&[], ""), 429);
    gateway.configure(refusing(json!({"expiresAt": in_seconds(1)})));
    wait_eq(|| client.post(&[], ""), 200);
}

#[test]
fn a_client_that_dies_behind_its_body_is_freed_during_the_delay() {
    let web = Web::start();
    let hour = json!({"delayMilliseconds": 3_600_000});
    let gateway =
        Gateway::start("Http", web.port, throttled("Interactive", "interactiveDelayUntil", hour));
    let mut client = Client::new(gateway.port);
    client.write(&request("POST /", &[], &"x".repeat(40_000)));
    wait_eq(|| gateway.metric("delayed_requests_total", &[]), 1.0);
    drop(client);
    wait_eq(|| gateway.metric("connections", &[]), 0.0);
    assert!(web.requests().is_empty());
}
