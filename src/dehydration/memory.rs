//! What a leader remembers of a workload. A new leader starts without it, which only delays sleep.

use jiff::Timestamp;

use super::{activity::Quiet, block::Block};
use crate::engine::Millis;

#[derive(Default)]
pub(super) struct Memory {
    /// Its last sign of use, which may have been in a pod that has gone.
    in_use_at: Millis,
    pub diverted_since: Option<Timestamp>,
    /// Why its last attempt to sleep failed, and when to make the next.
    setback: Option<(Block, Timestamp)>,
}

impl Memory {
    pub fn restart_count(&mut self, now: Timestamp) {
        self.in_use_at = now.as_millisecond();
    }

    pub fn idle_for(&mut self, quiet: Quiet) -> Millis {
        self.in_use_at = self.in_use_at.max(quiet.from);
        Quiet { from: self.in_use_at, ..quiet }.length()
    }

    pub fn set_back(&mut self, block: Block, until: Timestamp) {
        self.setback = Some((block, until));
    }

    /// It ends only when a new attempt can follow at once, so that one that fails again is no write.
    pub fn setback(&mut self, now: Timestamp, can_try_now: bool) -> Option<Block> {
        self.setback.take_if(|(_, until)| can_try_now && *until <= now);
        self.setback.as_ref().map(|(block, _)| block.clone())
    }
}
