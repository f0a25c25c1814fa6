use std::{
    io::Write,
    net::Shutdown,
    process::{Command, Stdio},
    thread,
};

use serde_json::{Value, json};

use super::{celery_is_paced, sockets};
use crate::support::{
    assert_contains,
    bench::memory_mib,
    gateway::{
        Gateway, armed_at, assert_takes_at_least,
        redis::{Client, Redis, encode},
        write_in_pieces,
    },
    objects::With,
    process::stdout,
    wait_eq, wait_until,
};

fn start(config: Value) -> (Redis, Gateway, Client) {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, config);
    let client = Client::new(gateway.connect());
    (redis, gateway, client)
}

fn benchmark(gateway: &Gateway, args: &str) -> Command {
    let mut command = Command::new("redis-benchmark");
    command.args(["-q", "-p", &gateway.port.to_string()]).args(args.split(' '));
    command
}

#[test]
fn a_hundred_thousand_messages_pass_once_and_in_order_and_their_consumer_is_not_paced() {
    let (redis, gateway, mut client) = start(json!({}));
    let (stream, mut random) = (client.stream().try_clone().unwrap(), fastrand::Rng::with_seed(6));
    thread::scope(|scope| {
        scope.spawn(|| {
            (1..=100_000).for_each(|length| assert_eq!(client.line(), format!(":{length}")))
        });
        gateway.send_through_changes(|numbers| {
            let push = |n| match n % 7 {
                0 => format!("rpush q {n}\r\n").into_bytes(),
                _ => encode(&format!("RPUSH q {n}")),
            };
            write_in_pieces(&stream, &numbers.flat_map(push).collect::<Vec<_>>(), &mut random);
        });
    });
    assert!(redis.ask("LRANGE q 0 -1").lines().eq((0..100_000).map(|n| n.to_string())));

    gateway.configure(armed_at(1));
    let paced = gateway.paced();
    stdout(&mut benchmark(&gateway, "-n 100000 -c 1 -P 100 LPOP q"));
    assert_eq!((redis.ask("LLEN q").as_str(), gateway.paced()), ("0", paced));
}

#[test]
fn each_connection_has_the_limit_from_its_start_and_a_total_is_shared() {
    let (redis, gateway, _) = start(armed_at(50));
    assert_takes_at_least(0.95, || {
        for _ in 0..50 {
            let mut once = Client::new(gateway.connect());
            once.send("LPUSH mylist a", 1);
            once.line();
        }
    });
    assert_takes_at_least(0.9, || drop(stdout(&mut benchmark(&gateway, "-t lpush -n 100 -c 2"))));

    gateway.configure(armed_at(100).with(json!({"spec": {"flowControl": {"per": "Total"}}})));
    assert_takes_at_least(0.9, || drop(stdout(&mut benchmark(&gateway, "-t lpush -n 100 -c 20"))));
    assert_eq!(redis.ask("LLEN mylist"), "250");
}

#[test]
fn a_total_is_shared_evenly_however_much_each_has_waiting() {
    let (redis, gateway, mut greedy) =
        start(armed_at(100).with(json!({"spec": {"flowControl": {"per": "Total"}}})));
    let mut modest = Client::new(gateway.connect());
    greedy.send("RPUSH q greedy", 3000);
    modest.send("RPUSH q modest", 100);
    modest.lines(100);
    let order = redis.ask("LRANGE q 0 -1");
    let between = &order[order.find("modest").unwrap()..order.rfind("modest").unwrap()];
    assert!((70..=130).contains(&between.matches("greedy").count()), "{between}");
}

#[test]
fn a_connection_that_has_popped_and_other_commands_are_not_paced_but_added_ones_are() {
    let (_redis, gateway, mut client) =
        start(armed_at(10).with(json!({"spec": {"redis": {"commands": ["incr"]}}})));
    client.send("SET key value", 100);
    client.lines(100);
    assert_eq!(gateway.paced(), 0.0);
    assert_takes_at_least(0.4, || {
        client.send("INCR count", 6);
        assert_eq!(client.lines(6)[5], ":6");
    });
    let paced = gateway.paced();
    client.send("RPOP q", 1);
    client.send("LPUSH q retry", 100);
    assert_eq!((client.lines(101)[100].as_str(), gateway.paced()), (":100", paced));
}

