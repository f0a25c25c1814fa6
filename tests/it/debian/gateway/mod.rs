//! The gateway between real clients and real servers.

mod amqp;
mod clients;
mod grpc;
mod http;
mod queue;
mod redis;
mod tls;

use std::fs;

use crate::support::gateway::Gateway;

/// How many sockets the gateway has open, to producers and to the destination together.
fn sockets(gateway: &Gateway) -> usize {
    let files = fs::read_dir(format!("/proc/{}/fd", gateway.process.id())).unwrap();
    let targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}
