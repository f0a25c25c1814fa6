//! The ConnectionFactory controller: it runs each one's gateway, and tells it when to pace.

mod backlog;
mod figures;
mod growth;
mod history;
mod instructions;
mod metrics;
mod objects;
mod reconciler;
mod release;
mod replicas;
mod report;
mod size;

use std::sync::Arc;

pub use release::release;

use self::{metrics::Metrics, reconciler::Reconciler};
use crate::{
    cluster::{Context, Resources, driver::drive, owned::Owned, pod_client},
    runtime::metrics::Registry,
};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "connection_factory")]
pub struct Options {
    /// The image that gateways run. Without it, ConnectionFactories are not reconciled
    #[arg(long, value_name = "IMAGE")]
    gateway_image: Option<String>,
    /// A namespace whose metrics every ConnectionFactory may use, such as a shared broker's
    #[arg(long = "shared-metrics-namespace", value_name = "NAMESPACE")]
    shared_metrics_namespaces: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error("cannot make the client that asks gateways")]
    Http(#[from] reqwest::Error),
}

pub struct Controller {
    context: Context,
    options: Options,
    metrics: Metrics,
    http: reqwest::Client,
}

impl Controller {
    pub fn new(
        context: Context,
        options: Options,
        registry: &Registry,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            context,
            options,
            metrics: Metrics::new(registry)?,
            http: pod_client()?,
        }))
    }

    /// Runs for as long as this replica leads. The cache must be filled.
    pub async fn run(self: &Arc<Self>) {
        let Some(image) = &self.options.gateway_image else { return };
        let cluster = &self.context.cluster;
        let owned = Arc::new(Owned::new(cluster, objects::COMPONENT, objects::kinds()));
        let (this, shared, image) = (self.clone(), owned.clone(), image.clone());
        let new =
            move |latest| Reconciler::new(this.clone(), shared.clone(), image.clone(), latest);
        let factories = Resources::default();
        tokio::join!(
            owned.watch(),
            factories.follow(cluster.watcher.clone(), |_| {}),
            drive(&self.context, &factories, new),
        );
    }
}
