//! The gateway between real clients and real servers.

mod amqp;
mod grpc;
mod http;
mod queue;
mod redis;
mod tls;

use std::fs;

use crate::support::{
    gateway::{Gateway, armed_at, python},
    process::stdout,
};

/// A worker takes tasks straight from the broker, while their producer goes through the gateway.
fn celery_is_paced(protocol: &str, scheme: &str, port: u16) {
    let gateway = Gateway::start(protocol, port, armed_at(20));
    let url = |port| format!("{scheme}://127.0.0.1:{port}");
    let printed = stdout(&mut python("tasks.py", &[&url(gateway.port), &url(port), "41"]));
    let (seconds, tasks) = printed.split_once(' ').unwrap();
    assert!(seconds.parse::<f64>().unwrap() >= 1.9, "{printed}");
    assert_eq!(tasks.trim(), format!("{:?}", (0..41).collect::<Vec<_>>()));
    assert_eq!(gateway.metric("messages_total", &[]), 41.0);
}

/// How many sockets the gateway has open, to producers and to the destination together.
fn sockets(gateway: &Gateway) -> usize {
    let files = fs::read_dir(format!("/proc/{}/fd", gateway.process.id())).unwrap();
    let targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}
