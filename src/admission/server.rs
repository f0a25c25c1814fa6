//! Serves the webhook over TLS, within bounds on time and memory.

use std::{sync::Arc, time::Duration};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Method, StatusCode,
    body::Body,
    header::{CONNECTION, HeaderValue},
};
use rustls::ServerConfig;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{Webhook, certificate::WebhookIdentity, review::Review};
use crate::runtime::{
    self,
    serve::{self, Request, Response, text},
};

/// The API server takes objects of up to 3 MiB, and an update has two.
pub const MAX_BODY_BYTES: usize = 7 << 20;
/// Bodies above this size take turns, so that a flood of them cannot exhaust memory.
const SMALL_BODY_BYTES: u64 = 128 << 10;
const LARGE_BODIES_AT_ONCE: usize = 2;
/// For a handshake or a request. The API server gives up on the webhook well before this.
const TIMEOUT: Duration = Duration::from_secs(5);

struct Server {
    webhook: Webhook,
    identity: Arc<WebhookIdentity>,
    large_bodies: Semaphore,
    leaving: CancellationToken,
}

/// Serves until `stop`, and then finishes the requests in progress. From `leaving` on, which comes
/// earlier, each answer also closes its connection.
pub async fn serve(
    listener: TcpListener,
    webhook: Webhook,
    identity: Arc<WebhookIdentity>,
    leaving: CancellationToken,
    stop: CancellationToken,
) -> Result<(), rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(runtime::tls_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(identity.clone());
    // Over HTTP/2 the API server would send everything down one connection, to one replica.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let large_bodies = Semaphore::new(LARGE_BODIES_AT_ONCE);
    let server = Arc::new(Server { webhook, identity, large_bodies, leaving });
    serve::accept(listener, &stop, TIMEOUT, |stream, peer| {
        let (handshake, server, stop) = (acceptor.accept(stream), server.clone(), stop.clone());
        async move {
            match timeout(TIMEOUT, handshake).await {
                Ok(Ok(stream)) => {
                    serve::http(stream, stop, |request| server.clone().answer(request)).await
                }
                Ok(Err(error)) => tracing::debug!(%peer, %error, "the TLS handshake failed"),
                Err(_) => tracing::debug!(%peer, "the TLS handshake timed out"),
            }
        }
    })
    .await;
    Ok(())
}

impl Server {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let answered = timeout(TIMEOUT, self.try_answer(request)).await;
        let too_slow = || Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()));
        let mut response =
            answered.unwrap_or_else(|_| too_slow()).unwrap_or_else(|(status, why)| {
                self.webhook.count("bad_request");
                text(status, why)
            });
        if self.leaving.is_cancelled() {
            // The API server would keep the connection, whatever the Service says. A request that
            // crossed its closing would fail, and be admitted.
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn try_answer(&self, request: Request) -> Result<Response, (StatusCode, String)> {
        let limit = MAX_BODY_BYTES >> 20;
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} MiB"));
        let size = request.body().size_hint();
        if size.lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        if request.method() != Method::POST || !self.identity.is_our_path(request.uri().path()) {
            return Err((StatusCode::NOT_FOUND, "only the API server calls this webhook".into()));
        }
        let is_small = size.upper().is_some_and(|size| size <= SMALL_BODY_BYTES);
        let _turn = if is_small { None } else { self.large_bodies.acquire().await.ok() };
        let body = match Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
            Err(error) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
        };
        let review: Review = serde_json::from_slice(&body).map_err(|error| {
            (StatusCode::BAD_REQUEST, format!("the body is no AdmissionReview: {error}"))
        })?;
        let json = review.request.answer(self.webhook.review(&review.request).await);
        Ok(serve::respond(StatusCode::OK, "application/json", json))
    }
}
