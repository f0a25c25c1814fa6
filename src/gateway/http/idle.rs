//! Notices an idle connection. hyper's own timeout costs each request a timer and another round
//! of polling, and does not cover h2c.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

/// How often it looks within one timeout.
const LOOKS: u32 = 4;

/// Whether a request has ended since the last look. Each that is in hand holds a share.
#[derive(Default)]
pub struct Activity(Arc<AtomicBool>);

pub struct InHand(Arc<AtomicBool>);

impl Activity {
    pub fn begin(&self) -> InHand {
        InHand(self.0.clone())
    }

    /// Ends when no request has been in hand for `timeout`, or up to a quarter more.
    pub async fn idle_for(&self, timeout: Duration) {
        let mut quiet_looks = 0;
        while quiet_looks < LOOKS {
            tokio::time::sleep(timeout / LOOKS).await;
            let is_active = Arc::strong_count(&self.0) > 1 || self.0.swap(false, Relaxed);
            quiet_looks = if is_active { 0 } else { quiet_looks + 1 };
        }
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
