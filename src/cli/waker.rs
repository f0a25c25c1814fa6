//! `overdraft waker`.

use std::net::{Ipv6Addr, SocketAddr};

use tokio::task::JoinSet;

use super::{Error, kube};
use crate::{
    api::{Duration, dehydration::REPORT_PORT},
    runtime::{health, logging, metrics::Registry, serve, shutdown},
    waker::{MAX_CONNECTIONS, Waker},
};

#[derive(clap::Args)]
pub struct Args {
    /// The DehydrationPolicy whose workloads it wakes
    #[arg(long, value_name = "NAME")]
    policy: String,
    /// The policy's namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: String,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR")]
    admin_listen: SocketAddr,
    /// How long open connections may go on after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "20s")]
    drain: Duration,
    #[command(flatten)]
    logging: logging::Options,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        self.logging.install();
        serve::allow_connections(MAX_CONNECTIONS)?;
        let stop = shutdown::on_signal()?;
        let cluster = kube.connect().await?;
        let (registry, mut tasks) = (Registry::default(), JoinSet::new());
        let waker = Waker::start(&cluster, &self.namespace, &self.policy, &registry, &mut tasks)?;
        let (admin, watched) = (serve::bind(self.admin_listen).await?, waker.clone());
        tasks.spawn(health::serve(admin, registry, move || watched.readiness()));
        let reports = serve::bind((Ipv6Addr::UNSPECIFIED, REPORT_PORT).into()).await?;
        tasks.spawn(waker.clone().report(reports));

        tokio::select! {
            () = waker.serve(&stop, self.drain.into()) => Ok(()),
            _ = tasks.join_next() => Err(Error::failed("a background task has ended")),
        }
    }
}
