//! Matches an AMQP broker's confirms and commits to the publishes that they answer.

mod channel;
pub mod frames;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use self::{
    channel::{Channel, Unconfirmed},
    frames::*,
};
use super::{Answers, Malformed, Patience, Session, Tally, take};
use crate::api::connection_factory::{ConnectionFactorySpec, NotSlowedReason};

/// The second is an older spelling that RabbitMQ still accepts.
const GREETINGS: [&[u8; 8]; 2] = [GREETING, b"AMQP\x01\x01\x00\x09"];

#[derive(Default)]
pub struct AmqpSession {
    greeting: Vec<u8>,
    from_producer: Frames,
    from_broker: Frames,
    connection: Connection,
}

#[derive(Default)]
struct Connection {
    phase: Phase,
    consumes: bool,
    is_malformed: bool,
    heartbeat: Option<Duration>,
    /// Those whose publishes are answered.
    channels: BTreeMap<u16, Channel>,
    /// What is missing of a message that the broker is sending. No confirm may come in between.
    content: Option<Content>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    LoggingIn,
    Open,
    ClosingByProducer,
    ClosingByGateway,
    Closed,
}

enum Content {
    Header,
    Body { left: u64 },
}

impl Session for AmqpSession {
    const UNANSWERED: NotSlowedReason = NotSlowedReason::NoConfirms;

    fn sent(
        &mut self,
        mut bytes: &[u8],
        spec: &ConnectionFactorySpec,
        tally: &mut Tally,
    ) -> Result<(), Malformed> {
        if let mut missing @ 1.. = (GREETING.len() - self.greeting.len()) as u64 {
            self.greeting.extend(take(&mut missing, &mut bytes));
            if !GREETINGS.iter().any(|greeting| greeting.starts_with(&self.greeting)) {
                return Err(Malformed::OtherProtocol("AMQP 0-9-1"));
            }
        }
        let read = self.from_producer.read(bytes, |part| {
            if let Part::Start(frame) = part {
                self.connection.follow_producer(frame, spec, tally);
            }
        });
        read.inspect_err(|_| self.connection.is_malformed = true)
    }

    fn answered(&mut self, bytes: &[u8], is_limited: bool, answers: &mut Answers) {
        let may_hold = is_limited && self.patience() != Patience::None;
        // What is not AMQP is passed on all the same, and the client says so.
        let _ = self.from_broker.read(bytes, |part| match part {
            Part::Start(frame) => self.connection.follow_broker(frame, may_hold, answers),
            Part::Rest(bytes) => answers.overtake(bytes),
        });
    }

    fn patience(&self) -> Patience {
        let Connection { consumes, is_malformed, .. } = self.connection;
        if consumes || is_malformed { Patience::None } else { Patience::PerAnswer }
    }

    fn heartbeat(&self) -> Option<Duration> {
        self.connection.heartbeat
    }

    fn can_release(&self) -> bool {
        self.from_broker.has_handed_on_whole_frames() && self.connection.content.is_none()
    }

    fn awaits_answers(&self) -> bool {
        let Connection { phase, channels, .. } = &self.connection;
        *phase == Phase::Open && channels.values().any(|channel| channel.outstanding() > 0)
    }

    /// RabbitMQ drops the publishes that it has read but not routed when a socket simply closes.
    fn farewell(&mut self) -> Option<&'static [u8]> {
        match self.connection.phase {
            Phase::Open if self.from_producer.has_read_whole_frames() => {
                self.connection.phase = Phase::ClosingByGateway;
                Some(CLOSE_FRAME)
            }
            Phase::ClosingByProducer => Some(&[]),
            _ => None,
        }
    }

    fn may_disconnect(&self) -> bool {
        matches!(self.connection.phase, Phase::LoggingIn | Phase::Closed)
    }
}

impl Connection {
    fn follow_producer(&mut self, frame: Frame, spec: &ConnectionFactorySpec, tally: &mut Tally) {
        let Some((method, arguments)) = frame.method() else { return };
        let number = frame.channel;
        match (method, self.channels.get_mut(&number)) {
            (BASIC_PUBLISH, channel) => {
                let is_message = spec.queue().is_none_or(|queue| may_reach(queue, arguments));
                let messages = u64::from(is_message);
                tally.messages += messages;
                tally.pushed_elsewhere |= !is_message;
                if self.consumes {
                    tally.by_consumer += messages;
                } else if channel.is_none() {
                    tally.unanswered += messages;
                }
                channel.into_iter().for_each(|channel| channel.publish(is_message));
            }
            (TX_COMMIT, Some(Channel::Transactions { uncommitted, commits })) => {
                commits.push_back(std::mem::take(uncommitted));
            }
            (TX_ROLLBACK, Some(Channel::Transactions { uncommitted, .. })) => *uncommitted = 0,
            (CONFIRM_SELECT, None) => {
                self.channels.insert(number, Channel::Confirms(Unconfirmed::default()));
            }
            (TX_SELECT, None) => {
                let channel = Channel::Transactions { uncommitted: 0, commits: VecDeque::new() };
                self.channels.insert(number, channel);
            }
            (CHANNEL_OPEN, _) => drop(self.channels.remove(&number)),
            (BASIC_CONSUME | BASIC_GET, _) => self.consumes = true,
            (CONNECTION_TUNE_OK, _) => self.heartbeat = agreed_heartbeat(arguments),
            (CONNECTION_OPEN, _) if self.phase == Phase::LoggingIn => self.phase = Phase::Open,
            (CONNECTION_CLOSE, _) if self.phase == Phase::Open => {
                self.phase = Phase::ClosingByProducer
            }
            _ => {}
        }
        if self.channels.get(&number).is_some_and(Channel::is_overrun) {
            self.channels.remove(&number);
        }
    }

