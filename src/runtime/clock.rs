//! The time by which Overdraft decides: this machine's, but never ahead of the API server's.
//!
//! A clock that jumped ahead would pay every debt, end every throttle, and close timepoints that
//! have no samples yet. One that jumped back would write throttles that have already expired.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Instant,
};

use jiff::Timestamp;

/// How far the clocks of two machines may differ without a fault, in milliseconds.
pub const MAX_SKEW: i64 = 60_000;

/// Time is counted on from here by the monotonic clock, which does not jump.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The latest that the API server's clock can have shown at `START`, in milliseconds.
static SERVER_AT_START: AtomicI64 = AtomicI64::new(i64::MAX);
/// What this machine's clock made `START`, when it last agreed with the API server's.
static OWN_AT_START: AtomicI64 = AtomicI64::new(i64::MIN);

pub fn now() -> Timestamp {
    let own = Timestamp::now();
    let own = counted_from(&OWN_AT_START).map_or(own, |steady| own.max(steady));
    of_api_server().map_or(own, |server| own.min(server))
}

/// The latest that it can show now. `None` until the API server has answered.
pub fn of_api_server() -> Option<Timestamp> {
    counted_from(&SERVER_AT_START)
}

fn counted_from(start: &AtomicI64) -> Option<Timestamp> {
    Timestamp::from_millisecond(start.load(Relaxed).saturating_add(elapsed())).ok()
}

fn elapsed() -> i64 {
    START.elapsed().as_millis() as i64
}

/// Call it as a request is sent, and give its answer's `Date` header to what it returns.
pub fn compare() -> impl FnOnce(Timestamp) {
    let sent = elapsed();
    move |date| {
        // The header has whole seconds, and was written after the request was sent.
        let server = date.as_millisecond() + 1000 - sent;
        SERVER_AT_START.store(server, Relaxed);
        let own = Timestamp::now().as_millisecond() - elapsed() - 1;
        if (own - server).abs() <= MAX_SKEW {
            OWN_AT_START.store(own, Relaxed);
        }
    }
}
