//! Ways of using a client in which pacing most easily loses or repeats messages, or slows the
//! wrong side. The limit is 50 a second, as it is by default at the end of the steps.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    destination::{Destination, Grpc, assert_in_order, numbers},
    producer::{
        Client::{Node, Python},
        Order, Producer, Then,
    },
    rabbitmq_3,
};
use crate::support::{
    assert_contains,
    gateway::{Gateway, armed_at, limit_of, node, python, redis::Redis},
    objects::With,
    process::stdout,
    wait_until,
};

/// The numbers of the tasks that a Celery worker runs.
fn run_tasks(broker: &str, backend: &str, queue: &str, count: u32) -> Vec<u32> {
    let args = [broker, backend, queue, &count.to_string()];
    numbers(&stdout(&mut python("clients/celery_worker.py", &args)))
}

#[test]
fn celery_without_confirms_sends_at_four_times_the_limit_and_a_worker_runs_every_task() {
    let gateway = rabbitmq_3().gateway(armed_at(50));
    let mut producer = Producer::start(Python("celery-amqp"), gateway.port, "steady");
    producer.send(Order { pause: 0.005, then: Then::Close, ..Order::of(2000, 1) });
    producer.assert_ends_without_error();
    let broker = format!("amqp://127.0.0.1:{}", rabbitmq_3().port);
    assert_in_order(&run_tasks(&broker, "", "steady", 2000), 2000);
    assert_eq!(gateway.metric("messages_total", &[]), 2000.0);
}

#[test]
fn a_celery_script_sends_a_thousand_tasks_and_exits() {
    let gateway = rabbitmq_3().gateway(armed_at(50));
    let mut producer = Producer::start(Python("celery-amqp"), gateway.port, "script");
    producer.send(Order { then: Then::Exit, ..Order::of(1000, 1) });
    producer.assert_ends_without_error();
    rabbitmq_3().assert_has_in_order("script", 1000);
}

#[test]
fn a_pipeline_that_outlasts_the_timeout_of_redis_py_is_queued_once() {
    let redis = Redis::start();
    let gateway = redis.gateway(armed_at(50));
    let times =
        Producer::start(Python("redis-py-pipeline"), gateway.port, "q").send(Order::of(1, 500));
    assert!(times[0] >= 9.0, "{times:?}");
    redis.assert_has_in_order("q", 500);
}

#[test]
fn three_hundred_redis_clients_that_share_the_limit_repeat_nothing() {
    let redis = Redis::start();
    let total = json!({"spec": {"flowControl": {"per": "Total"}}});
    let gateway = redis.gateway(armed_at(50).with(total));
    stdout(&mut python("clients/redis_crowd.py", &[&gateway.port.to_string(), "q"]));
    let mut arrived = redis.arrived("q", 900);
    // The sort is stable, so it keeps each client's three in the order of their arrival.
    arrived.sort_by_key(|number| number / 3);
    assert_in_order(&arrived, 900);
    assert!(gateway.paced() > 0.0);
}

#[test]
fn a_batch_of_twenty_thousand_is_queued_once_and_without_an_error() {
    let redis = Redis::start();
    let gateway = redis.gateway(armed_at(50));
    let clients = [Python("redis-py-asyncio"), Node("node-redis"), Node("node-redis-multi")];
    thread::scope(|scope| {
        for (index, client) in clients.into_iter().enumerate() {
            let (redis, port, queue) = (&redis, gateway.port, format!("queue-{index}"));
            scope.spawn(move || {
                Producer::start(client, port, &queue).send(Order::of(1, 20_000));
                redis.assert_has_in_order(&queue, 20_000);
            });
        }
        wait_until("the batches", || gateway.metric("messages_total", &[]) >= 60_000.0);
        // Twice the clients' timeouts. The answers that are held would take over a minute more.
        sleep(Duration::from_secs(10));
        gateway.configure(limit_of(50));
    });
    assert!(gateway.paced() > 0.0);
}

