//! Finding the cluster, as kubectl does.

use std::path::PathBuf;

use kube::{
    Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
    core::{DeserializeGuard, error_boundary::InvalidObject},
};

use super::Error;
use crate::{
    api::{Capacity, capacity::is_namespace, names},
    cluster::Cluster,
};

#[derive(clap::Args)]
#[group(id = "kube")]
#[command(next_help_heading = "Cluster")]
pub struct Options {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use, instead of the current one
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace that Overdraft is installed in
    #[arg(long, global = true, value_name = "NAME", env = "OVERDRAFT_NAMESPACE", default_value = names::OPERATOR, value_parser = namespace)]
    operator_namespace: String,
}

impl Options {
    pub async fn connect(&self) -> Result<Cluster, Error> {
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let kubeconfig = Kubeconfig::read_from(path).map_err(Error::input)?;
                Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(Error::input)?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(Error::input)?,
            (None, None) => Config::infer().await.map_err(Error::input)?,
        };
        Ok(Cluster::connect(config, self.operator_namespace.clone())?)
    }
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.to_owned()).ok_or("no namespace can have that name")
}

pub async fn get_capacity(cluster: &Cluster, name: &str) -> Result<Capacity, Error> {
    let absent = || Error::input(format!("there is no Capacity {name:?}"));
    // Any other text would become part of the request's path.
    if !name.split('.').all(is_namespace) {
        return Err(absent());
    }
    let found = cluster.all::<DeserializeGuard<Capacity>>().get_opt(name).await?;
    found.ok_or_else(absent)?.0.map_err(|invalid| Error::failed(unreadable(&invalid)))
}

/// Those that this release can read, and a sentence about each of the others.
pub async fn list_capacities(
    cluster: &Cluster,
) -> Result<(Vec<Capacity>, Vec<String>), kube::Error> {
    let (mut capacities, mut faults) = (Vec::new(), Vec::new());
    for DeserializeGuard(parsed) in cluster.all().list(&ListParams::default()).await? {
        match parsed {
            Ok(capacity) => capacities.push(capacity),
            Err(invalid) => faults.push(unreadable(&invalid)),
        }
    }
    Ok((capacities, faults))
}

fn unreadable(InvalidObject { metadata, error }: &InvalidObject) -> String {
    let name = metadata.name.as_deref().unwrap_or_default();
    format!("this release cannot read the Capacity {name}: {error}")
}
