//! Producers that outrun their consumer, behind two replicas that have `queue` and no other setting.

use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::{
    bench::row,
    gateway::{
        Gateway,
        amqp::{Publisher, Rabbit, publish},
        connect,
        redis::{Client, Redis},
    },
};

const HIGH: u64 = 10_000;
const CEILING: u64 = 2 * HIGH;
/// Long enough for a queue that drains to be disarmed, and to fill again.
const DURATION: Duration = Duration::from_secs(240);
/// The cases run side by side. Only their unpaced starts need the machine to themselves.
const STAGGER: Duration = Duration::from_secs(3);

/// How many producers, the messages a second that each would like to send, and the consumer's rate.
const CASES: [(usize, u32, u32); 6] = [
    (1, 20_000, 200),
    (50, 400, 1000),
    (1, 2000, 200),
    (50, 40, 200),
    (10, 200, 200),
    (1, 2000, 20),
];

/// A connection to one queue.
trait Queue: Send {
    const PROTOCOL: &str;

    fn open(port: u16, name: &str) -> Self;
    /// Waits for the answers.
    fn push(&mut self, count: u32);
    /// Says whether there was a message.
    fn pop(&mut self) -> bool;
    fn length(&mut self) -> u64;
}

struct List(Client, String);

impl Queue for List {
    const PROTOCOL: &str = "Redis";

    fn open(port: u16, name: &str) -> Self {
        Self(Client::new(connect(port)).patient(), name.into())
    }

    fn push(&mut self, count: u32) {
        self.0.send(&format!("LPUSH {} task", self.1), count as usize);
        self.0.lines(count as usize);
    }

    fn pop(&mut self) -> bool {
        self.0.send(&format!("RPOP {}", self.1), 1);
        self.0.line() != "$-1" && self.0.line() == "task"
    }

    fn length(&mut self) -> u64 {
        self.0.send(&format!("LLEN {}", self.1), 1);
        self.0.line()[1..].parse().unwrap()
    }
}

struct AmqpQueue {
    connection: Publisher,
    name: String,
    sent: u64,
}

impl Queue for AmqpQueue {
    const PROTOCOL: &str = "Amqp";

    fn open(port: u16, name: &str) -> Self {
        Self { connection: Publisher::open(port, name), name: name.into(), sent: 0 }
    }

    fn push(&mut self, count: u32) {
        self.connection
            .stream()
            .write_all(&publish(&self.name, b"task").repeat(count as usize))
            .unwrap();
        self.sent += u64::from(count);
        self.connection.confirm(self.sent);
    }

    fn pop(&mut self) -> bool {
        self.connection.take(&self.name)
    }

    fn length(&mut self) -> u64 {
        self.connection.length(&self.name)
    }
}

pub fn run() {
    let (redis, rabbit) = (Redis::start(), Rabbit::start());
    let runs = [(case::<List> as fn(_, _), redis.port), (case::<AmqpQueue>, rabbit.port)];
    thread::scope(|scope| {
        for (run, port) in runs {
            for load in CASES {
                scope.spawn(move || run(port, load));
                sleep(STAGGER);
            }
        }
    });
}

fn case<Q: Queue>(broker: u16, (producers, rate, consumer_rate): (usize, u32, u32)) {
    let name = format!("queue-{producers}-{rate}-{consumer_rate}");
    let config =
        json!({"spec": {"thresholds": {"messages": {"queue": name, "high": HIGH, "low": 2000}}}});
    let [mut consumer, mut observer] = [(); 2].map(|()| Q::open(broker, &name));
    let replicas = [(); 2].map(|()| Gateway::start(Q::PROTOCOL, broker, config.clone()));
    let connections: Vec<Q> =
        (0..producers).map(|index| Q::open(replicas[index % 2].port, &name)).collect();

    let (stop, started) = (&AtomicBool::new(false), Instant::now());
    let (taken, peak, reaction) = thread::scope(|scope| {
        for mut producer in connections {
            // One round trip for each message would not reach the highest rate.
            let batch = (rate / 500).max(1);
            scope.spawn(move || repeat(rate / batch, stop, || producer.push(batch)));
        }
        let consuming = scope.spawn(|| {
            let mut taken = 0;
            repeat(consumer_rate, stop, || taken += u32::from(consumer.pop()));
            taken
        });
        let reaction = reaction(&mut observer, &replicas);
        let mut peak = 0;
        while started.elapsed() < DURATION {
            peak = peak.max(observer.length());
            sleep(Duration::from_millis(50));
        }
        stop.store(true, Relaxed);
        (consuming.join().unwrap(), peak, reaction)
    });
    row(
        format!(
            "Gateway, {} queue: {producers} × {rate} a second, a consumer of {consumer_rate}",
            Q::PROTOCOL
        ),
        format!(
            "peak {peak}, {:.0} % of the ceiling; consumer busy {:.1} %; first limit after {} ms",
            100.0 * peak as f64 / CEILING as f64,
            100.0 * f64::from(taken) / f64::from(consumer_rate) / DURATION.as_secs_f64(),
            reaction.as_millis(),
        ),
        "",
        "110 %; 95 %; 500 ms",
    );
}

/// From the last time that the queue was seen at or below `high`, until both replicas have a limit.
fn reaction(observer: &mut impl Queue, replicas: &[Gateway]) -> Duration {
    let mut below_high = Instant::now();
    while let asked = Instant::now()
        && observer.length() <= HIGH
    {
        below_high = asked;
        sleep(Duration::from_millis(5));
    }
    while replicas.iter().any(|replica| replica.report()["limit"].is_null()) {
        sleep(Duration::from_millis(5));
    }
    below_high.elapsed()
}

/// Does `work` up to `rate` times a second. Time in which it was held up is not made up.
fn repeat(rate: u32, stop: &AtomicBool, mut work: impl FnMut()) {
    let mut next = Instant::now();
    while !stop.load(Relaxed) {
        work();
        let now = Instant::now();
        next = (next + Duration::from_secs(1) / rate).max(now - Duration::from_millis(20));
        sleep(next.saturating_duration_since(now));
    }
}
