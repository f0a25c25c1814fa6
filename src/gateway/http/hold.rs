//! Holding a request before it is forwarded, for as long as its client stays.

use std::{future::pending, time::Instant};

use hyper::{StatusCode, Version};

use super::{
    Connection, Request,
    answer::{Unanswered, Unserved},
    grpc,
    refusal::Refusal,
};
use crate::gateway::fault::Fault;

impl Connection {
    /// Takes the wait off a gRPC call's timeout.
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
