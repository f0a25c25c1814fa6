//! AMQP and Redis: the bytes pass unchanged, and a framer says where a message begins.

mod amqp;
mod redis;
mod relay;
#[cfg(test)]
mod tests;

pub use amqp::Amqp;
pub use redis::Redis;
pub use relay::relay;

use crate::api::connection_factory::ConnectionFactorySpec;

/// The most that a framer needs to see at once. Everything longer streams past it.
const LOOKAHEAD: usize = 128;

pub trait Framer {
    /// A frame that both sides ignore, if the protocol has one.
    const HEARTBEAT: &'static [u8];
    type Replies: Replies;

    /// The piece that `bytes` begins with, or nothing if more must be read first.
    fn next(
        &mut self,
        bytes: &[u8],
        spec: &ConnectionFactorySpec,
    ) -> Result<Option<Piece>, Malformed>;

    /// Whether the connection has taken from a queue, after which it is never paced.
    fn consumes(&self) -> bool;
}

/// Follows what the destination sends, to know where a heartbeat may go.
pub trait Replies: Default {
    fn follow(&mut self, bytes: &[u8]);
    fn between_frames(&self) -> bool;
}

/// For a protocol without heartbeats.
impl Replies for () {
    fn follow(&mut self, _: &[u8]) {}

    fn between_frames(&self) -> bool {
        false
    }
}

/// The next `length` bytes. If they set off any messages, the producer may be held before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub length: usize,
    pub messages: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it is not {0} (a producer that speaks TLS needs spec.tls)")]
    OtherProtocol(&'static str),
    #[error("{what} is {size}, above the limit of {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },
    #[error("a command holds a nested array")]
    TooDeep,
    #[error("{0}")]
    Syntax(&'static str),
}

fn at_most(what: &'static str, size: u64, limit: u64) -> Result<u64, Malformed> {
    if size <= limit { Ok(size) } else { Err(Malformed::TooLarge { what, size, limit }) }
}

/// Passes over up to `left` of `bytes`, and says how many that was.
fn skip(left: &mut u64, bytes: &[u8]) -> usize {
    let length = (*left).min(bytes.len() as u64);
    *left -= length;
    length as usize
}
