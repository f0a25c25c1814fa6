//! What a Capacity provided and used in a month, for `overdraft bill`.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::records::month_of,
    engine::{Amount, Closed, Millis, Policy, timestamp},
    metering::{Basis, SeriesUsage},
};

/// With more namespaces than this, a part is archived before its month ends, to stay small.
const MAX_NAMESPACES: usize = 2500;
const DAY: Millis = 86_400_000;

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
    /// By namespace: the part of `usage` that was charged by request, for want of samples.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_request: BTreeMap<String, Amount>,
}

fn month_start(time: Millis) -> Millis {
    let day = timestamp(time).to_zoned(TimeZone::UTC).day();
    time - time.rem_euclid(DAY) - Millis::from(day - 1) * DAY
}

impl Totals {
    /// What a refund takes back from months that are over goes to `past_months`.
    pub(super) fn record(
        &mut self,
        usage: SeriesUsage<'_>,
        past_months: &mut BTreeMap<String, Self>,
    ) {
        let add = |totals: &mut Self, amount| {
            totals.add_usage(usage.namespace, usage.meter, amount);
            if usage.basis != Basis::Measured {
                totals.add_by_request(usage.namespace, amount);
            }
        };
        let Basis::Refund { from, mut until, .. } = usage.basis else {
            return add(self, usage.amount);
        };
        let mut left = usage.amount;
        while from < until {
            let (start, month) = (month_start(until - 1).max(from), month_of(until - 1));
            let before = left * Amount::from(start - from) / Amount::from(until - from);
            let totals = if month == self.month {
                &mut *self
            } else {
                past_months.entry(month).or_default()
            };
            add(totals, left - before);
            (left, until) = (before, start);
        }
    }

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

    /// A refund is negative, and may be of a charge in another part of the month.
    fn add_by_request(&mut self, namespace: &str, amount: Amount) {
        *self.by_request.entry(namespace.to_owned()).or_default() += amount;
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
        let by_request = std::mem::take(&mut self.by_request).into_values().sum();
        self.add_by_request("(other)", by_request);
    }
}
