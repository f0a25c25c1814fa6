use std::{io::Write, process::Command, sync::LazyLock, thread};

use serde_json::json;

use super::{celery_is_paced, sockets};
use crate::support::{
    bench::memory_mib,
    gateway::{
        Gateway,
        amqp::{Publisher, Rabbit, publish},
        armed_at, assert_takes_at_least, python, write_in_pieces,
    },
    objects::With,
    process::stdout,
    wait_eq, wait_until,
};

/// One broker serves them all, each with a queue of its own.
fn broker() -> u16 {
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
fn a_backlog_that_outlasts_the_heartbeat_timeout_is_confirmed_in_full() {
    // Shared among six, each gets a message through every six seconds. The broker waits for three.
    let total = json!({"spec": {"flowControl": {"per": "Total"}}});
    let gateway = Gateway::start("Amqp", broker(), armed_at(1).with(total));
    assert_takes_at_least(10.0, || {
        thread::scope(|scope| {
            for number in 0..6 {
                let (port, queue) = (gateway.port, format!("backlog-{number}"));
                scope.spawn(move || {
                    let printed = stdout(&mut pika("backlog", port, &queue, 2));
                    assert_eq!(printed, "confirmed 2\nConnectionClosedByClient\n");
                    assert_holds_numbers(broker(), &queue, 2);
                });
            }
        });
    });
}

#[test]
fn producers_that_are_killed_while_they_are_not_read_are_freed() {
    let gateway = Gateway::start("Amqp", broker(), armed_at(1));
    let idle = sockets(&gateway);
    let mut producers = pika("flood", gateway.port, "flood", 5).spawn().unwrap();
    wait_until("them to be held", || gateway.paced() >= 10.0);
    wait_eq(|| sockets(&gateway), idle + 10);
    producers.kill().and_then(|()| producers.wait()).unwrap();
    wait_eq(|| sockets(&gateway), idle);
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
    gateway.assert_closes(
        b"\x16\x03\x01\x02\x00",
        "it is not AMQP 0-9-1 (a producer that speaks TLS needs spec.tls)",
    );
    gateway
        .assert_closes(b"AMQP\0\0\x09\x01\x01\0\0\x7f\0\0\0", "the size of a frame is 2130706432");
    bystander.stream().write_all(&publish("bystander", b"0")).unwrap();
    bystander.confirm(1);
}

#[test]
fn celery_needs_only_another_host() {
    celery_is_paced("Amqp", "amqp", broker());
}
