//! Reads the length of `thresholds.messages.queue` from the broker, on a connection of its own.

mod amqp;
mod redis;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    io::BufReader,
    sync::Notify,
    time::{sleep, timeout},
};

use self::{amqp::AmqpReader, redis::RedisReader};
use super::{
    Gateway, TICK,
    fault::Fault,
    secrets::{self, Credentials},
    stream::Tally,
};
use crate::{
    api::connection_factory::{
        ConnectionFactorySpec, Destination, GatewayReport, MAX_QUEUE_NAME, Problem, Protocol,
    },
    runtime::Causes,
};

const USUAL_PAUSE: Duration = Duration::from_millis(100);
/// After enough messages to have filled the queue.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// A broker logs each failed log-in, and each question about an AMQP queue that does not exist.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const PAUSE_WHILE_ABSENT: Duration = Duration::from_millis(200);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Secret(#[from] secrets::Error),
    #[error(transparent)]
    Connect(#[from] Fault),
    #[error(
        "the broker did not accept the credentials (see destination.credentialsSecretName): {0}"
    )]
    WrongCredentials(String),
    #[error("the key holds a {0}, not a list, a sorted set or a stream")]
    WrongType(String),
    #[error("its name, or that of its virtual host, is longer than {MAX_QUEUE_NAME} bytes")]
    NameTooLong,
    #[error("the broker answered: {0}")]
    Refused(String),
    #[error("the backlog of a stream's groups needs Redis 7 or later")]
    NoLag,
    #[error("the destination does not answer as {0} does; if it needs TLS, give destination.tls")]
    OtherProtocol(&'static str),
    #[error("the connection to the broker ended; if it needs TLS, give destination.tls")]
    Lost(#[from] io::Error),
    #[error("the broker did not answer within {ANSWER_TIMEOUT:?}")]
    TimedOut,
}

impl Error {
    /// The reason of the condition `MetricsAvailable`.
    fn reason(&self) -> &'static str {
        match self {
            Self::Secret(error) => error.reason(),
            Self::Connect(fault) => fault.reason(),
            Self::WrongCredentials(_) => "WrongCredentials",
            Self::WrongType(_) => "WrongType",
            Self::Refused(_) | Self::NoLag | Self::NameTooLong => "Refused",
            Self::OtherProtocol(_) | Self::Lost(_) | Self::TimedOut => "NoAnswer",
        }
    }
}

/// What is known of the queue besides its length, which `Arming` has.
#[derive(Default)]
pub struct QueueWatch {
    /// How many messages may pass before the length is read ahead of time.
    room: AtomicI64,
    may_be_full: Notify,
    has_been_used: AtomicBool,
    pushed_elsewhere: AtomicBool,
    /// An AMQP queue that does not exist takes no messages, whatever exchange they are sent to.
    is_absent: AtomicBool,
    /// The lists of Celery's priorities are read only once they are in use, as that takes more rights.
    has_priorities: AtomicBool,
    problem: Mutex<Option<Problem>>,
}

impl QueueWatch {
    pub fn count(&self, tally: &Tally) {
        let is_absent = self.is_absent.load(Relaxed);
        for (flag, is_seen) in [
            (&self.pushed_elsewhere, tally.pushed_elsewhere || is_absent && tally.messages > 0),
            (&self.has_been_used, !is_absent && tally.messages > 0),
            (&self.has_priorities, tally.has_priority),
        ] {
            if is_seen {
                flag.store(true, Relaxed);
            }
        }
        if let Ok(messages @ 1..) = i64::try_from(tally.messages)
            && (0..messages).contains(&self.room.fetch_sub(messages, Relaxed))
        {
            self.may_be_full.notify_one();
        }
    }

    pub fn report(&self, report: &mut GatewayReport) {
        report.length_problem.clone_from(&self.problem.lock());
        report.misses_queue =
            self.pushed_elsewhere.load(Relaxed) && !self.has_been_used.load(Relaxed);
    }

