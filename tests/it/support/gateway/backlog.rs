//! Connections through a gateway whose ends send an endless message, and never read.

use std::{
    io::{ErrorKind, Write},
    net::{TcpListener, TcpStream},
    thread::sleep,
    time::Duration,
};

use serde_json::json;
use socket2::SockRef;

use super::Gateway;

const LENGTH: usize = 100 << 20;
/// The ends' own buffers, so that nearly all that is sent is in the gateway.
const BUFFER: usize = 16 << 10;

pub struct Backlog {
    pub gateway: Gateway,
    pub destination_port: u16,
    producers: Vec<TcpStream>,
    destinations: Vec<TcpStream>,
}

impl Backlog {
    /// `protocol` is `Http` or `Redis`.
    pub fn open(protocol: &str, connections: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let destination_port = listener.local_addr().unwrap().port();
        let gateway = Gateway::start(protocol, destination_port, json!({}));
        let head = match protocol {
            "Http" => format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {LENGTH}\r\n\r\n"),
            _ => format!("*3\r\n$5\r\nLPUSH\r\n$1\r\na\r\n${LENGTH}\r\n"),
        };
        let open = |_| {
            let mut producer = gateway.connect();
            producer.write_all(head.as_bytes()).unwrap();
            let (destination, _) = listener.accept().unwrap();
            // An answer that comes before the request would be an error.
            destination.peek(&mut [0]).unwrap();
            (with_small_buffers(producer), with_small_buffers(destination))
        };
        let (producers, destinations) = (0..connections).map(open).unzip();
        Self { gateway, destination_port, producers, destinations }
    }

    /// Returns the most bytes that one connection took.
    pub fn fill_requests(&self) -> usize {
        fill(&self.producers)
    }

    pub fn fill_replies(&self) -> usize {
        // The gateway does not read Redis's replies, so this does for both.
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {LENGTH}\r\n\r\n");
        self.destinations.iter().for_each(|mut end| end.write_all(head.as_bytes()).unwrap());
        fill(&self.destinations)
    }
}

fn with_small_buffers(stream: TcpStream) -> TcpStream {
    SockRef::from(&stream).set_recv_buffer_size(BUFFER).unwrap();
    SockRef::from(&stream).set_send_buffer_size(BUFFER).unwrap();
    stream.set_nonblocking(true).unwrap();
    stream
}

/// Until none has taken anything for a while.
fn fill(senders: &[TcpStream]) -> usize {
    let (mut sent, mut before) = (vec![0; senders.len()], Vec::new());
    while sent != before {
        before.clone_from(&sent);
        for _ in 0..10 {
            for (mut sender, sent) in senders.iter().zip(&mut sent) {
                match sender.write(&[b'x'; 64 << 10]) {
                    Ok(bytes) => *sent += bytes,
                    Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
                }
            }
            sleep(Duration::from_millis(30));
        }
    }
    sent.into_iter().max().unwrap()
}
