//! Takes the connections of one policy's sleeping workloads, wakes them, and joins the two.
//!
//! It goes by the policy's status and the namespace's EndpointSlices alone, so it needs no operator.

mod doors;
mod hold;
mod report;
mod view;
mod wake;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::Client;
use parking_lot::Mutex;
use prometheus::{CounterVec, GaugeVec};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};

pub use hold::{MAX_CONNECTIONS, MAX_HELD};

use self::{doors::Door, view::View, wake::Demand};
use crate::{
    cluster::Cluster,
    runtime::metrics::{self, Registry},
};

pub struct Waker {
    client: Client,
    namespace: String,
    view: watch::Sender<View>,
    /// By the port that it listens on.
    doors: Mutex<BTreeMap<u16, Door>>,
    /// By the workload's UID.
    demands: Mutex<HashMap<String, Demand>>,
    open: Semaphore,
    held: Semaphore,
    /// Anyone may ask for a check, and each costs the API server two requests.
    checking: tokio::sync::Mutex<()>,
    metrics: Metrics,
}

struct Metrics {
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
        let metrics = Metrics {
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
            doors: Mutex::default(),
            demands: Mutex::default(),
            open: Semaphore::new(MAX_CONNECTIONS),
            held: Semaphore::new(MAX_HELD),
            checking: tokio::sync::Mutex::default(),
            metrics,
        }))
    }

    pub fn readiness(&self) -> Result<(), &'static str> {
        let (view, doors) = (self.view.borrow(), self.doors.lock());
        if !view.is_filled() {
            return Err("the policy and the EndpointSlices have not been read yet");
        }
        let is_listening = view.routes().all(|(_, route)| doors.contains_key(&route.waker_port));
        is_listening.then_some(()).ok_or("not listening on every port yet")
    }
}