#[test]
fn grpc_calls_above_the_limit_are_refused_and_not_run_and_the_others_succeed() {
    let server = Grpc::taking(Duration::from_millis(100));
    let gateway = server.gateway(armed_at(50));
    let printed =
        stdout(&mut python("grpc_calls.py", &["eighty_a_second", &gateway.port.to_string()]));
    let (calls, seconds): (Vec<(String, String)>, f64) = serde_json::from_str(&printed).unwrap();
    let mut succeeded = Vec::new();
    for (number, (status, details)) in (0..).zip(calls) {
        if status == "OK" {
            succeeded.push(number);
        } else {
            assert_eq!(status, "UNAVAILABLE", "{details}");
            assert_contains(&details, "maxWait");
        }
    }
    let count = succeeded.len() as f64;
    assert!((45.0 * 8.0..=55.0 * seconds).contains(&count), "{count} succeeded in {seconds} s");
    let mut ran = server.arrived("", 0);
    ran.sort_unstable();
    assert_eq!(ran, succeeded);
}

#[test]
fn a_celery_worker_that_stores_results_through_the_gateway_is_not_slowed() {
    let redis = Redis::start();
    Producer::start(Python("celery-redis"), redis.port, "q").send(Order::of(1, 500));
    let gateway = redis.gateway(armed_at(50));
    let url = format!("redis://127.0.0.1:{}", gateway.port);
    assert_in_order(&run_tasks(&url, &url, "q", 500), 500);
    assert_eq!(redis.ask("KEYS celery-task-meta-*").lines().count(), 500);
    assert_eq!(gateway.paced(), 0.0);
}

#[test]
fn sidekiqs_bulk_pushes_arq_and_lpushx_are_paced_given_the_queue() {
    let redis = Redis::start();
    let send = |client, order: Order| {
        let threshold = json!({"queue": client, "high": 10_000, "low": 2000});
        let queue = json!({"spec": {"thresholds": {"messages": threshold}}});
        let gateway = redis.gateway(armed_at(50).with(queue));
        let times = Producer::start(Python(client), gateway.port, client).send(order);
        assert!(times[times.len() - 1] >= 1.8, "{client}: {times:?}");
        assert!(gateway.metric("messages_total", &[]) >= 100.0, "{client}");
    };
    send("redis-py-like-sidekiq", Order::of(4, 25));
    redis.assert_has_in_order("redis-py-like-sidekiq", 100);
    send("redis-py-lpushx", Order::of(100, 1));
    redis.assert_has_in_order("redis-py-lpushx", 100);
    send("arq", Order::of(100, 1));
    // arq orders jobs by the millisecond, and two may share one.
    let mut jobs = numbers(&redis.ask("ZRANGE arq 0 -1"));
    jobs.sort_unstable();
    assert_in_order(&jobs, 100);
}

#[test]
fn a_client_notices_a_silent_broker_as_soon_as_without_the_gateway() {
    // A gateway that is not armed stands in for the broker, because it can be stopped.
    let broker = rabbitmq_3().gateway(json!({}));
    let gateway = Gateway::start("Amqp", broker.port, armed_at(50));
    let mut producers = [
        (broker.port, "createChannel"),
        (gateway.port, "createChannel"),
        (gateway.port, "createConfirmChannel"),
    ]
    .map(|(port, channel)| {
        let mut producer = node("clients/heartbeat.js", &[&port.to_string(), "silent", channel]);
        let mut producer = producer.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(producer.stdout.take().unwrap()).lines();
        (producer, lines.map(Result::unwrap))
    });
    for (_, lines) in &mut producers {
        assert_eq!(lines.next().unwrap(), "published");
    }
    wait_until("confirms to be held", || gateway.paced() > 0.0);
    broker.process.signal("STOP");
    let stopped = Instant::now();
    let [directly, without_confirms, with_confirms] = producers.map(|(mut producer, mut lines)| {
        assert_eq!(lines.next().unwrap(), "Heartbeat timeout");
        producer.wait().unwrap();
        stopped.elapsed().as_secs_f64()
    });
    // A client looks once in each interval, and the gateway may need one to see the silence.
    for seconds in [without_confirms, with_confirms] {
        assert!(seconds < directly + 5.0, "after {seconds} s, against {directly} s");
    }
}
