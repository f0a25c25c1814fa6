//! The ConnectionFactory controller: it runs each one's gateway, and tells it when to pace.

mod backlog;
mod instructions;
mod objects;
mod reconciler;
mod release;
mod report;
mod size;

use std::sync::Arc;

use prometheus::CounterVec;

pub use release::release;

use self::reconciler::Reconciler;
use crate::{
    cluster::{Context, owned::Owned, per_object::per_object},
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

pub struct Controller {
    context: Context,
    options: Options,
    errors: CounterVec,
}

impl Controller {
    pub fn new(
        context: Context,
        options: Options,
        registry: &Registry,
    ) -> Result<Arc<Self>, prometheus::Error> {
        let help = "Times that a ConnectionFactory's objects could not be made right";
        let errors = registry.counter("connection_factory_errors_total", help, &["reason"])?;
        Ok(Arc::new(Self { context, options, errors }))
    }

    /// Runs for as long as this replica leads. The cache must be filled.
    pub async fn run(self: &Arc<Self>) {
        let Some(image) = &self.options.gateway_image else { return };
        let cluster = &self.context.cluster;
        let owned = Arc::new(Owned::new(cluster, objects::COMPONENT, objects::kinds()));
        let reconcile =
            |factory| Reconciler::new(self.clone(), owned.clone(), image.clone()).run(factory);
        tokio::join!(owned.watch(), per_object(cluster, reconcile));
    }
}
