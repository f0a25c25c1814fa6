//! `overdraft gateway`.

use std::{net::SocketAddr, path::PathBuf};

use hyper::StatusCode;
use serde_json::json;

use super::Error;
use crate::{
    api::{
        Duration,
        connection_factory::{REPORT_PATH, SECRETS_FOLDER},
    },
    gateway::{Gateway, Limits, config::ConfigFile},
    runtime::{health, logging, metrics::Registry, serve, shutdown},
};

#[derive(clap::Args)]
pub struct Args {
    /// A YAML or JSON file with a ConnectionFactory's `spec`. Changes to it are followed
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Holds a folder for each Secret that the spec names. Changes to them are followed
    #[arg(long, value_name = "DIR", default_value = SECRETS_FOLDER)]
    secrets: PathBuf,
    /// Where producers connect
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    /// Where to serve /metrics, /status, /healthz and /readyz
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,
    /// Connections beyond these are closed at once
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_connections: u32,
    /// How long an HTTP connection may be without a request
    // Longer than clients commonly keep an idle connection, so that they close it first.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    idle_timeout: Duration,
    /// How long open connections may go on after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "20s")]
    drain: Duration,
    #[command(flatten)]
    logging: logging::Options,
}

impl Args {
    /// On one thread: handing a message to another costs more than framing it. Replicas add cores.
    pub async fn run(self) -> Result<(), Error> {
        self.logging.install();
        if self.idle_timeout < Duration::from_secs(1) {
            return Err(Error::input("--idle-timeout must be at least 1s"));
        }
        serve::allow_connections(self.max_connections as usize)?;
        let stop = shutdown::on_signal()?;
        let (file, config) = ConfigFile::open(self.config).await.map_err(Error::input)?;
        let registry = Registry::default();
        let limits = Limits {
            connections: self.max_connections,
            idle: self.idle_timeout.into(),
            drain: self.drain.into(),
        };
        let gateway = Gateway::new(config, limits, self.secrets, &registry)?;
        let listener = serve::bind(self.listen).await?;
        if let Some(address) = self.admin_listen {
            let (admin, stop) = (serve::bind(address).await?, stop.clone());
            tracing::info!(address = %admin.local_addr()?, "serving metrics");
            let (gateway, reporter) = (gateway.clone(), gateway.clone());
            let readiness = move || match (stop.is_cancelled(), gateway.transport.is_ready()) {
                (true, _) => Err("draining"),
                (_, false) => Err("it lacks what TLS needs"),
                _ => Ok(()),
            };
            let report = move |path: &str| {
                (path == REPORT_PATH).then(|| {
                    serve::respond(
                        StatusCode::OK,
                        "application/json",
                        json!(reporter.status()).to_string(),
                    )
                })
            };
            tokio::spawn(health::serve_with(admin, registry, readiness, report));
        }
        tracing::info!(address = %listener.local_addr()?, "serving producers");
        Ok(gateway.serve(listener, file, stop).await?)
    }
}
