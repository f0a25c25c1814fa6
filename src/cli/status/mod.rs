//! `overdraft status`.

mod capacity;
mod workspace;

use std::fmt;

use ::kube::api::ListParams;
use jiff::Timestamp;
use serde::Serialize;

use self::{capacity::CapacityView, workspace::WorkspaceView};
use super::{
    Error,
    kube::{self, get_capacity},
    output::Format,
};
use crate::{
    api::Capacity,
    cluster::has_code,
    report::figures::{instant, length_between},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Capacity to show [default: all]
    capacity: Option<String>,
    /// Shows what this namespace meets instead, which needs no rights outside it
    #[arg(short, long, conflicts_with = "capacity")]
    namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Serialize)]
struct Views(Vec<CapacityView>);

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let (cluster, now) = (kube.connect().await?, Timestamp::now());
        if let Some(namespace) = &self.namespace {
            return self.output.print(&WorkspaceView::read(&cluster, namespace, now).await?);
        }
        if let Some(name) = &self.capacity {
            return self.output.print(&CapacityView::new(get_capacity(&cluster, name).await?, now));
        }
        match cluster.all::<Capacity>().list(&ListParams::default()).await {
            Ok(all) => {
                let views = all.into_iter().map(|capacity| CapacityView::new(capacity, now));
                self.output.print(&Views(views.collect()))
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

impl fmt::Display for Views {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return writeln!(f, "There is no Capacity.");
        }
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

fn future(time: Timestamp, now: Timestamp) -> String {
    format!("{} UTC (in {})", instant(time), length_between(now, time))
}
