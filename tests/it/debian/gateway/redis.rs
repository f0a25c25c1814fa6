use std::{
    io::{Read, Write},
    net::Shutdown,
    process::{Command, Stdio},
    thread,
};

use serde_json::{Value, json};

use super::sockets;
use crate::support::{
    assert_contains,
    bench::memory_mib,
    gateway::{
        Gateway, armed_at, assert_takes_at_least, max_wait,
        redis::{Client, Redis, encode},
        write_in_pieces,
    },
    objects::With,
    process::stdout,
    wait_eq,
};

fn start(config: Value) -> (Redis, Gateway, Client) {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, config);
    let client = Client::new(gateway.connect()).patient();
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
    let (_redis, gateway, mut greedy) =
        start(armed_at(100).with(json!({"spec": {"flowControl": {"per": "Total"}}})));
    let mut modest = Client::new(gateway.connect()).patient();
    greedy.send("RPUSH greedy a", 3000);
    modest.send("RPUSH modest a", 100);
    assert_takes_at_least(1.5, || drop(modest.lines(100)));
    // Had the modest one waited behind the other's backlog, that would have had all of its turns.
    assert!(gateway.paced() < 2000.0);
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
fn armed_in_the_middle_of_a_transaction_it_lands_whole_and_its_sender_then_waits() {
    let (redis, gateway, mut client) = start(json!({}));
    client.send("MULTI", 1);
    client.send("RPUSH q a", 10);
    client.stream().write_all(b"*3\r\n$5\r\nRPU").unwrap();
    assert_eq!(client.lines(11), [vec!["+OK"], vec!["+QUEUED"; 10]].concat());

    gateway.configure(armed_at(1));
    client.stream().write_all(b"SH\r\n$1\r\nq\r\n$1\r\nb\r\n").unwrap();
    client.send("RPUSH q b", 489);
    client.stream().write_all(&[encode("EXEC"), encode("PING")].concat()).unwrap();
    wait_eq(|| redis.ask("LLEN q"), "500");
    assert!(gateway.paced() < 400.0);

    gateway.configure(json!({"spec": {"flowControl": {"interval": "0s"}}}));
    assert_eq!(client.lines(490), ["+QUEUED"; 490]);
    let lengths = (1..=500).map(|length| format!(":{length}"));
    let expected: Vec<_> =
        ["*500".into()].into_iter().chain(lengths).chain(["+PONG".into()]).collect();
    assert_eq!(client.lines(502), expected);
}

#[test]
fn replies_that_are_turned_off_and_resp3_pushes_do_not_put_pacing_out_of_step() {
    let (redis, gateway, mut client) = start(armed_at(10));
    for command in [
        "CLIENT REPLY OFF",
        "HELLO 3",
        "CLIENT TRACKING ON",
        "RPUSH q a",
        "CLIENT REPLY ON",
        "GET k",
    ] {
        client.send(command, 1);
    }
    assert_eq!(client.lines(2), ["+OK", "_"]);
    redis.ask("SET k changed");
    assert_eq!(client.lines(6), [">2", "$10", "invalidate", "*1", "$1", "k"]);
    assert_takes_at_least(0.4, || {
        client.send("RPUSH q a", 6);
        assert_eq!(client.lines(6)[5], ":7");
    });
    assert_eq!(gateway.not_slowed(), ["NoReplies"]);
}

#[test]
fn the_batch_of_a_client_that_gives_no_name_is_cut_short_and_that_is_reported() {
    let (_redis, gateway, _) = start(armed_at(1));
    let mut unnamed = Client::new(gateway.connect());
    assert_takes_at_least(2.0, || {
        unnamed.send("RPUSH q a", 500);
        assert_eq!(unnamed.lines(500)[499], ":500");
    });
    assert!(gateway.paced() <= 3.0);
    assert_eq!(gateway.not_slowed(), ["MaxWait"]);
}

#[test]
fn max_wait_ends_a_hold_and_that_is_reported() {
    let (_redis, gateway, mut client) =
        start(armed_at(1).with(json!({"spec": {"flowControl": {"maxWait": "20ms"}}})));
    // At the limit these would outlast the test's patience.
    assert_takes_at_least(2.5, || {
        client.send("RPUSH q a", 150);
        assert_eq!(client.lines(150)[149], ":150");
    });
    assert_eq!(gateway.not_slowed(), ["MaxWait"]);
}

#[test]
fn producers_that_are_killed_while_they_are_owed_answers_are_freed() {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, armed_at(1).with(max_wait("5m")));
    let idle = sockets(&gateway);
    let mut flood = benchmark(&gateway, "-t lpush -n 1000000 -c 5 -P 20000 -d 100");
    let mut producers = flood.stdout(Stdio::null()).spawn().unwrap();
    wait_eq(|| redis.ask("LLEN mylist"), "100000");
    wait_eq(|| sockets(&gateway), idle + 10);
    producers.kill().and_then(|()| producers.wait()).unwrap();
    wait_eq(|| sockets(&gateway), idle);
    wait_eq(|| redis.ask("CLIENT LIST").lines().count(), 1);
    assert_eq!(gateway.not_slowed(), ["Abandoned", "TooManyUnanswered"]);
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
fn a_protocol_error_is_answered_by_redis_and_loses_nothing_before_it() {
    let (redis, gateway, mut bystander) = start(armed_at(1));
    gateway
        .assert_closes(b"\x16\x03\x01\x02\x00", "not the Redis protocol; for TLS, give spec.tls");
    let mut client = Client::new(gateway.connect());
    client.stream().write_all(b"RPUSH q kept\r\n*1\r\n*1\r\n").unwrap();
    assert_eq!(client.lines(3), [":1", "-ERR Protocol error: expected '$', got '*'", ""]);
    gateway.wait_for_log("stopped pacing a connection, because an argument is not a bulk string");
    bystander.send("RPUSH q after", 1);
    assert_eq!(
        (bystander.line().as_str(), redis.ask("LRANGE q 0 -1").as_str()),
        (":2", "kept\nafter")
    );
}

#[test]
fn on_shutdown_each_command_that_ran_is_answered_and_a_limit_holds_to_the_end() {
    // The last reads take two seconds.
    for (config, most) in [(json!({}), u32::MAX), (armed_at(50), 300)] {
        let redis = Redis::start();
        let gateway = Gateway::with_flags("Redis", redis.port, config, &["--drain=0s"]);
        let (mut client, mut answered) = (gateway.connect(), 0);
        while client.write_all(&encode("RPUSH q a")).is_ok()
            && client.read(&mut [0; 64]).is_ok_and(|length| length > 0)
        {
            answered += 1;
            if answered == 20 {
                gateway.process.signal("TERM");
            }
        }
        assert_eq!(redis.ask("LLEN q"), answered.to_string());
        assert!(answered <= most, "{answered}");
    }
}

#[test]
fn on_shutdown_held_answers_are_released() {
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
