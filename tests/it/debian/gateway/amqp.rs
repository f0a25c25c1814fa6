use std::{io::Write, process::Command, sync::LazyLock, thread};

use serde_json::json;

use super::sockets;
use crate::support::{
    bench::memory_mib,
    gateway::{
        Gateway,
        amqp::{Publisher, Rabbit, publish},
        armed_at, assert_takes_at_least, python, write_in_pieces,
    },
    process::stdout,
    wait_eq, wait_until,
};

/// One broker serves them all, each with a queue of its own.
pub fn broker() -> u16 {
    static RABBIT: LazyLock<Rabbit> = LazyLock::new(Rabbit::start);
    RABBIT.port
}

fn pika(command: &str, port: u16, queue: &str, count: u32) -> Command {
    python("with_pika.py", &[command, &port.to_string(), queue, &count.to_string()])
}

/// The queue must hold the numbers below `count`, each once and in order.
fn assert_holds_numbers(port: u16, queue: &str, count: u32) {
    let expected = (0..count).map(|number| number.to_string()).chain(["left 0".into()]);
    assert!(stdout(&mut pika("consume", port, queue, count)).lines().eq(expected));
}

#[test]
fn a_hundred_thousand_messages_pass_once_and_in_order_and_their_consumer_is_not_paced() {
    let gateway = Gateway::start("Amqp", broker(), json!({}));
    let mut publisher = Publisher::open(gateway.port, "numbers");
    let (stream, mut random) =
        (publisher.stream().try_clone().unwrap(), fastrand::Rng::with_seed(6));
    thread::scope(|scope| {
        scope.spawn(|| publisher.confirm(100_000));
        gateway.send_through_changes(|numbers| {
            let frames: Vec<_> =
                numbers.map(|n| publish("numbers", n.to_string().as_bytes())).collect();
            write_in_pieces(&stream, &frames.concat(), &mut random);
        });
    });
    assert_eq!(gateway.metric("messages_total", &[]), 100_000.0);

    gateway.configure(armed_at(1));
    let paced = gateway.paced();
    assert_holds_numbers(gateway.port, "numbers", 100_000);
    assert_eq!(gateway.paced(), paced);
}

#[test]
fn a_connection_that_consumes_may_publish_freely() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    stdout(&mut pika("reply", gateway.port, "replies", 200));
    assert_eq!((gateway.metric("messages_total", &[]), gateway.paced()), (200.0, 0.0));
}

#[test]
fn confirms_that_outlast_the_heartbeat_timeout_all_come() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    // Either side gives up after about three seconds without a heartbeat.
    assert_takes_at_least(7.0, || {
        let printed = stdout(&mut pika("backlog", gateway.port, "backlog", 9));
        assert_eq!(printed, "confirmed 9\nConnectionClosedByClient\n");
    });
    assert_holds_numbers(broker(), "backlog", 9);
}

#[test]
fn producers_without_confirms_are_reported_and_are_freed_when_they_are_killed() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    let idle = sockets(&gateway);
    let mut producers = pika("flood", gateway.port, "flood", 5).spawn().unwrap();
    wait_until("them to send", || gateway.metric("messages_total", &[]) >= 1000.0);
    assert_eq!(sockets(&gateway), idle + 10);
    producers.kill().and_then(|()| producers.wait()).unwrap();
    wait_eq(|| sockets(&gateway), idle);
    let named = json!([{"reason": "NoConfirms", "addresses": ["127.0.0.1"]}]);
    assert_eq!((&gateway.report()["notSlowed"], gateway.paced()), (&named, 0.0));
}

#[test]
fn a_burst_whose_producer_vanishes_arrives_whole() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    let publisher = Publisher::open(gateway.port, "vanished");
    let burst: Vec<_> = (0..3000).map(|n| publish("vanished", n.to_string().as_bytes())).collect();
    publisher.stream().write_all(&burst.concat()).unwrap();
    wait_eq(|| gateway.metric("messages_total", &[]), 3000.0);
    drop(publisher);
    assert_holds_numbers(broker(), "vanished", 3000);
    wait_eq(|| gateway.metric("connections", &[]), 0.0);
}

#[test]
fn a_large_message_is_never_held_whole() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    let peak = || memory_mib(gateway.process.id(), "VmHWM");
    let before = peak();
    assert_eq!(stdout(&mut pika("large", gateway.port, "large", 48)), "True\n");
    assert!(peak() < before + 8.0, "from {before} to {} MiB", peak());
}

#[test]
fn what_cannot_be_framed_closes_that_connection_alone() {
    let gateway = Gateway::start("Amqp", broker(), json!({}));
    let mut bystander = Publisher::open(gateway.port, "bystander");
    gateway.assert_closes(b"\x16\x03\x01\x02\x00", "not AMQP 0-9-1; for TLS, give spec.tls");
    gateway.assert_closes(b"AMQP\0\0\x09\x01\x09\0\0\0\0\0\0\xce", "a frame is of an unknown type");
    bystander.stream().write_all(&publish("bystander", b"0")).unwrap();
    bystander.confirm(1);
}
