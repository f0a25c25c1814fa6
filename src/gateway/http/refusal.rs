//! The answers that the gateway gives itself, in the form that the client can read.

use std::{fmt::Display, time::Duration};

use http_body_util::Full;
use hyper::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER},
};

use super::{Response, body::Body, grpc};
use crate::runtime::serve::text;

pub struct Refusal {
    status: StatusCode,
    message: String,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), retry_after: None }
    }

    pub fn too_many_requests(message: String, retry_after: Duration) -> Self {
        Self { status: StatusCode::TOO_MANY_REQUESTS, message, retry_after: Some(retry_after) }
    }

    /// As `Retry-After` gives it. Zero would invite a client to try again in a tight loop.
    pub fn whole_seconds(wait: Duration) -> u64 {
        (wait.as_secs_f64().ceil() as u64).max(1)
    }

    pub fn into_response(self, is_grpc: bool) -> Response {
        let mut response = if is_grpc {
            // A gRPC client shows no HTTP body. It takes a head without a body for the trailers.
            let mut response = Response::new(Full::default().into());
            *response.headers_mut() = grpc::unavailable(&self.message);
            let kind = HeaderValue::from_static("application/grpc");
            response.headers_mut().insert(CONTENT_TYPE, kind);
            response
        } else {
            text(self.status, self.message + "\n").map(Body::from)
        };
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, Self::whole_seconds(wait).into());
        }
        response
    }
}
