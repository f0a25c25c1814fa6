//! All that a Capacity must not lose, and the booking of usage into it.

use std::collections::BTreeMap;

use super::{Totals, store::Overrides};
use crate::{
    cluster::{Bookmark, records::month_of},
    engine::{Account, Amount, Millis, Policy},
    metering::{Batch, Meter, MeterAnomalies, MeterError, Metering, PodFacts, Reading},
    workload::Trace,
};

/// Keeps one round short when days are to be caught up.
const MAX_TIMEPOINTS: usize = 720;

/// It is saved in one write, so that the debt, the bill and the cursors can never disagree. It
/// belongs to a Capacity's name, and outlives the Capacity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    /// Of the Capacity that last used it.
    pub uid: String,
    /// That Capacity's timepoint, if it is known.
    pub timepoint: Option<Millis>,
    pub account: Account,
    pub metering: Metering,
    /// Of the open month.
    pub totals: Totals,
    /// Totals that are complete, until they are known to be archived.
    pub unarchived: Vec<Totals>,
    /// How long after its end the last timepoint closed.
    pub lag: Millis,
    /// The last timepoint's smoothed usage, and what its SKU provided.
    pub utilization: (Amount, Amount),
    pub overrides: Overrides,
    /// By namespace: the runs that are in flight though their pods are gone.
    pub runs: BTreeMap<String, Vec<Trace>>,
    /// Where a new replica picks up the deletions of pods, oldest first.
    pub bookmarks: Vec<Bookmark>,
}

/// What booking one reading came to.
#[derive(Default)]
pub struct Booked {
    pub timepoints: usize,
    /// Closed timepoints that a meter has caught up on.
    pub late_timepoints: usize,
    /// There is more to book at once.
    pub is_behind: bool,
    pub faults: Vec<MeterError>,
    /// By meter.
    pub anomalies: Vec<(String, MeterAnomalies)>,
}

impl Checkpoint {
    /// Starts at `now`, with no debt.
    pub fn new(policy: &Policy, now: Millis) -> Self {
        let account = Account::new(policy, now);
        let (ledger, month) = (now.to_string(), month_of(account.closed_until()));
        Self {
            timepoint: Some(policy.timepoint),
            account,
            totals: Totals { ledger, month, ..Totals::default() },
            overrides: Overrides { was_auditing: policy.audit, ..Overrides::default() },
            ..Self::default()
        }
    }

    /// Goes on at `now`, for a Capacity that has been made again. The time in between pays debt,
    /// and is neither metered nor billed.
    pub fn resume(&mut self, policy: &Policy, now: Millis) {
        let old_timepoint = self.timepoint.replace(policy.timepoint).unwrap_or(policy.timepoint);
        self.account.resume(policy, old_timepoint, now);
        self.metering = Metering::default();
        self.start_new_totals_if_due();
    }

    /// Goes on from `now` with the same debt, after a clock that was ahead has closed timepoints.
    pub fn rewind(&mut self, policy: &Policy, now: Millis) {
        self.account.resume(policy, policy.timepoint, now);
        self.metering.rewind(self.account.closed_until());
        self.start_new_totals_if_due();
    }

    /// Closes every timepoint that `reading` is complete for.
    pub fn book(
        &mut self,
        policy: &Policy,
        meters: &[Meter],
        reading: &Reading,
        pods: impl PodFacts,
    ) -> Booked {
        let mut metering = std::mem::take(&mut self.metering);
        let mut batch = Batch::new(meters, reading, &mut metering, &pods);
        // It may hold a lock, and closing can take a while.
        drop(pods);
        let mut past_month = BTreeMap::new();
        let late_timepoints = batch.catch_up(&mut self.account, policy, |usage| {
            self.totals.record(usage, &mut past_month);
        });
        let mut timepoints = 0;
        while timepoints < MAX_TIMEPOINTS {
            let closed = batch.close_next(&mut self.account, policy, |usage| {
                self.totals.record(usage, &mut past_month);
            });
            let Some(closed) = closed else { break };
            self.totals.add_provided(&closed, policy);
            self.start_new_totals_if_due();
            self.utilization = (closed.utilization.owed, closed.utilization.provided);
            timepoints += 1;
        }
        self.archive_corrections(past_month);
        let closed_until = self.account.closed_until();
        let is_behind = timepoints == MAX_TIMEPOINTS || batch.is_behind();
        let faults = batch.faults();
        let anomalies = batch.finish(closed_until).into_iter();
        let anomalies = anomalies.map(|(meter, it)| (meter.to_owned(), it)).collect();
        self.metering = metering;
        Booked { timepoints, late_timepoints, is_behind, faults, anomalies }
    }

    /// Each becomes one more part of its month.
    fn archive_corrections(&mut self, by_month: BTreeMap<String, Totals>) {
        for (month, totals) in by_month {
            let (ledger, part) = (self.totals.ledger.clone(), self.totals.part);
            self.unarchived.push(Totals { ledger, month, part, ..totals });
            self.totals.part += 1;
        }
    }

    fn start_new_totals_if_due(&mut self) {
        let month = month_of(self.account.closed_until());
        // While parts cannot be archived, more of them would only take more room.
        if month != self.totals.month || (self.totals.is_full() && self.unarchived.is_empty()) {
            let (ledger, part) = (self.totals.ledger.clone(), self.totals.part + 1);
            let next = Totals { ledger, month, part, ..Totals::default() };
            self.unarchived.push(std::mem::replace(&mut self.totals, next));
        }
    }
}