#[test]
fn armed_in_the_middle_of_a_pipelined_transaction_it_runs_whole() {
    let (redis, gateway, mut client) = start(json!({}));
    client.send("MULTI", 1);
    client.send("RPUSH q a", 10);
    client.stream().write_all(b"*3\r\n$5\r\nRPU").unwrap();
    assert_eq!(client.lines(11), [vec!["+OK"], vec!["+QUEUED"; 10]].concat());

    gateway.configure(armed_at(20));
    client.stream().write_all(b"SH\r\n$1\r\nq\r\n$1\r\nb\r\n").unwrap();
    client.send("RPUSH q b", 10);
    assert_eq!(client.lines(11), ["+QUEUED"; 11]);
    assert_eq!((redis.ask("LLEN q").as_str(), gateway.paced()), ("0", 0.0));
    assert_takes_at_least(0.9, || {
        client.stream().write_all(&[encode("EXEC"), encode("PING")].concat()).unwrap();
        let lengths = (1..=21).map(|length| format!(":{length}"));
        let expected: Vec<_> =
            ["*21".into()].into_iter().chain(lengths).chain(["+PONG".into()]).collect();
        assert_eq!(client.lines(23), expected);
    });
}

#[test]
fn producers_that_are_killed_while_they_are_not_read_are_freed() {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, armed_at(1));
    let idle = sockets(&gateway);
    let mut flood = benchmark(&gateway, "-t lpush -n 1000000 -c 5 -P 20000 -d 100");
    let mut producers = flood.stdout(Stdio::null()).spawn().unwrap();
    wait_until("them to be held", || gateway.paced() >= 10.0);
    wait_eq(|| sockets(&gateway), idle + 10);
    producers.kill().and_then(|()| producers.wait()).unwrap();
    wait_eq(|| sockets(&gateway), idle);
    wait_eq(|| redis.ask("CLIENT LIST").lines().count(), 1);
}

#[test]
fn a_producer_that_has_finished_writing_is_still_paced_and_answered() {
    let (_redis, _gateway, mut client) = start(armed_at(20));
    assert_takes_at_least(0.9, || {
        client.send("RPUSH q a", 21);
        client.stream().shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.lines(22)[20..], [":21", ""]);
    });
}

#[test]
fn what_arrived_before_a_producer_vanished_is_delivered() {
    let (redis, _gateway, mut client) = start(armed_at(1));
    client.send("RPUSH q a", 300);
    drop(client);
    wait_eq(|| redis.ask("LLEN q"), "300");
}

#[test]
fn a_large_message_is_never_held_whole() {
    let (_redis, gateway, mut client) = start(armed_at(1));
    let peak = || memory_mib(gateway.process.id(), "VmHWM");
    let before = peak();
    client.send(&format!("RPUSH q {}", "x".repeat(64 << 20)), 1);
    client.send("LPOP q", 1);
    assert_eq!(client.lines(3).iter().map(String::len).collect::<Vec<_>>(), [2, 9, 64 << 20]);
    assert!(peak() < before + 8.0, "from {before} to {} MiB", peak());
}

#[test]
fn what_cannot_be_framed_closes_that_connection_alone_and_loses_nothing_before_it() {
    let (redis, gateway, mut bystander) = start(json!({}));
    gateway.assert_closes(
        b"\x16\x03\x01\x02\x00",
        "it is not the Redis protocol (a producer that speaks TLS needs spec.tls)",
    );
    gateway.assert_closes(&b"*1\r\n".repeat(10_000), "a command holds a nested array");
    gateway.assert_closes(
        b"RPUSH q kept\r\n*2\r\n$4\r\nECHO\r\n$999999999\r\n",
        "above the limit of 536870912",
    );
    bystander.send("RPUSH q after", 1);
    assert_eq!(
        (bystander.line().as_str(), redis.ask("LRANGE q 0 -1").as_str()),
        (":2", "kept\nafter")
    );
}

#[test]
fn on_shutdown_a_backlog_is_passed_on_and_answered() {
    let redis = Redis::start();
    let gateway = Gateway::with_flags("Redis", redis.port, armed_at(1), &["--drain=1s"]);
    let mut client = Client::new(gateway.connect());
    client.send("RPUSH q a", 2000);
    assert_eq!(client.line(), ":1");
    gateway.process.signal("TERM");
    assert_eq!(client.lines(2000)[1998..], [":2000", ""]);
    assert_contains(&gateway.log(), "shutting down");
    assert!(gateway.process.stop().success());
}

#[test]
fn celery_needs_only_another_host() {
    celery_is_paced("Redis", "redis", Redis::start().port);
}
