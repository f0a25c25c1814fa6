//! The gateway reads the length of a real broker's queue, and arms itself.

use std::{fs, io::Write, process::Command, thread};

use serde_json::{Value, json};

use super::amqp::broker;
use crate::support::{
    assert_contains,
    gateway::{
        Gateway,
        amqp::{Publisher, publish},
        clients, connect,
        redis::{Client, Redis},
    },
    objects::With,
    process::{free_port, scratch, stdout},
    wait_eq, wait_until,
};

fn watching(queue: &str) -> Value {
    json!({"spec": {"thresholds": {"messages": {"queue": queue, "high": 100, "low": 20}}}})
}

/// Returns the gateway, and a way to set the Secret's username and password.
fn with_credentials(protocol: &str, port: u16, config: Value) -> (Gateway, impl Fn(&str, &str)) {
    let secrets = scratch(&format!("queue-secrets-{protocol}"));
    let config = config.with(json!({"spec": {"destination": {"credentialsSecretName": "reader"}}}));
    let gateway =
        Gateway::with_flags(protocol, port, config, &[&format!("--secrets={}", secrets.display())]);
    let folder = secrets.join("destination-credentials");
    let set = move |username: &str, password: &str| {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("username"), username).unwrap();
        fs::write(folder.join("password"), password).unwrap();
    };
    (gateway, set)
}

#[track_caller]
fn wait_for_length(gateway: &Gateway, length: u64) -> Value {
    wait_eq(|| gateway.report()["length"].take(), length);
    gateway.report()
}

#[track_caller]
fn wait_for_problem(gateway: &Gateway, reason: &str, cause: &str) {
    wait_eq(|| gateway.report()["lengthProblem"]["reason"].take(), reason);
    let report = gateway.report();
    assert_contains(report["lengthProblem"]["message"].as_str().unwrap(), cause);
    assert_eq!([&report["length"], &report["limit"]], [&Value::Null; 2]);
}

#[test]
fn a_list_arms_it_above_high_disarms_it_below_low_and_ends_the_limit_when_empty() {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, watching("q"));
    assert_eq!(wait_for_length(&gateway, 0)["lengthProblem"], Value::Null);
    redis.ask(&format!("RPUSH q{}", " a".repeat(150)));
    let report = wait_for_length(&gateway, 150);
    assert_eq!((&report["armedBy"], &report["ceilingLimit"]), (&json!("Messages"), &json!(25.0)));

    // Without a step down, there would be nothing to climb.
    wait_until("a step", || gateway.report()["limit"] != 500.0);
    assert_eq!(gateway.metric("queue_length", &[]), 150.0);
    redis.ask("LTRIM q 0 18");
    let report = wait_for_length(&gateway, 19);
    assert_eq!((report["armedBy"].is_null(), report["limit"].is_number()), (true, true));
    redis.ask("DEL q");
    assert_eq!(wait_for_length(&gateway, 0)["limit"], Value::Null);
}

#[test]
fn reads_a_sorted_set_a_stream_and_its_groups_in_the_given_database() {
    let redis = Redis::start();
    let gateway = Gateway::start(
        "Redis",
        redis.port,
        watching("q").with(json!({"spec": {"redis": {"database": 3}}})),
    );
    for (commands, length) in [
        ("ZADD q 1 a 2 b", 2),
        ("DEL q;XADD q 1 k v;XADD q 2 k v;XADD q 3 k v;XADD q 4 k v;XADD q 5 k v", 5),
        (
            "XGROUP CREATE q workers 0;XREADGROUP GROUP workers one COUNT 3 STREAMS q >;XACK q workers 1 2",
            3,
        ),
        ("XGROUP CREATE q auditors $;XACK q workers 3", 2),
    ] {
        commands.split(';').for_each(|command| drop(redis.ask(&format!("-n 3 {command}"))));
        wait_for_length(&gateway, length);
    }
    redis.ask("-n 3 SET q text");
    wait_for_problem(
        &gateway,
        "WrongType",
        r#"cannot read the length of "q": the key holds a string"#,
    );
}

#[test]
fn pushes_that_never_meet_the_queue_are_reported() {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, watching("q"));
    wait_for_length(&gateway, 0);
    let mut client = Client::new(gateway.connect());
    for (database, misses) in [(1, true), (0, false)] {
        client.send(&format!("SELECT {database}"), 1);
        client.send("LPUSH q a", 1);
        assert_eq!(client.lines(2), ["+OK", ":1"]);
        assert_eq!(gateway.report()["missesQueue"], misses);
    }
}

