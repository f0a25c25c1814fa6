//! Joins a producer's connection to the destination, and ends it without losing a message.

use std::{
    future::pending,
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf, split},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Answers, Malformed, Patience, Session, Tally, release::Releaser};
use crate::{
    api::connection_factory::NotSlowedReason,
    gateway::{Gateway, LINGER, fault::Fault, socket::Stream},
};

const BUFFER: usize = 16 << 10;
const BUFFER_WHILE_WAITING: usize = 1 << 10;

/// When the gateway ends a connection, it goes on reading until the producer has paused this long,
const QUIET: Duration = Duration::from_millis(200);
/// or for this long at most.
const LAST_READS: Duration = Duration::from_secs(2);
/// How long a destination has to finish with the messages of a producer that has gone,
const LAST_ANSWERS: Duration = Duration::from_secs(30);
/// and how long if it cannot be asked to say when it has.
const GRACE: Duration = Duration::from_secs(1);

/// `ending` asks for the connection to be ended, although the producer is still there.
pub async fn relay<S: Session>(
    gateway: &Gateway,
    producer: Stream,
    peer: SocketAddr,
    ending: CancellationToken,
) -> Result<(), Fault> {
    let releaser = Releaser::new(gateway.pacer.newcomer(Instant::now()));
    let destination = gateway.transport.connect().await?;
    let ((from_producer, to_producer), (from_destination, to_destination)) =
        (split(producer), split(destination));
    let relay = Relay::<S> {
        gateway,
        peer,
        ending,
        gone: CancellationToken::new(),
        state: Mutex::default(),
    };
    let overdue = async {
        tokio::select! {
            () = relay.ending.cancelled().then(|()| sleep(LINGER)) => {}
            () = relay.gone.cancelled().then(|()| sleep(LAST_ANSWERS)) => {}
        }
    };
    // In a set, a future is polled only when it is woken itself, and not for each message.
    let mut overdue = FuturesUnordered::from_iter([overdue]);
    tokio::select! {
        biased;
        error = relay.forward(from_producer, to_destination) => Err(error.into()),
        () = relay.return_answers(from_destination, to_producer, releaser) => Ok(()),
        _ = overdue.next() => Ok(()),
    }
}

struct Relay<'a, S> {
    gateway: &'a Gateway,
    peer: SocketAddr,
    ending: CancellationToken,
    /// The producer can no longer be answered.
    gone: CancellationToken,
    state: Mutex<RelayState<S>>,
}

/// What the two directions share.
#[derive(Default)]
struct RelayState<S> {
    session: S,
    answers: Answers,
    /// Whether the producer has sent messages that get no answer.
    has_sent_unanswered: bool,
    has_stopped_sending: bool,
}

