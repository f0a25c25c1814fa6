//! Many producers at once, each of which is owed answers.

use std::{
    io::Read,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::{
    bench::{memory_mib, row},
    gateway::{
        Gateway, armed_at,
        redis::{Client, Redis},
    },
    objects::With,
    wait_eq,
};

const PRODUCERS: usize = 5000;
const LIMIT: u32 = 4;

pub fn run() {
    rlimit::increase_nofile_limit(3 * PRODUCERS as u64).unwrap();
    let redis = Redis::start();
    each_gets_the_limit(&redis);
    owed_the_most(&redis);
}

fn send(gateway: &Gateway, producers: usize, command: &str, times: usize) -> Vec<Client> {
    let open = |_| {
        let mut producer = Client::new(gateway.connect()).patient();
        producer.send(command, times);
        producer.stream().set_nonblocking(true).unwrap();
        producer
    };
    (0..producers).map(open).collect()
}

/// When each producer was asked, and how many answers it had got since the last time.
fn answers(producers: &[Client]) -> Vec<(Instant, usize)> {
    let count = |producer: &Client| {
        let mut bytes = Vec::new();
        // It ends with the error that there is nothing more to read.
        let _ = producer.stream().read_to_end(&mut bytes);
        (Instant::now(), bytes.iter().filter(|byte| **byte == b'\n').count())
    };
    producers.iter().map(count).collect()
}

fn each_gets_the_limit(redis: &Redis) {
    let gateway = Gateway::start("Redis", redis.port, armed_at(LIMIT));
    let producers = send(&gateway, PRODUCERS, &format!("LPUSH list {}", "x".repeat(64)), 400);
    sleep(Duration::from_secs(3));
    let before = answers(&producers);
    sleep(Duration::from_secs(25));
    let percent = |((start, _), (end, count)): (&(Instant, usize), (Instant, usize))| {
        100.0 * count as f64 / f64::from(LIMIT) / (end - *start).as_secs_f64()
    };
    let percents: Vec<f64> = before.iter().zip(answers(&producers)).map(percent).collect();
    let [least, most] =
        [f64::min, f64::max].map(|pick| percents.iter().copied().reduce(pick).unwrap());
    row(
        format!("Gateway, {PRODUCERS} Redis connections paced at {LIMIT} a second"),
        format!(
            "{least:.0} to {most:.0} % of the limit, in {:.0} MiB",
            memory_mib(gateway.process.id(), "VmHWM")
        ),
        "",
        "95 to 105 %, in 150 MiB",
    );
}

/// Each reply has 16 bytes, so that both bounds on held answers are reached.
fn owed_the_most(redis: &Redis) {
    let (connections, commands) = (500, 5000);
    let config = armed_at(1).with(json!({"spec": {"redis": {"commands": ["ECHO"]}}}));
    let gateway = Gateway::start("Redis", redis.port, config);
    let memory = || memory_mib(gateway.process.id(), "VmHWM");
    let idle = memory();
    let _producers = send(&gateway, connections, "ECHO 123456789", commands);
    wait_eq(|| gateway.metric("messages_total", &[]), (connections * commands) as f64);
    sleep(Duration::from_secs(2));
    row(
        "Gateway, a Redis connection that is owed as many answers as are held",
        format!("{:.0} KiB", (memory() - idle) * 1024.0 / connections as f64),
        "",
        "262 KiB, which is 1 GiB for 4,000",
    );
}
