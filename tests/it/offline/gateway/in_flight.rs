//! Thresholds on what is in flight.

use serde_json::json;

use crate::support::{
    gateway::{
        Gateway, limit_of,
        web::{Client, Scripted, Web, request},
    },
    objects::With,
    wait_eq,
};

fn in_flight(gateway: &Gateway) -> [f64; 2] {
    ["in_flight_messages", "in_flight_bytes"].map(|name| gateway.metric(name, &[]))
}

#[test]
fn what_is_in_flight_arms_it_above_high_and_disarms_it_below_low() {
    for (field, reason, high, low) in
        [("messages", "Messages", 2, 1), ("bytes", "Bytes", 2000, 500)]
    {
        let web = Web::start();
        let thresholds = json!({"spec": {"thresholds": {field: {"high": high, "low": low}}}});
        let gateway = Gateway::start("Http", web.port, limit_of(7).with(thresholds));
        let held = web.hold();
        let send = || {
            let mut client = Client::new(gateway.port);
            client.write(&request("POST /", &[], &"x".repeat(1000)));
            client
        };
        let mut clients = vec![send(), send()];
        wait_eq(|| gateway.metric("in_flight_bytes", &[]), 2000.0);
        assert_eq!(gateway.metric("limit", &[]), f64::INFINITY);
        clients.push(send());
        wait_eq(|| gateway.metric("armed", &[reason]), 1.0);

        // Producers that give up are no longer in flight, but one is not yet below low.
        clients.truncate(1);
        wait_eq(|| gateway.metric("in_flight_messages", &[]), 1.0);
        assert_eq!(gateway.metric("limit", &[]), 7.0);
        drop(held);
        wait_eq(|| gateway.metric("limit", &[]), f64::INFINITY);
    }
}

#[test]
fn a_body_of_unknown_length_counts_as_it_passes() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let mut client = Client::new(gateway.port);
    client.write(
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n",
    );
    wait_eq(|| gateway.metric("in_flight_bytes", &[]), 3.0);
    client.write("2\r\nde\r\n0\r\n\r\n");
    assert_eq!(client.response().body, "abcde");
    // Two lengths would let the destination see a different request from the one that was paced.
    assert_eq!(web.requests()[0].header("content-length"), None);
    wait_eq(|| gateway.metric("in_flight_bytes", &[]), 0.0);
}

#[test]
fn a_stream_stops_counting_while_it_is_idle_but_a_slow_answer_does_not() {
    let destination = Scripted::start();
    let gateway = Gateway::start("Http", destination.port, json!({}));
    let open = |text: &str| {
        let mut client = Client::new(gateway.port);
        client.write(text);
        let mut server = destination.accept();
        server.head();
        (client, server)
    };
    let _slow = open(&request("POST /", &[], "order"));
    let _stalled = open("POST / HTTP/1.1\r\nContent-Length: 1000000\r\n\r\nsome");
    let (mut upload, _reader) =
        open("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n");
    let (mut watcher, mut events) = open(&request("POST /", &[], "watch"));
    events.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    watcher.head();
    wait_eq(|| in_flight(&gateway), [1.0, 5.0]);

    upload.write("2\r\nde\r\n0\r\n\r\n");
    wait_eq(|| in_flight(&gateway), [2.0, 7.0]);
    let after_an_event = || {
        events.write("1\r\nx\r\n");
        in_flight(&gateway)
    };
    wait_eq(after_an_event, [3.0, 7.0]);
}
