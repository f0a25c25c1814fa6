//! The monthly totals that outlive their Capacity.

use std::collections::BTreeMap;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};

use super::{Checkpoint, Error, Totals, totals::month_of};
use crate::{
    api::{Capacity, names},
    cluster::{Cluster, Context, Record, has_code},
};

const KEEP_MONTHS: i32 = 13;

/// Storing a part again does nothing.
pub(super) async fn store(
    cluster: &Cluster,
    capacity: &str,
    uid: &str,
    totals: &Totals,
) -> Result<(), Error> {
    let mut encoded = totals.encode(capacity, uid)?;
    encoded.metadata.name =
        Some(format!("{}-{}-{}", encoded.name_any(), totals.month, totals.part));
    encoded.labels_mut().insert(names::MONTH.into(), totals.month.clone());
    match Totals::store(&cluster.own(), encoded, None).await {
        Err(error) if !has_code(&error, 409) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Every part of `month`, with its Capacity's name: archived, or still in a checkpoint.
pub async fn read_month(cluster: &Cluster, month: &str) -> Result<Vec<(String, Totals)>, Error> {
    let api = cluster.own::<ConfigMap>();
    let list = async |selector: String| api.list(&ListParams::default().labels(&selector)).await;
    let mut parts = BTreeMap::new();
    let mut add = |stored: &ConfigMap, totals: Totals| {
        let key = (label(stored, names::CAPACITY_UID).to_owned(), totals.part);
        parts.insert(key, (label(stored, names::CAPACITY).to_owned(), totals));
    };
    // Checkpoints first: a part is archived before it leaves one, so it is seen once or twice.
    for stored in list(format!("{}={}", names::RECORD, Checkpoint::KIND)).await? {
        let held = parts_of(Checkpoint::decode(&stored)?).into_iter();
        held.filter(|totals| totals.month == month).for_each(|totals| add(&stored, totals));
    }
    let archived = format!("{}={},{}={month}", names::RECORD, Totals::KIND, names::MONTH);
    for stored in list(archived).await? {
        add(&stored, Totals::decode(&stored)?);
    }
    Ok(parts.into_values().collect())
}

fn parts_of(checkpoint: Checkpoint) -> Vec<Totals> {
    checkpoint.sealed.into_iter().chain([checkpoint.totals]).collect()
}

fn label<'a>(object: &'a impl ResourceExt, key: &str) -> &'a str {
    object.labels().get(key).map_or("", String::as_str)
}

/// Retires the checkpoints of deleted Capacities, and deletes totals that are too old.
pub(super) async fn tidy(context: &Context) -> Result<(), Error> {
    let (cluster, api) = (&context.cluster, context.cluster.own::<ConfigMap>());
    let now = Timestamp::now().to_zoned(TimeZone::UTC);
    let ago =
        |months: i32| month_of(now.saturating_sub(months.months()).timestamp().as_millisecond());
    let (oldest, kept) = (ago(KEEP_MONTHS), Vec::from_iter((0..=KEEP_MONTHS).map(ago)));
    // The totals that are kept outnumber all the rest, and listing them would take megabytes.
    let selector = format!("{},{} notin ({})", names::RECORD, names::MONTH, kept.join(","));
    for stored in api.list_metadata(&ListParams::default().labels(&selector)).await? {
        let (name, uid) = (label(&stored, names::CAPACITY), label(&stored, names::CAPACITY_UID));
        let is_cached = || {
            context
                .cache
                .read()
                .capacities()
                .get(name)
                .is_some_and(|it| it.uid().as_deref() == Some(uid))
        };
        match label(&stored, names::RECORD) {
            Totals::KIND if *label(&stored, names::MONTH) < *oldest => {
                api.delete(&stored.name_any(), &DeleteParams::default()).await?;
            }
            Checkpoint::KIND if !is_cached() => retire(cluster, name, uid).await?,
            _ => {}
        }
    }
    Ok(())
}

async fn retire(cluster: &Cluster, capacity: &str, uid: &str) -> Result<(), Error> {
    // The cache also lacks a Capacity that it cannot read.
    let live = cluster.all::<Capacity>().get_metadata_opt(capacity).await?;
    if live.is_some_and(|live| {
        live.uid().as_deref() == Some(uid) && live.metadata.deletion_timestamp.is_none()
    }) {
        return Ok(());
    }
    let (api, name) = (cluster.own::<ConfigMap>(), Checkpoint::name(capacity, uid));
    let Some(stored) = api.get_opt(&name).await? else { return Ok(()) };
    let checkpoint = match Checkpoint::decode(&stored) {
        Ok(checkpoint) => checkpoint,
        Err(error) => {
            tracing::warn!(%error, "keeping the checkpoint of a deleted Capacity");
            return Ok(());
        }
    };
    for totals in parts_of(checkpoint) {
        store(cluster, capacity, uid, &totals).await?;
    }
    let unchanged = Preconditions { resource_version: stored.resource_version(), uid: None };
    api.delete(&name, &DeleteParams::default().preconditions(unchanged)).await?;
    tracing::info!(capacity, "archived the totals of a deleted Capacity");
    Ok(())
}
