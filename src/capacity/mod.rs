//! The Capacity controller: one task for each, so that a fault in one stops no other.

mod archive;
mod checkpoint;
mod doubts;
mod facts;
mod metrics;
mod overrides;
mod reconciler;
mod report;
pub mod restraint;
mod round;
mod totals;
mod traces;

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::ResourceExt;
use tokio::{
    sync::{Notify, Semaphore},
    task::{AbortHandle, JoinSet},
};
use tracing::Instrument;

pub use archive::read_month;
pub use checkpoint::Checkpoint;
pub use totals::Totals;
pub use traces::recall;

use self::{doubts::DoubtCounters, reconciler::Reconciler};
use crate::{
    api::InvalidSpec,
    cluster::{Context, UnreadableRecord, describe},
    engine::Millis,
    runtime::metrics::Registry,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    InvalidSpec(#[from] InvalidSpec),
    #[error(transparent)]
    Unreadable(#[from] UnreadableRecord),
    #[error("the checkpoint does not fit a ConfigMap; split the Capacity or meter fewer series")]
    TooLarge,
    #[error("cannot encode the checkpoint: {0}")]
    Encode(#[from] std::io::Error),
    #[error("{}", describe(.0))]
    Api(kube::Error),
    #[error("this replica no longer leads")]
    NotLeading,
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

pub struct Controller {
    context: Context,
    settle: Millis,
    doubts: DoubtCounters,
    /// At a failover every Capacity loads and saves at once, and each would keep a connection open.
    api_turns: Semaphore,
}

impl Controller {
    pub fn new(
        context: Context,
        settle: Millis,
        registry: &Registry,
    ) -> Result<Arc<Self>, prometheus::Error> {
        metrics::register(registry, &context)?;
        let doubts = DoubtCounters::new(registry)?;
        Ok(Arc::new(Self { context, settle, doubts, api_turns: Semaphore::new(8) }))
    }

    /// Runs for as long as this replica leads. The cache must be filled.
    pub async fn run(self: &Arc<Self>) {
        let deleted = Notify::new();
        tokio::join!(self.supervise(&deleted), self.tidy(&deleted));
    }

    async fn supervise(self: &Arc<Self>, deleted: &Notify) {
        let mut changes = self.context.cache.subscribe();
        let mut tasks = JoinSet::new();
        let mut running: HashMap<String, (Arc<str>, AbortHandle)> = HashMap::new();
        loop {
            let capacities = self.context.cache.read().capacities().clone();
            running.retain(|uid, (name, task)| {
                let exists =
                    capacities.get(name).is_some_and(|it| it.metadata.uid.as_ref() == Some(uid));
                if !exists {
                    task.abort();
                    deleted.notify_one();
                }
                exists && !task.is_finished()
            });
            for (name, capacity) in capacities {
                running.entry(capacity.uid().unwrap_or_default()).or_insert_with(|| {
                    let span = tracing::info_span!("capacity", %name);
                    (
                        name,
                        tasks.spawn(Reconciler::new(self.clone(), capacity).run().instrument(span)),
                    )
                });
            }
            tokio::select! {
                _ = changes.changed() => {}
                Some(_) = tasks.join_next() => {}
            }
            // Changes come in bursts, and few of them matter here.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn tidy(&self, deleted: &Notify) {
        loop {
            self.doubts.retain(|name| self.context.cache.read().capacities().contains_key(name));
            let wait = match archive::tidy(&self.context).await {
                Ok(()) => Duration::from_secs(3600),
                Err(error) => {
                    tracing::warn!(%error, "cannot archive the totals of deleted Capacities");
                    Duration::from_secs(5)
                }
            };
            let _ = tokio::time::timeout(wait, deleted.notified()).await;
        }
    }
}

#[cfg(test)]
mod tests;
