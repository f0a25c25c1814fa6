//! A connection that is plain or has TLS, and watching its socket while it is not being read.

use std::{
    io::{self, IoSlice},
    net::Shutdown,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf},
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
};
use tokio_rustls::TlsStream;

use super::TICK;
use crate::{api::connection_factory::Destination, runtime::serve::tune_for_relay};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// What TLS holds for a peer that does not read: one record.
const TLS_BUFFER: usize = 16 << 10;

pub async fn connect(destination: &Destination) -> io::Result<Tcp> {
    let address = (destination.host.as_str(), destination.port);
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    tune_for_relay(&stream)?;
    Ok(stream.into())
}

/// Ends when the peer has reset the connection, however much of what it sent is unread.
pub async fn reset(stream: &TcpStream) {
    let _ = stream.ready(Interest::ERROR).await;
}

/// The same, but also when the peer has closed its side.
pub async fn closed(stream: &TcpStream) {
    let end_of_stream = async {
        // Unread bytes keep it ready, so there is no event to wait for.
        while stream.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::select! {
        () = reset(stream) => {}
        () = end_of_stream => {}
    }
}

/// Flush after writing: TLS keeps what the socket did not take. A TLS peer that closes without
/// close_notify reads as an error, after all of its data.
pub enum Stream {
    Plain(Tcp),
    Tls(Box<TlsStream<Tcp>>),
}

impl Stream {
    pub fn tls(stream: impl Into<TlsStream<Tcp>>) -> Self {
        let mut stream = stream.into();
        match &mut stream {
            TlsStream::Client(it) => it.get_mut().1.set_buffer_limit(Some(TLS_BUFFER)),
            TlsStream::Server(it) => it.get_mut().1.set_buffer_limit(Some(TLS_BUFFER)),
        }
        Self::Tls(stream.into())
    }

    /// A handle by which to watch the socket, after this has been given away or split.
    pub fn share(&self) -> Shared {
        match self {
            Self::Plain(tcp) => tcp.writer.clone(),
            Self::Tls(tls) => tls.get_ref().0.writer.clone(),
        }
    }

    /// What ALPN agreed on.
    pub fn protocol(&self) -> Option<&[u8]> {
        match self {
            Self::Plain(_) => None,
            Self::Tls(tls) => tls.get_ref().1.alpn_protocol(),
        }
    }
}

macro_rules! on_either {
    ($stream:ident.$method:ident($($argument:ident),*)) => {
        match $stream.get_mut() {
            Stream::Plain(tcp) => Pin::new(tcp).$method($($argument),*),
            Stream::Tls(tls) => Pin::new(tls).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        on_either!(self.poll_read(context, buffer))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        on_either!(self.poll_write(context, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self.poll_shutdown(context))
    }
}

/// A TCP connection whose socket others can watch.
pub struct Tcp {
    reader: OwnedReadHalf,
    writer: Shared,
}

#[derive(Clone)]
pub struct Shared(Arc<OwnedWriteHalf>);

impl Shared {
    pub fn stream(&self) -> &TcpStream {
        (*self.0).as_ref()
    }
}

impl From<TcpStream> for Tcp {
    fn from(stream: TcpStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self { reader, writer: Shared(writer.into()) }
    }
}

impl Tcp {
    fn poll_send(
        &self,
        context: &mut Context<'_>,
        send: impl Fn(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            match send(self.writer.stream()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.writer.stream().poll_write_ready(context))?;
                }
                written => return Poll::Ready(written),
            }
        }
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(context, buffer)
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_send(context, |socket| socket.try_write(bytes))
    }

    /// TLS writes its records this way.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_send(context, |socket| socket.try_write_vectored(pieces))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(SockRef::from(self.writer.stream()).shutdown(Shutdown::Write))
    }
}
