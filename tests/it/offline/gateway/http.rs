//! What passes, and what is paced.

use std::{
    io::{BufRead, Read, Write},
    thread,
};

use serde_json::json;

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, armed_at, assert_takes_at_least,
        web::{Client, Web, request},
        write_in_pieces,
    },
    objects::With,
    process::free_port,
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
