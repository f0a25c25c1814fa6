//! Usage that is booked after its timepoint has closed, because its meter was failing.
//!
//! Had it come on time, the capacity that went unused since would have paid for some of it. So
//! while a meter is behind, the account notes how much each timepoint left unused.

use super::{
    account::Account,
    policy::Policy,
    units::{Amount, Millis},
};

/// With more, neighbours are joined. So the record is coarser the further back it goes.
const MAX_STRETCHES: usize = 128;
const DAY: Millis = 86_400_000;

/// What went unused, in stretches that follow each other.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unused {
    pub(crate) since: Millis,
    /// The end of each, and the amount.
    pub(crate) stretches: Vec<(Millis, Amount)>,
}

impl Unused {
    pub(super) fn add(&mut self, end: Millis, amount: Amount) {
        self.stretches.push((end, amount));
        if self.stretches.len() > MAX_STRETCHES {
            let start =
                |index: usize| index.checked_sub(1).map_or(self.since, |it| self.stretches[it].0);
            let coarseness = |index: &usize| {
                let joined_end = self.stretches[index + 1].0;
                Amount::from(joined_end - start(*index)).pow(2) / Amount::from(end - joined_end + 1)
            };
            let finest = (0..MAX_STRETCHES).min_by_key(coarseness).unwrap_or(0);
            let (_, amount) = self.stretches.remove(finest);
            self.stretches[finest].1 += amount;
        }
    }

    /// Pays as much as it can of a cost from after `from`, of which `due_by` gives the part that
    /// was due at a time. Returns how much that is.
    fn pay(&mut self, from: Millis, due_by: impl Fn(Millis) -> Amount) -> Amount {
        let (mut start, mut paid) = (self.since, 0);
        for (end, unused) in &mut self.stretches {
            let usable = share(*unused, *end - from, *end - start);
            let payment = usable.min(due_by(*end) - paid);
            (start, *unused, paid) = (*end, *unused - payment, paid + payment);
        }
        paid
    }
}

fn share(amount: Amount, part: Millis, whole: Millis) -> Amount {
    amount * Amount::from(part.clamp(0, whole)) / Amount::from(whole.max(1))
}

impl Account {
    /// Says whether usage is still to come for timepoints that are closed, or are about to be.
    pub fn expect_late_usage(&mut self, is_expected: bool) {
        let new = || Unused { since: self.closed_until, stretches: Vec::new() };
        self.unused = is_expected.then(|| self.unused.take().unwrap_or_else(new));
    }

    /// Counts what a workspace used in the closed timepoint that ended at `end`. Its debt is made
    /// by [`Self::owe_late`].
    pub fn charge_late(&mut self, workspace: &str, amount: Amount, end: Millis) {
        self.total_usage += amount;
        if self.closed_until - end < DAY {
            self.workspaces.add(workspace, self.closed_until, amount);
        }
    }

    /// Makes the debt that would still be owed, had this been booked in the timepoint that ended
    /// at `end`.
    pub fn owe_late(
        &mut self,
        policy: &Policy,
        interactive: Amount,
        background: Amount,
        end: Millis,
    ) {
        let spans =
            [(interactive, policy.interactive_span(interactive)), (background, policy.background)];
        for (cost, span) in spans.into_iter().filter(|(cost, _)| *cost > 0) {
            let due_by = |time| share(cost, time - end, span as Millis * policy.timepoint);
            let paid = self.unused.as_mut().map_or(0, |unused| unused.pay(end, due_by));
            let due = due_by(self.closed_until);
            let passed = ((self.closed_until - end) / policy.timepoint) as usize;
            let second = self.without_estimates.as_mut().map(|it| &mut it.ledger);
            for ledger in second.into_iter().chain([&mut self.ledger]) {
                ledger.add_to_carry(due - paid);
                ledger.book(cost - due, span.saturating_sub(passed).max(1));
            }
        }
    }
}
