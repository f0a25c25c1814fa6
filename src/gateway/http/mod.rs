//! HTTP/1.1 and HTTP/2. Each producer's connection has one of its own to the destination, in the
//! same version.

mod answer;
mod body;
mod ceiling;
mod exchange;
mod flight;
mod grpc;
mod headers;
mod hold;
mod idle;
mod interim;
mod one_way;
mod operation;
mod pacing;
mod producers;
mod refusal;
mod upgrade;
mod upstream;

use std::{net::SocketAddr, pin::pin, sync::Arc};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::{
    body::Body,
    exchange::{Exchange, Wire},
    idle::Activity,
    producers::Producers,
    upgrade::Tunnel,
    upstream::Upstream,
};
use super::{Gateway, LINGER, fault::Fault, socket};

type Request = hyper::Request<Body>;
type Response = hyper::Response<Body>;

/// The longest head of a request, and the most of a body that is held for one request.
const BUFFER: u32 = 64 << 10;
const MAX_STREAMS: u32 = 200;

/// What all HTTP connections share.
#[derive(Default)]
pub struct Shared {
    pub producers: Producers,
    at_ceiling: ceiling::Line,
    one_way: one_way::Room,
}

struct Connection {
    gateway: Arc<Gateway>,
    peer: SocketAddr,
    socket: socket::Shared,
    /// Nothing is held any longer, and the connection is closed.
    ending: CancellationToken,
    exchange: Arc<Exchange>,
    upstream: Upstream,
    activity: Activity,
    /// What the connection becomes when hyper has sent a 101.
    tunnel: Mutex<Option<Tunnel>>,
}

pub async fn serve(
    gateway: &Arc<Gateway>,
    client: socket::Stream,
    peer: SocketAddr,
    stop: CancellationToken,
    ending: CancellationToken,
) -> Result<(), Fault> {
    let (socket, exchange) = (client.share(), Exchange::new().await);
    let client = Wire::new(client, exchange.clone());
    let connection = Arc::new(Connection {
        gateway: gateway.clone(),
        peer,
        socket,
        ending: ending.clone(),
        upstream: Upstream::relaying_interim_to(exchange.clone()),
        exchange,
        activity: Activity::default(),
        tunnel: Mutex::default(),
    });
    let service = service_fn(|request| connection.clone().answer(request));
    let builder = builder();
    let mut serving = pin!(builder.serve_connection_with_upgrades(TokioIo::new(client), service));
    let idle = || connection.activity.idle_for(gateway.limits.idle);
    let client_gone = || connection.exchange.client_gone_after_sending(connection.socket.stream());
    let end = async {
        tokio::select! {
            () = stop.cancelled() => {}
            () = ending.cancelled() => {}
            () = idle() => {}
            () = client_gone() => {}
        }
    };
    // In a set, it is polled only when it is woken itself, and not thrice for each request.
    let mut end = FuturesUnordered::from_iter([end]);
    let result = tokio::select! {
        biased;
        result = serving.as_mut() => result,
        _ = end.next() => {
            serving.as_mut().graceful_shutdown();
            // That still waits for a first head that has begun, or for an h2c client's consent.
            tokio::select! {
                result = serving => result,
                () = idle() => return Ok(()),
                () = client_gone() => return Ok(()),
                () = ending.cancelled().then(|()| sleep(LINGER)) => return Ok(()),
            }
        }
    };
    let tunnel = connection.tunnel.lock().take();
    match (result.map_err(|error| error.downcast::<hyper::Error>()), tunnel) {
        (Err(Ok(error)), _) if error.is_parse() => return Err(Fault::NotHttp(*error)),
        (Ok(()), Some(tunnel)) => drop(ending.run_until_cancelled(tunnel.run()).await),
        _ => {}
    }
    Ok(())
}

fn builder() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        // Copying a small message costs the kernel less than gathering it.
        .writev(false)
        .half_close(true)
        .auto_date_header(false)
        .max_buf_size(BUFFER as usize);
    builder
        .http2()
        .auto_date_header(false)
        .max_header_list_size(BUFFER)
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(BUFFER)
        // Room for every stream, so that those which are held cannot stall the others.
        .initial_connection_window_size(BUFFER * MAX_STREAMS);
    builder
}
