//! What a Redis command means for pacing.

use std::time::Duration;

use super::resp::Command;
use crate::{
    api::connection_factory::{ConnectionFactorySpec, DestinationType},
    gateway::stream::Patience,
};

/// How each library times its replies, by the start of the name that it gives in `CLIENT SETINFO`.
/// If its timeout covers a whole pipeline, replies that trickle in make it give up, or send the
/// pipeline again. The first match counts.
const LIBRARIES: [(&str, Patience); 13] = [
    ("ioredis", Patience::PerAnswer),
    ("jedis", Patience::PerAnswer),
    ("node-redis", Patience::PerAnswer),
    ("redis-client", Patience::PerAnswer),
    ("redis-py", Patience::PerAnswer),
    ("valkey-py", Patience::PerAnswer),
    ("Glide", per_batch(250)),
    ("go-redis", per_batch(3000)),
    ("Lettuce", per_batch(60_000)),
    ("redis-rs", per_batch(500)),
    ("rueidis", per_batch(10_000)),
    ("SE.Redis", per_batch(5000)),
    ("valkey", per_batch(10_000)),
];

/// Celery keeps a queue's tasks that have a priority in lists whose keys end in these.
pub const PRIORITY_SUFFIXES: [&str; 3] = ["\x06\x163", "\x06\x166", "\x06\x169"];

const fn per_batch(milliseconds: u64) -> Patience {
    Patience::PerBatch { timeout: Duration::from_millis(milliseconds) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Nothing,
    Messages(u32),
    MessagesWithPriority(u32),
    /// It would be a message if it were for the queue.
    PushesElsewhere,
    Consumes,
    /// From here on, replies come without commands.
    Monitors,
    Selects(u32),
    SetsReplyMode(ReplyMode),
    Resets,
    NamesLibrary(Patience),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
}

/// `database` is the one that the connection has selected.
pub fn effect(command: &Command, database: u32, spec: &ConnectionFactorySpec) -> Effect {
    let is_topic = spec.destination.kind == DestinationType::Topic;
    let mut added = spec.redis.iter().flat_map(|redis| &redis.commands);
    let effect = match (command.word(0), spec.queue()) {
        (b"LPUSH" | b"RPUSH" | b"XADD", None) => return Effect::Messages(1),
        (b"PUBLISH" | b"SPUBLISH", None) if is_topic => return Effect::Messages(1),
        (
            b"LPUSH" | b"RPUSH" | b"LPUSHX" | b"RPUSHX" | b"LINSERT" | b"ZADD" | b"XADD",
            Some(queue),
        ) => {
            let suffix = command.word(1).strip_prefix(queue.as_bytes());
            return match suffix.filter(|_| database == spec.redis_database()) {
                Some([]) => Effect::Messages(values(command)),
                Some(suffix) if PRIORITY_SUFFIXES.iter().any(|it| it.as_bytes() == suffix) => {
                    Effect::MessagesWithPriority(values(command))
                }
                _ => Effect::PushesElsewhere,
            };
        }
        (name, _) => effect_on_connection(name, command),
    };
    match effect {
        Effect::Nothing if added.any(|added| command.word_is(0, added)) => Effect::Messages(1),
        _ => effect,
    }
}

/// How many values a write adds.
fn values(command: &Command) -> u32 {
    let after_key = command.length.saturating_sub(2);
    let values = match command.word(0) {
        b"XADD" | b"LINSERT" => 1,
        b"ZADD" => {
            let is_option = |index: &usize| {
                ["NX", "XX", "GT", "LT", "CH", "INCR"].iter().any(|it| command.word_is(*index, it))
            };
            (after_key - (2..).take_while(is_option).count() as u64) / 2
        }
        _ => after_key,
    };
    values.try_into().unwrap_or(u32::MAX)
}

fn effect_on_connection(name: &[u8], command: &Command) -> Effect {
    match name {
        b"LPOP" | b"RPOP" | b"BLPOP" | b"BRPOP" | b"LMPOP" | b"BLMPOP" | b"LMOVE" | b"BLMOVE"
        | b"RPOPLPUSH" | b"BRPOPLPUSH" | b"SPOP" | b"ZPOPMIN" | b"ZPOPMAX" | b"BZPOPMIN"
        | b"BZPOPMAX" | b"ZMPOP" | b"BZMPOP" | b"XREAD" | b"XREADGROUP" | b"XCLAIM"
        | b"XAUTOCLAIM" | b"SUBSCRIBE" | b"PSUBSCRIBE" | b"SSUBSCRIBE" | b"UNSUBSCRIBE"
        | b"PUNSUBSCRIBE" | b"SUNSUBSCRIBE" => Effect::Consumes,
        b"MONITOR" | b"SYNC" | b"PSYNC" => Effect::Monitors,
        b"RESET" => Effect::Resets,
        b"SELECT" => {
            let number = str::from_utf8(command.word(1)).ok().and_then(|it| it.parse().ok());
            number.map_or(Effect::Nothing, Effect::Selects)
        }
        b"CLIENT" if command.word_is(1, "REPLY") && command.length == 3 => {
            let modes =
                [("ON", ReplyMode::On), ("OFF", ReplyMode::Off), ("SKIP", ReplyMode::SkipNext)];
            let mode = modes.into_iter().find(|(word, _)| command.word_is(2, word));
            mode.map_or(Effect::Nothing, |(_, mode)| Effect::SetsReplyMode(mode))
        }
        b"CLIENT" if command.word_is(1, "SETINFO") && command.word_is(2, "LIB-NAME") => {
            let library = command.word(3);
            let known = LIBRARIES.iter().find(|(name, _)| library.starts_with(name.as_bytes()));
            known.map_or(Effect::Nothing, |(_, patience)| Effect::NamesLibrary(*patience))
        }
        _ => Effect::Nothing,
    }
}
