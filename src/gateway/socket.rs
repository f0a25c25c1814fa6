//! Connecting to the destination, and watching a socket that is not being read.

use std::{
    io,
    net::Shutdown,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::SockRef;
use tokio::{
    io::{AsyncWrite, Interest, Join},
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
};

use super::{TICK, fault::Fault};
use crate::{api::connection_factory::Destination, runtime::serve::tune_for_relay};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn connect(destination: &Destination) -> Result<TcpStream, Fault> {
    let connecting = async {
        let address = (destination.host.as_str(), destination.port);
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
        stream.set_nodelay(true)?;
        tune_for_relay(&stream)?;
        Ok(stream)
    };
    connecting.await.map_err(Fault::Unreachable)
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

/// Gives a stream away to be read and written, and keeps a handle by which to watch it.
pub fn share(stream: TcpStream) -> (Join<OwnedReadHalf, Shared>, Shared) {
    let (reader, writer) = stream.into_split();
    let shared = Shared(Arc::new(writer));
    (tokio::io::join(reader, shared.clone()), shared)
}

#[derive(Clone)]
pub struct Shared(Arc<OwnedWriteHalf>);

impl Shared {
    pub fn stream(&self) -> &TcpStream {
        (*self.0).as_ref()
    }
}

impl AsyncWrite for Shared {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            match self.stream().try_write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.stream().poll_write_ready(context))?;
                }
                written => return Poll::Ready(written),
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(SockRef::from(self.stream()).shutdown(Shutdown::Write))
    }
}
