//! The time by which Overdraft decides: this machine's, but never ahead of the API server's.
//!
//! A clock that jumped ahead would pay every debt, end every throttle, and close timepoints that
//! have no samples yet.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Instant,
};

use jiff::Timestamp;

const UNKNOWN: i64 = i64::MAX;

/// Time is counted on from here by the monotonic clock, which does not jump.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The latest that the API server's clock can have shown at `START`, in milliseconds.
static SERVER_AT_START: AtomicI64 = AtomicI64::new(UNKNOWN);

pub fn now() -> Timestamp {
    let own = Timestamp::now();
    of_api_server().map_or(own, |server| own.min(server))
}

/// The latest that it can show now. `None` until the API server has answered.
pub fn of_api_server() -> Option<Timestamp> {
    let millis = SERVER_AT_START.load(Relaxed).saturating_add(START.elapsed().as_millis() as i64);
    Timestamp::from_millisecond(millis).ok()
}

/// Call it as a request is sent, and give its answer's `Date` header to what it returns.
pub fn compare() -> impl FnOnce(Timestamp) {
    let sent = START.elapsed().as_millis() as i64;
    // The header has whole seconds, and was written after the request was sent.
    move |date| SERVER_AT_START.store(date.as_millisecond() + 1000 - sent, Relaxed)
}
