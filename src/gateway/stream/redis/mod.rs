//! Matches Redis' replies to the commands that they answer.

mod effect;
mod resp;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

pub use effect::PRIORITY_SUFFIXES;
pub use resp::Replies;

use self::{
    effect::{Effect, ReplyMode, effect},
    resp::Commands,
};
use super::{
    Malformed, Patience, Session, Tally,
    answers::{Answers, MAX_HELD},
};
use crate::api::connection_factory::{ConnectionFactorySpec, NotSlowedReason};

const TLS_HANDSHAKE: u8 = 0x16;
/// RESP3's pushes come between replies, and answer no command.
const PUSH: u8 = b'>';

#[derive(Default)]
pub struct RedisSession {
    commands: Commands,
    replies: Replies,
    progress: Progress,
    database: u32,
    reply_mode: ReplyMode,
    patience: Patience,
    /// How many replies the commands so far will get, and how many have begun.
    replies_due: u64,
    replies_begun: u64,
    expected: VecDeque<Expected>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    New,
    Producing,
    Consuming,
    Monitoring,
    Malformed,
}

/// A reply that will be for messages.
struct Expected {
    number: u64,
    messages: u32,
}

impl Session for RedisSession {
    const UNANSWERED: NotSlowedReason = NotSlowedReason::NoReplies;

    fn sent(
        &mut self,
        mut bytes: &[u8],
        spec: &ConnectionFactorySpec,
        tally: &mut Tally,
    ) -> Result<(), Malformed> {
        match self.progress {
            Progress::New if bytes.starts_with(&[TLS_HANDSHAKE]) => {
                self.progress = Progress::Malformed;
                return Err(Malformed::OtherProtocol("the Redis protocol"));
            }
            Progress::New => self.progress = Progress::Producing,
            Progress::Malformed => return Ok(()),
            _ => {}
        }
        while let Some(command) =
            self.commands.next(&mut bytes).inspect_err(|_| self.progress = Progress::Malformed)?
        {
            let effect = effect(command, self.database, spec);
            self.follow(effect, tally);
        }
        Ok(())
    }

    fn answered(&mut self, mut bytes: &[u8], is_limited: bool, answers: &mut Answers) {
        if self.progress != Progress::Producing {
            answers.release_all();
            return answers.append(bytes);
        }
        // Replies are copied in runs, so that without a limit there is one copy for each read.
        let mut run = bytes;
        while let Some(&first) = bytes.first() {
            if self.replies.is_between()
                && first != PUSH
                && let Some(messages) = self.begin_reply()
                && is_limited
            {
                answers.append(&run[..run.len() - bytes.len()]);
                answers.hold(messages, 0);
                run = bytes;
            }
            self.replies.take(&mut bytes);
        }
        answers.append(run);
        if is_limited && self.expected.is_empty() {
            self.expected.shrink_to_fit();
        }
    }

    fn patience(&self) -> Patience {
        match self.progress {
            Progress::Producing => self.patience,
            _ => Patience::None,
        }
    }
}

impl RedisSession {
    fn follow(&mut self, effect: Effect, tally: &mut Tally) {
        let before = self.reply_mode;
        let (is_answered, mode) = match (effect, before) {
            (Effect::SetsReplyMode(ReplyMode::On), _) => (true, ReplyMode::On),
            (Effect::Resets, _) => (before != ReplyMode::SkipNext, ReplyMode::On),
            (_, ReplyMode::Off) => (false, ReplyMode::Off),
            (Effect::SetsReplyMode(mode), _) => (false, mode),
            _ => (before == ReplyMode::On, ReplyMode::On),
        };
        self.reply_mode = mode;
        match effect {
            Effect::Messages(messages) => self.count(messages, is_answered, tally),
            Effect::MessagesWithPriority(messages) => {
                tally.has_priority = true;
                self.count(messages, is_answered, tally);
            }
            Effect::PushesElsewhere => tally.pushed_elsewhere = true,
            Effect::Consumes => self.progress = Progress::Consuming,
            Effect::Monitors => self.progress = Progress::Monitoring,
            Effect::Selects(database) => self.database = database,
            Effect::Resets => self.database = 0,
            Effect::NamesLibrary(patience) => self.patience = patience,
            Effect::Nothing | Effect::SetsReplyMode(_) => {}
        }
        self.replies_due += u64::from(is_answered);
    }

    fn count(&mut self, messages: u32, is_answered: bool, tally: &mut Tally) {
        tally.messages += u64::from(messages);
        match self.progress {
            Progress::Consuming => tally.by_consumer += u64::from(messages),
            Progress::Producing if is_answered => {
                // With so many behind it, the oldest reply would not be held anyway.
                if self.expected.len() > MAX_HELD {
                    self.expected.pop_front();
                }
                self.expected.push_back(Expected { number: self.replies_due, messages });
            }
            _ => tally.unanswered += u64::from(messages),
        }
    }

    /// The messages that the reply is for, if any.
    fn begin_reply(&mut self) -> Option<u32> {
        let number = self.replies_begun;
        // A reply that nothing asked for, such as an ACL's refusal of CLIENT REPLY, shifts no other.
        self.replies_begun = self.replies_due.min(number + 1);
        self.expected.pop_front_if(|expected| expected.number == number).map(|it| it.messages)
    }
}
