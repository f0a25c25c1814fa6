//! HTTP/1.1 and h2c. Each producer's connection has one of its own to the destination, in the same
//! version, so headers pass unchanged.

mod body;
mod idle;
mod one_way;
mod operation;
mod producers;
mod upgrade;
mod upstream;

use std::{net::SocketAddr, pin::pin, sync::Arc};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use hyper::{Method, StatusCode, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::{
    body::{Body, Flight},
    idle::Activity,
    operation::Admission,
    producers::{Client, Producers},
    upstream::{Failure, Upstream},
};
use super::{Gateway, LINGER, fault::Fault, socket};
use crate::{
    api::connection_factory::ConnectionFactorySpec,
    runtime::{Causes, serve::text},
};

type Request = hyper::Request<Body>;
type Response = hyper::Response<Body>;

/// The longest head of a request, and the most of a body that is held for one request.
const BUFFER: u32 = 64 << 10;
const MAX_STREAMS: u32 = 200;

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
    /// Nothing is held any longer, and the connection is closed.
    ending: CancellationToken,
    upstream: Upstream,
    activity: Activity,
}

#[derive(Debug, thiserror::Error)]
#[error("closed the connection without an answer")]
struct Unanswered;

pub async fn serve(
    gateway: &Arc<Gateway>,
    client: socket::Stream,
    peer: SocketAddr,
    stop: CancellationToken,
    ending: CancellationToken,
) -> Result<(), Fault> {
    let connection = Arc::new(Connection {
        gateway: gateway.clone(),
        peer,
        socket: client.share(),
        ending: ending.clone(),
        upstream: Upstream::default(),
        activity: Activity::default(),
    });
    let service = service_fn(|request: hyper::Request<Incoming>| {
        connection.clone().answer(request.map(Body::from))
    });
    let builder = builder();
    let mut serving = pin!(builder.serve_connection_with_upgrades(TokioIo::new(client), service));
    let idle = || connection.activity.idle_for(gateway.limits.idle);
    // In a set, it is polled only when it is woken itself, and not thrice for each request.
    let mut end =
        FuturesUnordered::from_iter([stop.run_until_cancelled(ending.run_until_cancelled(idle()))]);
    let result = tokio::select! {
        biased;
        result = serving.as_mut() => result,
        _ = end.next() => {
            serving.as_mut().graceful_shutdown();
            // That still waits for a first head that has begun, or for an h2c client's consent.
            tokio::select! {
                result = serving => result,
                () = idle() => Ok(()),
                () = ending.cancelled().then(|()| sleep(LINGER)) => Ok(()),
            }
        }
    };
    match result.map_err(|error| error.downcast::<hyper::Error>()) {
        Err(Ok(error)) if error.is_parse() => Err(Fault::NotHttp(*error)),
        _ => Ok(()),
    }
}

fn builder() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        // Copying a small message costs the kernel less than gathering it.
        .writev(false)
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

impl Connection {
    /// The request stays in this one future: each future that it is passed to would copy it, and
    /// add its size to what hyper copies.
    async fn answer(self: Arc<Self>, mut request: Request) -> Result<Response, Unanswered> {
        let (gateway, config) = (&self.gateway, self.gateway.config.load_full());
        let in_hand = self.activity.begin();
        let is_exempt = is_exempt(&config.spec, request.uri().path());
        if !is_exempt {
            match operation::admit(gateway, &config) {
                Admission::Now => {}
                Admission::After(delay) => self.hold(|| sleep(delay)).await?,
                Admission::Refused(response) => return Ok(*response),
            }
        }
        let mut message = None;
        if !is_exempt && !matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS)
        {
            let client =
                gateway.http.producers.identify(&config.spec, request.headers(), self.peer.ip());
            self.pace(&client).await?;
            if let Some(room) = client.lane.reserve(gateway, &config, &request) {
                return Ok(Box::pin(client.lane.accept(gateway, request, room)).await);
            }
            if client.lane.is_busy() {
                self.while_connected(|| client.lane.drained(gateway)).await?;
            }
            message = Some((Flight::begin(gateway, request.body_mut()), client));
        }
        let upgrade = upgrade::asked_for(&mut request);
        match self.upstream.send(request, gateway, &config.spec.destination).await {
            Ok(mut response) => {
                if let Some(upgrade) = upgrade {
                    upgrade::join(gateway, upgrade, &mut response, self.ending.clone());
                }
                let flight = message.map(|(flight, _client)| flight);
                Ok(response.map(|body| Body::from(body).ending(in_hand, flight)))
            }
            Err(failure) => self.fail(failure),
        }
    }

    async fn pace(&self, client: &Client) -> Result<(), Unanswered> {
        let Gateway { pacer, metrics, .. } = &*self.gateway;
        let mut has_waited = false;
        while pacer.is_limited() {
            let now = std::time::Instant::now();
            let turn = pacer.turn_of_request(&client.producer, now);
            let until = turn.unwrap_or_else(|wait| now + wait);
            if until > now {
                metrics.paced.inc_by(f64::from(!std::mem::replace(&mut has_waited, true)));
                self.hold(|| pacer.wait_for(until)).await?;
            }
            if turn.is_ok() || self.gateway.closing.is_cancelled() {
                break;
            }
        }
        metrics.messages.inc();
        Ok(())
    }

    /// A wait that the end of the drain cuts short.
    async fn hold<F: Future>(&self, wait: impl FnOnce() -> F) -> Result<(), Unanswered> {
        self.while_connected(|| self.ending.run_until_cancelled(wait())).await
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

    fn fail(&self, Failure { fault, reused }: Failure) -> Result<Response, Unanswered> {
        self.gateway.report(self.peer, &fault);
        // The destination may have closed an idle connection just then. Clients know how to retry
        // that, if they are shown the same.
        if reused { Err(Unanswered) } else { Ok(plain(StatusCode::BAD_GATEWAY, Causes(&fault))) }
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
