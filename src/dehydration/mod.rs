//! The DehydrationPolicy controller: it runs each one's waker, and decides who sleeps.

mod activity;
mod block;
mod events;
mod handover;
mod measurements;
mod memory_use;
mod metrics;
mod network_policies;
mod objects;
mod phase;
mod queue;
mod reconciler;
mod report;
pub mod restraint;
mod round;
mod routes;
mod survey;
mod wakers;

use std::sync::Arc;

use parking_lot::Mutex;

use self::{metrics::SleepMetrics, queue::SleepQueue, reconciler::PolicyReconciler};
use crate::{
    api::names,
    cluster::{Context, driver::drive, owned::Owned, pod_client},
    runtime::{self, metrics::Registry},
};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Metrics(#[from] runtime::metrics::Error),
    #[error("cannot make a client for the wakers")]
    Http(#[from] reqwest::Error),
}

pub struct Controller {
    context: Context,
    waker_image: String,
    http: reqwest::Client,
    queue: Mutex<SleepQueue>,
    metrics: SleepMetrics,
}

impl Controller {
    pub fn new(
        context: Context,
        waker_image: String,
        registry: &Registry,
    ) -> Result<Arc<Self>, StartError> {
        let (http, metrics) = (pod_client()?, SleepMetrics::new(registry)?);
        Ok(Arc::new(Self { context, waker_image, http, queue: Mutex::default(), metrics }))
    }

    /// Runs for as long as this replica leads. The cache must be filled, and follow both sleep and
    /// the network.
    pub async fn run(self: &Arc<Self>) {
        let owned = Arc::new(Owned::new(&self.context.cluster, names::WAKER, objects::kinds()));
        let (controller, shared) = (self.clone(), owned.clone());
        let new = move |policy| PolicyReconciler::new(controller.clone(), shared.clone(), policy);
        tokio::join!(owned.watch(), drive(&self.context, &self.context.cache.policies, new));
    }
}

#[cfg(test)]
mod tests;
