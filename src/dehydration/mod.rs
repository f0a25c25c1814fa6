//! The DehydrationPolicy controller: it runs each one's waker, and decides who sleeps.

mod activity;
mod block;
mod board;
mod events;
mod handover;
mod memory;
mod memory_use;
mod metrics;
mod network_policies;
mod objects;
mod reconciler;
mod record;
mod report;
pub mod restraint;
mod round;
mod routes;
mod senses;
mod sleeping;
mod survey;
mod wakers;

use std::sync::Arc;

use self::{board::Board, metrics::Metrics, reconciler::Reconciler};
use crate::{
    api::names,
    cluster::{Context, owned::Owned, per_object::per_object},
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
    board: Board,
    metrics: Metrics,
}

impl Controller {
    pub fn new(
        context: Context,
        waker_image: String,
        registry: &Registry,
    ) -> Result<Arc<Self>, StartError> {
        let (http, metrics) = (wakers::http_client()?, Metrics::new(registry)?);
        Ok(Arc::new(Self { context, waker_image, http, board: Board::default(), metrics }))
    }

    /// Runs for as long as this replica leads. The cache must be filled, and follow both sleep and
    /// the network.
    pub async fn run(self: &Arc<Self>) {
        let cluster = &self.context.cluster;
        let owned = Arc::new(Owned::new(cluster, names::WAKER, objects::kinds()));
        let reconcile = |policy| Reconciler::new(self.clone(), owned.clone(), policy).run();
        tokio::join!(owned.watch(), per_object(cluster, reconcile));
    }
}
