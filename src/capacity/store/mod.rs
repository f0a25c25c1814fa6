//! Loads and saves a Capacity's checkpoint, and archives its totals.

pub mod archive;
mod convert;
mod format1;
mod format2;
mod unmeasured;
mod upkeep;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

pub use format2::{Overrides, StoredCheckpoint};
pub use upkeep::RecordCheck;
pub(super) use upkeep::Upkeep;

use super::{Checkpoint, Totals};
use crate::{
    api::{Capacity, names},
    cluster::{Cluster, Record, RecordError, has_code, records},
};

/// A ConfigMap holds 1 MiB.
const MAX_BYTES: usize = (1 << 20) - 1024;

type Trim = fn(&mut StoredCheckpoint);

/// What is left out of a checkpoint that is too large, least missed first, until it fits. The
/// leader keeps all of it in memory, so it is lost only if another replica takes over.
const TRIMS: [(&str, Trim); 3] = [
    ("how far each series is charged", |stored| {
        for meter in stored.meters.values_mut() {
            // Without its cursor, a series would be charged again for what is booked already.
            let since = meter.since.max(meter.behind.unwrap_or(stored.ledger.closed_until));
            let expression = std::mem::take(&mut meter.expression);
            *meter =
                format2::Meter { expression, since, behind: meter.behind, ..Default::default() };
        }
    }),
    ("how far each series is charged, and each namespace's last day", |stored| {
        stored.workspaces.clear();
    }),
    ("all that it holds about single series and namespaces", |stored| {
        stored.members.clear();
        stored.unarchived.iter_mut().chain([&mut stored.totals]).for_each(Totals::fold);
    }),
];

impl Checkpoint {
    /// Also returns what had to be left out.
    pub fn encode(&self, capacity: &str) -> std::io::Result<(ConfigMap, Option<&'static str>)> {
        let is_too_large = |record: &ConfigMap| {
            record.binary_data.iter().flatten().any(|(_, bytes)| bytes.0.len() > MAX_BYTES)
        };
        let mut stored = StoredCheckpoint::from(self);
        let (mut record, mut left_out) = (stored.encode(capacity)?, None);
        for (what, trim) in TRIMS {
            if is_too_large(&record) {
                trim(&mut stored);
                (record, left_out) = (stored.encode(capacity)?, Some(what));
            }
        }
        record.labels_mut().insert(names::MONTH.into(), self.totals.month.clone());
        Ok((record, left_out))
    }

    pub fn decode(record: &ConfigMap) -> Result<Self, RecordError> {
        StoredCheckpoint::decode(record).map(Self::from)
    }
}

/// The ConfigMap that holds one Capacity's checkpoint.
pub(super) struct CheckpointRecord {
    capacity: String,
    /// `None` until it exists.
    version: Option<String>,
    /// What the last save had to leave out.
    pub left_out: Option<&'static str>,
}

impl CheckpointRecord {
    /// With the latest checkpoint of any Capacity that has had this name.
    pub async fn load(
        cluster: &Cluster,
        capacity: &Capacity,
    ) -> Result<(Self, Option<Checkpoint>), RecordError> {
        let (api, name) = (cluster.own::<ConfigMap>(), capacity.name_any());
        let old_name =
            StoredCheckpoint::name_in_format_1(&name, &capacity.uid().unwrap_or_default());
        let current = api.get_opt(&StoredCheckpoint::name(&name)).await?;
        let mut old = api.get_opt(&old_name).await?;
        if current.is_none() && old.is_none() {
            // Format 1 has the UID in its name, and a backup may be that old.
            let selector = format!("{},{}={name}", StoredCheckpoint::selector(), names::CAPACITY);
            records::for_each(cluster, &selector, |found| old = Some(found.clone())).await?;
        }
        let version = current.as_ref().and_then(ConfigMap::resource_version);
        let [current, old] =
            [current, old].map(|it| it.as_ref().map(Checkpoint::decode).transpose());
        let checkpoint = match (current?, old) {
            (None, old) => old?,
            (Some(current), Ok(Some(old))) => Some(later_of(current, old)),
            (current, _) => current,
        };
        Ok((Self { capacity: name, version, left_out: None }, checkpoint))
    }

    /// Fails with a 409 if anyone else has written since. A record that has gone is made again.
    pub async fn save(
        &mut self,
        cluster: &Cluster,
        checkpoint: &Checkpoint,
    ) -> Result<(), RecordError> {
        loop {
            let (record, left_out) = checkpoint.encode(&self.capacity)?;
            match records::write(cluster, record, self.version.clone()).await {
                Err(error) if has_code(&error, 404) && self.version.take().is_some() => {
                    tracing::warn!("the checkpoint has been deleted; writing it again");
                }
                written => {
                    (self.version, self.left_out) = (written?, left_out);
                    return Ok(());
                }
            }
        }
    }

    /// Why the stored record cannot be read, if that is so.
    pub async fn damage(&self, cluster: &Cluster) -> Option<RecordError> {
        let name = StoredCheckpoint::name(&self.capacity);
        StoredCheckpoint::decode(&cluster.own::<ConfigMap>().get(&name).await.ok()?).err()
    }

    /// Whether someone has deleted or changed it since it was loaded or saved.
    pub async fn has_changed(&self, cluster: &Cluster) -> bool {
        let name = StoredCheckpoint::name(&self.capacity);
        let found = cluster.own::<ConfigMap>().get_metadata_opt(&name).await;
        found.is_ok_and(|found| found.and_then(|it| it.resource_version()) != self.version)
    }
}

/// After a rollback, the older release goes on from its own checkpoint, and so overtakes this one's.
fn later_of(current: Checkpoint, mut old: Checkpoint) -> Checkpoint {
    if old.account.closed_until() <= current.account.closed_until() {
        return current;
    }
    // A release that had no checkpoint began afresh, under the same name for its ledger.
    let ended = current.account.closed_until();
    let went_on = old.metering.began_before(ended);
    for mut part in current.unarchived.into_iter().chain([current.totals]) {
        if part.ledger == old.totals.ledger {
            if went_on {
                // That time has been metered again.
                continue;
            }
            part.ledger = ended.to_string();
        }
        old.unarchived.push(part);
    }
    old
}

fn map_values<A, B>(
    map: impl IntoIterator<Item = (impl Into<String>, A)>,
    convert: impl Fn(A) -> B,
) -> BTreeMap<String, B> {
    map.into_iter().map(|(key, value)| (key.into(), convert(value))).collect()
}

#[cfg(test)]
mod tests;
