//! The record of refusals: the last 500 of each Capacity, with retries folded into one row.

mod recorder;

use std::collections::HashMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

pub use recorder::Recorder;

use crate::{
    api::{
        Capacity,
        refusal::{Attempts, Refusal},
    },
    cluster::{Cluster, Record, UnreadableRecord, describe},
};

pub const MAX_ROWS: usize = 500;

/// Oldest first, by the last attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusals(pub Vec<(Refusal, Attempts)>);

impl Record for Refusals {
    const KIND: &str = "refusals";
    const FORMAT: &str = "1";
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(.0))]
    Api(kube::Error),
    #[error(transparent)]
    Unreadable(#[from] UnreadableRecord),
    #[error(transparent)]
    Encode(#[from] std::io::Error),
}

impl Refusals {
    /// With the version of their ConfigMap, if there is one.
    pub async fn load(
        cluster: &Cluster,
        capacity: &Capacity,
    ) -> Result<(Self, Option<String>), Error> {
        let name = Self::name(&capacity.name_any(), &capacity.uid().unwrap_or_default());
        match cluster.own::<ConfigMap>().get_opt(&name).await.map_err(Error::Api)? {
            Some(stored) => Ok((Self::decode(&stored)?, stored.metadata.resource_version)),
            None => Ok((Self::default(), None)),
        }
    }

    fn merge(&mut self, more: impl IntoIterator<Item = (Refusal, Attempts)>) {
        let mut rows: HashMap<Refusal, Attempts> = self.0.drain(..).collect();
        for (refusal, attempts) in more {
            rows.entry(refusal).and_modify(|known| known.add(attempts)).or_insert(attempts);
        }
        self.0.extend(rows);
        self.0.sort_unstable_by_key(|(_, attempts)| attempts.last);
        self.0.drain(..self.0.len().saturating_sub(MAX_ROWS));
    }
}