    /// Only confirms and commits are held. Heartbeats, returns and errors overtake them.
    fn follow_broker(&mut self, frame: Frame, may_hold: bool, answers: &mut Answers) {
        if !may_hold && self.content.is_none() {
            answers.release_all();
        }
        self.follow_content(frame);
        let Some((method, arguments)) = frame.method() else {
            return answers.overtake(frame.bytes);
        };
        let (number, may_hold) = (frame.channel, may_hold && frame.is_whole());
        match (method, self.channels.get_mut(&number), confirmed_tag(arguments)) {
            (BASIC_ACK, Some(Channel::Confirms(unconfirmed)), Some((tag, is_multiple)))
                if may_hold =>
            {
                // A confirm for many messages becomes one for each, since each has its own turn.
                return unconfirmed.settle(tag, is_multiple, |tag, is_message| {
                    answers.hold(is_message.into(), number);
                    answers.append(&method_frame(
                        number,
                        BASIC_ACK,
                        &[&tag.to_be_bytes()[..], &[0]].concat(),
                    ));
                });
            }
            (BASIC_ACK | BASIC_NACK, channel, tag) => {
                if let (Some(Channel::Confirms(unconfirmed)), Some((tag, is_multiple))) =
                    (channel, tag)
                {
                    unconfirmed.settle(tag, is_multiple, |_, _| {});
                }
                // If it is for many messages, it would seem to cover the held ones too.
                answers.release_channel(number);
            }
            (TX_COMMIT_OK, Some(Channel::Transactions { commits, .. }), _) => {
                let messages = commits.pop_front().unwrap_or(0);
                if may_hold {
                    answers.hold(messages, number);
                    return answers.append(frame.bytes);
                }
            }
            // A client that missed its confirms would send those messages again.
            (CHANNEL_CLOSE | CHANNEL_CLOSE_OK, ..) => {
                answers.release_channel(number);
                self.channels.remove(&number);
            }
            (CONNECTION_CLOSE | CONNECTION_CLOSE_OK, ..) => {
                answers.release_all();
                let was = std::mem::replace(&mut self.phase, Phase::Closed);
                if was == Phase::ClosingByGateway && method == CONNECTION_CLOSE_OK {
                    return;
                }
            }
            // Answers to requests have no tags, so on one channel they must keep their order.
            (_, Some(Channel::Transactions { .. }), _) => answers.release_channel(number),
            _ => {}
        }
        answers.overtake(frame.bytes);
    }

    fn follow_content(&mut self, frame: Frame) {
        let body = |left| (left > 0).then_some(Content::Body { left });
        match (frame.kind, frame.method(), &self.content) {
            (METHOD, Some((BASIC_RETURN | BASIC_DELIVER | BASIC_GET_OK, _)), _) => {
                self.content = Some(Content::Header);
            }
            (CONTENT_HEADER, ..) => {
                // The body's size comes after the class and a weight.
                let size = frame.payload().get(4..).and_then(<[u8]>::first_chunk);
                self.content = size.and_then(|size| body(u64::from_be_bytes(*size)));
            }
            (CONTENT_BODY, _, Some(Content::Body { left })) => {
                self.content = body(left.saturating_sub(frame.size));
            }
            _ => {}
        }
    }
}

/// The default exchange routes by the queue's name. Where any other routes, only the broker knows.
fn may_reach(queue: &str, publish: &[u8]) -> bool {
    let mut names = publish.get(2..).unwrap_or_default();
    match (short_string(&mut names), short_string(&mut names)) {
        (Some([]), Some(routing_key)) => routing_key == queue.as_bytes(),
        _ => true,
    }
}

/// It comes after the limits on channels and on a frame's size. Zero turns heartbeats off.
fn agreed_heartbeat(tune_ok: &[u8]) -> Option<Duration> {
    let seconds = u16::from_be_bytes(*tune_ok.get(6..)?.first_chunk()?);
    (seconds > 0).then(|| Duration::from_secs(seconds.into()))
}

/// The delivery tag of a `basic.ack` or `basic.nack`, and whether it covers all before it too.
fn confirmed_tag(arguments: &[u8]) -> Option<(u64, bool)> {
    let (tag, flags) = arguments.split_first_chunk()?;
    Some((u64::from_be_bytes(*tag), flags.first()? & 1 == 1))
}
