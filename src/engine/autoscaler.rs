//! Picks the simulated SKU for the next timepoint.

use super::{
    hysteresis,
    ledger::Ledger,
    policy::Policy,
    rolling_day::RollingDay,
    units::{Amount, Millis, Sku},
};

#[derive(Clone, Debug, PartialEq)]
pub struct AutoscalePolicy {
    /// Ascending, and never empty.
    sizes: Vec<Sku>,
    hold_for: Millis,
    daily_limit: Option<Amount>,
}

impl AutoscalePolicy {
    pub fn new(
        base: Sku,
        max: Sku,
        growth_percent: u32,
        hold_for: Millis,
        daily_limit: Option<Amount>,
    ) -> Self {
        let growth = 100 + u64::from(growth_percent.max(1));
        let grow = |size: &Sku| {
            let next = Sku::new((u64::from(size.units()) * growth).div_ceil(100));
            (*size < max).then(|| next.min(max))
        };
        let sizes = std::iter::successors(Some(base), grow).collect();
        Self { sizes, hold_for, daily_limit }
    }

    pub fn largest(&self) -> Sku {
        self.sizes[self.sizes.len() - 1]
    }

    /// The smallest size that is enough, or the largest.
    fn smallest(&self, enough: impl Fn(Sku) -> bool) -> Sku {
        let index = self.sizes.partition_point(|size| !enough(*size));
        self.sizes.get(index).copied().unwrap_or(self.largest())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Autoscaler {
    /// The size in force, while it is above the policy's own.
    pub(crate) raised_to: Option<Sku>,
    pub(crate) resized_at: Millis,
    pub(crate) extra: RollingDay,
    pub(crate) limit_reached: bool,
}

impl Autoscaler {
    /// Stays within the policy's bounds, which may have changed since the last resize.
    pub fn sku(&self, policy: &Policy) -> Sku {
        self.raised_to.map_or(policy.sku, |size| size.clamp(policy.sku, policy.largest_sku()))
    }

    pub fn limit_reached(&self) -> bool {
        self.limit_reached
    }

    /// Pays for the timepoint that ended at `end`, and picks the size of the next.
    pub fn resize(&mut self, policy: &Policy, ledger: &Ledger, end: Millis) {
        let Some(rules) = &policy.autoscale else {
            (self.raised_to, self.limit_reached) = (None, false);
            return;
        };
        let provides = |size: Sku| size.provides(policy.timepoint);
        let current = self.sku(policy);
        self.extra.add(end - 1, provides(current) - provides(policy.sku));
        self.limit_reached = rules.daily_limit.is_some_and(|limit| {
            let spent = self.extra.total();
            hysteresis(self.limit_reached, spent >= limit, spent * 2 <= limit)
        });

        let unthrottled = |size| !ledger.loads(provides(size)).iter().any(|load| load.is_over());
        let next = if self.limit_reached {
            policy.sku
        } else if !unthrottled(current) {
            rules.smallest(unthrottled)
        } else if ledger.carry() == 0 && end - self.resized_at >= rules.hold_for {
            let covers = |size| unthrottled(size) && provides(size) >= ledger.next_smoothed();
            rules.smallest(covers).min(current)
        } else {
            current
        };
        if next != current {
            self.resized_at = end;
        }
        self.raised_to = (next > policy.sku).then_some(next);
    }
}
