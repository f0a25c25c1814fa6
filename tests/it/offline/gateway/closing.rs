//! Clients that close their connection, or half of it, and those that are refused while they send.

use std::io::{Read, Write};

use serde_json::json;

use crate::support::{
    assert_contains,
    gateway::{
        Gateway, armed_at, max_wait, throttled,
        web::{Client, Scripted, Web, request},
    },
    objects::With,
    process::free_port,
    wait_eq, wait_until,
};

/// More than all the buffers on the way hold.
const LARGE: usize = 16 << 20;

#[test]
fn a_post_before_a_half_close_is_forwarded_and_answered_even_if_it_is_held() {
    let delayed = throttled("Interactive", "interactiveDelayUntil", json!({}));
    for config in [json!({}), armed_at(4), delayed] {
        let web = Web::taking(std::time::Duration::from_millis(250));
        let gateway = Gateway::start("Http", web.port, config);
        let mut client = Client::new(gateway.port);
        client.write(&["a", "b", "c"].map(|body| request("POST /", &[], body)).concat());
        client.half_close();
        for body in ["a", "b", "c"] {
            let response = client.response();
            assert!(response.head.starts_with("http/1.1 200 ok\r\n"), "{response:?}");
            assert_eq!(response.body, body);
        }
        assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
        assert_eq!(web.bodies(), ["a", "b", "c"]);
    }
}

#[test]
fn a_post_whose_client_leaves_at_once_arrives_whole() {
    let web = Web::start();
    let gateway = Gateway::start("Http", web.port, json!({}));
    for length in [5, LARGE].repeat(3) {
        let before = web.requests().len();
        Client::new(gateway.port).write(&request("POST /", &[], &"x".repeat(length)));
        wait_eq(|| web.requests().get(before).map(|it| it.length), Some(length as u64));
    }
}

#[test]
fn the_destination_learns_that_a_client_has_gone() {
    let destination = Scripted::start();
    let gateway = Gateway::start("Http", destination.port, json!({}));
    let mut client = Client::new(gateway.port);
    client.write(&request("GET /slow", &[], ""));
    let mut server = destination.accept();
    server.head();
    drop(client);
    assert_eq!(server.0.read(&mut [0]).unwrap(), 0);
    wait_eq(|| gateway.metric("connections", &[]), 0.0);
}

#[test]
fn a_client_that_sends_a_large_body_first_reads_its_refusal_and_keeps_its_connection() {
    let refusing = throttled("Interactive", "allRejectedUntil", json!({}));
    for (config, status) in [(refusing, 429), (json!({}), 502)] {
        let gateway = Gateway::start("Http", free_port(), config);
        let mut client = Client::new(gateway.port);
        assert_eq!([(); 2].map(|()| client.post(&[], &"x".repeat(LARGE))), [status; 2]);
    }
}

#[test]
fn a_client_that_sends_a_large_body_first_reads_the_destinations_early_answer() {
    let destination = Scripted::start();
    let gateway = Gateway::start("Http", destination.port, json!({}));
    let mut client = Client::new(gateway.port);
    client.write(&format!("POST / HTTP/1.1\r\nContent-Length: {LARGE}\r\n\r\n"));
    let mut server = destination.accept();
    server.head();
    server.write("HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    drop(server);
    client.0.get_ref().peek(&mut [0]).unwrap();
    client.0.get_mut().write_all(&vec![b'x'; LARGE]).unwrap();
    assert_eq!(client.response().subject(), "413");
}

#[test]
fn an_upgraded_connection_counts_against_the_limit_until_it_ends() {
    let web = Web::start();
    let gateway = Gateway::with_flags("Http", web.port, json!({}), &["--max-connections=1"]);
    let mut socket = Client::new(gateway.port);
    let upgrade = ["Connection: upgrade", "Upgrade: websocket"];
    assert_eq!(socket.ask("GET /", &upgrade, "").subject(), "101");
    socket.write("ping");
    socket.0.read_exact(&mut [0; 4]).unwrap();
    assert_eq!(gateway.metric("connections", &[]), 1.0);
    assert_eq!(gateway.connect().read(&mut [0]).unwrap(), 0);
    gateway.wait_for_log("closed a connection because 1 are open");
    drop(socket);
    wait_eq(|| gateway.metric("connections", &[]), 0.0);
}

#[test]
fn producers_that_die_while_they_wait_are_freed() {
    let chunks = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n";
    let [small, large] = [5, 40_000].map(|length| request("POST /", &[], &"x".repeat(length)));
    for message in [&small, &large, chunks, &small.repeat(2)] {
        let web = Web::start();
        let gateway = Gateway::start("Http", web.port, armed_at(1).with(max_wait("5m")));
        let mut clients: Vec<Client> = (0..200).map(|_| Client::new(gateway.port)).collect();
        clients.iter_mut().for_each(|client| client.write(message));
        wait_until("them to wait", || gateway.paced() > 150.0);
        drop(clients);
        // Sooner than their turns would have come.
        wait_eq(|| gateway.metric("connections", &[]), 0.0);
        assert!(gateway.metric("messages_total", &[]) < 100.0);
        assert!(gateway.metric("faults_total", &[r#"reason="Abandoned""#]) > 100.0);
        assert_contains(&gateway.log(), "whose client left while it was held");
    }
}
