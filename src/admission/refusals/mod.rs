//! The record of refusals: the last 500 of each Capacity, with retries folded into one row.

mod recorder;

use std::collections::HashMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

pub use recorder::Recorder;

use crate::{
    api::{
        Capacity, names,
        refusal::{Attempts, Refusal, RefusalOutcome},
    },
    cluster::{Cluster, Record, RecordError, has_code, records},
    engine::{Class, Reason},
    runtime::clock,
};

pub const MAX_ROWS: usize = 500;

/// Stored as it is, with every field and variant by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    /// Oldest first, by the last attempt.
    pub rows: Vec<(Refusal, Attempts)>,
}

/// The enums are stored by position, so their first variants must stay in their order.
type RowInFormat1 = ([String; 4], Class, Reason, RefusalOutcome, String, [Timestamp; 2], u64);

impl Record for Refusals {
    const KIND: &str = "refusals";
    /// Higher levels find short matches among the digits of times, and come out larger.
    const ZSTD_LEVEL: i32 = 1;
    type Format1 = Vec<RowInFormat1>;

    fn migrate(old: Vec<RowInFormat1>, _: &str) -> Self {
        let migrate =
            |(names, class, reason, outcome, operation, [first, last], count): RowInFormat1| {
                let [namespace, user, kind, name] = names;
                let refusal =
                    Refusal { namespace, user, kind, name, class, reason, outcome, operation };
                (refusal, Attempts { first, last, count })
            };
        Self { rows: old.into_iter().map(migrate).collect() }
    }
}

impl Refusals {
    /// Those of both formats, since during an upgrade each release writes its own.
    pub async fn load(cluster: &Cluster, capacity: &Capacity) -> Result<Self, RecordError> {
        let (name, uid) = (capacity.name_any(), capacity.uid().unwrap_or_default());
        let mut all = Self::default();
        for name in [Self::name_in_format_1(&name, &uid), Self::name(&name)] {
            if let Some(record) = cluster.own::<ConfigMap>().get_opt(&name).await? {
                all.merge(Self::decode(&record)?.rows);
            }
        }
        Ok(all)
    }

    /// Adds these to what is stored. Every replica does so, so a conflict means reading it again.
    async fn save(&self, cluster: &Cluster, capacity: &Capacity) -> Result<(), RecordError> {
        let (name, mut conflicts) = (capacity.name_any(), 0);
        loop {
            let stored = cluster.own::<ConfigMap>().get_opt(&Self::name(&name)).await?;
            let mut all = stored.as_ref().map(Self::decode).transpose()?.unwrap_or_default();
            all.merge(self.rows.iter().cloned());
            let mut record = all.encode(&name)?;
            // It expires by this label. With an owner, a restored backup would be collected at once.
            let month = records::month_of(clock::now().as_millisecond());
            record.labels_mut().insert(names::MONTH.into(), month);
            match records::write(cluster, record, stored.and_then(|it| it.resource_version())).await
            {
                Err(error) if has_code(&error, 409) && conflicts < 3 => conflicts += 1,
                written => return Ok(written.map(drop)?),
            }
        }
    }

    fn merge(&mut self, more: impl IntoIterator<Item = (Refusal, Attempts)>) {
        let mut rows: HashMap<Refusal, Attempts> = self.rows.drain(..).collect();
        for (refusal, attempts) in more {
            rows.entry(refusal).and_modify(|known| known.add(attempts)).or_insert(attempts);
        }
        self.rows.extend(rows);
        self.rows.sort_unstable_by_key(|(_, attempts)| attempts.last);
        self.rows.drain(..self.rows.len().saturating_sub(MAX_ROWS));
    }
}
