//! What one channel's publishes are answered with: confirms, or the commit of a transaction.

use std::collections::VecDeque;

/// Brokers push back long before this many answers are outstanding.
const MAX_OUTSTANDING: usize = 64 << 10;

pub enum Channel {
    Confirms(Unconfirmed),
    Transactions {
        uncommitted: u32,
        /// The messages of each commit that has not been answered.
        commits: VecDeque<u32>,
    },
}

impl Channel {
    pub fn publish(&mut self, is_message: bool) {
        match self {
            Self::Confirms(unconfirmed) => unconfirmed.publishes.push_back(Some(is_message)),
            Self::Transactions { uncommitted, .. } => {
                *uncommitted = uncommitted.saturating_add(is_message.into());
            }
        }
    }

    pub fn outstanding(&self) -> usize {
        match self {
            Self::Confirms(unconfirmed) => unconfirmed.publishes.len(),
            Self::Transactions { commits, .. } => commits.len(),
        }
    }

    pub fn is_overrun(&self) -> bool {
        self.outstanding() > MAX_OUTSTANDING
    }
}

/// The publishes from the oldest that has no confirm. Brokers confirm out of order.
#[derive(Default)]
pub struct Unconfirmed {
    /// How many came before these. Delivery tags count from 1.
    before: u64,
    /// Whether each is a message, or nothing once it has been confirmed.
    publishes: VecDeque<Option<bool>>,
}

impl Unconfirmed {
    /// Follows a `basic.ack` or `basic.nack`. Calls `each` with the tag of each publish that it
    /// settles, and whether that was a message.
    pub fn settle(&mut self, tag: u64, is_multiple: bool, mut each: impl FnMut(u64, bool)) {
        let last = if is_multiple && tag == 0 { u64::MAX } else { tag };
        let end = last.saturating_sub(self.before).min(self.publishes.len() as u64);
        let start = if is_multiple { 0 } else { last.saturating_sub(self.before + 1) };
        for index in start..end {
            if let Some(is_message) = self.publishes[index as usize].take() {
                each(self.before + index + 1, is_message);
            }
        }
        while self.publishes.pop_front_if(|publish| publish.is_none()).is_some() {
            self.before += 1;
        }
    }
}
