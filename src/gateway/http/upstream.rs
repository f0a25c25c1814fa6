//! One connection to the destination, made when it is first needed and again when it has closed.

use std::sync::Arc;

use futures::TryFutureExt;
use hyper::{
    Version,
    body::Incoming,
    client::conn::{TrySendError, http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::Mutex;
use tokio_util::io::InspectReader;

use super::{BUFFER, MAX_STREAMS, Request, body::Body, exchange::Exchange, interim::InterimReader};
use crate::{
    api::connection_factory::Destination,
    gateway::{Gateway, fault::Fault, tls},
};

#[derive(Default)]
pub struct Upstream {
    link: Mutex<Option<Link>>,
    /// Who gets the interim answers. One-way sends have nobody.
    exchange: Option<Arc<Exchange>>,
}

pub struct Failure {
    pub fault: Fault,
    /// Whether the connection had been used before.
    pub reused: bool,
}

struct Link {
    destination: Destination,
    sender: Sender,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

type Sent = Result<hyper::Response<Incoming>, TrySendError<Request>>;

impl Upstream {
    pub fn relaying_interim_to(exchange: Arc<Exchange>) -> Self {
        Self { link: Mutex::default(), exchange: Some(exchange) }
    }

    pub async fn send(
        &self,
        mut request: Request,
        gateway: &Gateway,
        destination: &Destination,
    ) -> Result<hyper::Response<Incoming>, Failure> {
        loop {
            let mut slot = self.link.lock().await;
            let is_http2 = request.version() == Version::HTTP_2;
            let reused = match &mut *slot {
                Some(link) => {
                    link.destination == *destination && link.sender.is_ready(is_http2).await
                }
                None => false,
            };
            let link = match slot.take() {
                Some(link) if reused => link,
                _ => {
                    Box::pin(Link::open(gateway, destination, is_http2, self.exchange.clone()))
                        .map_err(|fault| Failure { fault, reused })
                        .await?
                }
            };
            let response = slot.insert(link).sender.send(request);
            drop(slot);
            let mut error = match response.await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            // Only a request of which nothing was written comes back, so none is sent twice.
            match error.take_message() {
                Some(unsent) if reused => request = unsent,
                _ => return Err(Failure { fault: error.into_error().into(), reused }),
            }
        }
    }
}

impl Link {
    async fn open(
        gateway: &Gateway,
        destination: &Destination,
        is_http2: bool,
        exchange: Option<Arc<Exchange>>,
    ) -> Result<Self, Fault> {
        let version = if is_http2 { tls::HTTP2 } else { tls::HTTP1 };
        let stream = gateway.transport.connect_offering(&[version]).await?;
        let sender = if is_http2 {
            let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                .max_header_list_size(BUFFER)
                .initial_stream_window_size(BUFFER)
                .initial_connection_window_size(BUFFER * MAX_STREAMS)
                .handshake(TokioIo::new(stream))
                .await?;
            tokio::spawn(connection);
            Sender::Http2(sender)
        } else {
            let mut interim = exchange.map(InterimReader::new);
            let stream = InspectReader::new(stream, move |bytes| {
                if let Some(interim) = &mut interim {
                    interim.read(bytes);
                }
            });
            let (sender, connection) = http1::Builder::new()
                .writev(false)
                .max_buf_size(BUFFER as usize)
                .handshake(TokioIo::new(stream))
                .await?;
            tokio::spawn(connection.with_upgrades());
            Sender::Http1(sender)
        };
        Ok(Self { destination: destination.clone(), sender })
    }
}

impl Sender {
    async fn is_ready(&mut self, for_http2: bool) -> bool {
        match self {
            Self::Http1(sender) => !for_http2 && sender.ready().await.is_ok(),
            Self::Http2(sender) => for_http2 && sender.ready().await.is_ok(),
        }
    }

    /// The request has its place in the connection's order as soon as this returns.
    fn send(&mut self, request: Request) -> impl Future<Output = Sent> + use<> {
        match self {
            Self::Http1(sender) => futures::future::Either::Left(sender.try_send_request(request)),
            Self::Http2(sender) => futures::future::Either::Right(sender.try_send_request(request)),
        }
    }
}