    /// Tells the gateway's `Arming` each length. It never ends.
    pub async fn run(&self, gateway: &Gateway) {
        let (mut followed, mut reader) = (None, None);
        loop {
            let config = gateway.config.load_full();
            let queue = Queue::of(&config.spec, gateway);
            if queue != followed {
                (followed, reader) = (queue, None);
                for flag in [
                    &self.has_been_used,
                    &self.pushed_elsewhere,
                    &self.is_absent,
                    &self.has_priorities,
                ] {
                    flag.store(false, Relaxed);
                }
            }
            let Some(queue) = &followed else {
                gateway.arming.set_length(None);
                self.show(None);
                sleep(TICK).await;
                continue;
            };
            let was_connected = reader.is_some();
            let read = timeout(ANSWER_TIMEOUT, queue.length(&mut reader, gateway)).await;
            match read.unwrap_or(Err(Error::TimedOut)) {
                Ok(length) => {
                    gateway.arming.set_length(Some(length.unwrap_or(0)));
                    self.show(None);
                    self.pause_after(length, &config.spec).await;
                }
                // Something between may have closed an old connection, which is no reason to disarm.
                Err(Error::Lost(_)) if was_connected => reader = None,
                Err(error) => {
                    reader = None;
                    gateway.arming.set_length(None);
                    let message =
                        format!("cannot read the length of {:?}: {}", queue.name, Causes(&error));
                    self.show(Some(Problem { reason: error.reason().into(), message }));
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    /// The pause ends early if this replica passes its share of the way to `high`, so that a fast
    /// producer cannot overshoot a small threshold.
    async fn pause_after(&self, length: Option<u64>, spec: &ConnectionFactorySpec) {
        let has_appeared = self.is_absent.swap(length.is_none(), Relaxed) && length.is_some();
        self.has_been_used.fetch_or(has_appeared || length > Some(0), Relaxed);
        let Some((length, threshold)) = length.zip(spec.thresholds.messages.as_ref()) else {
            return sleep(PAUSE_WHILE_ABSENT).await;
        };
        let room = (threshold.high.value() - length as f64) / f64::from(spec.replicas.max(1));
        self.room.store(room.floor() as i64, Relaxed);
        sleep(SHORTEST_PAUSE).await;
        let _ = timeout(USUAL_PAUSE - SHORTEST_PAUSE, self.may_be_full.notified()).await;
    }

    fn show(&self, problem: Option<Problem>) {
        let mut shown = self.problem.lock();
        if let Some(Problem { reason, message }) = problem.as_ref().filter(|_| problem != *shown) {
            tracing::warn!(reason, "{message}");
        }
        *shown = problem;
    }
}

/// All that a reader's connection depends on.
#[derive(PartialEq)]
struct Queue {
    name: String,
    protocol: Protocol,
    destination: Destination,
    database: u32,
    virtual_host: String,
    credentials: secrets::Usable<Credentials>,
}

enum Reader {
    Redis(RedisReader),
    Amqp(AmqpReader),
}

impl Queue {
    fn of(spec: &ConnectionFactorySpec, gateway: &Gateway) -> Option<Self> {
        Some(Self {
            name: spec.queue()?.to_owned(),
            protocol: spec.protocol,
            destination: spec.destination.clone(),
            database: spec.redis_database(),
            virtual_host: spec.amqp_virtual_host().to_owned(),
            credentials: gateway.transport.credentials(),
        })
    }

    /// Nothing if it is an AMQP queue that does not exist.
    async fn length(
        &self,
        reader: &mut Option<Reader>,
        gateway: &Gateway,
    ) -> Result<Option<u64>, Error> {
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(self.connect(gateway).await?),
        };
        match reader {
            Reader::Redis(redis) => {
                redis.length(&self.name, gateway.queue.has_priorities.load(Relaxed)).await.map(Some)
            }
            Reader::Amqp(amqp) => amqp.length(&self.name).await,
        }
    }

    async fn connect(&self, gateway: &Gateway) -> Result<Reader, Error> {
        // The schema counts characters.
        if self.name.len().max(self.virtual_host.len()) > MAX_QUEUE_NAME {
            return Err(Error::NameTooLong);
        }
        let credentials: Option<Arc<Credentials>> = self.credentials.clone()?;
        let (stream, credentials) =
            (BufReader::new(gateway.transport.connect().await?), credentials.as_deref());
        Ok(match self.protocol {
            Protocol::Amqp => {
                Reader::Amqp(AmqpReader::log_in(stream, credentials, &self.virtual_host).await?)
            }
            _ => Reader::Redis(RedisReader::log_in(stream, credentials, self.database).await?),
        })
    }
}
