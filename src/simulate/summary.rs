//! Adds up the timepoints of a run.

use std::cmp::Reverse;

use super::Replay;
use crate::{
    engine::{Amount, Millis, Sku, Stage, cu_seconds, timestamp},
    report::{
        figures::rounded,
        simulation::{
            Billed, Operations, Peak, Period, RefusalCount, Summary, Timepoint, WorkspaceTotals,
        },
    },
};

/// How many throttled periods and kinds of refusal are listed.
const LISTED: usize = 10;

/// Adds up timepoints as they close.
#[derive(Default)]
struct Tally {
    in_stage: [i64; 4],
    throttled: i64,
    peak_units: u32,
    peak_carry: Amount,
    peak_percents: [f64; 3],
    provided: Amount,
    resizes: u64,
    operations: Operations,
    periods: Vec<Period>,
}

impl Tally {
    fn add(&mut self, timepoint: &Timepoint, length: Millis) {
        let closed = &timepoint.closed;
        self.in_stage[closed.stage as usize] += 1;
        self.peak_units = self.peak_units.max(closed.sku_next.units());
        self.peak_carry = self.peak_carry.max(closed.carry);
        for (peak, load) in self.peak_percents.iter_mut().zip(closed.loads) {
            *peak = peak.max(load.percent());
        }
        self.provided += closed.utilization.provided;
        self.resizes += u64::from(closed.sku_next != closed.sku_during);
        self.operations += timepoint.operations;

        let Some(reason) = timepoint.throttled_by else { return };
        self.throttled += 1;
        let (from, to) = (timestamp(closed.end), timestamp(closed.end + length));
        match self.periods.last_mut() {
            Some(period) if period.to == from => {
                period.to = to;
                if closed.stage > period.worst_stage {
                    (period.worst_stage, period.reason) = (closed.stage, reason);
                }
            }
            _ => self.periods.push(Period { from, to, worst_stage: closed.stage, reason }),
        }
    }

    /// `replay` is the one whose timepoints were added.
    fn finish(mut self, replay: &Replay<'_>) -> Summary {
        let Replay { usage, policy, account, outcomes, .. } = replay;
        let (from, to) = (policy.timepoint_start(usage.period.start), account.closed_until());
        let minutes = |timepoints: i64| rounded((timepoints * policy.timepoint) as f64 / 60_000.0);
        let hours = |amount| rounded(cu_seconds(amount) / 3600.0);
        let base = policy.sku.provides(to - from);
        let [delay, interactive, background] = self.peak_percents.map(rounded);
        Summary {
            sku: policy.sku,
            max_sku: policy.autoscale.as_ref().map(|autoscale| autoscale.largest()),
            audit: policy.audit,
            from: timestamp(from),
            to: timestamp(to),
            usage_cu_seconds: cu_seconds(account.total_usage()),
            refused_cu_seconds: cu_seconds(outcomes.iter().map(|it| it.refused).sum()),
            outstanding_cu_seconds: cu_seconds(account.outstanding()),
            minutes_in_stage: Stage::ALL.into_iter().zip(self.in_stage.map(minutes)).collect(),
            throttled_minutes: minutes(self.throttled),
            peak: Peak {
                sku: Sku::new(self.peak_units.into()),
                carry_forward_cu_seconds: cu_seconds(self.peak_carry),
                interactive_delay_percent: delay,
                interactive_rejection_percent: interactive,
                background_rejection_percent: background,
            },
            operations: self.operations,
            resizes: self.resizes,
            billed_cu_hours: Billed { base: hours(base), autoscale: hours(self.provided - base) },
            throttled_periods: self.periods.len(),
            longest_throttled_periods: self.longest_periods(),
            workspaces: workspaces(replay),
            most_refused: most_refused(replay),
            coverage: usage.coverage,
            caveats: self.caveats(replay, to - from),
        }
    }

    fn caveats(&self, replay: &Replay<'_>, span: Millis) -> Vec<String> {
        let mut caveats = replay.usage.caveats.clone();
        if replay.policy.audit && replay.usage.judged {
            caveats.push("In Audit mode, delayed and refused operations still ran at once.".into());
        }
        let largest = replay.policy.largest_sku();
        if self.throttled == 0 && replay.account.total_usage() > largest.provides(span) {
            caveats.push(format!(
                "Usage averages more than {largest}, so it would be throttled if it went on. A \
                 longer period tells more."
            ));
        }
        caveats
    }

    fn longest_periods(&mut self) -> Vec<Period> {
        self.periods.sort_by_key(|period| Reverse(period.to.duration_since(period.from)));
        self.periods.truncate(LISTED);
        self.periods.sort_by_key(|period| period.from);
        self.periods.clone()
    }
}

fn workspaces(replay: &Replay<'_>) -> Vec<WorkspaceTotals> {
    let mut named: Vec<_> = replay.usage.workspaces.iter().zip(&replay.outcomes).collect();
    named.sort_by_key(|(name, outcome)| (Reverse(outcome.booked), *name));
    let workspaces = named.into_iter().map(|(name, outcome)| WorkspaceTotals {
        name: name.clone(),
        usage_cu_seconds: cu_seconds(outcome.booked),
        operations: outcome.operations,
    });
    workspaces.collect()
}

fn most_refused(replay: &Replay<'_>) -> Vec<RefusalCount> {
    let usage = replay.usage;
    let named = replay.refusals.iter().map(|(refused, count)| {
        let workspace = &usage.workspaces[refused.workspace as usize];
        let user = &usage.users[refused.user as usize];
        (Reverse(*count), workspace, user, refused.class, refused.reason)
    });
    let mut named: Vec<_> = named.collect();
    named.sort();
    let listed = named.into_iter().take(LISTED).map(|(count, workspace, user, class, reason)| {
        RefusalCount {
            workspace: workspace.clone(),
            user: user.clone(),
            class,
            reason,
            count: count.0,
        }
    });
    listed.collect()
}

/// Runs `replay` to its end, and shows each timepoint to `observe`.
pub fn summarize(mut replay: Replay<'_>, observe: impl FnMut(&Timepoint)) -> Summary {
    let (mut tally, length) = (Tally::default(), replay.policy.timepoint);
    for timepoint in replay.by_ref().inspect(observe) {
        tally.add(&timepoint, length);
    }
    tally.finish(&replay)
}
