//! The operator beside a real API server and Prometheus, with no kubelet or scheduler.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/it/support/mod.rs"]
mod support;

mod cluster;
mod idle;
mod reactions;

use support::stack::Stack;

fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if is_wanted("reactions") {
        let stack = Stack::start("bench-reactions", &[]);
        reactions::pod_creation(&stack);
        reactions::first_refusal(&stack);
        reactions::gates(&stack);
        reactions::failover(&stack);
    }
    if is_wanted("idle") {
        idle::writes();
    }
    if is_wanted("cluster") {
        cluster::run();
    }
}
