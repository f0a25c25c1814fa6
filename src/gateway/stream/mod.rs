//! AMQP and Redis. Each message is passed on at once, and its answer waits for the message's turn.
//!
//! Holding the message would leave the backlog in the producer's kernel, where it is lost when the
//! client times out or exits.

pub mod amqp;
mod answers;
pub mod redis;
mod relay;
mod release;
#[cfg(test)]
mod testing;

use std::time::Duration;

pub use relay::relay;

use self::answers::Answers;
use crate::api::connection_factory::{ConnectionFactorySpec, NotSlowedReason};

/// Follows both directions of one connection, to tell which answers are for messages. It does no I/O.
pub trait Session: Default {
    /// Why `Tally::unanswered` are not slowed.
    const UNANSWERED: NotSlowedReason;

    /// Follows bytes from the producer, which are passed on unchanged. After an error, the rest of
    /// the connection is not followed.
    fn sent(
        &mut self,
        bytes: &[u8],
        spec: &ConnectionFactorySpec,
        tally: &mut Tally,
    ) -> Result<(), Malformed>;

    /// Hands bytes from the destination to `answers`. It holds none unless `is_limited`.
    fn answered(&mut self, bytes: &[u8], is_limited: bool, answers: &mut Answers);

    fn patience(&self) -> Patience;

    /// The longest that a destination which is alive stays silent, if the two ends have agreed on it.
    fn heartbeat(&self) -> Option<Duration> {
        None
    }

    /// Whether a held answer could be put in now, without splitting something else.
    fn can_release(&self) -> bool {
        true
    }

    /// Whether the destination still owes answers that it would drop on a farewell.
    fn awaits_answers(&self) -> bool {
        false
    }

    /// What to tell the destination when the producer has gone, if it can be told anything.
    fn farewell(&mut self) -> Option<&'static [u8]> {
        None
    }

    /// Whether the destination would keep all that it was sent if the connection ended now.
    fn may_disconnect(&self) -> bool {
        true
    }
}

/// How long a connection's answers may be held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Patience {
    /// The client has not said what it is, so its timeout may cover a whole batch.
    #[default]
    Unknown,
    /// Up to `maxWait` from one answer to the next.
    PerAnswer,
    /// Up to `maxWait` for a whole batch, and up to half of the client's `timeout`.
    PerBatch { timeout: Duration },
    /// Not at all.
    None,
}

/// What some bytes from a producer held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub messages: u64,
    /// Those of the messages that get no answer.
    pub unanswered: u64,
    /// Those that were sent by a connection that consumes.
    pub by_consumer: u64,
    /// Whether anything was sent to a key or a queue other than the one that is measured.
    pub pushed_elsewhere: bool,
    /// Whether a message went to one of the Redis queue's `PRIORITY_SUFFIXES`.
    pub has_priority: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// It would pass unpaced if the destination understood it, so the connection is closed.
    #[error("closed a connection that is not {0}; for TLS, give spec.tls")]
    OtherProtocol(&'static str),
    /// It is passed on, so that the destination can answer with its own error.
    #[error("stopped pacing a connection, because {0}")]
    Syntax(&'static str),
}

/// Splits off the first `left` of `bytes`, or as many as there are, and counts them off `left`.
#[inline(always)]
fn take<'a>(left: &mut u64, bytes: &mut &'a [u8]) -> &'a [u8] {
    let (taken, rest) = bytes.split_at((*left).min(bytes.len() as u64) as usize);
    *left -= taken.len() as u64;
    *bytes = rest;
    taken
}
