//! Charges that stand in for a measurement, and taking them back.
//!
//! How much of a charge is still owed depends on all that was used since. So while there are such
//! charges, a second ledger is kept without them, and a refund moves the real one towards it.

use std::ops::Range;

use super::{
    account::Account,
    class::Smoothing,
    ledger::Ledger,
    policy::Policy,
    units::{Amount, Millis},
};

/// The second ledger is kept for this long after the last estimate, which is as long as one is
/// corrected.
const KEPT_FOR: Millis = 3_900_000;

#[derive(Clone, Debug, PartialEq)]
pub struct WithoutEstimates {
    pub(crate) ledger: Ledger,
    pub(crate) last_estimate: Millis,
    /// The estimates in the open timepoint, by how they are smoothed.
    pub(crate) interactive: Amount,
    pub(crate) background: Amount,
}

impl Account {
    /// As [`Self::charge`], for usage that may be refunded.
    pub fn charge_estimate(&mut self, workspace: &str, smoothing: Smoothing, amount: Amount) {
        let mut without = self.take_without_estimates();
        match smoothing {
            Smoothing::Interactive => without.interactive += amount,
            Smoothing::Background => without.background += amount,
        }
        self.without_estimates = Some(without);
        self.charge(workspace, smoothing, amount);
    }

    /// As [`Self::owe_late`], for usage that may be refunded.
    pub fn owe_late_estimate(
        &mut self,
        policy: &Policy,
        interactive: Amount,
        background: Amount,
        end: Millis,
    ) {
        if interactive + background > 0 {
            let without = self.take_without_estimates();
            self.owe_late(policy, interactive, background, end);
            self.without_estimates = Some(without);
        }
    }

    fn take_without_estimates(&mut self) -> Box<WithoutEstimates> {
        let mut without = self.without_estimates.take().unwrap_or_else(|| {
            let ledger = self.ledger.clone();
            Box::new(WithoutEstimates { ledger, last_estimate: 0, interactive: 0, background: 0 })
        });
        without.last_estimate = self.closed_until;
        without
    }

    /// Takes back an estimate for `span`. It removes no debt that measured usage would have made:
    /// `confirmed` of it has been measured, too late to make debt anew, and stays owed.
    pub fn refund(
        &mut self,
        workspace: &str,
        amount: Amount,
        confirmed: Amount,
        span: Range<Millis>,
    ) {
        self.total_usage -= amount;
        self.workspaces.take_back(workspace, span, amount - confirmed);
        let Some(without) = &mut self.without_estimates else { return };
        if without.ledger.outstanding() < self.ledger.outstanding() {
            self.ledger.move_towards(&without.ledger, amount - confirmed);
            without.ledger.move_towards(&self.ledger, confirmed);
        }
    }

    /// Closes the open timepoint in the second ledger.
    pub(super) fn close_without_estimates(&mut self, policy: &Policy, provided: Amount) {
        self.without_estimates.take_if(|it| it.last_estimate + KEPT_FOR < self.closed_until);
        let Some(without) = &mut self.without_estimates else { return };
        let interactive = self.interactive - std::mem::take(&mut without.interactive);
        let background = self.background - std::mem::take(&mut without.background);
        without.ledger.fit(policy.windows);
        without.ledger.settle(provided);
        without.ledger.book(interactive, policy.interactive_span(interactive));
        without.ledger.book(background, policy.background);
    }
}
