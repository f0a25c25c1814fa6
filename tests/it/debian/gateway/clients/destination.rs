//! The servers that producers send to, and the numbers that have arrived at each.

use std::{fs, path::PathBuf, time::Duration};

use serde_json::Value;

use super::super::grpc::in_background;
use crate::support::{
    gateway::{Gateway, amqp::Rabbit, connect, python, redis::Redis, web::Web},
    process::{Process, free_port, stdout},
    wait_until,
};

pub trait Destination {
    const PROTOCOL: &str;

    fn port(&self) -> u16;

    /// Waits until `queue` has `count` messages, and returns the numbers of all that it has.
    fn arrived(&self, queue: &str, count: u32) -> Vec<u32>;

    fn gateway(&self, config: Value) -> Gateway {
        Gateway::start(Self::PROTOCOL, self.port(), config)
    }

    #[track_caller]
    fn assert_has_in_order(&self, queue: &str, count: u32) {
        assert_in_order(&self.arrived(queue, count), count);
    }
}

/// `arrived` must be the numbers below `count`, each once and in order.
#[track_caller]
pub fn assert_in_order(arrived: &[u32], count: u32) {
    let misplaced = arrived.iter().zip(0..).find(|(number, place)| *number != place);
    assert!(
        misplaced.is_none() && arrived.len() == count as usize,
        "{} of {count} arrived; the first number out of place, and its place: {misplaced:?}",
        arrived.len(),
    );
}

/// The number that each line has between two `#`.
pub fn numbers(lines: &str) -> Vec<u32> {
    lines.lines().filter_map(|line| line.split('#').nth(1)?.parse().ok()).collect()
}

impl Destination for Redis {
    const PROTOCOL: &str = "Redis";

    fn port(&self) -> u16 {
        self.port
    }

    fn arrived(&self, queue: &str, count: u32) -> Vec<u32> {
        let length = || self.ask(&format!("LLEN {queue}")).parse::<u32>().unwrap();
        wait_until(&format!("{count} messages"), || length() >= count);
        // Every producer pushes on the left, as Celery does.
        numbers(&self.ask(&format!("RPOP {queue} {}", u32::MAX)))
    }
}

impl Destination for Rabbit {
    const PROTOCOL: &str = "Amqp";

    fn port(&self) -> u16 {
        self.port
    }

    fn arrived(&self, queue: &str, count: u32) -> Vec<u32> {
        let args = [&self.port.to_string(), queue, &count.to_string()];
        numbers(&stdout(&mut python("clients/take.py", &args)))
    }
}

impl Destination for Web {
    const PROTOCOL: &str = "Http";

    fn port(&self) -> u16 {
        self.port
    }

    /// A request is recorded before it is answered, so there is nothing to wait for.
    fn arrived(&self, _: &str, _: u32) -> Vec<u32> {
        numbers(&self.bodies().join("\n"))
    }
}

/// A grpcio server.
pub struct Grpc {
    port: u16,
    log: PathBuf,
    _process: Process,
}

impl Grpc {
    pub fn taking(delay: Duration) -> Self {
        let port = free_port();
        let (_process, log) = in_background("serve", port, &[&delay.as_secs_f64().to_string()]);
        connect(port);
        Self { port, log, _process }
    }
}

impl Destination for Grpc {
    const PROTOCOL: &str = "Http";

    fn port(&self) -> u16 {
        self.port
    }

    /// A call is recorded before it is answered, so there is nothing to wait for.
    fn arrived(&self, _: &str, _: u32) -> Vec<u32> {
        numbers(&fs::read_to_string(&self.log).unwrap())
    }
}
