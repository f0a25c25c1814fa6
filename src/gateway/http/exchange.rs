//! What an HTTP/1 client is sent before its answer, which hyper has no way to send: the
//! destination's interim answers, and the probe that tells a half-close from a close.

use std::{
    future::poll_fn,
    io, mem,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker, ready},
};

use bytes::{Buf, Bytes};
use hyper::Version;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::timeout,
};

use super::BUFFER;
use crate::gateway::{TICK, socket};

/// Every answer begins with this, so it can be sent before the answer is known.
const PROBE: &[u8] = b"H";
/// hyper says this by itself as soon as a body that expects it is read.
const HYPERS_CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// The state of the one request that an HTTP/1 connection has in progress.
pub struct Exchange {
    /// The task that serves the client's connection.
    task: Waker,
    awaits_answer: AtomicBool,
    /// Some of the request has yet to be handed to the destination.
    is_forwarding: AtomicBool,
    takes_interim: AtomicBool,
    drops_hypers_continue: AtomicBool,
    /// Spares an ordinary request the lock of the outbox.
    has_mail: AtomicBool,
    outbox: Mutex<Outbox>,
}

#[derive(Default)]
struct Outbox {
    interim: Vec<u8>,
    probe: bool,
}

impl Exchange {
    /// Must be called by the task that serves the connection.
    pub async fn new() -> Arc<Self> {
        Arc::new(Self {
            task: poll_fn(|context| Poll::Ready(context.waker().clone())).await,
            awaits_answer: false.into(),
            is_forwarding: false.into(),
            takes_interim: false.into(),
            drops_hypers_continue: false.into(),
            has_mail: false.into(),
            outbox: Mutex::default(),
        })
    }

    pub fn begin(&self) {
        self.awaits_answer.store(true, Relaxed);
        self.is_forwarding.store(true, Relaxed);
    }

    /// From here on it is for the destination to say whether the client should send its body.
    pub fn forward(&self, version: Version, expects_continue: bool) {
        self.takes_interim.store(version == Version::HTTP_11, Relaxed);
        self.drops_hypers_continue.store(expects_continue, Relaxed);
    }

    pub fn request_left(&self) {
        self.is_forwarding.store(false, Relaxed);
    }

    /// Waits until all that must come before the answer is on its way.
    pub async fn end(&self) {
        // `Wire` wakes this task when it takes the mail.
        poll_fn(|_| if self.has_mail.load(Relaxed) { Poll::Pending } else { Poll::Ready(()) })
            .await;
        self.awaits_answer.store(false, Relaxed);
        self.final_answer_began();
    }

    pub fn takes_interim(&self) -> bool {
        self.takes_interim.load(Relaxed)
    }

    pub fn final_answer_began(&self) {
        self.takes_interim.store(false, Relaxed);
    }

    pub fn send_interim(&self, head: &[u8]) {
        // They are only hints, so a client that does not read them may miss some.
        self.post(|outbox| {
            if outbox.interim.len() < BUFFER as usize {
                outbox.interim.extend(head);
            }
        });
    }

    /// Ends when the client has gone. One that has only closed its sending side has not, and the
    /// two look alike until something is sent: the kernel of a client that has gone resets.
    pub async fn client_gone(&self, socket: &TcpStream) {
        socket::closed(socket).await;
        self.probe();
        socket::reset(socket).await;
    }

    /// The same, but not before the request has been handed to the destination, since a client may
    /// send a request and leave at once.
    pub async fn client_gone_after_sending(&self, socket: &TcpStream) {
        socket::closed(socket).await;
        loop {
            if self.is_forwarding.load(Relaxed) {
                tokio::time::sleep(TICK).await;
                continue;
            }
            self.probe();
            if timeout(TICK, socket::reset(socket)).await.is_ok() {
                return;
            }
        }
    }

    fn probe(&self) {
        if self.awaits_answer.load(Relaxed) {
            self.post(|outbox| outbox.probe = true);
        }
    }

    fn post(&self, add: impl FnOnce(&mut Outbox)) {
        let mut outbox = self.outbox.lock();
        add(&mut outbox);
        self.has_mail.store(true, Relaxed);
        self.task.wake_by_ref();
    }

    fn take_mail(&self) -> Outbox {
        let mut outbox = self.outbox.lock();
        self.has_mail.store(false, Relaxed);
        self.task.wake_by_ref();
        mem::take(&mut outbox)
    }
}

/// The client's connection as hyper sees it. hyper flushes it only when it has nothing left to
/// write, so that is when the exchange's mail is put in.
pub struct Wire<S> {
    stream: S,
    exchange: Arc<Exchange>,
    unsent_mail: Bytes,
    /// The next answer's first byte has been sent as a probe.
    is_ahead: bool,
}

impl<S: AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S, exchange: Arc<Exchange>) -> Self {
        Self { stream, exchange, unsent_mail: Bytes::new(), is_ahead: false }
    }

    #[cold]
    fn poll_send_mail(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent_mail.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.unsent_mail))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unsent_mail.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }

    #[cold]
    fn take_mail(&mut self) {
        let Outbox { interim, probe } = self.exchange.take_mail();
        if !interim.is_empty() {
            let sent = if mem::take(&mut self.is_ahead) { PROBE.len() } else { 0 };
            self.unsent_mail = Bytes::from(interim).slice(sent..);
        } else if probe && !mem::replace(&mut self.is_ahead, true) {
            self.unsent_mail = Bytes::from_static(PROBE);
        }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Wire<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if !self.unsent_mail.is_empty() {
            ready!(self.poll_send_mail(context))?;
        }
        if self.exchange.drops_hypers_continue.load(Relaxed) {
            self.exchange.drops_hypers_continue.store(false, Relaxed);
            if bytes.starts_with(HYPERS_CONTINUE) {
                return Poll::Ready(Ok(HYPERS_CONTINUE.len()));
            }
        }
        if self.is_ahead && bytes.starts_with(PROBE) {
            self.is_ahead = false;
            return Poll::Ready(Ok(PROBE.len()));
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent_mail.is_empty() || self.exchange.has_mail.load(Relaxed) {
            if self.unsent_mail.is_empty() {
                self.take_mail();
            }
            ready!(self.poll_send_mail(context))?;
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Wire<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}
