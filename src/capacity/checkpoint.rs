//! All that a Capacity must not lose, saved in one write before anything is published.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::{Error, Totals, totals::month_of};
use crate::{
    api::Capacity,
    cluster::{Cluster, Record},
    engine::{Account, Amount, Millis, Policy},
    metering::Metering,
    workload::Trace,
};

/// A ConfigMap holds 1 MiB.
pub(super) const MAX_BYTES: usize = (1 << 20) - 1024;

/// The month's totals are part of it, so that they can never disagree with the ledger. That is why
/// the Capacity does not own it: the leader deletes it, once it has archived them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub account: Account,
    pub metering: Metering,
    pub totals: Totals,
    /// Parts that are done, until they are known to be archived.
    pub sealed: Vec<Totals>,
    /// How long after its end the last timepoint closed.
    pub lag: Millis,
    /// The last timepoint's smoothed usage, and what its SKU provided.
    pub utilization: (Amount, Amount),
    pub was_auditing: bool,
    /// The ids of the latest requests to forgive, oldest first.
    pub forgiven: VecDeque<String>,
    /// Hashes of the override annotations that have had their Event.
    pub announced: BTreeSet<u64>,
    /// By namespace: the runs that are in flight though their pods are gone.
    pub traces: BTreeMap<String, Vec<Trace>>,
}

impl Record for Checkpoint {
    const KIND: &str = "checkpoint";
    const FORMAT: &str = "1";
}

/// A checkpoint, and the version of the ConfigMap that it was read from or written to.
pub(super) struct Stored {
    pub checkpoint: Checkpoint,
    version: Option<String>,
}

impl Checkpoint {
    pub fn new(policy: &Policy, now: Millis) -> Self {
        let account = Account::new(policy, now);
        let totals = Totals { month: month_of(account.closed_until()), ..Totals::default() };
        Self { account, totals, was_auditing: policy.audit, ..Self::default() }
    }
}

impl Stored {
    /// A Capacity that has no checkpoint starts now, with no debt.
    pub async fn load(
        cluster: &Cluster,
        capacity: &Capacity,
        policy: &Policy,
        now: Millis,
    ) -> Result<Self, Error> {
        let name = Checkpoint::name(&capacity.name_any(), &capacity.uid().unwrap_or_default());
        Ok(match cluster.own::<ConfigMap>().get_opt(&name).await? {
            Some(map) => {
                Self { checkpoint: Checkpoint::decode(&map)?, version: map.resource_version() }
            }
            None => Self { checkpoint: Checkpoint::new(policy, now), version: None },
        })
    }

    pub fn is_new(&self) -> bool {
        self.version.is_none()
    }

    /// Fails if anyone else has written since. After any failure, load it again.
    pub async fn save(&mut self, cluster: &Cluster, capacity: &Capacity) -> Result<(), Error> {
        let encoded =
            self.checkpoint.encode(&capacity.name_any(), &capacity.uid().unwrap_or_default())?;
        if encoded.binary_data.iter().flatten().any(|(_, bytes)| bytes.0.len() > MAX_BYTES) {
            return Err(Error::TooLarge);
        }
        self.version = Checkpoint::store(&cluster.own(), encoded, self.version.clone()).await?;
        Ok(())
    }
}
