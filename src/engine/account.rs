//! All that a Capacity remembers, and the closing of a timepoint.

use super::{
    autoscaler::Autoscaler,
    class::Smoothing,
    forecast::Forecast,
    hysteresis,
    late::Unused,
    ledger::Ledger,
    policy::Policy,
    refund::WithoutEstimates,
    stage::{Load, Stage},
    trend::Trend,
    units::{Amount, Millis, Sku, div_ceil, timestamp},
    verdict::{Block, Throttle},
    workspaces::Workspaces,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub(crate) closed_until: Millis,
    /// Used during the open timepoint, by how it is smoothed.
    pub(crate) interactive: Amount,
    pub(crate) background: Amount,
    pub(crate) total_usage: Amount,
    pub(crate) ledger: Ledger,
    pub(crate) without_estimates: Option<Box<WithoutEstimates>>,
    pub(crate) autoscaler: Autoscaler,
    pub(crate) surging: bool,
    pub(crate) trend: Trend,
    pub(crate) workspaces: Workspaces,
    /// Kept only while late usage is expected.
    pub(crate) unused: Option<Unused>,
}

/// What happened when a timepoint closed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Closed {
    pub end: Millis,
    /// Used during the timepoint, and booked over those that follow.
    pub usage: Amount,
    /// The timepoint's smoothed usage, against what its SKU provided.
    pub utilization: Load,
    pub carry: Amount,
    pub sku_during: Sku,
    pub sku_next: Sku,
    pub loads: [Load; 3],
    pub stage: Stage,
}

impl Account {
    /// An account with no debt, whose open timepoint holds `time`.
    pub fn new(policy: &Policy, time: Millis) -> Self {
        let mut account = Self { closed_until: policy.timepoint_start(time), ..Self::default() };
        account.ledger.fit(policy.windows);
        account
    }

    /// Adds usage to the open timepoint.
    pub fn charge(&mut self, workspace: &str, smoothing: Smoothing, amount: Amount) {
        match smoothing {
            Smoothing::Interactive => self.interactive += amount,
            Smoothing::Background => self.background += amount,
        }
        self.total_usage += amount;
        self.workspaces.add(workspace, self.closed_until, amount);
    }

    /// Counts usage that became known too long after the fact to make debt.
    pub fn count_without_debt(&mut self, amount: Amount) {
        self.total_usage += amount;
    }

    /// Closes the open timepoint: settle, book, resize, judge.
    pub fn close(&mut self, policy: &Policy) -> Closed {
        let end = self.closed_until + policy.timepoint;
        self.closed_until = end;
        self.ledger.fit(policy.windows);

        let sku_during = self.sku(policy);
        let provided = sku_during.provides(policy.timepoint);
        let carried = self.ledger.carry();
        let smoothed = self.ledger.settle(provided);
        if let Some(unused) = &mut self.unused {
            unused.add(end, (provided - carried - smoothed).max(0));
        }
        self.close_without_estimates(policy, provided);

        let interactive = std::mem::take(&mut self.interactive);
        let background = std::mem::take(&mut self.background);
        self.ledger.book(interactive, policy.interactive_span(interactive));
        self.ledger.book(background, policy.background);
        let usage = interactive + background;

        self.autoscaler.resize(policy, &self.ledger, end);

        let loads = self.loads(policy);
        self.surging = self.is_surging(policy);
        self.trend.observe(usage - provided, policy.windows[1]);
        self.workspaces.close(policy.workspace_limit, end);
        Closed {
            end,
            usage,
            utilization: Load { owed: smoothed, provided },
            carry: self.ledger.carry(),
            sku_during,
            sku_next: self.sku(policy),
            loads,
            stage: Stage::of(loads.map(Load::is_over)),
        }
    }

    /// Jumps to the timepoint that holds `time`, as if nothing had been used since the last close.
    pub fn resume(&mut self, policy: &Policy, old_timepoint: Millis, time: Millis) {
        self.without_estimates = None;
        self.ledger.change_timepoint(old_timepoint, policy.timepoint);
        self.ledger.fit(policy.windows);
        let idle = (time - self.closed_until).max(0) / policy.timepoint;
        self.ledger.settle_idle(idle as usize, policy.sku.provides(policy.timepoint));
        self.closed_until = policy.timepoint_start(time);
        (self.autoscaler.raised_to, self.trend, self.unused) = (None, Trend::default(), None);
        self.workspaces.close(None, self.closed_until);
    }

    /// Takes up changed windows now, rather than at the next close.
    pub fn adopt(&mut self, policy: &Policy) {
        self.ledger.fit(policy.windows);
    }

