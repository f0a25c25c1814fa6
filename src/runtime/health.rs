//! The admin port: `/healthz`, `/readyz` and `/metrics`.

use std::{future::ready, time::Duration};

use hyper::StatusCode;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    metrics::Registry,
    serve::{self, Response, text},
};

/// Serves until it is dropped. `readiness` says what is still missing, if anything.
pub async fn serve(
    listener: TcpListener,
    registry: Registry,
    readiness: impl Fn() -> Result<(), &'static str> + Clone + Send + Sync + 'static,
) {
    serve_with(listener, registry, readiness, |_| None).await;
}

/// The same, with `more` to answer other paths.
pub async fn serve_with(
    listener: TcpListener,
    registry: Registry,
    readiness: impl Fn() -> Result<(), &'static str> + Clone + Send + Sync + 'static,
    more: impl Fn(&str) -> Option<Response> + Clone + Send + Sync + 'static,
) {
    let never = CancellationToken::new();
    serve::accept(listener, &never, Duration::ZERO, |stream, _| {
        let (registry, readiness, more) = (registry.clone(), readiness.clone(), more.clone());
        serve::http(stream, never.clone(), move |request| {
            let path = request.uri().path();
            ready(more(path).unwrap_or_else(|| answer(path, &registry, &readiness)))
        })
    })
    .await;
}

fn answer(
    path: &str,
    registry: &Registry,
    readiness: impl Fn() -> Result<(), &'static str>,
) -> Response {
    match path {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => match readiness() {
            Ok(()) => text(StatusCode::OK, "ok"),
            Err(missing) => text(StatusCode::SERVICE_UNAVAILABLE, missing),
        },
        "/metrics" => match registry.render() {
            Ok(page) => serve::respond(StatusCode::OK, prometheus::TEXT_FORMAT, page),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        },
        _ => text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
    }
}
