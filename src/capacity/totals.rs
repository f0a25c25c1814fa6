//! What a Capacity provided and used in a month, for `overdraft bill`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::{Amount, Closed, Policy};

/// With more namespaces than this, a part is archived before its month ends, to stay small.
const MAX_NAMESPACES: usize = 2500;

/// One part of a month. A month's totals are the sum of its parts. This type is stored as it is,
/// so a new field needs `#[serde(default)]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Tells apart the ledgers that one name has had: when it began, or in format 1, part of a UID.
    pub ledger: String,
    /// As `2027-01`, in UTC.
    pub month: String,
    /// Counts up through a ledger's life, so that a part that is stored twice is read once.
    pub part: u32,
    /// What `spec.sku` provided.
    pub base: Amount,
    /// What autoscale provided above that.
    pub autoscale: Amount,
    /// By namespace, and then by the meter's place in `meters`.
    pub usage: BTreeMap<String, Vec<Amount>>,
    pub meters: Vec<String>,
}

impl Totals {
    pub(super) fn add_usage(&mut self, namespace: &str, meter: &str, amount: Amount) {
        let index = self.meters.iter().position(|name| name == meter).unwrap_or_else(|| {
            self.meters.push(meter.to_owned());
            self.meters.len() - 1
        });
        let by_meter = match self.usage.get_mut(namespace) {
            Some(by_meter) => by_meter,
            None => self.usage.entry(namespace.to_owned()).or_default(),
        };
        by_meter.resize(by_meter.len().max(index + 1), 0);
        by_meter[index] += amount;
    }

    pub(super) fn add_provided(&mut self, closed: &Closed, policy: &Policy) {
        let base = policy.sku.provides(policy.timepoint);
        self.base += base;
        self.autoscale += closed.utilization.provided - base;
    }

    pub(super) fn is_full(&self) -> bool {
        self.usage.len() > MAX_NAMESPACES
    }

    /// Replaces the namespaces with one row that has their sum.
    pub(super) fn fold(&mut self) {
        let of_meter = |index: usize| self.usage.values().filter_map(|it| it.get(index)).sum();
        let sums = (0..self.meters.len()).map(of_meter).collect();
        self.usage = BTreeMap::from([("(other)".into(), sums)]);
    }
}
