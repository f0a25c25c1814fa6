//! What a request may have to wait for before it is forwarded: the Capacity's delay, and its turn.

use std::{future::pending, sync::Arc, time::Instant};

use hyper::{StatusCode, Version, body::Body as _};
use tokio::time::sleep;

use super::{
    Connection, Request, Unanswered, Unserved,
    flight::Flight,
    grpc,
    operation::{self, Admission},
    producers::Client,
    refusal::Refusal,
};
use crate::{api::connection_factory::GatewayConfig, gateway::fault::Fault};

impl Connection {
    /// `client` is the producer, if the request is a message. That is in flight from here on.
    pub(super) async fn admit(
        &self,
        config: &GatewayConfig,
        client: Option<&Client>,
        request: &mut Request,
    ) -> Result<Option<Arc<Flight>>, Unserved> {
        let gateway = &self.gateway;
        match operation::admit(gateway, config) {
            Admission::Now => {}
            Admission::After(delay) => {
                self.hold(request, || self.ending.run_until_cancelled(sleep(delay))).await?;
            }
            Admission::Refused(refusal) => return Err(Unserved::Refused(refusal)),
        }
        let Some(client) = client else { return Ok(None) };
        let (pacer, mut has_waited) = (&gateway.pacer, false);
        while pacer.is_limited() {
            let now = Instant::now();
            let turn = pacer.turn_of_request(&client.producer, now);
            let until = turn.unwrap_or_else(|wait| now + wait);
            if until > now {
                gateway.metrics.paced.inc_by(f64::from(!std::mem::replace(&mut has_waited, true)));
                let wait = || self.ending.run_until_cancelled(pacer.wait_for(until));
                self.hold(request, wait).await?;
            }
            if turn.is_ok() || self.ending.is_cancelled() {
                break;
            }
        }
        gateway.metrics.messages.inc();
        Ok(Some(Flight::begin(gateway, request.body().size_hint().exact())))
    }

    /// Waits for as long as the client does, and takes the time off a gRPC call's timeout.
    /// The wait is made on the heap, so that a request that never waits has no room for it to move.
    pub(super) fn hold<F: Future>(
        &self,
        request: &mut Request,
        wait: impl FnOnce() -> F,
    ) -> impl Future<Output = Result<F::Output, Unserved>> {
        Box::pin(async move {
            let (started, held) = (Instant::now(), Held(self));
            let outcome = tokio::select! {
                biased;
                () = self.client_gone(request.version()) => {
                    return Err(Unserved::Unanswered(Unanswered(None)));
                }
                outcome = wait() => outcome,
            };
            held.release();
            if let Some(timeout) = grpc::timeout(request.headers()) {
                let left = timeout.checked_sub(started.elapsed()).ok_or_else(|| {
                    let message = "the call's deadline passed while the gateway held it";
                    Refusal::new(StatusCode::GATEWAY_TIMEOUT, message)
                })?;
                grpc::set_timeout(request.headers_mut(), left);
            }
            Ok(outcome)
        })
    }

    async fn client_gone(&self, version: Version) {
        match version {
            // hyper drops the request when its stream is reset, or its connection ends.
            Version::HTTP_2 => pending().await,
            _ => self.exchange.client_gone(self.socket.stream()).await,
        }
    }
}

/// Reports a request that is dropped while it is held, since there is no client left to tell.
struct Held<'a>(&'a Connection);

impl Held<'_> {
    fn release(self) {
        std::mem::forget(self);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.gateway.report(self.0.peer, &Fault::Abandoned);
    }
}
