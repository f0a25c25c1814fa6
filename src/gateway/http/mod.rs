//! HTTP/1.1 and HTTP/2. Each producer's connection has one of its own to the destination, in the
//! same version.

mod body;
mod exchange;
mod flight;
mod grpc;
mod headers;
mod hold;
mod idle;
mod interim;
mod one_way;
mod operation;
mod producers;
mod refusal;
mod upgrade;
mod upstream;

use std::{net::SocketAddr, pin::pin, sync::Arc};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use hyper::{Method, StatusCode, Version, body::Incoming, service::service_fn};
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
    refusal::Refusal,
    upgrade::Tunnel,
    upstream::{Failure, Upstream},
};
use super::{Gateway, LINGER, fault::Fault, socket};
use crate::{api::connection_factory::ConnectionFactorySpec, runtime::Causes};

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
    exchange: Arc<Exchange>,
    upstream: Upstream,
    activity: Activity,
    /// What the connection becomes when hyper has sent a 101.
    tunnel: Mutex<Option<Tunnel>>,
}

/// Why a request does not get the destination's answer.
enum Unserved {
    Refused(Box<Refusal>),
    Unanswered(Unanswered),
}

/// hyper closes an HTTP/1 connection on this. It resets an HTTP/2 stream, with the source's code.
#[derive(Debug, thiserror::Error)]
#[error("left a request without an answer")]
struct Unanswered(#[source] Option<hyper::Error>);

impl From<Refusal> for Unserved {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.into())
    }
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
                () = idle() => Ok(()),
                () = client_gone() => Ok(()),
                () = ending.cancelled().then(|()| sleep(LINGER)) => Ok(()),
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

impl Connection {
    /// The request stays in this one future: each future that it is passed to would copy it, and
    /// add its size to what hyper copies.
    async fn answer(
        self: Arc<Self>,
        request: hyper::Request<Incoming>,
    ) -> Result<Response, Unanswered> {
        let (gateway, config) = (&self.gateway, self.gateway.config.load_full());
        let (in_hand, version) = (self.activity.begin(), request.version());
        let exchange = (version != Version::HTTP_2).then_some(&self.exchange);
        exchange.inspect(|exchange| exchange.begin());
        let mut request = request.map(|body| Body::of_request(body, exchange.cloned()));
        let is_grpc = grpc::is_call(&request);
        let is_exempt = is_exempt(&config.spec, request.uri().path());
        let client = (!is_exempt && is_message(request.method())).then(|| {
            gateway.http.producers.identify(&config.spec, request.headers(), self.peer.ip())
        });
        let wishes = headers::forward_request(request.headers_mut(), version);

        let outcome = 'outcome: {
            let admitted = match is_exempt {
                true => Ok(None),
                false => self.admit(&config, client.as_deref(), &mut request).await,
            };
            let flight = match admitted {
                Ok(flight) => flight,
                Err(unserved) => {
                    break 'outcome answer_instead(unserved, is_grpc, wishes.expects_continue);
                }
            };
            if let (Some(client), Some(flight)) = (&client, &flight) {
                if let Some(room) = client.lane.reserve(gateway, &config, &request) {
                    let accepting = client.lane.accept(gateway, request, flight.clone(), room);
                    break 'outcome Ok(Box::pin(accepting).await);
                }
                if client.lane.is_busy()
                    && let Err(unserved) =
                        self.hold(&mut request, || client.lane.drained(gateway)).await
                {
                    break 'outcome answer_instead(unserved, is_grpc, wishes.expects_continue);
                }
                request.body_mut().count_in(flight.clone());
            }
            exchange.inspect(|exchange| exchange.forward(version, wishes.expects_continue));
            let upgrade = wishes.upgrade.then(|| hyper::upgrade::on(&mut request));
            match self.upstream.send(request, gateway, &config.spec.destination).await {
                Ok(mut response) => {
                    let (status, version) = (response.status(), response.version());
                    headers::forward_response(response.headers_mut(), version, status);
                    if let (Some(client), StatusCode::SWITCHING_PROTOCOLS) = (upgrade, status) {
                        let destination = hyper::upgrade::on(&mut response);
                        *self.tunnel.lock() = Some(Tunnel { client, destination });
                    }
                    Ok(response.map(|body| Body::of_response(body, in_hand, flight, is_grpc)))
                }
                Err(failure) => {
                    let unserved = self.report(failure, version, is_grpc);
                    answer_instead(unserved, is_grpc, wishes.expects_continue)
                }
            }
        };
        if let Some(exchange) = exchange {
            exchange.end().await;
        }
        outcome
    }

    /// Chooses what is nearest to what the client would have seen without the gateway.
    fn report(&self, failure: Failure, version: Version, is_grpc: bool) -> Unserved {
        let Failure { fault, reused } = failure;
        self.gateway.report(self.peer, &fault);
        let passes_on = |error: &hyper::Error| match grpc::reset_by_destination(error) {
            Some(reason) => !(is_grpc && reason == h2::Reason::REFUSED_STREAM),
            // The destination may have closed an idle connection just then. Clients know how to
            // retry that, if they are shown the same.
            None => reused && version != Version::HTTP_2,
        };
        match fault {
            Fault::NoAnswer(error) if passes_on(&error) => {
                Unserved::Unanswered(Unanswered(Some(error)))
            }
            fault => Refusal::new(StatusCode::BAD_GATEWAY, Causes(&fault)).into(),
        }
    }
}

fn answer_instead(
    unserved: Unserved,
    is_grpc: bool,
    expects_continue: bool,
) -> Result<Response, Unanswered> {
    let mut response = match unserved {
        Unserved::Refused(refusal) => refusal.into_response(is_grpc),
        Unserved::Unanswered(unanswered) => return Err(unanswered),
    };
    if expects_continue {
        // The client may send its body or not, so nobody could say where its next request begins.
        headers::close_after(response.headers_mut());
    }
    Ok(response)
}

fn is_message(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS)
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
