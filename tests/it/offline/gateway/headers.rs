//! Hop-by-hop headers, `Via` and interim answers.

use std::{io::Read, thread::sleep, time::Duration};

use serde_json::json;

use crate::support::gateway::{
    Gateway, throttled,
    web::{Client, Message, Scripted, request},
};

const EXPECTING: &str = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

struct Ends {
    client: Client,
    server: Client,
    /// The head that the server got.
    received: Message,
    _gateway: Gateway,
}

fn send(text: &str) -> Ends {
    let destination = Scripted::start();
    let _gateway = Gateway::start("Http", destination.port, json!({}));
    let mut client = Client::new(_gateway.port);
    client.write(text);
    let mut server = destination.accept();
    Ends { client, received: server.head(), server, _gateway }
}

fn sorted_headers(message: &Message) -> Vec<&str> {
    let mut lines: Vec<&str> = message.head.trim().lines().skip(1).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn hop_by_hop_headers_go_no_further_in_either_direction() {
    let hop_by_hop = [
        "Connection: Keep-Alive, X-Hop",
        "Connection: x-other",
        "X-Hop: 1",
        "X-Other: 2",
        "Keep-Alive: timeout=5",
        "Proxy-Connection: keep-alive",
        "TE: gzip",
        "Upgrade: unasked",
        "X-Kept: 3",
    ];
    let mut ends = send(&request("GET /", &hop_by_hop, ""));
    assert_eq!(
        sorted_headers(&ends.received),
        ["content-length: 0", "host: orders", "via: 1.1 overdraft", "x-kept: 3"]
    );
    let headers = hop_by_hop.join("\r\n");
    for status in ["103 Early Hints", "204 No Content"] {
        ends.server.write(&format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n"));
        assert_eq!(sorted_headers(&ends.client.head()), ["x-kept: 3"]);
    }
}

#[test]
fn via_is_added_after_those_of_earlier_hops() {
    let ends = send("GET / HTTP/1.0\r\nVia: 1.1 edge\r\n\r\n");
    assert_eq!(ends.received.head, "get / http/1.0\r\nvia: 1.1 edge\r\nvia: 1.0 overdraft\r\n\r\n");
}

#[test]
fn trailers_pass_to_a_client_that_takes_them() {
    let mut ends = send("GET / HTTP/1.1\r\nTE: gzip, trailers\r\nConnection: TE, close\r\n\r\n");
    assert_eq!(
        sorted_headers(&ends.received),
        ["connection: close", "connection: te", "te: trailers", "via: 1.1 overdraft"]
    );
    ends.server.write(
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: sum\r\n\r\n0\r\nsum: 7\r\n\r\n",
    );
    let mut answer = String::new();
    ends.client.0.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with("0\r\nsum: 7\r\n\r\n"), "{answer}");
}

#[test]
fn a_connection_header_cannot_take_a_body_away() {
    let mut ends = send(
        "GET / HTTP/1.1\r\nConnection: transfer-encoding\r\nTransfer-Encoding: chunked\r\n\r\n\
         2\r\nab\r\n0\r\n\r\n",
    );
    assert_eq!(ends.received.header("transfer-encoding"), Some("chunked"));
    assert_eq!(ends.server.head().head, "2\r\nab\r\n0\r\n\r\n");
}

#[test]
fn interim_answers_pass_in_order_however_they_are_cut() {
    let answers = "HTTP/1.1 102 Processing\r\n\r\n\
                   HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n";
    // The body only looks like an interim answer.
    let last = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{answers}", answers.len());
    let mut ends = send(&request("GET /", &[], ""));
    for size in [1, 7, 1000] {
        for piece in [answers, &last].concat().as_bytes().chunks(size) {
            ends.server.write(str::from_utf8(piece).unwrap());
            sleep(Duration::from_millis(1));
        }
        assert_eq!(ends.client.head().head, "http/1.1 102 processing\r\n\r\n");
        assert_eq!(ends.client.head().header("link"), Some("</a.css>; rel=preload"));
        assert_eq!(ends.client.response().body, answers);
        ends.client.write(&request("GET /", &[], ""));
        ends.server.head();
    }
}

#[test]
fn an_http_1_0_client_gets_no_interim_answer() {
    let mut ends = send("GET / HTTP/1.0\r\n\r\n");
    ends.server.write(&format!("HTTP/1.1 103 Early Hints\r\n\r\n{OK}"));
    assert_eq!(ends.client.response().subject(), "200");
}

#[test]
fn only_the_destination_says_continue() {
    let mut refused = send(EXPECTING);
    assert_eq!(refused.received.header("expect"), Some("100-continue"));
    refused.server.write("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
    assert_eq!(refused.client.response().subject(), "401");

    let mut taken = send(EXPECTING);
    taken.server.write("HTTP/1.1 100 Go on\r\n\r\n");
    assert_eq!(taken.client.head().head, "http/1.1 100 go on\r\n\r\n");
    taken.client.write("order");
    taken.server.0.read_exact(&mut [0; 5]).unwrap();
    taken.server.write(OK);
    assert_eq!(taken.client.response().body, "ok");
}

#[test]
fn a_client_need_not_wait_for_continue() {
    let mut ends = send(&format!("{EXPECTING}order"));
    ends.server.0.read_exact(&mut [0; 5]).unwrap();
    ends.server.write(OK);
    assert_eq!(ends.client.response().body, "ok");
}

#[test]
fn a_refusal_comes_in_place_of_continue_and_ends_the_connection() {
    let refusing = throttled("Interactive", "allRejectedUntil", json!({}));
    let gateway = Gateway::start("Http", Scripted::start().port, refusing);
    let mut client = Client::new(gateway.port);
    client.write(EXPECTING);
    let refusal = client.response();
    assert_eq!((refusal.subject(), refusal.header("connection")), ("429", Some("close")));
}
