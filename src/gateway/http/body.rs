//! Bodies, and the count of messages and bytes in flight.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::{Body as _, Frame, Incoming, SizeHint};

use super::idle::InHand;
use crate::gateway::Gateway;

/// A message is in flight from its turn until the destination's answer has ended.
pub struct Flight {
    gateway: Arc<Gateway>,
    bytes: AtomicU64,
}

impl Flight {
    /// A body of known length counts in full at once, and any other as it passes.
    pub fn begin(gateway: &Arc<Gateway>, body: &mut Body) -> Arc<Self> {
        let length = body.size_hint().exact();
        let bytes = length.unwrap_or(0);
        gateway.arming.add_in_flight(1, bytes.into());
        let flight = Arc::new(Self { gateway: gateway.clone(), bytes: bytes.into() });
        if length.is_none() {
            body.role = Role::Fills(flight.clone());
        }
        flight
    }

    fn grow(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.gateway.arming.add_in_flight(0, bytes.into());
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.gateway.arming.add_in_flight(-1, -i128::from(*self.bytes.get_mut()));
    }
}

pub struct Body {
    source: Either<Incoming, Full<Bytes>>,
    role: Role,
}

enum Role {
    Unrelated,
    Fills(Arc<Flight>),
    Ends { _request: InHand, _flight: Option<Arc<Flight>> },
}

impl Body {
    /// Keeps both open until this body has been sent or dropped.
    pub fn ending(self, _request: InHand, _flight: Option<Arc<Flight>>) -> Self {
        Self { role: Role::Ends { _request, _flight }, ..self }
    }
}

impl From<Incoming> for Body {
    fn from(body: Incoming) -> Self {
        Self { source: Either::Left(body), role: Role::Unrelated }
    }
}

impl From<Full<Bytes>> for Body {
    fn from(body: Full<Bytes>) -> Self {
        Self { source: Either::Right(body), role: Role::Unrelated }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Box<dyn std::error::Error + Send + Sync>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.source).poll_frame(context));
        if let (Role::Fills(flight), Some(Ok(frame))) = (&self.role, &frame) {
            flight.grow(frame.data_ref().map_or(0, Bytes::len) as u64);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
