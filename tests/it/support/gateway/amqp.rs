//! RabbitMQ, and a publisher that writes frames by hand: it can split them anywhere, and is
//! fast enough to load a broker.

use std::{
    io::{BufReader, Read, Write},
    net::TcpStream,
    path::Path,
};

use super::connect;
use crate::support::process::{Process, fetch, free_port, scratch};

pub struct Rabbit {
    pub port: u16,
    _processes: [Process; 2],
}

impl Rabbit {
    /// Debian's, which is 3.10.
    pub fn start() -> Self {
        Self::with_settings("")
    }

    /// The same, with this in rabbitmq.conf.
    pub fn with_settings(settings: &str) -> Self {
        Self::run(Path::new("/usr/bin"), Path::new("/usr/lib/rabbitmq/bin"), settings)
    }

    /// conda-forge's.
    pub fn start_version_4() -> Self {
        let erlang = fetch("tools", &["rabbitmq-server=4.2.5"]);
        Self::run(&erlang, &erlang.with_file_name("lib/rabbitmq/sbin"), "")
    }

    /// `erlang` and `scripts` are the folders of `erl` and of `rabbitmq-server`.
    fn run(erlang: &Path, scripts: &Path, settings: &str) -> Self {
        let [port, mapper_port, cluster_port] = [(); 3].map(|()| free_port());
        let dir = scratch(&format!("rabbitmq-{port}"));
        let (log, home) = (dir.join("log"), dir.display());
        std::fs::write(dir.join("rabbitmq.conf"), settings).unwrap();
        // Erlang would otherwise start a port mapper that outlives the test.
        let mapper = ["-address", "127.0.0.1", "-port", &mapper_port.to_string()];
        let mapper = Process::start(&log, &erlang.join("epmd"), &mapper);
        connect(mapper_port);
        let command = [
            format!("HOME={home}"),
            format!("PATH={}:/usr/bin:/bin", erlang.display()),
            format!("ERL_EPMD_PORT={mapper_port}"),
            format!("RABBITMQ_NODENAME=test{port}@localhost"),
            "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1".into(),
            format!("RABBITMQ_NODE_PORT={port}"),
            format!("RABBITMQ_DIST_PORT={cluster_port}"),
            format!("RABBITMQ_MNESIA_BASE={home}"),
            format!("RABBITMQ_CONFIG_FILE={home}/rabbitmq.conf"),
            format!("RABBITMQ_LOG_BASE={home}"),
            format!("RABBITMQ_ENABLED_PLUGINS_FILE={home}/plugins"),
            // No busy waiting, which would take the cores from the gateway.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none \
             -kernel inet_dist_use_interface {127,0,0,1}"
                .into(),
            // Makes the script replace itself with the broker, which can then be killed.
            "RABBITMQ_ALLOW_INPUT=true".into(),
            scripts.join("rabbitmq-server").display().to_string(),
        ];
        let broker = Process::start(&log, Path::new("env"), &command);
        connect(port);
        Self { port, _processes: [broker, mapper] }
    }
}

const ACK: [u8; 4] = [0, 60, 0, 80];

pub struct Publisher {
    reader: BufReader<TcpStream>,
    confirmed: u64,
}

impl Publisher {
    /// Declares `queue` and empties it, and turns confirms on.
    pub fn open(port: u16, queue: &str) -> Self {
        let mut publisher = Self { reader: BufReader::new(connect(port)), confirmed: 0 };
        let login =
            [&[0; 4], &short("PLAIN")[..], b"\0\0\0\x0c\0guest\0guest", &short("en_US")].concat();
        let queue = [&[0, 0], &short(queue)[..]].concat();
        let tune = method(0, [10, 31], &[0, 1, 0, 2, 0, 0, 0, 0]);
        for (request, answer) in [
            (b"AMQP\x00\x00\x09\x01".to_vec(), [10, 10]),
            (method(0, [10, 11], &login), [10, 30]),
            ([tune, method(0, [10, 40], b"\x01/\0\0")].concat(), [10, 41]),
            (method(1, [20, 10], &[0]), [20, 11]),
            (method(1, [50, 10], &[&queue[..], &[0; 5]].concat()), [50, 11]),
            (method(1, [50, 30], &[&queue[..], &[0]].concat()), [50, 31]),
            (method(1, [85, 10], &[0]), [85, 11]),
        ] {
            publisher.stream().write_all(&request).unwrap();
            assert_eq!(publisher.next_method()[..4], [0, answer[0], 0, answer[1]]);
        }
        publisher
    }

    pub fn stream(&self) -> &TcpStream {
        self.reader.get_ref()
    }

    /// Waits until the broker has confirmed the first `count` messages.
    pub fn confirm(&mut self, count: u64) {
        while self.confirmed < count {
            let method = self.next_method();
            assert_eq!(method[..4], ACK);
            self.confirmed = u64::from_be_bytes(method[4..12].try_into().unwrap());
        }
    }

    /// Takes a message from `queue`, and says whether there was one.
    pub fn take(&mut self, queue: &str) -> bool {
        let get = method(1, [60, 70], &[&[0, 0], &short(queue)[..], &[1]].concat());
        self.stream().write_all(&get).unwrap();
        self.next_method()[..4] == [0, 60, 0, 71]
    }

    pub fn length(&mut self, queue: &str) -> u64 {
        let passive = method(1, [50, 10], &[&[0, 0], &short(queue)[..], &[1, 0, 0, 0, 0]].concat());
        self.stream().write_all(&passive).unwrap();
        let declared = self.next_method();
        u32::from_be_bytes(*declared[5 + queue.len()..].first_chunk().unwrap()).into()
    }

    fn next_method(&mut self) -> Vec<u8> {
        loop {
            let mut header = [0; 7];
            self.reader.read_exact(&mut header).unwrap();
            let mut payload =
                vec![0; u32::from_be_bytes(header[3..].try_into().unwrap()) as usize + 1];
            self.reader.read_exact(&mut payload).unwrap();
            assert_eq!(payload.pop(), Some(0xCE));
            if header[0] == 1 {
                return payload;
            }
        }
    }
}

/// The three frames of a message.
pub fn publish(queue: &str, body: &[u8]) -> Vec<u8> {
    let arguments = [&[0, 0, 0], &short(queue)[..], &[0]].concat();
    let header = [&[0, 60, 0, 0], &(body.len() as u64).to_be_bytes()[..], &[0, 0]].concat();
    [method(1, [60, 40], &arguments), frame(2, 1, &header), frame(3, 1, body)].concat()
}

fn method(channel: u8, [class, method]: [u8; 2], arguments: &[u8]) -> Vec<u8> {
    frame(1, channel, &[&[0, class, 0, method], arguments].concat())
}

fn frame(kind: u8, channel: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind, 0, channel], &(payload.len() as u32).to_be_bytes()[..], payload, &[0xCE]].concat()
}

fn short(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}
