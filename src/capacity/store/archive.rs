//! The totals of months that are over, which outlive their Capacity.

use std::collections::BTreeMap;

use jiff::{ToSpan, tz::TimeZone};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams},
};

use super::{StoredCheckpoint, format1};
use crate::{
    api::names,
    capacity::Totals,
    cluster::{
        Cluster, Context, Record, RecordError, has_code,
        records::{self, label, month_of},
    },
    runtime::clock,
};

const KEEP_MONTHS: i32 = 13;

impl Record for Totals {
    const KIND: &str = "totals";
    type Format1 = format1::Totals;

    fn migrate(old: format1::Totals, capacity_uid: &str) -> Self {
        old.migrate(capacity_uid)
    }
}

/// Storing a part again does nothing.
pub async fn store(cluster: &Cluster, capacity: &str, totals: &Totals) -> Result<(), RecordError> {
    let (mut record, Totals { month, ledger, part, .. }) = (totals.encode(capacity)?, totals);
    record.metadata.name = Some(format!("{}.{month}.{ledger}-{part}", record.name_any()));
    record.labels_mut().insert(names::MONTH.into(), month.clone());
    match records::write(cluster, record, None).await {
        Err(error) if !has_code(&error, 409) => Err(error.into()),
        _ => Ok(()),
    }
}

/// All that is stored about one month. Each entry comes with its Capacity's name.
pub struct Month {
    pub parts: Vec<(String, Totals)>,
    /// The records that may hold more of it.
    pub unreadable: Vec<(String, RecordError)>,
}

pub async fn read_month(cluster: &Cluster, month: &str) -> Result<Month, kube::Error> {
    let (mut parts, mut unreadable) = (BTreeMap::<_, Totals>::new(), Vec::new());
    let mut add = |record: &ConfigMap, decoded: Result<Vec<Totals>, RecordError>| {
        let capacity = label(record, names::CAPACITY);
        let decoded = decoded.map_err(|error| unreadable.push((capacity.to_owned(), error)));
        for totals in decoded.into_iter().flatten().filter(|totals| totals.month == month) {
            // Of several copies of a part, the one in which most was provided covers the most time.
            let key = (capacity.to_owned(), totals.ledger.clone(), totals.part);
            if parts.get(&key).is_none_or(|known| known.base <= totals.base) {
                parts.insert(key, totals);
            }
        }
    };
    // Checkpoints first: a part is archived before it leaves its checkpoint, so none is missed.
    records::for_each(cluster, &StoredCheckpoint::selector(), |record| {
        let decoded = StoredCheckpoint::decode(record);
        add(record, decoded.map(|it| it.unarchived.into_iter().chain([it.totals]).collect()));
    })
    .await?;
    let archived = format!("{},{}={month}", Totals::selector(), names::MONTH);
    records::for_each(cluster, &archived, |it| add(it, Totals::decode(it).map(|it| vec![it])))
        .await?;
    let parts = parts.into_iter().map(|((capacity, ..), totals)| (capacity, totals)).collect();
    Ok(Month { parts, unreadable })
}

fn months_ago(months: i32) -> String {
    let then = clock::now().to_zoned(TimeZone::UTC).saturating_sub(months.months());
    month_of(then.timestamp().as_millisecond())
}

pub fn has_expired(record: &impl ResourceExt) -> bool {
    record.labels().get(names::MONTH).is_some_and(|month| *month < months_ago(KEEP_MONTHS))
}

/// Deletes old totals, and the checkpoints of Capacities that were deleted as long ago.
pub async fn delete_expired(context: &Context) -> Result<(), kube::Error> {
    let (api, kept) = (context.cluster.own::<ConfigMap>(), (0..=KEEP_MONTHS).map(months_ago));
    // The totals that are kept outnumber all the rest, and listing them would take megabytes.
    let (month, kept) = (names::MONTH, Vec::from_iter(kept).join(","));
    let selector = format!("{},{month},{month} notin ({kept})", names::RECORD);
    for record in api.list_metadata(&ListParams::default().labels(&selector)).await? {
        let is_in_use = label(&record, names::RECORD) == StoredCheckpoint::KIND
            && context.cache.read().capacities().contains_key(label(&record, names::CAPACITY));
        if has_expired(&record) && !is_in_use {
            api.delete(&record.name_any(), &DeleteParams::default()).await?;
        }
    }
    Ok(())
}
