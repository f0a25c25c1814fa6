//! The gateway as a local process, and the destinations and producers that it is tried with.

pub mod amqp;
pub mod backlog;
pub mod factory;
pub mod pki;
pub mod redis;
pub mod web;

use std::{
    fs,
    io::{Read, Write},
    net::{Ipv4Addr, TcpStream},
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    PATIENCE, assert_contains, metric,
    objects::With,
    process::{Process, ROOT, fetch, free_port, overdraft, scratch},
    wait_for, wait_until,
};

pub struct Gateway {
    pub port: u16,
    pub file: PathBuf,
    pub process: Process,
    admin_port: u16,
    base: Value,
}

impl Gateway {
    /// `config` is merged into a file that names `protocol` and the destination's `port`.
    pub fn start(protocol: &str, port: u16, config: Value) -> Self {
        Self::with_flags(protocol, port, config, &[])
    }

    pub fn with_flags(protocol: &str, port: u16, config: Value, flags: &[&str]) -> Self {
        Self::listening_on(Ipv4Addr::LOCALHOST, protocol, port, config, flags)
    }

    pub fn listening_on(
        address: Ipv4Addr,
        protocol: &str,
        port: u16,
        config: Value,
        flags: &[&str],
    ) -> Self {
        let spec =
            json!({"protocol": protocol, "destination": {"host": "127.0.0.1", "port": port}});
        let base = json!({"name": "orders", "namespace": "shop", "spec": spec});
        let (port, admin_port) = (free_port(), free_port());
        let file = scratch(&format!("gateway-{port}")).join("config.json");
        fs::write(&file, base.clone().with(config).to_string()).unwrap();
        let own = [
            "gateway".to_owned(),
            format!("--config={}", file.display()),
            format!("--listen={address}:{port}"),
            format!("--admin-listen=127.0.0.1:{admin_port}"),
        ];
        let args: Vec<&str> = own.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        let process = Process::start(&file.with_file_name("log"), &overdraft(), &args);
        let gateway = Self { port, file, process, admin_port, base };
        gateway.wait_for_log("serving producers");
        gateway
    }

    /// Replaces the `config` that it was started with.
    pub fn configure(&self, config: Value) {
        self.write(&self.base.clone().with(config).to_string());
    }

