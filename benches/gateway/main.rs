//! The unarmed gateway beside HAProxy and a direct connection, and what the armed one holds and bounds.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/it/support/mod.rs"]
mod support;

mod backed_up;
mod one_way;
mod overshoot;
mod paced;
mod throughput;

fn main() {
    // `cargo bench --bench gateway -- Redis` runs only the rows of that protocol.
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_wanted = |name| only.as_ref().is_none_or(|only| only == name);
    let parts: [(&str, fn()); 8] = [
        ("Http", throughput::http),
        ("Redis", throughput::redis),
        ("Amqp", throughput::amqp),
        ("Tls", throughput::tls),
        ("Overshoot", overshoot::run),
        ("Paced", paced::run),
        ("BackedUp", backed_up::run),
        ("OneWay", one_way::run),
    ];
    parts.into_iter().filter(|(name, _)| is_wanted(*name)).for_each(|(_, run)| run());
}
