//! Its file, its limits, and its end.

use std::{fs, io::Read, net::TcpStream, process::Command};

use serde_json::json;

use super::one_way::window;
use crate::support::{
    assert_contains,
    gateway::{
        Gateway, armed, armed_at, assert_takes_at_least,
        backlog::Backlog,
        in_seconds, limit_of,
        web::{Client, Web, request},
    },
    objects::With,
    process::{overdraft, scratch, stderr},
    wait_eq, wait_until,
};

#[test]
fn rejects_a_bad_file_at_the_start_naming_the_cause() {
    let file = scratch("gateway-bad-file").join("config.yaml");
    let refusal = || {
        let mut gateway = Command::new(overdraft());
        stderr(gateway.args(["gateway", "--listen=127.0.0.1:0", "--config"]).arg(&file), 2)
    };
    assert_contains(&refusal(), "config.yaml: No such file");
    for (more, cause) in [
        ("flowControl: {minimum: 501}", "spec.flowControl.minimum must be at most maximum"),
        ("flowControl: {steps: 0}", "spec.flowControl.steps must be from 1 to 2147483647"),
        ("flowControl: {maximum: 2147483648}", "spec.flowControl.maximum must be from 1"),
        ("flowControl: {interval: 1d}", "\"1d\" is not a duration"),
        ("flowcontrol: {}", "unknown field `flowcontrol`"),
        ("replicas: [", "line 4"),
        ("class: Interactive", "spec.class must be Stream or Critical unless protocol is Http"),
        ("oneWaySend: {mode: Enabled}", "spec.oneWaySend.mode must be Disabled"),
        ("thresholds: {bytes: {high: 2, low: 1}}", "spec.thresholds.bytes.metric must be given"),
        ("thresholds: {bytes: {metric: a, high: 1, low: 2}}", "low must be at most high"),
        ("redis: {commands: [two words]}", "spec.redis.commands must be names of commands"),
        (&"#".repeat(1 << 20), "it is larger than 1 MiB"),
    ] {
        let text = format!(
            "spec:\n  protocol: Redis\n  destination: {{host: 127.0.0.1, port: 1}}\n  {more}"
        );
        fs::write(&file, text).unwrap();
        assert_contains(&refusal(), cause);
    }
}

#[test]
fn a_bad_or_missing_file_keeps_the_last_good_one() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, armed_at(900));
    let mut client = Client::new(gateway.port);
    gateway.write("spec: {protocol: Gopher}");
    assert_contains(&gateway.log(), "keeping the last good configuration: cannot use");
    fs::remove_file(&gateway.file).unwrap();
    gateway.wait_for_log("No such file");
    assert_eq!(["limit", "config_valid"].map(|name| gateway.metric(name, &[])), [900.0, 0.0]);
    assert_eq!(client.post(&[], ""), 200);

    gateway.configure(armed_at(800));
    assert_eq!(["limit", "config_valid"].map(|name| gateway.metric(name, &[])), [800.0, 1.0]);
}

#[test]
fn arming_runs_out_unless_it_is_renewed_and_disabled_it_paces_nothing() {
    let gateway = Gateway::start("Http", Web::start().port, armed_at(9));
    assert_eq!(gateway.metric("limit", &[]), 9.0);
    gateway.configure(armed().with(json!({"spec": {"flowControl": {"enabled": false}}})));
    assert_eq!(["limit", "armed"].map(|name| gateway.metric(name, &[])), [f64::INFINITY, 1.0]);
    gateway.configure(limit_of(9).with(json!({"armedUntil": in_seconds(1)})));
    wait_eq(|| ["limit", "armed"].map(|name| gateway.metric(name, &[])), [f64::INFINITY, 0.0]);
}

#[test]
fn connections_past_the_limit_are_closed_at_once() {
    let web = Web::start();
    let gateway = Gateway::with_flags("Http", web.port, json!({}), &["--max-connections=1"]);
    let mut first = Client::new(gateway.port);
    assert_eq!(gateway.connect().read(&mut [0]).unwrap(), 0);
    gateway.wait_for_log("closed a connection because 1 are open, which is the limit");
    assert_eq!(first.post(&[], ""), 200);
}

#[test]
fn on_shutdown_it_finishes_requests_and_one_way_sends() {
    let web = Web::start();
    let gateway = Gateway::with_flags("Http", web.port, window(100), &["--drain=2m"]);
    let (held, mut client) = (web.hold(), Client::new(gateway.port));
    client.write(&request("POST /", &[], "two-way"));
    wait_eq(|| web.bodies(), ["two-way"]);
    for body in ["a", "b"] {
        assert_eq!(Client::new(gateway.port).post(&["Prefer: respond-async"], body), 202);
    }
    gateway.process.signal("TERM");
    wait_until("the port to close", || TcpStream::connect(("127.0.0.1", gateway.port)).is_err());
    drop(held);
    assert_eq!(client.response().body, "two-way");
    assert!(gateway.process.stop().success());
    assert_eq!(web.bodies(), ["two-way", "a", "b"]);
}

#[test]
fn idle_connections_are_closed_but_one_that_waits_for_its_answer_is_not() {
    let web = Web::start();
    let gateway = Gateway::with_flags("Http", web.port, json!({}), &["--idle-timeout=2s"]);
    let (held, mut waiting) = (web.hold(), Client::new(gateway.port));
    waiting.write(&request("POST /", &[], "order"));
    wait_eq(|| web.requests().len(), 1);

    assert_takes_at_least(2.0, || {
        let [silent, mut unfinished, mut served] = [(); 3].map(|()| Client::new(gateway.port));
        unfinished.write("POST / HTTP/1.1\r\n");
        assert_eq!(served.ask("GET /", &[], "").subject(), "200");
        for mut client in [silent, unfinished, served] {
            assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
        }
    });
    drop(held);
    assert_eq!(waiting.response().header("connection"), None);
    assert_eq!(waiting.post(&[], "another"), 200);
}

#[test]
fn a_peer_that_does_not_read_soon_pushes_back_in_either_direction() {
    for protocol in ["Http", "Redis"] {
        let backlog = Backlog::open(protocol, 1);
        for taken in [backlog.fill_requests(), backlog.fill_replies()] {
            assert!((1..1 << 20).contains(&taken), "{protocol} took {taken} bytes");
        }
    }
}