#[test]
fn publishes_that_never_meet_an_amqp_queue_are_reported() {
    let gateway = Gateway::start("Amqp", broker(), watching("mistyped"));
    wait_for_length(&gateway, 0);
    let mut publisher = Publisher::open(gateway.port, "meant");
    publisher.stream().write_all(&publish("meant", b"a")).unwrap();
    publisher.confirm(1);
    assert_eq!(gateway.report()["missesQueue"], true);
    Publisher::open(broker(), "mistyped");
    wait_eq(|| gateway.report()["missesQueue"].take(), false);
}

#[test]
fn celerys_tasks_count_whatever_their_priority() {
    let redis = Redis::start();
    let gateway = Gateway::start("Redis", redis.port, watching("celery"));
    wait_for_length(&gateway, 0);
    let script = format!(
        "import celery\n\
         app = celery.Celery(broker='redis://127.0.0.1:{}')\n\
         for priority in range(10): app.send_task('work', priority=priority)",
        gateway.port
    );
    stdout(Command::new(clients().join("bin/python")).args(["-c", &script]));
    assert_eq!(wait_for_length(&gateway, 10)["messages"], 10);
    assert_eq!(redis.ask("LLEN celery"), "3");
}

#[test]
fn connections_end_when_the_queue_moves_to_another_broker() {
    let [old, new] = [(); 2].map(|()| Redis::start());
    let gateway = Gateway::start("Redis", old.port, watching("q"));
    let mut client = Client::new(gateway.connect());
    client.send("RPUSH q a", 1);
    assert_eq!(client.line(), ":1");
    gateway.configure(watching("q").with(json!({"spec": {"destination": {"port": new.port}}})));
    assert_eq!(client.line(), "");
    wait_for_length(&gateway, 0);
}

#[test]
fn says_why_it_cannot_read_from_redis_and_paces_nothing_meanwhile() {
    let redis = Redis::start();
    redis.ask(&format!("RPUSH q{}", " a".repeat(300)));
    redis.ask("ACL SETUSER reader on >secret ~q +select +type +llen +zcard +xlen +xinfo|groups");
    let (gateway, set_credentials) = with_credentials("Redis", redis.port, watching("q"));
    wait_for_problem(&gateway, "SecretMissing", r#"the Secret "reader" does not exist"#);
    set_credentials("reader", "secret\n");
    assert_eq!(wait_for_length(&gateway, 300)["ceilingLimit"], 0.0);

    set_credentials("reader", "wrong");
    wait_for_problem(&gateway, "WrongCredentials", "WRONGPASS");
    let mut client = Client::new(gateway.connect());
    client.send("RPUSH q a", 1000);
    assert_eq!((client.lines(1000)[999].as_str(), gateway.paced()), (":1300", 0.0));

    redis.ask("ACL SETUSER reader -llen >wrong");
    wait_for_problem(&gateway, "Refused", "NOPERM");
    gateway.configure(watching("q").with(json!({"spec": {"destination": {"port": free_port()}}})));
    wait_for_problem(&gateway, "Unreachable", "Connection refused");
}

#[test]
fn reads_an_amqp_queue_that_comes_later_and_says_why_it_cannot() {
    let (gateway, set_credentials) = with_credentials("Amqp", broker(), watching("measured"));
    set_credentials("guest", "wrong");
    wait_for_problem(&gateway, "WrongCredentials", "ACCESS_REFUSED");
    set_credentials("guest", "guest");
    wait_for_length(&gateway, 0);
    let publisher = Publisher::open(broker(), "measured");
    publisher.stream().write_all(&publish("measured", b"a").repeat(120)).unwrap();
    assert_eq!(wait_for_length(&gateway, 120)["armedBy"], "Messages");

    gateway
        .configure(watching("measured").with(json!({"spec": {"amqp": {"virtualHost": "other"}}})));
    wait_for_problem(&gateway, "Refused", "vhost other not found");
}

#[test]
fn with_no_consumer_twenty_producers_at_the_minimum_are_held_at_the_ceiling() {
    let redis = Redis::start();
    let config = json!({"spec": {"thresholds": {"messages": {"high": 1000, "ceiling": 1500}}}});
    let gateway = Gateway::start("Redis", redis.port, watching("q").with(config));
    let length = || redis.ask("LLEN q").parse::<u32>().unwrap();
    wait_for_length(&gateway, 0);
    let mut direct = Client::new(connect(redis.port));
    direct.send("RPUSH q a", 1001);
    wait_for_length(&gateway, 1001);
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                let mut producer = Client::new(gateway.connect());
                while gateway.report()["ceilingLimit"] != 0.0 {
                    producer.send("RPUSH q a", 1);
                    producer.line();
                }
            });
        }
    });
    assert!((1500..1650).contains(&length()), "{}", length());
    assert_eq!(gateway.not_slowed(), [""; 0]);
}
