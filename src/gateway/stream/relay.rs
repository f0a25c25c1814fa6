//! Joins a producer's connection to the destination, and stops reading it until each message's turn.

use std::{future::pending, io, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf, split},
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{Framer, LOOKAHEAD, Malformed, Replies};
use crate::gateway::{
    Gateway, LINGER,
    fault::Fault,
    pacer::Producer,
    socket::{self, Stream},
};

/// A paced connection keeps its own full, so this is most of what it costs.
const BUFFER: usize = 16 << 10;
const _: () = assert!(BUFFER > LOOKAHEAD);

/// Within AMQP's shortest heartbeat timeout, which is a second.
const HEARTBEAT_EVERY: Duration = Duration::from_millis(500);
/// A connection that is ending is read until it has been quiet this long,
const QUIET: Duration = Duration::from_millis(200);
/// or has sent more than can have been waiting in the kernel's buffers.
const LAST_BYTES: usize = 8 << 20;

/// What the two directions tell each other.
struct Signals {
    /// The producer is gone or the gateway is closing: pass on what was sent, unpaced, and end.
    ending: CancellationToken,
    /// Send the producer a heartbeat. If it has died, its kernel answers with a reset.
    probe: Notify,
}

pub async fn relay<F: Framer>(
    gateway: &Gateway,
    client: Stream,
    framer: F,
    ending: CancellationToken,
) -> Result<(), Fault> {
    let (destination, socket) = (gateway.transport.connect().await?, client.share());
    let ((from_client, to_client), (from_destination, to_destination)) =
        (split(client), split(destination));
    let signals = Signals { ending, probe: Notify::new() };
    let mut requests = Requests {
        gateway,
        signals: &signals,
        framer,
        destination: to_destination,
        next_heartbeat: Instant::now() + HEARTBEAT_EVERY,
        malformed: None,
    };
    let forward = async {
        if requests.forward(from_client).await.is_err() || requests.malformed.is_some() {
            signals.ending.cancel();
        }
        // The destination answers what it has been sent, and then closes.
        let _ = requests.destination.shutdown().await;
        pending().await
    };
    tokio::select! {
        biased;
        () = forward => {}
        () = return_replies::<F>(from_destination, to_client, &socket, &signals) => {}
        () = after(&signals.ending, LINGER) => {}
    }
    requests.malformed.map_or(Ok(()), |malformed| Err(malformed.into()))
}

async fn after(token: &CancellationToken, delay: Duration) {
    token.cancelled().await;
    sleep(delay).await;
}

struct Requests<'a, F> {
    gateway: &'a Gateway,
    signals: &'a Signals,
    framer: F,
    destination: WriteHalf<Stream>,
    next_heartbeat: Instant,
    malformed: Option<Malformed>,
}

impl<F: Framer> Requests<'_, F> {
    async fn forward(&mut self, mut client: ReadHalf<Stream>) -> io::Result<()> {
        let producer = self.gateway.pacer.newcomer();
        let mut buffer = Vec::with_capacity(BUFFER);
        let mut read_while_ending = 0;
        while self.malformed.is_none() && read_while_ending < LAST_BYTES {
            let read = tokio::select! {
                biased;
                read = client.read_buf(&mut buffer) => read?,
                () = after(&self.signals.ending, QUIET) => 0,
            };
            if read == 0 {
                break;
            } else if self.signals.ending.is_cancelled() {
                read_while_ending += read;
            }
            let passed = self.pass(&buffer, &producer).await?;
            buffer.drain(..passed);
        }
        Ok(())
    }

    /// Sends all of `bytes` that can be framed, in as few writes as pacing allows.
    async fn pass(&mut self, bytes: &[u8], producer: &Producer) -> io::Result<usize> {
        let Gateway { config, pacer, metrics, .. } = self.gateway;
        let (config, limited) = (config.load_full(), pacer.limit().is_some());
        let (mut sent, mut framed, mut messages) = (0, 0, 0.0);
        while let Some(piece) =
            self.framer.next(&bytes[framed..], &config.spec).unwrap_or_else(|malformed| {
                self.malformed = Some(malformed);
                None
            })
        {
            if limited
                && piece.messages > 0
                && !self.framer.consumes()
                && !self.signals.ending.is_cancelled()
                && !pacer.try_turn(producer, piece.messages)
            {
                self.destination.write_all(&bytes[sent..framed]).await?;
                self.destination.flush().await?;
                sent = framed;
                metrics.messages.inc_by(std::mem::take(&mut messages));
                metrics.paced.inc_by(piece.messages.into());
                self.hold(pacer.turn(producer, piece.messages)).await?;
            }
            framed += piece.length;
            messages += f64::from(piece.messages);
        }
        self.destination.write_all(&bytes[sent..framed]).await?;
        self.destination.flush().await?;
        metrics.messages.inc_by(messages);
        Ok(framed)
    }

    /// The producer's own heartbeats are stuck behind its messages, so the gateway sends them.
    async fn hold(&mut self, turn: impl Future<Output = ()>) -> io::Result<()> {
        let mut unsent: &[u8] = &[];
        let heartbeats = async {
            loop {
                sleep_until(self.next_heartbeat).await;
                self.next_heartbeat = Instant::now() + HEARTBEAT_EVERY;
                self.signals.probe.notify_one();
                unsent = F::HEARTBEAT;
                if let Err(error) = self.destination.write_all_buf(&mut unsent).await {
                    return error;
                }
            }
        };
        tokio::select! {
            _ = self.signals.ending.run_until_cancelled(turn) => {}
            error = heartbeats => return Err(error),
        }
        self.destination.write_all(unsent).await
    }
}

/// Ends when the destination closes.
async fn return_replies<F: Framer>(
    mut destination: ReadHalf<Stream>,
    mut client: WriteHalf<Stream>,
    socket: &socket::Shared,
    signals: &Signals,
) {
    let mut replies = F::Replies::default();
    let mut buffer = Vec::with_capacity(BUFFER);
    loop {
        buffer.clear();
        tokio::select! {
            biased;
            read = destination.read_buf(&mut buffer) => match read {
                Ok(1..) => replies.follow(&buffer),
                Ok(0) | Err(_) => return,
            },
            () = signals.probe.notified(), if replies.between_frames() => buffer.extend(F::HEARTBEAT),
            () = socket::reset(socket.stream()) => break,
        }
        if client.write_all(&buffer).await.is_err() || client.flush().await.is_err() {
            break;
        }
    }
    // Closing with replies unread would reset the connection, and lose the producer's last messages.
    signals.ending.cancel();
    let _ = tokio::io::copy(&mut destination, &mut tokio::io::sink()).await;
}
