//! Each client at each limit and with each ending: nothing is lost, repeated or reordered, and a
//! producer that waits for answers keeps to the limit.
//!
//! With `EVERY_CASE` set, as by `make test-clients`, every combination runs. Otherwise each client
//! runs once with each ending, and the limits take turns.

use std::{
    thread::{self, sleep},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::json;

use super::{
    destination::{Destination, Grpc},
    link::Link,
    producer::{
        Client::{self, Node, Python},
        Order, Producer, Then,
    },
    rabbitmq_3,
};
use crate::support::{
    PATIENCE,
    gateway::{Gateway, amqp::Rabbit, armed_at, limit_of, redis::Redis, web::Web},
    wait_eq,
};

const REDIS_CLIENTS: [(Client, Waits); 11] = [
    (Python("celery-redis"), Waits::ForEach),
    (Python("redis-py"), Waits::ForEach),
    (Python("redis-py-pipeline"), Waits::ForBatch),
    (Python("redis-py-asyncio"), Waits::ForBatch),
    (Node("ioredis"), Waits::ForEach),
    (Node("ioredis-pipeline"), Waits::ForBatch),
    (Node("ioredis-not-awaited"), Waits::NotThoughAnswered),
    (Node("node-redis"), Waits::ForEach),
    (Node("node-redis"), Waits::ForBatch),
    (Node("node-redis-multi"), Waits::ForBatch),
    (Node("node-redis-not-awaited"), Waits::NotThoughAnswered),
];

const AMQP_CLIENTS: [(Client, Waits); 9] = [
    (Python("celery-amqp"), Waits::Not),
    (Python("celery-amqp-confirms"), Waits::ForEach),
    (Python("pika"), Waits::Not),
    (Python("pika-confirms"), Waits::ForEach),
    (Python("pika-transactions"), Waits::ForCommit),
    (Node("amqplib"), Waits::Not),
    (Node("amqplib-confirms"), Waits::ForEach),
    (Node("amqplib-confirms"), Waits::ForBatch),
    (Node("amqplib-confirms-not-awaited"), Waits::NotThoughAnswered),
];

const LIMITS: [u32; 3] = [50, 10, 1];
const ENDINGS: [Ending; 4] = [Ending::LosesLink, Ending::Exits, Ending::Closes, Ending::Lives];

/// 2 MiB, which make the kernel enlarge the connection's buffers.
const UNPACED: Order = Order { bytes: 32 << 10, ..Order::of(1, 64) };

#[test]
fn redis_clients_lose_nothing_and_keep_to_the_limit() {
    let redis = Redis::start();
    run_all(&REDIS_CLIENTS, |case| case.run(&redis));
}

#[test]
fn clients_of_rabbitmq_3_lose_nothing_and_keep_to_the_limit() {
    run_all(&AMQP_CLIENTS, |case| case.run(rabbitmq_3()));
}

#[test]
fn clients_of_rabbitmq_4_lose_nothing_and_keep_to_the_limit() {
    let rabbit = Rabbit::start_version_4();
    run_all(&AMQP_CLIENTS, |case| case.run(&rabbit));
}

#[test]
fn requests_loses_nothing_and_keeps_to_the_limit() {
    run_all(&[(Python("requests"), Waits::ForEach)], |case| case.run(&Web::start()));
}

#[test]
fn grpcio_loses_nothing_and_keeps_to_the_limit() {
    run_all(&[(Python("grpcio"), Waits::ForEach)], |case| case.run(&Grpc::taking(Duration::ZERO)));
}

#[derive(Clone, Copy, Debug)]
enum Waits {
    ForEach,
    /// For all the answers to a batch, which takes longer than `maxWait`.
    ForBatch,
    /// For the one answer to a batch, which is therefore sized to fit `maxWait`.
    ForCommit,
    /// It gets no answers.
    Not,
    /// It ignores its answers, and is owed more than the gateway holds.
    NotThoughAnswered,
}

impl Waits {
    fn is_slowed(self) -> bool {
        !matches!(self, Self::Not | Self::NotThoughAnswered)
    }

    /// Some seconds' worth of the limit, or else 16 MB, which is more than all buffers hold.
    fn order(self, limit: u32) -> Order {
        match self {
            Self::ForEach => Order::of((2 * limit).max(4), 1),
            Self::ForBatch => Order::of(3, (3 * limit).div_ceil(2)),
            Self::ForCommit => Order::of(5, limit.div_ceil(2)),
            Self::Not => Order { bytes: 16_000, ..Order::of(1, 1000) },
            // In parts, because node-redis drops a command that it has not written within 5 s.
            Self::NotThoughAnswered => Order { bytes: 2000, ..Order::of(8, 1000) },
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Lives,
    Closes,
    Exits,
    /// It exits, and its link goes 2 s later.
    LosesLink,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    client: Client,
    waits: Waits,
    limit: u32,
    ending: Ending,
}

impl Case {
    fn run<D: Destination>(self, destination: &D) {
        let link = Link::new();
        let gateway =
            Gateway::listening_on(link.address, D::PROTOCOL, destination.port(), json!({}), &[]);
        let queue = format!("queue-{}", gateway.port);
        let mut producer = Producer::start_behind(&link, self.client, gateway.port, &queue);
        producer.send(UNPACED);
        wait_eq(|| gateway.metric("messages_total", &[]), f64::from(UNPACED.messages()));
        gateway.configure(armed_at(self.limit));

        let (mut order, mut sent) = (self.waits.order(self.limit), UNPACED.messages());
        if self.waits.is_slowed() {
            sent += assert_keeps_to(self.limit, order, &mut producer);
            order.batches = 1;
        }
        order.then = match self.ending {
            Ending::Lives => Then::Live,
            Ending::Closes => Then::Close,
            Ending::Exits | Ending::LosesLink => Then::Exit,
        };
        producer.send(order);
        if matches!(self.ending, Ending::LosesLink) {
            producer.assert_ends_without_error();
            sleep(Duration::from_secs(2));
            link.cut();
        }

        destination.assert_has_in_order(&queue, sent + order.messages());
        // A client that closes may first wait for the thousands of answers that it is owed.
        gateway.configure(limit_of(self.limit));
        producer.assert_ends_without_error();
    }
}

/// Within 10 %. A busy machine can only slow a producer, so no run may be too fast, and one that is
/// too slow is tried again. Returns how many messages were sent.
fn assert_keeps_to(limit: u32, order: Order, producer: &mut Producer) -> u32 {
    /// Producers that all tried again at once would keep the machine busy themselves.
    static TRYING_AGAIN: Mutex<()> = Mutex::new(());
    let (limit, mut sent, mut turn) = (f64::from(limit), 0, None);
    loop {
        let times = producer.send(order);
        sent += order.messages();
        // The first message need not wait.
        let overall = f64::from(order.messages() - 1) / times[times.len() - 1];
        assert!(overall <= limit * 1.1, "{overall:.2} a second: {times:.3?}");
        let after_first =
            f64::from(order.messages() - order.batch) / (times[times.len() - 1] - times[0]);
        if after_first >= limit * 0.9 {
            return sent;
        }
        let (_, since) = turn.get_or_insert_with(|| (TRYING_AGAIN.lock(), Instant::now()));
        assert!(since.elapsed() < PATIENCE, "{after_first:.2} a second: {times:.3?}");
    }
}

fn cases(clients: &[(Client, Waits)]) -> Vec<Case> {
    // Three and four have no common factor, so twelve turns give every pair of limit and ending.
    let pairs = LIMITS.into_iter().cycle().zip(ENDINGS.into_iter().cycle());
    let turns = if std::env::var_os("EVERY_CASE").is_some() { 12 } else { 4 };
    let of_client = |(index, &(client, waits))| {
        let pairs = pairs.clone().skip(index * turns).take(turns);
        pairs.map(move |(limit, ending)| Case { client, waits, limit, ending })
    };
    clients.iter().enumerate().flat_map(of_client).collect()
}

/// Slowed producers mostly wait, so many run at once. The others would take the cores from them.
fn run_all(clients: &[(Client, Waits)], run: impl Fn(Case) + Sync) {
    let (slowed, others) = cases(clients).into_iter().partition(|case| case.waits.is_slowed());
    let failed = [failures(slowed, 10, &run), failures(others, 3, &run)].concat();
    assert!(failed.is_empty(), "these failed:\n{}", failed.join("\n"));
}

fn failures(cases: Vec<Case>, at_once: usize, run: &(impl Fn(Case) + Sync)) -> Vec<String> {
    let (cases, failed) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().pop();
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some(case) = next() {
                    // A panic's message names its thread, and so the case.
                    let thread = thread::Builder::new().name(format!("{case:?}"));
                    if thread.spawn_scoped(scope, move || run(case)).unwrap().join().is_err() {
                        failed.lock().push(format!("{case:?}"));
                    }
                }
            });
        }
    });
    failed.into_inner()
}
