//! `overdraft wake`: what a connection would do, with the user's own rights.

use std::{io::Write, iter};

use ::kube::{Api, ResourceExt, api::ListParams};

use super::{Error, kube};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{Sleep, SleepNote, SleepPhase, WorkloadKind},
    },
    waker::Scale,
};

#[derive(clap::Args)]
pub struct Args {
    /// NAME, deployment/NAME or statefulset/NAME
    workload: String,
    /// Its namespace, instead of the context's
    #[arg(short, long, value_name = "NAME", value_parser = kube::namespace)]
    namespace: Option<String>,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let (kind, name) = parse(&self.workload)?;
        let client = kube.connect().await?.client;
        let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
        let api = Api::<DehydrationPolicy>::namespaced(client.clone(), namespace);
        let policies = api.list(&ListParams::default()).await?;

        let all = policies.iter().flat_map(|it| iter::repeat(it).zip(it.workloads()));
        let named =
            all.filter(|(_, it)| it.name == name && kind.is_none_or(|kind| kind == it.kind));
        let named: Vec<_> = named.collect();
        // Of several policies that select it, only one can have put it to sleep.
        let Some((policy, workload)) = named.iter().max_by_key(|(_, it)| it.saved().is_some())
        else {
            return Err(Error::input(format!(
                "no DehydrationPolicy in namespace {namespace} selects {:?}",
                self.workload
            )));
        };
        if named.iter().any(|(_, other)| other.kind != workload.kind) {
            return Err(Error::input(format!("say deployment/{name} or statefulset/{name}")));
        }
        let scale = Scale::of(&client, namespace, workload);
        let outcome = match workload
            .asleep()
            .filter(|_| workload.phase() != SleepPhase::HandingOver)
        {
            Some(Sleep { replicas, generation }) => {
                let policy_uid = policy.uid().unwrap_or_default();
                scale.annotate(&SleepNote { replicas, generation, policy_uid, wake: true }).await?;
                if scale.wake(replicas).await? {
                    format!("is waking (replicas: {replicas})")
                } else {
                    "is awake already".to_owned()
                }
            }
            None => format!("is not asleep: it is {:?} ({})", workload.state, workload.reason),
        };
        Ok(writeln!(std::io::stdout(), "{workload} {outcome}")?)
    }
}

fn parse(workload: &str) -> Result<(Option<WorkloadKind>, &str), Error> {
    let Some((kind, name)) = workload.split_once('/') else { return Ok((None, workload)) };
    match kind.to_lowercase().trim_end_matches(".apps") {
        "deploy" | "deployment" | "deployments" => Ok((Some(WorkloadKind::Deployment), name)),
        "sts" | "statefulset" | "statefulsets" => Ok((Some(WorkloadKind::StatefulSet), name)),
        _ => {
            Err(Error::input(format!("only a deployment or a statefulset sleeps, not a {kind:?}")))
        }
    }
}
