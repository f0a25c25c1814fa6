//! What passes, and what is paced.

use std::{
    io::{BufRead, Read, Write},
    thread,
};

use serde_json::json;

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, armed_at, assert_takes_at_least, limit_of,
        web::{Client, Web, request},
        write_in_pieces,
    },
    objects::With,
    process::free_port,
    wait_eq, wait_until,
};

#[test]
fn a_hundred_thousand_requests_pass_once_and_in_order() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let mut client = Client::new(gateway.port);
    let (stream, mut random) =
        (client.0.get_ref().try_clone().unwrap(), fastrand::Rng::with_seed(6));
    thread::scope(|scope| {
        scope
            .spawn(|| (0..100_000).for_each(|n| assert_eq!(client.response().body, n.to_string())));
        gateway.send_through_changes(|numbers| {
            let requests: String =
                numbers.map(|n| request("POST /", &[], &n.to_string())).collect();
            write_in_pieces(&stream, requests.as_bytes(), &mut random);
        });
    });
    assert!(web.bodies().into_iter().eq((0..100_000).map(|n| n.to_string())));
    assert_eq!(gateway.metric("messages_total", &[]), 100_000.0);
}

#[test]
fn only_messages_are_paced() {
    let web = Web::start();
    let exempt = json!({"spec": {"http": {"exemptPaths": ["/ack"]}}});
    let gateway = Gateway::start("Http", web.port, armed_at(2).with(exempt));
    let mut client = Client::new(gateway.port);
    for start in ["GET /", "HEAD /", "OPTIONS /", "POST /ack", "DELETE /ack/7?now"].repeat(20) {
        assert_eq!(client.ask(start, &[], "").subject(), "200");
    }
    assert_eq!((gateway.metric("messages_total", &[]), gateway.paced()), (0.0, 0.0));
    assert_takes_at_least(1.45, || {
        for start in ["POST /", "PUT /acknowledge", "PATCH /ack/../orders", "DELETE /"] {
            assert_eq!(client.ask(start, &[], "").subject(), "200");
        }
    });
    assert_eq!(gateway.metric("limit", &[]), 2.0);
}

#[test]
fn a_producer_is_an_address_whatever_its_connections_or_else_a_header() {
    let web = Web::start();
    let by_header = json!({"spec": {"http": {"producerHeader": "X-Team"}}});
    let gateway = Gateway::start("Http", web.port, armed_at(2).with(by_header));
    let post = |headers: &[&str]| assert_eq!(Client::new(gateway.port).post(headers, ""), 200);
    (0..20).for_each(|team| post(&[&format!("x-team: {team}")]));
    assert_eq!(gateway.paced(), 0.0);
    assert_takes_at_least(0.95, || (0..3).for_each(|_| post(&["x-team: red"])));
    assert_takes_at_least(0.95, || (0..3).for_each(|_| post(&[])));
    assert!(gateway.metric("producers", &[]) >= 2.0);
}

#[test]
fn a_total_limit_is_for_all_producers_together() {
    let web = Web::start();
    let total =
        json!({"spec": {"flowControl": {"per": "Total"}, "http": {"producerHeader": "x-team"}}});
    let gateway = Gateway::start("Http", web.port, armed_at(20).with(total));
    let mut client = Client::new(gateway.port);
    assert_takes_at_least(0.9, || {
        (0..21).for_each(|team| assert_eq!(client.post(&[&format!("x-team: {team}")], ""), 200));
    });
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
fn streams_and_upgrades_pass() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, armed_at(1));
    let mut events = Client::new(gateway.port);
    events.write(&request("GET /events", &[], ""));
    assert!(events.0.lines().any(|line| line.unwrap() == "first"));

    let mut socket = Client::new(gateway.port);
    assert_eq!(
        socket.ask("GET /", &["Connection: upgrade", "Upgrade: websocket"], "").subject(),
        "101"
    );
    socket.write("\0ping");
    let mut echo = [0; 5];
    socket.0.read_exact(&mut echo).unwrap();
    assert_eq!(&echo, b"\0ping");
}

#[test]
fn an_upgrade_to_h2c_is_declined_because_it_would_escape_pacing() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"];
    assert_eq!(Client::new(gateway.port).post(&offer, "order"), 200);
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_body_is_never_held_whole() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, armed_at(1));
    let peak = || crate::support::bench::memory_mib(gateway.process.id(), "VmHWM");
    let (before, mut client) = (peak(), Client::new(gateway.port));
    client.write(&format!("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n", 256 << 20));
    (0..256).for_each(|_| client.0.get_ref().write_all(&[b'x'; 1 << 20]).unwrap());
    assert_eq!(client.response().subject(), "200");
    assert_eq!(web.requests()[0].length, 256 << 20);
    assert!(peak() < before + 16.0, "from {before} to {} MiB", peak());
}

#[test]
fn what_is_not_http_closes_that_connection_alone() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    let mut bystander = Client::new(gateway.port);
    gateway.assert_closes(
        b"\x16\x03\x01\x02\x00\x01",
        "cannot be framed as HTTP/1.1 or h2c: invalid HTTP method",
    );
    let long_head = request("POST /", &[&format!("x: {}", "x".repeat(200_000))], "");
    gateway.assert_closes(long_head.as_bytes(), "message head is too large");
    assert_eq!(bystander.post(&[], "order"), 200);
    assert_eq!(web.bodies(), ["order"]);
}

#[test]
fn a_destination_that_is_down_gives_502_and_one_that_moves_is_followed() {
    let gateway = Gateway::start("Http", free_port(), json!({}));
    let mut client = Client::new(gateway.port);
    let response = client.ask("POST /", &[], "lost");
    assert_eq!(response.subject(), "502");
    assert_contains(&response.body, "cannot connect to the destination: Connection refused");

    for web in [Web::start(), Web::start()] {
        gateway.configure(json!({"spec": {"destination": {"port": web.port}}}));
        assert_eq!(client.post(&[], "order"), 200);
        assert_eq!(web.bodies(), ["order"]);
    }
}

#[test]
fn producers_that_die_while_they_wait_are_freed() {
    let chunks = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n";
    let [small, large] = [5, 40_000].map(|length| request("POST /", &[], &"x".repeat(length)));
    for message in [&small, &large, chunks, &small.repeat(2)] {
        let web = Web::start();
        let gateway = Gateway::start("Http", web.port, armed_at(1));
        let mut clients: Vec<Client> = (0..200).map(|_| Client::new(gateway.port)).collect();
        clients.iter_mut().for_each(|client| client.write(message));
        wait_until("them to wait", || gateway.paced() > 150.0);
        drop(clients);
        // Sooner than their turns would have come.
        wait_eq(|| gateway.metric("connections", &[]), 0.0);
        assert!(gateway.metric("messages_total", &[]) < 100.0);
    }
}
