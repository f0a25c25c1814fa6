//! The bodies of requests and responses, and what lasts as long as they do.

use std::{
    mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use tokio::{
    runtime::Handle,
    time::{Instant, Interval, MissedTickBehavior, interval_at, timeout},
};

use super::{
    exchange::Exchange,
    flight::{Direction, Flight, REVIEW_PERIOD},
    grpc,
    idle::InHand,
};
use crate::runtime::Causes;

/// How long a client may go on sending a body that nobody wants.
const DISCARD_FOR: Duration = Duration::from_secs(30);

type Polled = Poll<Option<Result<Frame<Bytes>, hyper::Error>>>;

pub struct Body {
    source: Source,
    role: Role,
    flight: Option<Arc<Flight>>,
    /// Made when the body first waits for its sender, which that of an ordinary message never does.
    reviews: Option<Box<Interval>>,
}

enum Source {
    Peer(Incoming),
    Memory(Full<Bytes>),
}

enum Role {
    /// Only an HTTP/1 connection has an exchange.
    Request {
        exchange: Option<Arc<Exchange>>,
        is_grpc: bool,
    },
    Response {
        _request: InHand,
        is_grpc: bool,
    },
    Own,
}

impl Body {
    pub fn of_request(body: Incoming, exchange: Option<Arc<Exchange>>, is_grpc: bool) -> Self {
        Self::new(Source::Peer(body), Role::Request { exchange, is_grpc }, None)
    }

    /// Keeps the request in hand, and its message in flight, until it has been sent or dropped.
    pub fn of_response(
        body: Incoming,
        _request: InHand,
        flight: Option<Arc<Flight>>,
        is_grpc: bool,
    ) -> Self {
        Self::new(Source::Peer(body), Role::Response { _request, is_grpc }, flight)
    }

    fn new(source: Source, role: Role, flight: Option<Arc<Flight>>) -> Self {
        Self { source, role, flight, reviews: None }
    }

    pub fn count_in(&mut self, flight: Arc<Flight>) {
        self.flight = Some(flight);
    }

    fn report_progress(&mut self, polled: &Polled, context: &mut Context<'_>) {
        let Some(flight) = &self.flight else { return };
        let has_length = self.size_hint().exact().is_some();
        let direction = match self.role {
            // It counts in full, and no review has changed that.
            Role::Request { .. } if has_length && polled.is_ready() && self.reviews.is_none() => {
                return;
            }
            Role::Request { .. } => Direction::Request,
            // An answer of known length is no stream, however slowly it comes.
            _ if has_length => return,
            _ => Direction::Response,
        };
        match (polled, direction) {
            (Poll::Ready(frame), Direction::Request) => {
                let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
                let has_ended = data.is_none() || self.is_end_stream();
                flight.request_moved(data.map_or(0, Bytes::len) as u64, has_ended);
            }
            (Poll::Ready(_), Direction::Response) => flight.response_moved(),
            (Poll::Pending, _) => {
                if direction == Direction::Request {
                    flight.request_awaits_producer();
                }
                let reviews = self.reviews.get_or_insert_with(review_timer);
                while reviews.poll_tick(context).is_ready() {
                    flight.review(direction);
                }
            }
        }
    }
}

fn review_timer() -> Box<Interval> {
    let mut timer = interval_at(Instant::now() + REVIEW_PERIOD, REVIEW_PERIOD);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Box::new(timer)
}

impl From<Full<Bytes>> for Body {
    fn from(body: Full<Bytes>) -> Self {
        Self::new(Source::Memory(body), Role::Own, None)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        let polled = match &mut self.source {
            Source::Peer(body) => Pin::new(body).poll_frame(context),
            Source::Memory(body) => {
                return Pin::new(body).poll_frame(context).map_err(|never| match never {});
            }
        };
        self.report_progress(&polled, context);
        match polled {
            // A reset would reach the client as INTERNAL, where a lost server is UNAVAILABLE.
            Poll::Ready(Some(Err(error)))
                if matches!(self.role, Role::Response { is_grpc: true, .. })
                    && grpc::reset_by_destination(&error).is_none() =>
            {
                let message = format!("the destination's answer broke off: {}", Causes(&error));
                Poll::Ready(Some(Ok(Frame::trailers(grpc::unavailable(&message)))))
            }
            // A chunked body would not say that it has ended.
            Poll::Ready(None) => {
                self.source = Source::Memory(Full::default());
                Poll::Ready(None)
            }
            polled => polled,
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Peer(body) => body.is_end_stream(),
            Source::Memory(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Peer(body) => body.size_hint(),
            Source::Memory(body) => body.size_hint(),
        }
    }
}

impl Drop for Body {
    /// Leaving the rest of a request unread would reset its connection or its stream, and many
    /// clients would never see why they were refused. gRPC clients expect that reset.
    fn drop(&mut self) {
        let Role::Request { exchange, is_grpc } = &self.role else { return };
        if let Some(exchange) = exchange {
            exchange.request_left();
        }
        if !is_grpc
            && !self.is_end_stream()
            && let Source::Peer(mut rest) =
                mem::replace(&mut self.source, Source::Memory(Full::default()))
            && let Ok(runtime) = Handle::try_current()
        {
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            runtime.spawn(async { timeout(DISCARD_FOR, discard).await });
        }
    }
}
