//! `overdraft lift` and `overdraft forgive`: each leaves a request on the Capacity.

use std::{collections::BTreeMap, io::Write};

use ::kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::{
    Error,
    kube::{self, get_capacity},
};
use crate::{
    api::{
        Capacity, Duration,
        capacity::{CapacityStatus, ForgiveRequest, LiftRequest, Override},
        names,
    },
    cluster::Cluster,
    engine::timestamp,
};

/// How long to wait for the operator to take a request up.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Lift {
    /// The Capacity whose throttling to suspend
    capacity: String,
    /// Lift it for this namespace only
    #[arg(short, long, value_parser = kube::namespace)]
    namespace: Option<String>,
    /// For how long; 0 ends an earlier lift
    #[arg(long = "for", value_name = "DURATION")]
    duration: Duration,
    /// Why, for the Event
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("amount").required(true))]
pub struct Forgive {
    /// The Capacity whose debt to remove
    capacity: String,
    /// How much to remove, from carry and then from smoothed usage
    #[arg(long, value_name = "N", group = "amount")]
    cu_hours: Option<f64>,
    /// Remove all of it
    #[arg(long, group = "amount")]
    all: bool,
    /// Why, for the Event
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Lift {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let capacity = get_capacity(&cluster, &self.capacity).await?;
        let key = match &self.namespace {
            Some(namespace) => {
                require_member(&cluster, &capacity, namespace).await?;
                format!("{}{namespace}", names::LIFT_NAMESPACE)
            }
            None => names::LIFT.to_owned(),
        };
        let until = timestamp(Timestamp::now().as_second() * 1000 + self.duration.millis());
        annotate(&cluster, &capacity, key, &LiftRequest { until, reason: self.reason }).await?;
        let is_taken_up = |status: &CapacityStatus| {
            let mut lifts = status.throttle.iter().flat_map(|throttle| &throttle.lifts);
            let lift = lifts.find(|lift| lift.namespace == self.namespace);
            lift.map(|lift| lift.until) == Some(until).filter(|until| Timestamp::now() < *until)
        };
        wait_until(&cluster, &self.capacity, is_taken_up).await?;
        let place = self.namespace.map_or(String::new(), |namespace| format!(" in {namespace}"));
        Ok(writeln!(
            std::io::stdout(),
            "capacity/{} is lifted{place} until {until}",
            self.capacity
        )?)
    }
}

/// A lift in a namespace that is not the Capacity's would lift nothing, without a word.
async fn require_member(cluster: &Cluster, capacity: &Capacity, name: &str) -> Result<(), Error> {
    let (namespace, own) = (cluster.all::<Namespace>().get_opt(name).await?, capacity.name_any());
    let is_claimed = |it: &Namespace| capacity.spec.claims(name, &it.labels().iter().collect());
    let outside = format!("the namespace {name:?} does not belong to {own:?}");
    // Of several Capacities that claim it, the operator marks it with the one that has it.
    match namespace.as_ref().and_then(|it| it.annotations().get(names::CAPACITY)) {
        Some(owner) if *owner != own => Err(Error::input(format!("{outside}, but to {owner:?}"))),
        _ if namespace.as_ref().is_some_and(is_claimed) => Ok(()),
        _ => Err(Error::input(outside)),
    }
}

impl Forgive {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let capacity = get_capacity(&cluster, &self.capacity).await?;
        let is_done =
            |status: &CapacityStatus, id: &str| status.last_forgiven_id.as_deref() == Some(id);
        let earlier = capacity
            .annotations()
            .get(names::FORGIVE)
            .and_then(|it| Override::parse(names::FORGIVE, it));
        if let Some(Ok(Override::Forgive(earlier))) = earlier
            && !capacity.status.as_ref().is_some_and(|status| is_done(status, &earlier.id))
        {
            return Err(Error::failed(format!(
                "an earlier request ({}) has not been carried out yet; to drop it, remove the annotation {}",
                earlier.reason,
                names::FORGIVE
            )));
        }
        let id = Timestamp::now().to_string();
        let request = ForgiveRequest {
            id: id.clone(),
            cu_hours: self.cu_hours,
            all: self.all,
            reason: self.reason,
        };
        annotate(&cluster, &capacity, names::FORGIVE.into(), &request).await?;
        let status = wait_until(&cluster, &self.capacity, |status| is_done(status, &id)).await?;
        let (name, carry, stage) = (self.capacity, status.carry_forward_cu_seconds, status.stage);
        Ok(writeln!(
            std::io::stdout(),
            "capacity/{name} now carries {carry} CU-seconds, and is {stage}"
        )?)
    }
}

/// Also removes the lifts that have run out.
async fn annotate(
    cluster: &Cluster,
    capacity: &Capacity,
    key: String,
    request: &impl serde::Serialize,
) -> Result<(), Error> {
    let value = serde_json::to_string(request)?;
    Override::parse(&key, &value).transpose().map_err(Error::input)?;
    let has_run_out = |(key, value): &(&String, &String)| matches!(Override::parse(key, value), Some(Ok(Override::Lift { request, .. })) if request.until < Timestamp::now());
    let run_out = capacity.annotations().iter().filter(has_run_out);
    let mut annotations: BTreeMap<&String, Option<&String>> =
        run_out.map(|(key, _)| (key, None)).collect();
    annotations.insert(&key, Some(&value));
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    let params =
        PatchParams { field_manager: Some("overdraft-cli".into()), ..PatchParams::default() };
    cluster.all::<Capacity>().patch(&capacity.name_any(), &params, &patch).await?;
    Ok(())
}

async fn wait_until(
    cluster: &Cluster,
    name: &str,
    is_done: impl Fn(&CapacityStatus) -> bool,
) -> Result<CapacityStatus, Error> {
    let started = std::time::Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(status) = get_capacity(cluster, name).await?.status.filter(&is_done) {
            return Ok(status);
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    Err(Error::failed(
        "the request is saved, but the operator has not taken it up yet; do not repeat it",
    ))
}
