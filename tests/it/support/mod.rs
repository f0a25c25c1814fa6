//! What the tests, the demo and the benchmarks share.

#![allow(dead_code, reason = "each of them uses a part")]

pub mod api;
pub mod bench;
pub mod burners;
pub mod control_plane;
pub mod exporter;
pub mod gateway;
pub mod kueue;
pub mod objects;
pub mod operator;
pub mod other_webhook;
pub mod process;
pub mod prometheus;
pub mod records;
pub mod reservations;
pub mod sleepers;
pub mod stack;
pub mod tenant;
pub mod timed;
pub mod uncharged;

use std::{
    fmt::Debug,
    thread::sleep,
    time::{Duration, Instant},
};

/// Generous, because it is only ever waited out by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

#[track_caller]
pub fn wait_within<T>(patience: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < patience, "timed out waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Polls until `probe` gives `expected`, and shows what it gave instead if it never does.
#[track_caller]
pub fn wait_eq<T: PartialEq<E> + Debug, E: Debug>(mut probe: impl FnMut() -> T, expected: E) {
    let started = Instant::now();
    while probe() != expected && started.elapsed() < PATIENCE {
        sleep(Duration::from_millis(100));
    }
    if started.elapsed() >= PATIENCE {
        assert_eq!(probe(), expected);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The sum of the series in a metrics page whose line starts with `name` and holds all of `labels`.
pub fn metric(page: &str, name: &str, labels: &[&str]) -> f64 {
    let of_name = page
        .lines()
        .filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])));
    let matching = of_name.filter(|line| labels.iter().all(|label| line.contains(label)));
    matching.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub fn http() -> reqwest::blocking::ClientBuilder {
    overdraft::runtime::install_tls_provider();
    reqwest::blocking::Client::builder().no_proxy().timeout(Duration::from_secs(60))
}

/// The body, if the answer is a 200.
pub fn http_get(url: &str) -> Option<String> {
    static CLIENT: std::sync::LazyLock<reqwest::blocking::Client> =
        std::sync::LazyLock::new(|| http().build().unwrap());
    CLIENT.get(url).send().ok()?.error_for_status().ok()?.text().ok()
}
