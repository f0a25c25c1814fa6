//! Debian's Redis, and a client that writes the protocol by hand.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use super::connect;
use crate::support::process::{Process, free_port, scratch, stdout};

pub struct Redis {
    pub port: u16,
    _process: Process,
}

impl Redis {
    pub fn start() -> Self {
        Self::listening_also_on("127.0.0.1")
    }

    pub fn listening_also_on(address: &str) -> Self {
        Self::with_settings(address, "")
    }

    pub fn with_settings(address: &str, more: &str) -> Self {
        let port = free_port();
        let dir = scratch(&format!("redis-{port}"));
        let mut addresses = vec!["127.0.0.1", address];
        addresses.dedup();
        let settings = format!(
            "port {port}\nbind {}\nprotected-mode no\nsave \"\"\ndir {dir:?}\n{more}",
            addresses.join(" ")
        );
        std::fs::write(dir.join("redis.conf"), settings).unwrap();
        let _process =
            Process::start(&dir.join("log"), Path::new("redis-server"), &[dir.join("redis.conf")]);
        connect(port);
        Self { port, _process }
    }

    pub fn ask(&self, command: &str) -> String {
        cli(self.port, command)
    }
}

/// What `redis-cli` prints.
fn cli(port: u16, command: &str) -> String {
    let mut cli = Command::new("redis-cli");
    stdout(cli.args(["-p", &port.to_string()]).args(command.split(' '))).trim().to_owned()
}

/// What Redis answers to a PING; empty if the connection is closed.
pub fn ping(stream: &mut (impl Read + Write)) -> String {
    let mut answer = [0; 7];
    let asked = stream.write_all(b"PING\r\n").and_then(|()| stream.read_exact(&mut answer));
    asked.map_or(String::new(), |()| String::from_utf8_lossy(&answer).trim().to_owned())
}

pub fn encode(command: &str) -> Vec<u8> {
    let words: Vec<String> =
        command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{}", words.len(), words.concat()).into_bytes()
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn new(stream: TcpStream) -> Self {
        Self(BufReader::new(stream))
    }

    /// As a library whose timeout starts again with each reply, so that whole batches are paced.
    pub fn patient(mut self) -> Self {
        self.send("CLIENT SETINFO LIB-NAME redis-py", 1);
        self.line();
        self
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, command: &str, times: usize) {
        self.stream().write_all(&encode(command).repeat(times)).unwrap();
    }

    /// The next line of the replies; empty once the connection has closed.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    pub fn lines(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.line()).collect()
    }
}
