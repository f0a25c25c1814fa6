//! The one mutating webhook, which delays, holds and refuses new work. It answers from memory.

pub mod certificate;
mod decision;
mod identity;
mod message;
pub mod refusals;
mod review;
mod server;

use std::sync::Arc;

use prometheus::{CounterVec, HistogramVec};
use serde_json::Value;

pub use server::{MAX_BODY_BYTES, serve};

use self::{
    decision::{Decision, Effect, decide},
    refusals::Recorder,
    review::AdmissionRequest,
};
use crate::{
    cluster::Cache,
    runtime::{
        clock,
        metrics::{self, Registry},
    },
    workload::Requester,
};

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

    fn review(&self, request: &AdmissionRequest) -> Value {
        let _timer = self.duration.with_label_values::<&str>(&[]).start_timer();
        let now = clock::now();
        let username = &request.user_info.username;
        let decided = if *username == self.own_username {
            Ok(None)
        } else {
            decide(request, requester(username, &self.trusted_scalers), || self.cache.read(), now)
        };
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
