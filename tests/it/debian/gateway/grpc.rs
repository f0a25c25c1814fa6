//! gRPC, with grpcio at both ends.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    thread,
};

use serde_json::json;

use crate::support::{
    assert_contains,
    gateway::{Gateway, armed_at, connect, limit_of, max_wait, python, throttled},
    objects::With,
    process::{Process, free_port, scratch, stdout},
    wait_eq,
};

/// Also returns the file that has its output.
pub fn in_background(function: &str, port: u16, more: &[&str]) -> (Process, PathBuf) {
    let mut command = python("grpc_calls.py", &[function, &port.to_string()]);
    command.args(more);
    let log = scratch(&format!("grpc-{function}-{port}")).join("log");
    let args: Vec<_> = command.get_args().collect();
    (Process::start(&log, Path::new(command.get_program()), &args), log)
}

fn server() -> (Process, u16) {
    let port = free_port();
    let (server, _) = in_background("serve", port, &[]);
    connect(port);
    (server, port)
}

/// With a timeout of a minute, and a request that is larger than the gateway's buffers.
fn call(gateway: &Gateway, method: &str) -> String {
    stdout(&mut python("grpc_calls.py", &["call", &gateway.port.to_string(), method, "3000000"]))
}

#[test]
fn a_server_that_is_down_or_dies_is_unavailable_with_the_cause() {
    let gateway = Gateway::start("Http", free_port(), json!({}));
    assert_contains(
        &call(&gateway, "Deadline"),
        "UNAVAILABLE: cannot connect to the destination: Connection refused",
    );
    let (_server, port) = server();
    gateway.configure(json!({"spec": {"destination": {"port": port}}}));
    assert_contains(&call(&gateway, "Absent"), "UNIMPLEMENTED");
    assert_contains(
        &call(&gateway, "Die"),
        "last words\nUNAVAILABLE: the destination's answer broke off",
    );
}

/// Resets every stream with `reason`, which grpcio cannot be made to do.
fn resetting_server(reason: h2::Reason) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        stream.set_nonblocking(true).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        runtime.block_on(async {
            let stream = tokio::net::TcpStream::from_std(stream).unwrap();
            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((_request, mut response))) = connection.accept().await {
                response.send_reset(reason);
            }
        });
    });
    port
}

#[test]
fn a_refused_stream_is_unavailable_and_any_other_reset_keeps_its_meaning() {
    for (reason, expected) in [
        (h2::Reason::REFUSED_STREAM, "UNAVAILABLE: the destination did not answer"),
        (h2::Reason::ENHANCE_YOUR_CALM, "RESOURCE_EXHAUSTED"),
    ] {
        let gateway = Gateway::start("Http", resetting_server(reason), json!({}));
        assert_contains(&call(&gateway, "Deadline"), expected);
    }
}

#[test]
fn a_capacitys_delay_comes_off_the_deadline_and_its_refusal_can_be_read() {
    let (_server, port) = server();
    let delay = json!({"delayMilliseconds": 2000});
    let gateway =
        Gateway::start("Http", port, throttled("Interactive", "interactiveDelayUntil", delay));
    let seconds_left: f64 = call(&gateway, "Deadline").trim().parse().unwrap();
    // grpcio rounds a timeout up, by less than a second.
    assert!((30.0..59.0).contains(&seconds_left), "{seconds_left}");

    gateway.configure(throttled("Interactive", "allRejectedUntil", json!({})));
    assert_contains(
        &call(&gateway, "Deadline"),
        r#"UNAVAILABLE: CapacityLimitExceeded: capacity "retail" refuses new Interactive work"#,
    );
}

#[test]
fn a_call_that_would_wait_too_long_is_unavailable_with_the_reason() {
    let (_server, port) = server();
    let gateway = Gateway::start("Http", port, armed_at(1).with(max_wait("10ms")));
    let port = gateway.port.to_string();
    let printed = stdout(&mut python("grpc_calls.py", &["until_refused", &port]));
    assert_contains(
        &printed,
        r#"UNAVAILABLE: FlowControlLimitExceeded: connection factory "orders""#,
    );
}

#[test]
fn an_idle_stream_does_not_keep_a_threshold_armed() {
    let (_server, port) = server();
    let thresholds =
        json!({"bytes": {"high": "1Mi", "low": "512Ki"}, "messages": {"high": 5, "low": 1}});
    for method in ["Chat", "Upload"] {
        let config = limit_of(50).with(json!({"spec": {"thresholds": thresholds}}));
        let gateway = Gateway::start("Http", port, config);
        let _stream = in_background("idle", gateway.port, &[method]);
        gateway.wait_for_log("disarmed");
        wait_eq(|| gateway.metric("limit", &[]), f64::INFINITY);
        assert_eq!(gateway.metric("connections", &[]), 1.0);
    }
}
