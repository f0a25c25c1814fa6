//! Takes the connections of one policy's sleeping workloads, wakes them, and joins the two.
//!
//! It goes by the policy's status and the namespace's EndpointSlices alone, so it needs no operator.

mod hold;
mod listeners;
mod report;
mod scale;
mod view;
mod wake;

use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use prometheus::{CounterVec, GaugeVec};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};

pub use hold::{MAX_CONNECTIONS, MAX_HELD};
pub use scale::Scale;

use self::{listeners::Listeners, view::View, wake::Demands};
use crate::{
    cluster::Cluster,
    runtime::metrics::{self, Registry},
};

pub struct Waker {
    client: Client,
    namespace: String,
    view: watch::Sender<View>,
    listeners: Mutex<Listeners>,
    demands: Mutex<Demands>,
    open: Semaphore,
    held: Semaphore,
    /// Anyone may ask for a check, and each costs the API server two requests.
    checking: tokio::sync::Mutex<()>,
    metrics: WakerMetrics,
}

struct WakerMetrics {
    connections: CounterVec,
    held: GaugeVec,
    wakes: CounterVec,
}

impl Waker {
    /// Starts following the policy. The watches end when `tasks` is dropped.
    pub fn start(
        cluster: &Cluster,
        namespace: &str,
        policy: &str,
        registry: &Registry,
        tasks: &mut JoinSet<()>,
    ) -> Result<Arc<Self>, metrics::Error> {
        let metrics = WakerMetrics {
            connections: registry.counter(
                "waker_connections_total",
                "Connections that were joined to a pod, or closed instead",
                &["result"],
            )?,
            held: registry.gauge(
                "waker_held_connections",
                "Connections that wait for a pod",
                &[],
            )?,
            wakes: registry.counter("waker_wakes_total", "Workloads scaled up from zero", &[])?,
        };
        Ok(Arc::new(Self {
            client: cluster.client.clone(),
            namespace: namespace.to_owned(),
            view: View::follow(cluster, namespace, policy, tasks),
            listeners: Mutex::default(),
            demands: Mutex::default(),
            open: Semaphore::new(MAX_CONNECTIONS),
            held: Semaphore::new(MAX_HELD),
            checking: tokio::sync::Mutex::default(),
            metrics,
        }))
    }

    pub fn readiness(&self) -> Result<(), &'static str> {
        let (view, listeners) = (self.view.borrow(), self.listeners.lock());
        if !view.is_filled() {
            return Err("the policy and the EndpointSlices have not been read yet");
        }
        let is_listening =
            view.routes().all(|(_, route)| listeners.0.contains_key(&route.waker_port));
        is_listening.then_some(()).ok_or("not listening on every port yet")
    }
}

#[cfg(test)]
mod tests;
