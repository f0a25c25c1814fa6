//! The Capacity controller: it meters, keeps the ledger and the bill, and publishes the throttle.

mod anomalies;
mod checkpoint;
mod enforcement;
mod events;
mod facts;
mod metrics;
mod overrides;
mod poller;
mod reconciler;
mod report;
pub mod restraint;
mod runs;
mod store;
#[cfg(test)]
mod tests;
mod totals;
mod unwatched;

use std::sync::Arc;

use tokio::sync::watch::Receiver;

pub use checkpoint::Checkpoint;
pub use report::WRITE_FAILED;
pub use runs::recall;
pub use store::{
    RecordCheck, StoredCheckpoint,
    archive::{Month, read_month},
};
pub use totals::Totals;

use self::{anomalies::AnomalyCounters, reconciler::CapacityReconciler, store::Upkeep};
use crate::{
    api::Capacity,
    cluster::{Context, driver::drive},
    engine::Millis,
    runtime::metrics::Registry,
};

pub struct Controller {
    context: Context,
    /// The longest wait for late samples.
    settle: Millis,
    anomalies: AnomalyCounters,
    records: Upkeep,
}

impl Controller {
    pub fn new(
        context: Context,
        settle: Millis,
        registry: &Registry,
    ) -> Result<Arc<Self>, prometheus::Error> {
        metrics::register(registry, &context)?;
        let anomalies = AnomalyCounters::new(registry)?;
        Ok(Arc::new(Self { context, settle, anomalies, records: Upkeep::default() }))
    }

    /// Runs for as long as this replica leads. The cache must be filled. `check_other` reads the
    /// records that other modules keep for a Capacity.
    pub async fn run(self: &Arc<Self>, check_other: RecordCheck) {
        let (context, controller) = (&self.context, self.clone());
        let new = move |latest: Receiver<Arc<Capacity>>| {
            CapacityReconciler::new(controller.clone(), &latest.borrow())
        };
        tokio::join!(
            drive(context, &context.cache.capacities, new),
            self.records.run(context, check_other)
        );
    }
}
