//! One request's way through the gateway: admitted, forwarded, and answered.

use std::sync::Arc;

use hyper::{Method, StatusCode, Version, body::Incoming};
use tokio::{sync::OwnedSemaphorePermit, time::sleep};

use super::{
    Connection, Request, Response,
    body::Body,
    flight::Flight,
    grpc, headers,
    operation::{self, Admission},
    producers::Client,
    refusal::Refusal,
    upgrade::Tunnel,
    upstream::Failure,
};
use crate::{
    api::connection_factory::{ConnectionFactorySpec, GatewayConfig},
    gateway::fault::Fault,
    runtime::Causes,
};

enum Admitted {
    /// With its flight, if it is a message.
    TwoWay(Option<Arc<Flight>>),
    OneWay(Arc<Client>, Arc<Flight>, OwnedSemaphorePermit),
}

/// Why a request does not get the destination's answer.
pub enum Unserved {
    Refused(Box<Refusal>),
    Unanswered(Unanswered),
}

/// hyper closes an HTTP/1 connection on this. It resets an HTTP/2 stream, with the source's code.
#[derive(Debug, thiserror::Error)]
#[error("left a request without an answer")]
pub struct Unanswered(#[source] pub Option<hyper::Error>);

impl From<Refusal> for Unserved {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Connection {
    /// The request stays in this one future: each future that it is passed to would copy it, and
    /// add its size to what hyper copies.
    pub(super) async fn answer(
        self: Arc<Self>,
        request: hyper::Request<Incoming>,
    ) -> Result<Response, Unanswered> {
        let (gateway, config) = (&self.gateway, self.gateway.config.load_full());
        let (in_hand, version) = (self.activity.begin(), request.version());
        let exchange = (version != Version::HTTP_2).then_some(&self.exchange);
        if let Some(exchange) = exchange {
            exchange.begin();
        }
        let is_grpc = grpc::is_call(&request);
        let mut request = request.map(|body| Body::of_request(body, exchange.cloned(), is_grpc));
        let wishes = headers::forward_request(request.headers_mut(), version);
        let instead = |unserved| answer_instead(unserved, is_grpc, wishes.expects_continue);

        let outcome = match self.admit(&config, &mut request).await {
            Err(unserved) => instead(unserved),
            Ok(Admitted::OneWay(client, flight, room)) => {
                Ok(Box::pin(client.lane.accept(gateway, request, flight, room)).await)
            }
            Ok(Admitted::TwoWay(flight)) => {
                if let Some(exchange) = exchange {
                    exchange.forward(version, wishes.expects_continue);
                }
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
                    Err(failure) => instead(self.report(failure, version, is_grpc)),
                }
            }
        };
        if let Some(exchange) = exchange {
            exchange.end().await;
        }
        outcome
    }

    /// Waits for the Capacity's delay, for flow control, and for the producer's one-way sends.
    async fn admit(
        &self,
        config: &GatewayConfig,
        request: &mut Request,
    ) -> Result<Admitted, Unserved> {
        let gateway = &self.gateway;
        if is_exempt(&config.spec, request.uri().path()) {
            return Ok(Admitted::TwoWay(None));
        }
        match operation::admit(gateway, config) {
            Admission::Now => {}
            Admission::After(delay) => {
                self.hold(request, || self.ending.run_until_cancelled(sleep(delay))).await?;
            }
            Admission::Refused(refusal) => return Err(Unserved::Refused(refusal)),
        }
        if matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS) {
            return Ok(Admitted::TwoWay(None));
        }
        let client =
            gateway.http.producers.identify(&config.spec, request.headers(), self.peer.ip());
        let flight = match self.pass_unpaced(request) {
            Some(flight) => flight,
            None => Box::pin(self.pace(config, &client, request)).await?,
        };
        gateway.metrics.messages.inc();
        if let Some(room) = client.lane.reserve(gateway, config, request) {
            return Ok(Admitted::OneWay(client, flight, room));
        }
        if client.lane.is_busy() {
            self.hold(request, || client.lane.drained(gateway)).await?;
        }
        request.body_mut().count_in(flight.clone());
        Ok(Admitted::TwoWay(Some(flight)))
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

fn is_exempt(spec: &ConnectionFactorySpec, path: &str) -> bool {
    let covers = |exempt: &String| {
        let below = path.strip_prefix(exempt.trim_end_matches('/'));
        below.is_some_and(|below| {
            below.is_empty() || below.starts_with('/') && !below.contains("/..")
        })
    };
    spec.http.as_ref().is_some_and(|http| http.exempt_paths.iter().any(covers))
}
