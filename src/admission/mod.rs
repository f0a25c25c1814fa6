//! The one mutating webhook, which delays, holds and refuses new work. It answers from memory.

pub mod certificate;
mod decision;
mod identity;
mod kueue;
mod message;
mod namespaces;
mod probe;
pub mod refusals;
mod reinvocation;
mod review;
mod server;
mod waiting;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use prometheus::{CounterVec, HistogramVec};
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub use server::{MAX_BODY_BYTES, serve};
pub use waiting::announce_waiting;

use self::{
    decision::{Decision, Effect, decide},
    kueue::Queueing,
    refusals::Recorder,
    review::AdmissionRequest,
};
use crate::{
    cluster::Cache,
    runtime::{
        clock,
        metrics::{self, Registry},
    },
    workload::{Manifest, Requester},
};

/// The longest that an answer waits for the cache. The API server waits for 2 s.
const CACHE_CATCHES_UP: Duration = Duration::from_secs(1);

pub struct Webhook {
    cache: Arc<Cache>,
    recorder: Arc<Recorder>,
    /// Overdraft's own writes always pass.
    own_username: String,
    trusted_scalers: Vec<String>,
    requests: CounterVec,
    duration: HistogramVec,
}

impl Webhook {
    /// The cache must be filled. `trusted_scalers` are service accounts, as `namespace:name`, or users.
    pub fn new(
        cache: Arc<Cache>,
        recorder: Arc<Recorder>,
        own_username: String,
        trusted_scalers: Vec<String>,
        registry: &Registry,
    ) -> Result<Self, metrics::Error> {
        let buckets = [0.00005, 0.0001, 0.00025, 0.001, 0.005, 0.025, 0.1, 1.0];
        Ok(Self {
            cache,
            recorder,
            own_username,
            trusted_scalers,
            requests: registry.counter(
                "admission_requests_total",
                "Requests to the webhook",
                &["result"],
            )?,
            duration: registry.histogram(
                "admission_duration_seconds",
                "Time to decide",
                &[],
                &buckets,
            )?,
        })
    }

    fn count(&self, result: &str) {
        self.requests.with_label_values(&[result]).inc();
    }

    async fn review(&self, request: &AdmissionRequest<'_>) -> Value {
        self.wait_for_cache(request).await;
        let now = clock::now();
        let patch = match (&*request.resource.group, &*request.resource.resource) {
            ("", "namespaces") => request.object.and_then(|object| {
                let namespace: Manifest = serde_json::from_str(object.get()).ok()?;
                namespaces::throttle_new(&namespace.metadata, &self.cache.read(), now)
            }),
            ("events.k8s.io", "events") => {
                Some(probe::answer(&request.namespace, &self.cache.read(), now))
            }
            _ => return self.review_work(request, now),
        };
        patch.as_ref().map_or_else(review::allow, review::patch)
    }

    /// A request can arrive before the watch has told of its namespace, or of the job that it queues.
    async fn wait_for_cache(&self, request: &AdmissionRequest<'_>) {
        if request.resource.resource == "namespaces" {
            return;
        }
        let (namespace, queueing) = (&*request.namespace, Queueing::of(request).ok().flatten());
        let is_behind = || {
            let view = self.cache.read();
            !view.namespaces().contains_key(namespace)
                || queueing.as_ref().is_some_and(|it| it.awaits_owner(namespace, &view))
        };
        let started = Instant::now();
        while is_behind() && started.elapsed() < CACHE_CATCHES_UP {
            sleep(Duration::from_millis(5)).await;
        }
    }

    fn review_work(&self, request: &AdmissionRequest, now: Timestamp) -> Value {
        let _timer = self.duration.with_label_values::<&str>(&[]).start_timer();
        let username = &request.user_info.username;
        let decided = if *username == self.own_username {
            Ok(None)
        } else {
            decide(request, requester(username, &self.trusted_scalers), || self.cache.read(), now)
        };
        let decided = decided.map(|it| it.and_then(|it| reinvocation::remainder(request, it)));
        let Decision { effect, message, record } = match decided {
            Ok(Some(decision)) => decision,
            Ok(None) => {
                self.count("admitted");
                return review::allow();
            }
            Err(error) => {
                let (namespace, name) = (&*request.namespace, &*request.name);
                tracing::warn!(namespace, name, %error, "admitting an object that cannot be understood");
                self.count("not_understood");
                return review::allow();
            }
        };
        if let Some((capacity, refusal)) = record.filter(|_| !request.dry_run) {
            self.recorder.record(&capacity, refusal, &message, now);
        }
        let (result, response) = match effect {
            Effect::Refuse => ("refused", review::forbid(&message)),
            Effect::Delay(patch) => ("delayed", review::warn_and_patch(&message, &patch)),
            Effect::Hold(patch) => ("held", review::warn_and_patch(&message, &patch)),
            Effect::Note(patch) => ("admitted", review::patch(&patch)),
            Effect::Warn => ("warned", review::warn(&message)),
            Effect::Audit(patch) => ("warned", review::warn_and_patch(&message, &patch)),
        };
        self.count(result);
        response
    }
}

fn requester(username: &str, trusted_scalers: &[String]) -> Requester {
    let account = username.strip_prefix("system:serviceaccount:");
    let in_kube_system = account.and_then(|account| account.strip_prefix("kube-system:"));
    let is_kubernetes = in_kube_system.is_some_and(|name| CONTROLLERS.contains(&name))
        || username == "system:kube-controller-manager"
        || username.starts_with("system:node:");
    if trusted_scalers.iter().any(|trusted| trusted == account.unwrap_or(username)) {
        Requester::TrustedScaler
    } else if is_kubernetes {
        Requester::Kubernetes
    } else if account.is_some() {
        Requester::ServiceAccount
    } else {
        Requester::Person
    }
}

/// The accounts of kube-controller-manager that write workloads. Others live in `kube-system` too,
/// such as those of deployment tools.
const CONTROLLERS: &[&str] = &[
    "cronjob-controller",
    "daemon-set-controller",
    "deployment-controller",
    "horizontal-pod-autoscaler",
    "job-controller",
    "replicaset-controller",
    "replication-controller",
    "statefulset-controller",
];

#[cfg(test)]
mod engine_tests;
#[cfg(test)]
mod tests;