impl<S: Session> Relay<'_, S> {
    /// Returns only if the producer speaks another protocol.
    async fn forward(
        &self,
        mut producer: ReadHalf<Stream>,
        mut destination: WriteHalf<Stream>,
    ) -> Malformed {
        let mut buffer = Vec::with_capacity(BUFFER);
        let mut ending = FuturesUnordered::from_iter([self.ending.cancelled()]);
        let mut read_until: Option<Instant> = None;
        loop {
            self.prepare(&mut buffer);
            let read = match read_until {
                None => tokio::select! {
                    biased;
                    _ = ending.next() => {
                        read_until = Some(Instant::now() + LAST_READS);
                        continue;
                    }
                    read = producer.read_buf(&mut buffer) => read,
                },
                Some(until) if Instant::now() < until => {
                    timeout(QUIET, producer.read_buf(&mut buffer)).await.unwrap_or(Ok(0))
                }
                Some(_) => Ok(0),
            };
            if !read.inspect_err(|_| self.gone.cancel()).is_ok_and(|length| length > 0) {
                break;
            }
            match self.follow(&buffer) {
                Ok(()) => {}
                Err(error @ Malformed::OtherProtocol(_)) => return error,
                Err(error @ Malformed::Syntax(_)) => self.gateway.report(self.peer, &error.into()),
            }
            if send(&mut destination, &buffer).await.is_err() {
                // What the destination said last is still returned, if the producer reads in time.
                self.ending.cancel();
                return pending().await;
            }
        }
        drop(buffer);
        Box::pin(self.take_leave(destination)).await;
        pending().await
    }

    /// Empties a buffer for the next read. A paced connection mostly waits, so it has a large
    /// buffer only while its reads fill the one that it has.
    fn prepare(&self, buffer: &mut Vec<u8>) {
        let is_waiting = self.gateway.pacer.is_limited() && buffer.len() < buffer.capacity();
        let size = if is_waiting { BUFFER_WHILE_WAITING } else { BUFFER };
        buffer.clear();
        if buffer.capacity() != size {
            *buffer = Vec::with_capacity(size);
        }
    }

    fn follow(&self, bytes: &[u8]) -> Result<(), Malformed> {
        let (gateway, mut state, mut tally) = (self.gateway, self.state.lock(), Tally::default());
        let followed = state.session.sent(bytes, &gateway.config.load().spec, &mut tally);
        state.has_sent_unanswered |= tally.unanswered > 0;
        gateway.metrics.messages.inc_by(tally.messages as f64);
        gateway.queue.count(&tally);
        self.count_not_slowed(S::UNANSWERED, tally.unanswered);
        if gateway.pacer.is_limited() {
            self.count_not_slowed(NotSlowedReason::AlsoConsumes, tally.by_consumer);
        }
        followed
    }

    /// Nothing more will be sent. The destination answers what it has, and then closes.
    async fn take_leave(&self, mut destination: WriteHalf<Stream>) {
        self.state.lock().has_stopped_sending = true;
        if !self.ending.is_cancelled() {
            let abandoned = self.state.lock().answers.held_messages();
            self.count_not_slowed(NotSlowedReason::Abandoned, abandoned);
        }
        self.wait_until(LAST_READS, |session| !session.awaits_answers()).await;
        let farewell = self.state.lock().session.farewell();
        let is_told = match farewell {
            Some(farewell) => send(&mut destination, farewell).await.is_ok(),
            None => false,
        };
        self.wait_until(if is_told { LAST_ANSWERS } else { GRACE }, S::may_disconnect).await;
        let _ = destination.shutdown().await;
    }

    /// It polls, so that the path of each message has nobody to notify.
    async fn wait_until(&self, patience: Duration, holds: impl Fn(&S) -> bool) {
        let until = Instant::now() + patience;
        while !holds(&self.state.lock().session) && Instant::now() < until {
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Ends when the destination has closed, and the producer has all of its answers.
    async fn return_answers(
        &self,
        mut destination: ReadHalf<Stream>,
        mut producer: WriteHalf<Stream>,
        mut releaser: Releaser,
    ) {
        let (mut buffer, mut ready) = (Vec::with_capacity(BUFFER), Vec::new());
        let mut ending = FuturesUnordered::from_iter([self.ending.cancelled()]);
        let (mut is_open, mut turn) = (true, None);
        while is_open || turn.is_some() {
            self.prepare(&mut buffer);
            let next_turn = async move {
                match turn {
                    Some(turn) => self.gateway.pacer.wait_for(turn).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Some(()) = ending.next() => {}
                read = destination.read_buf(&mut buffer), if is_open => {
                    is_open = read.is_ok_and(|length| length > 0);
                }
                () = next_turn => {}
            }
            let is_ending = ending.is_empty();
            turn = self.sort_answers(&buffer, is_open, is_ending, &mut releaser, &mut ready);
            if send(&mut producer, &ready).await.is_err() {
                self.gone.cancel();
                break;
            }
            ready.clear();
            if turn.is_some() {
                ready.shrink_to(BUFFER_WHILE_WAITING);
            }
            // Only the close can tell such a producer to connect again, so it comes while what the
            // producer sends is still passed on.
            if is_ending && self.state.lock().has_sent_unanswered {
                break;
            }
        }
        let _ = producer.shutdown().await;
        // Closing with answers unread would reset the connection, and lose the last messages.
        while is_open && destination.read_buf(&mut buffer).await.is_ok_and(|length| length > 0) {
            let RelayState { session, answers, .. } = &mut *self.state.lock();
            session.answered(&buffer, false, answers);
            answers.ready.clear();
            buffer.clear();
        }
    }

    /// Fills `ready` with what may be written now, and returns when more may be.
    fn sort_answers(
        &self,
        bytes: &[u8],
        is_open: bool,
        is_ending: bool,
        releaser: &mut Releaser,
        ready: &mut Vec<u8>,
    ) -> Option<Instant> {
        let (pacer, mut state) = (&self.gateway.pacer, self.state.lock());
        let RelayState { session, answers, has_stopped_sending, has_sent_unanswered } = &mut *state;
        let may_hold = if is_ending {
            // Pacing lasts as long as reading does, or the producer would have a burst at the end.
            is_open && !*has_stopped_sending && !*has_sent_unanswered
        } else {
            // A producer that may send more must learn at once that the destination has closed.
            is_open || *has_stopped_sending
        };
        session.answered(bytes, may_hold && pacer.is_limited(), answers);
        let mut turn = None;
        if (answers.is_holding() || releaser.next_turn().is_some()) && session.can_release() {
            let (now, is_heard) = (Instant::now(), !bytes.is_empty());
            let is_silent =
                session.heartbeat().is_some_and(|it| releaser.is_silent(is_heard, it, now));
            let patience = if may_hold && !is_silent { session.patience() } else { Patience::None };
            let released = releaser.release(answers, patience, pacer, now);
            self.gateway.metrics.paced.inc_by(released.paced as f64);
            self.count_not_slowed(NotSlowedReason::MaxWait, released.early);
            self.count_not_slowed(NotSlowedReason::TooManyUnanswered, released.overflowed);
            turn = releaser.next_turn();
        }
        std::mem::swap(&mut answers.ready, ready);
        turn
    }

    fn count_not_slowed(&self, reason: NotSlowedReason, messages: u64) {
        if messages > 0 {
            self.gateway.metrics.not_slowed(reason, messages);
            self.gateway.not_slowed.record(reason, self.peer.ip(), Instant::now());
        }
    }
}

async fn send(to: &mut WriteHalf<Stream>, bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}
