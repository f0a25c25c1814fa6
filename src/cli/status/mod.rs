//! `overdraft status`.

mod workspace;

use jiff::Timestamp;

use super::{
    Error,
    kube::{self, get_capacity},
    output::Format,
};
use crate::{
    cluster::has_code,
    report::capacity::{CapacityView, CapacityViews},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Capacity to show [default: all]
    capacity: Option<String>,
    /// Shows what this namespace meets instead, which needs no rights outside it
    #[arg(short, long, conflicts_with = "capacity", value_parser = kube::namespace)]
    namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let (cluster, now) = (kube.connect().await?, Timestamp::now());
        if let Some(namespace) = &self.namespace {
            return self.output.print(&workspace::read(&cluster, namespace, now).await?);
        }
        if let Some(name) = &self.capacity {
            return self.output.print(&CapacityView::new(get_capacity(&cluster, name).await?, now));
        }
        match kube::list_capacities(&cluster).await {
            Ok((all, unreadable)) => {
                let views = all.into_iter().map(|capacity| CapacityView::new(capacity, now));
                if views.len() > 0 || unreadable.is_empty() {
                    self.output.print(&CapacityViews(views.collect()))?;
                }
                if unreadable.is_empty() {
                    Ok(())
                } else {
                    Err(Error::failed(unreadable.join("\n")))
                }
            }
            Err(error) if has_code(&error, 403) => Err(Error::failed(
                "you may not list Capacities; see your own namespace with -n NAMESPACE",
            )),
            Err(error) if has_code(&error, 404) => {
                Err(Error::failed("Overdraft is not installed in this cluster"))
            }
            Err(error) => Err(error.into()),
        }
    }
}