    /// Removes up to `amount` of debt, carry first, and returns how much that was.
    pub fn forgive(&mut self, amount: Amount) -> Amount {
        if let Some(without) = &mut self.without_estimates {
            without.ledger.forgive(amount);
        }
        self.ledger.forgive(amount)
    }

    /// The end of the last closed timepoint.
    pub fn closed_until(&self) -> Millis {
        self.closed_until
    }

    pub fn carry(&self) -> Amount {
        self.ledger.carry()
    }

    /// Carry, and all usage that is smoothed but not yet settled.
    pub fn outstanding(&self) -> Amount {
        self.ledger.outstanding()
    }

    pub fn total_usage(&self) -> Amount {
        self.total_usage
    }

    pub fn sku(&self, policy: &Policy) -> Sku {
        self.autoscaler.sku(policy)
    }

    pub fn loads(&self, policy: &Policy) -> [Load; 3] {
        self.ledger.loads(self.sku(policy).provides(policy.timepoint))
    }

    pub fn stage(&self, policy: &Policy) -> Stage {
        Stage::of(self.loads(policy).map(Load::is_over))
    }

    /// The smallest size that would not be throttled now.
    pub fn sufficient_sku(&self, policy: &Policy) -> Sku {
        let per_unit = self.ledger.loads(Sku::new(1).provides(policy.timepoint));
        let units = per_unit.iter().map(|load| div_ceil(load.owed, load.provided)).max();
        Sku::new(u64::try_from(units.unwrap_or(1)).unwrap_or(u64::MAX))
    }

    pub fn is_undersized(&self, policy: &Policy) -> bool {
        self.trend.is_steadily_over() && self.stage(policy) != Stage::NotOverloaded
    }

    pub fn autoscale_limit_reached(&self) -> bool {
        self.autoscaler.limit_reached()
    }

    /// Each workspace's usage over the last day.
    pub fn last_day(&self) -> impl Iterator<Item = (&str, Amount)> {
        self.workspaces.last_day()
    }

    pub(super) fn is_surging(&self, policy: &Policy) -> bool {
        policy.surge.is_some_and(|surge| {
            let load = self.loads(policy)[1];
            let calm = !load.reaches(surge.recover_below_percent);
            hysteresis(self.surging, load.reaches(surge.reject_above_percent), calm)
        })
    }

    pub(super) fn has_smoothed_usage(&self) -> bool {
        self.ledger.next_smoothed() > 0
    }

    /// A copy that is cheap to run on: no new usage, and no workspaces.
    pub(super) fn idle_copy(&self) -> Self {
        Self {
            closed_until: self.closed_until,
            ledger: self.ledger.clone(),
            autoscaler: self.autoscaler.clone(),
            surging: self.surging,
            ..Self::default()
        }
    }

    /// The throttle in force, with each end forecast. Timepoints close `lag` after they end, so
    /// every end is seen that much later.
    pub fn throttle(&self, policy: &Policy, lag: Millis, expires_at: Millis) -> Throttle {
        self.throttle_from(policy, Forecast::run(self, policy), lag, expires_at)
    }

    /// The throttle for the open timepoint only, without the cost of a forecast.
    pub fn throttle_until_next_close(&self, policy: &Policy) -> Throttle {
        let next_close = self.closed_until + policy.timepoint;
        let forecast = Forecast {
            stage_ends: self.loads(policy).map(|load| load.is_over().then_some(next_close)),
            surge_end: self.is_surging(policy).then_some(next_close),
        };
        self.throttle_from(policy, forecast, 0, next_close)
    }

    fn throttle_from(
        &self,
        policy: &Policy,
        forecast: Forecast,
        lag: Millis,
        expires_at: Millis,
    ) -> Throttle {
        let seen = |end: Millis| timestamp(end.saturating_add(lag));
        let [interactive_delay_until, interactive_rejected_until, all_rejected_until] =
            forecast.stage_ends.map(|end| end.map(seen));
        let blocked = policy.workspace_limit.iter().flat_map(|_| {
            self.workspaces
                .blocked(self.closed_until)
                .map(|(name, until)| Block { namespace: name.to_owned(), until: seen(until) })
        });
        Throttle {
            expires_at: timestamp(expires_at),
            audit: policy.audit,
            delay_milliseconds: policy.delay,
            interactive_delay_until,
            interactive_rejected_until,
            all_rejected_until,
            surge_protection_until: forecast.surge_end.map(seen),
            blocked: blocked.collect(),
            lifts: Vec::new(),
        }
    }
}
