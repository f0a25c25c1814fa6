//! A real client library in a process of its own, which sends numbered messages when told to.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde::Serialize;

use super::link::Link;
use crate::support::{
    gateway::{node, python},
    wait_for,
};

/// A name that `produce.py` or `produce.js` knows.
#[derive(Clone, Copy, Debug)]
pub enum Client {
    Python(&'static str),
    Node(&'static str),
}

/// What a producer is to send. Each body begins with the next number, as `#7#`.
#[derive(Clone, Copy, Serialize)]
pub struct Order {
    pub batches: u32,
    /// The messages in each batch. A client that waits for answers does so after each batch.
    pub batch: u32,
    /// The size of each body.
    pub bytes: u32,
    /// Seconds between the batches.
    pub pause: f64,
    pub then: Then,
}

#[derive(Clone, Copy, Serialize)]
pub enum Then {
    Live,
    /// Closes the connection as its library provides, and exits.
    Close,
    /// Exits with the connection open.
    Exit,
}

impl Order {
    pub const fn of(batches: u32, batch: u32) -> Self {
        Self { batches, batch, bytes: 100, pause: 0.0, then: Then::Live }
    }

    pub fn messages(self) -> u32 {
        self.batches * self.batch
    }
}

pub struct Producer {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Producer {
    pub fn start(client: Client, port: u16, queue: &str) -> Self {
        Self::spawn(command(client, "127.0.0.1", port, queue))
    }

    pub fn start_behind(link: &Link, client: Client, port: u16, queue: &str) -> Self {
        Self::spawn(link.enter(&command(client, &link.address.to_string(), port, queue)))
    }

    fn spawn(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Returns when each batch was done, in seconds from the start of the first.
    pub fn send(&mut self, order: Order) -> Vec<f64> {
        let input = self.process.stdin.as_mut().unwrap();
        writeln!(input, "{}", serde_json::to_string(&order).unwrap()).unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the producer failed, or did not finish")
    }

    /// One that was told to live exits now.
    pub fn assert_ends_without_error(&mut self) {
        drop(self.process.stdin.take());
        let status = wait_for("the producer to end", || self.process.try_wait().unwrap());
        assert!(status.success(), "the producer ended with {status}");
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn command(client: Client, host: &str, port: u16, queue: &str) -> Command {
    let port = port.to_string();
    match client {
        Client::Python(name) => python("clients/produce.py", &[name, host, &port, queue]),
        Client::Node(name) => node("clients/produce.js", &[name, host, &port, queue]),
    }
}
