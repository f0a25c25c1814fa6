//! One-way send: a request is answered 202 at once, and forwarded in order afterwards.

use std::{
    net::IpAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http_body_util::{BodyExt, Full};
use hyper::{
    StatusCode,
    body::Body as _,
    header::{self, HeaderName, HeaderValue},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::timeout,
};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{
    BUFFER, Request, Response, body::Body, flight::Flight, refusal::Refusal, upstream::Upstream,
};
use crate::{
    api::connection_factory::GatewayConfig,
    gateway::{Gateway, fault::Fault},
    runtime::Causes,
};

/// The memory that waiting sends may take. A request that does not fit is two-way.
const ROOM: usize = 32 << 20;
/// A request keeps the buffer that it was read into.
const OVERHEAD: usize = 8 << 10;
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const RESPOND_ASYNC: &str = "respond-async";

/// A request with one of these needs to hear the destination's answer.
const ASKS_FOR_MORE: [HeaderName; 7] = [
    HeaderName::from_static("idempotency-key"),
    header::IF_MATCH,
    header::IF_NONE_MATCH,
    header::IF_MODIFIED_SINCE,
    header::IF_UNMODIFIED_SINCE,
    header::IF_RANGE,
    header::UPGRADE,
];

pub struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM)))
    }
}

/// One producer's one-way sends. Its queue is bounded by the `Room`.
#[derive(Default)]
pub struct Lane {
    offered: AtomicU64,
    waiting: Arc<AtomicUsize>,
    queue: OnceLock<mpsc::UnboundedSender<Job>>,
}

enum Job {
    Send(Box<Accepted>),
    /// Dropped when all before it have ended.
    Mark {
        _reached: oneshot::Sender<()>,
    },
}

struct Accepted {
    request: Request,
    _held: (Arc<Flight>, OwnedSemaphorePermit, TaskTrackerToken),
}

impl Lane {
    pub fn is_busy(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }

    /// Room for the request, if it is to be sent one way.
    pub fn reserve(
        &self,
        gateway: &Gateway,
        config: &GatewayConfig,
        request: &Request,
    ) -> Option<OwnedSemaphorePermit> {
        let size = size_if_one_way(config, request).filter(|_| !self.closes_window(config))?;
        gateway.http.one_way.0.clone().try_acquire_many_owned(size).ok()
    }

    /// Waits until the sends that are in the lane now have ended.
    pub async fn drained(&self, gateway: &Arc<Gateway>) {
        let (_reached, all_ended) = oneshot::channel();
        self.push(gateway, Job::Mark { _reached });
        let _ = all_ended.await;
    }

    fn closes_window(&self, config: &GatewayConfig) -> bool {
        let number = self.offered.fetch_add(1, Relaxed) + 1;
        number.is_multiple_of(config.spec.one_way_send.window_size.into())
    }

    pub async fn accept(
        &self,
        gateway: &Arc<Gateway>,
        request: Request,
        flight: Arc<Flight>,
        room: OwnedSemaphorePermit,
    ) -> Response {
        let (head, body) = request.into_parts();
        let body = match timeout(SEND_TIMEOUT, body.collect()).await {
            Ok(Ok(body)) => Body::from(Full::new(body.to_bytes())),
            _ => {
                let refusal =
                    Refusal::new(StatusCode::BAD_REQUEST, "the body did not arrive whole");
                return refusal.into_response(false);
            }
        };
        let _held = (flight, room, gateway.background.token());
        self.waiting.fetch_add(1, Relaxed);
        self.push(
            gateway,
            Job::Send(Box::new(Accepted { request: Request::from_parts(head, body), _held })),
        );
        gateway.metrics.one_way.inc();

        let mut response = Response::new(Full::default().into());
        *response.status_mut() = StatusCode::ACCEPTED;
        response
            .headers_mut()
            .insert("preference-applied", HeaderValue::from_static(RESPOND_ASYNC));
        response
    }

    fn push(&self, gateway: &Arc<Gateway>, job: Job) {
        let queue = self.queue.get_or_init(|| {
            let (queue, jobs) = mpsc::unbounded_channel();
            tokio::spawn(send_in_order(gateway.clone(), jobs, self.waiting.clone()));
            queue
        });
        // The receiver lives for as long as this sender does.
        let _ = queue.send(job);
    }
}

#[derive(Debug, thiserror::Error)]
enum Lost {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("the destination answered {0}")]
    Status(StatusCode),
    #[error("the destination did not answer within {SEND_TIMEOUT:?}")]
    TimedOut,
}

/// One at a time: only its answer shows that the destination has taken a request before the next.
async fn send_in_order(
    gateway: Arc<Gateway>,
    mut jobs: mpsc::UnboundedReceiver<Job>,
    waiting: Arc<AtomicUsize>,
) {
    let upstream = Upstream::default();
    while let Some(job) = jobs.recv().await {
        let Job::Send(accepted) = job else { continue };
        let Accepted { request, _held } = *accepted;
        let (config, uri) = (gateway.config.load_full(), request.uri().clone());
        let sending = async {
            let response = upstream.send(request, &gateway, &config.spec.destination).await;
            let (head, mut body) = response.map_err(|failure| failure.fault)?.into_parts();
            while let Some(Ok(_)) = body.frame().await {}
            if head.status.is_success() { Ok(()) } else { Err(Lost::Status(head.status)) }
        };
        if let Err(lost) = timeout(SEND_TIMEOUT, sending).await.unwrap_or(Err(Lost::TimedOut)) {
            gateway.metrics.one_way_failed.inc();
            tracing::warn!(path = uri.path(), "a one-way send failed: {}", Causes(&lost));
        }
        waiting.fetch_sub(1, Relaxed);
    }
}

/// The room that the request would take, if it may be sent one way.
fn size_if_one_way(config: &GatewayConfig, request: &Request) -> Option<u32> {
    let headers = request.headers();
    let eligible = config.spec.allows_one_way()
        && headers.get_all("prefer").iter().any(prefers_async)
        && !ASKS_FOR_MORE.iter().any(|name| headers.contains_key(name))
        && is_in_namespace(&config.spec.destination.host, &config.namespace);
    let body =
        request.body().size_hint().exact().filter(|length| eligible && *length <= BUFFER.into())?;
    let head: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    (OVERHEAD + target + head + body as usize).try_into().ok()
}

fn prefers_async(header: &HeaderValue) -> bool {
    let preferences = header.to_str().unwrap_or_default().split(',');
    let mut names = preferences.filter_map(|preference| preference.split(';').next());
    names.any(|name| name.trim().eq_ignore_ascii_case(RESPOND_ASYNC))
}

/// A host whose name does not say where it is counts as elsewhere.
fn is_in_namespace(host: &str, namespace: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        return address.is_loopback();
    }
    match *host.split('.').collect::<Vec<_>>() {
        [_] => true,
        [_, name] | [_, name, "svc", ..] | [_, _, name, "svc", ..] => name == namespace,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_in_namespace;

    #[test]
    fn knows_the_names_of_its_own_namespace() {
        for host in ["web", "web.shop", "web.shop.svc", "web-0.web.shop.svc.cluster.local", "::1"] {
            assert!(is_in_namespace(host, "shop"), "{host}");
        }
        for host in ["web.bank", "shop.bank.svc.cluster.local", "web.shop.example", "192.0.2.1"] {
            assert!(!is_in_namespace(host, "shop"), "{host}");
        }
    }
}
