//! `overdraft doctor`: checks an installation, and says how to mend what it finds.

mod factories;
mod metering;
mod namespaces;
mod webhook;

use std::time::Duration;

use ::kube::ResourceExt;

use super::{Error, kube, output::Format};
use crate::{
    api::{Capacity, names},
    cluster::{Cluster, describe, has_code, lease},
    prometheus::{Client, Connection},
    report::findings::{Check, Finding, Findings},
    runtime::Causes,
};

/// Allows for a clock here that is not the cluster's.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Also tries each meter on this URL from here, besides reading what the operator reports
    #[arg(long, value_name = "URL", help_heading = "Prometheus")]
    prometheus: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let client = self.prometheus.as_ref().map(|url| Client::new(url, self.connection.clone()));
        let client = client.transpose().map_err(Error::input)?;
        let (mut findings, capacities) = match kube.connect().await {
            Ok(cluster) => installation(&cluster).await,
            Err(Error::Input(error) | Error::Failed(error)) => {
                let mend = "Name the cluster with --kubeconfig or --context.";
                (vec![Check("cluster").failed(Causes(&*error).to_string(), mend)], Vec::new())
            }
        };
        if let Some(client) = client {
            findings.extend(metering::from_here(&client, &capacities).await);
        }
        let findings = Findings(findings);
        let failed = findings.failures();
        self.output.print(&findings)?;
        if failed == 0 { Ok(()) } else { Err(Error::failed(format!("checks failed: {failed}"))) }
    }
}

async fn installation(cluster: &Cluster) -> (Vec<Finding>, Vec<Capacity>) {
    let check = Check("cluster");
    let (capacities, unreadable) = match kube::list_capacities(cluster).await {
        Ok(listed) => listed,
        Err(error) if has_code(&error, 404) => {
            let finding = check.failed("it has no Capacity resource", "Install Overdraft's chart.");
            return (vec![finding], Vec::new());
        }
        Err(error) => return (vec![unanswered(check, &error)], Vec::new()),
    };
    let mut findings = vec![leader(cluster).await, webhook::check(cluster).await];
    let mend = "Use the release of Overdraft that it was written for, or change that value.";
    findings.extend(unreadable.into_iter().map(|fault| Check("capacity").failed(fault, mend)));
    findings.extend(capacities.iter().filter_map(|capacity| readiness(cluster, capacity)));
    findings.extend(capacities.iter().filter_map(|it| webhook::as_reported(cluster, it)));
    findings.extend(capacities.iter().filter_map(records));
    findings.extend(metering::as_reported(&capacities));
    findings.extend(namespaces::check(cluster, &capacities).await);
    findings.extend(factories::check(cluster).await);
    (findings, capacities)
}

/// Not knowing is not health.
fn unanswered(check: Check, error: &::kube::Error) -> Finding {
    let mend = if has_code(error, 403) {
        "Run this with the rights that installed Overdraft."
    } else {
        "Check that kubectl reaches the cluster with the same --kubeconfig and --context."
    };
    check.failed(format!("could not be checked: {}", describe(error)), mend)
}

fn see_logs(cluster: &Cluster) -> String {
    format!("See kubectl -n {} logs deployment/{}", cluster.namespace, names::OPERATOR)
}

async fn leader(cluster: &Cluster) -> Finding {
    let (check, namespace) = (Check("operator"), &cluster.namespace);
    match lease::leader(cluster, CLOCK_SKEW).await {
        Err(error) => unanswered(check, &error),
        Ok(Some(holder)) => check.ok(format!("{holder} leads")),
        Ok(None) => check.failed(
            format!("no replica leads in the namespace {namespace}, so nothing is metered"),
            format!("{}, or give --operator-namespace if it is elsewhere.", see_logs(cluster)),
        ),
    }
}

fn readiness(cluster: &Cluster, capacity: &Capacity) -> Option<Finding> {
    let ready = metering::condition(capacity, "Ready").filter(|it| it.status != "True")?;
    let message = format!("{} is not ready: {}", capacity.name_any(), ready.message);
    Some(Check("capacity").failed(message, see_logs(cluster) + "."))
}

fn records(capacity: &Capacity) -> Option<Finding> {
    let recorded = metering::condition(capacity, "Recorded").filter(|it| it.status != "True")?;
    let mend = match &*recorded.reason {
        "RecordUnreadable" => {
            "Upgrade Overdraft, restore that ConfigMap from a backup, or delete it."
        }
        "ArchiveFailed" => "Let Overdraft create ConfigMaps in its namespace.",
        _ => "Split the Capacity, or meter fewer series.",
    };
    Some(Check("records").failed(format!("{}: {}", capacity.name_any(), recorded.message), mend))
}