    /// Replaces the file, and waits until the gateway has judged it.
    pub fn write(&self, text: &str) {
        if fs::read_to_string(&self.file).is_ok_and(|old| old == text) {
            return;
        }
        let readings = || self.log().matches(" configuration").count();
        let (before, new) = (readings(), self.file.with_extension("new"));
        fs::write(&new, text).unwrap();
        fs::rename(new, &self.file).unwrap();
        wait_until("the gateway to read its file", || readings() > before);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.file.with_file_name("log")).unwrap()
    }

    pub fn wait_for_log(&self, part: &str) {
        wait_until(part, || self.log().contains(part));
    }

    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let page = self.admin_page("/metrics");
        let name = format!("overdraft_gateway_{name}");
        assert_contains(&page, &name);
        metric(&page, &name, labels)
    }

    /// What it tells the operator.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.admin_page("/status")).unwrap()
    }

    /// Why it reports that producers are not slowed.
    pub fn not_slowed(&self) -> Vec<Value> {
        self.report()["notSlowed"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["reason"].clone())
            .collect()
    }

    fn admin_page(&self, path: &str) -> String {
        // A connection that was kept open would be counted among the gateway's sockets.
        let (mut admin, mut answer) = (connect(self.admin_port), String::new());
        admin.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        admin.read_to_string(&mut answer).unwrap();
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    pub fn is_ready(&self) -> bool {
        super::http_get(&format!("http://127.0.0.1:{}/readyz", self.admin_port)).is_some()
    }

    pub fn paced(&self) -> f64 {
        self.metric("paced_messages_total", &[])
    }

    pub fn connect(&self) -> TcpStream {
        connect(self.port)
    }

    /// Sends `bytes` on a connection of its own, which must be closed, logged and counted.
    pub fn assert_closes(&self, bytes: &[u8], why: &str) {
        let mut stream = self.connect();
        let _ = stream.write_all(bytes);
        let ended = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ended:?}");
        self.wait_for_log(why);
        assert!(self.metric("faults_total", &[r#"reason="Malformed""#]) > 0.0);
    }

    /// Sends 100,000 messages in batches, and changes the settings while each batch is under way.
    pub fn send_through_changes(&self, mut send: impl FnMut(Range<u32>) + Send) {
        let ramp = json!({"maximum": 40_000, "minimum": 5000, "interval": "600ms", "steps": 6});
        let flow = |settings: Value| json!({"spec": {"flowControl": ramp.clone().with(settings)}});
        let changes = [
            armed().with(flow(json!({}))),
            flow(json!({})),
            armed().with(flow(json!({"per": "Total", "steps": 1_000_000}))),
            armed().with(flow(json!({"enabled": false}))),
            json!({"spec": {"flowControl": {"interval": "0s"}}}),
        ];
        let passed = || self.metric("messages_total", &[]);
        for (batch, change) in (0..).zip(changes) {
            let numbers = batch * 20_000..(batch + 1) * 20_000;
            // So slow that the batch cannot end before the next change.
            self.configure(armed_at(100));
            let paced = self.paced();
            thread::scope(|scope| {
                scope.spawn(|| send(numbers.clone()));
                wait_until("the batch to be held", || self.paced() > paced);
                self.configure(change);
                // Leaves some under way for the next arming.
                wait_until("the batch to pass", || passed() > f64::from(numbers.end - 5000));
            });
        }
    }
}

/// A time that many seconds from now.
pub fn in_seconds(seconds: i64) -> String {
    (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string()
}

pub fn armed() -> Value {
    json!({"armedUntil": in_seconds(300)})
}

/// A limit that does not move, and goes as soon as it is disarmed.
pub fn limit_of(rate: u32) -> Value {
    json!({"spec": {"flowControl": {"maximum": rate, "minimum": rate, "interval": "0s"}}})
}

pub fn armed_at(rate: u32) -> Value {
    armed().with(limit_of(rate))
}

pub fn max_wait(duration: &str) -> Value {
    json!({"spec": {"flowControl": {"maxWait": duration}}})
}

/// The Capacity `retail` is in the stage that the field `until` names, and delays by 300 ms.
pub fn throttled(class: &str, until: &str, throttle: Value) -> Value {
    let base =
        json!({"expiresAt": in_seconds(300), "delayMilliseconds": 300, until: in_seconds(600)});
    let config =
        json!({"capacity": "retail", "spec": {"class": class}, "throttle": base.with(throttle)});
    limit_of(1000).with(config)
}

/// A busy machine can only make `work` slower, so this cannot fail by chance.
#[track_caller]
pub fn assert_takes_at_least(seconds: f64, work: impl FnOnce()) {
    let started = Instant::now();
    work();
    assert!(started.elapsed().as_secs_f64() >= seconds, "it took {:?}", started.elapsed());
}

pub fn connect(port: u16) -> TcpStream {
    let stream = wait_for("a port to open", || TcpStream::connect(("127.0.0.1", port)).ok());
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Writes in pieces of every size from one byte to thousands of messages.
pub fn write_in_pieces(mut stream: &TcpStream, mut bytes: &[u8], random: &mut fastrand::Rng) {
    while !bytes.is_empty() {
        let longest = 1 << random.u32(1..16);
        let (piece, rest) = bytes.split_at(random.usize(1..longest).min(bytes.len()));
        stream.write_all(piece).unwrap();
        bytes = rest;
        if piece.len() < 4 {
            // Lets the gateway read it alone.
            thread::sleep(Duration::from_micros(200));
        }
    }
}

/// The folder in which `hack/clients` has installed the client libraries, Python and Node.js.
pub fn clients() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| fetch("clients", &[]));
    &FOLDER
}

/// Runs one of the scripts beside the tests with the Python that has the clients.
pub fn python(script: &str, args: &[&str]) -> Command {
    run_script("bin/python", script, args)
}

pub fn node(script: &str, args: &[&str]) -> Command {
    run_script("bin/node", script, args)
}

fn run_script(interpreter: &str, script: &str, args: &[&str]) -> Command {
    let mut command = Command::new(clients().join(interpreter));
    command.arg(Path::new(ROOT).join("tests/it/debian/gateway").join(script)).args(args);
    command.env("NODE_PATH", clients().join("node_modules"));
    command.env("PYTHONDONTWRITEBYTECODE", "1").env("no_proxy", "*");
    // pika says on every connection that BlockingConnection will go.
    command.env("PYTHONWARNINGS", "ignore::DeprecationWarning");
    command
}
