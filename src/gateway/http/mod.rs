//! HTTP/1.1 and h2c. Each producer's connection has one of its own to the destination, in the same
//! version, so headers pass unchanged.

mod body;
mod one_way;
mod operation;
mod producers;
mod upgrade;
mod upstream;

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use hyper::{Method, StatusCode, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{net::TcpStream, time::sleep};
use tokio_util::sync::CancellationToken;

use self::{
    body::{Body, Flight},
    operation::Admission,
    producers::{Client, Producers},
    upstream::{Failure, Upstream},
};
use super::{Gateway, fault::Fault, socket};
use crate::{
    api::connection_factory::{ConnectionFactorySpec, GatewayConfig},
    runtime::{Causes, serve::text},
};

type Request = hyper::Request<Body>;
type Response = hyper::Response<Body>;

/// The longest head of a request, and the most of a body that is held for one request.
const BUFFER: u32 = 64 << 10;
const MAX_STREAMS: u32 = 200;
/// Longer than clients commonly keep an idle connection, so that they close it first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// What all HTTP connections share.
#[derive(Default)]
pub struct Shared {
    pub producers: Producers,
    one_way: one_way::Room,
}

struct Connection {
    gateway: Arc<Gateway>,
    peer: SocketAddr,
    socket: socket::Shared,
    upstream: Upstream,
}

#[derive(Debug, thiserror::Error)]
#[error("closed the connection without an answer")]
struct Unanswered;

pub async fn serve(
    gateway: &Arc<Gateway>,
    client: TcpStream,
    peer: SocketAddr,
    stop: CancellationToken,
) -> Result<(), Fault> {
    let (client, socket) = socket::share(client);
    let connection = Arc::new(Connection {
        gateway: gateway.clone(),
        peer,
        socket,
        upstream: Upstream::default(),
    });
    let service = service_fn(|request| connection.clone().answer(request));
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        // Copying a small message costs the kernel less than gathering it.
        .writev(false)
        .auto_date_header(false)
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(BUFFER as usize);
    builder
        .http2()
        .auto_date_header(false)
        .max_header_list_size(BUFFER)
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(BUFFER)
        // Room for every stream, so that those which are held cannot stall the others.
        .initial_connection_window_size(BUFFER * MAX_STREAMS);
    let mut serving = pin!(builder.serve_connection_with_upgrades(TokioIo::new(client), service));
    let result = tokio::select! {
        biased;
        result = serving.as_mut() => result,
        () = stop.cancelled() => {
            serving.as_mut().graceful_shutdown();
            serving.await
        }
    };
    match result.map_err(|error| error.downcast::<hyper::Error>()) {
        Err(Ok(error)) if error.is_parse() => Err(Fault::NotHttp(*error)),
        _ => Ok(()),
    }
}

impl Connection {
    async fn answer(
        self: Arc<Self>,
        request: hyper::Request<Incoming>,
    ) -> Result<Response, Unanswered> {
        let config = self.gateway.config.load_full();
        let mut request = request.map(Body::from);
        if is_exempt(&config.spec, request.uri().path()) {
            return self.forward(request, &config, None).await;
        }
        match operation::admit(&self.gateway, &config) {
            Admission::Now => {}
            Admission::After(delay) => self.hold(|| sleep(delay)).await?,
            Admission::Refused(response) => return Ok(response),
        }
        if matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS) {
            return self.forward(request, &config, None).await;
        }
        let client =
            self.gateway.http.producers.identify(&config.spec, request.headers(), self.peer.ip());
        self.pace(&client).await?;
        if let Some(room) = client.lane.reserve(&self.gateway, &config, &request) {
            return Ok(Box::pin(client.lane.accept(&self.gateway, request, room)).await);
        }
        if client.lane.is_busy() {
            self.while_connected(|| client.lane.drained(&self.gateway)).await?;
        }
        let flight = Flight::begin(&self.gateway, request.body_mut());
        self.forward(request, &config, Some(flight)).await
    }

    async fn pace(&self, client: &Client) -> Result<(), Unanswered> {
        let Gateway { pacer, metrics, .. } = &*self.gateway;
        if pacer.limit().is_some() && !pacer.try_turn(&client.producer, 1) {
            metrics.paced.inc();
            self.hold(|| pacer.turn(&client.producer, 1)).await?;
        }
        metrics.messages.inc();
        Ok(())
    }

    /// A wait that the end of the drain cuts short.
    async fn hold<F: Future>(&self, wait: impl FnOnce() -> F) -> Result<(), Unanswered> {
        self.while_connected(|| self.gateway.closing.run_until_cancelled(wait())).await
    }

    /// hyper sees a client go only by reading, which it does not while a body is waiting.
    /// The wait is made on the heap, so that a request that never waits has no room for it to move.
    async fn while_connected<F: Future>(&self, wait: impl FnOnce() -> F) -> Result<(), Unanswered> {
        let waiting = async {
            tokio::select! {
                biased;
                () = socket::closed(self.socket.stream()) => Err(Unanswered),
                _ = wait() => Ok(()),
            }
        };
        Box::pin(waiting).await
    }

    async fn forward(
        &self,
        mut request: Request,
        config: &GatewayConfig,
        flight: Option<Arc<Flight>>,
    ) -> Result<Response, Unanswered> {
        let upgrade = upgrade::asked_for(&mut request);
        match self.upstream.send(request, &config.spec.destination).await {
            Ok(mut response) => {
                if let Some(upgrade) = upgrade {
                    upgrade::join(&self.gateway, upgrade, &mut response);
                }
                Ok(response.map(|body| Body::from(body).ending(flight)))
            }
            Err(Failure { fault, reused }) => {
                self.gateway.report(self.peer, &fault);
                // The destination may have closed an idle connection just then. Clients know how
                // to retry that, if they are shown the same.
                if reused {
                    Err(Unanswered)
                } else {
                    Ok(plain(StatusCode::BAD_GATEWAY, Causes(&fault)))
                }
            }
        }
    }
}

fn is_exempt(spec: &ConnectionFactorySpec, path: &str) -> bool {
    let covers = |exempt: &String| {
        let below = path.strip_prefix(exempt.trim_end_matches('/'));
        below.is_some_and(|below| {
            below.is_empty() || below.starts_with('/') && !below.contains("/..")
        })
    };
    spec.http.as_ref().is_some_and(|http| http.exempt_paths.iter().any(covers))
}

fn plain(status: StatusCode, message: impl std::fmt::Display) -> Response {
    text(status, format!("{message}\n")).map(Body::from)
}
