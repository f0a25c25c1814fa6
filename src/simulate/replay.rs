//! Feeds past usage to the operator's own engine, one timepoint at a time.

use std::collections::BTreeMap;

use super::{
    spread::{Spreader, UsageLane},
    usage::{Usage, UsageFlow},
};
use crate::{
    engine::{Account, Amount, Class, Millis, Policy, Reason, Stage, Throttle, Verdict, timestamp},
    report::simulation::{Operations, Timepoint},
};

/// What became of one workspace's flows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WorkspaceOutcome {
    pub booked: Amount,
    pub refused: Amount,
    pub operations: Operations,
}

/// Operations that were refused alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Refused {
    pub workspace: u32,
    pub user: u32,
    pub class: &'static str,
    pub reason: &'static str,
}

pub struct Replay<'a> {
    pub(super) usage: &'a Usage,
    pub(super) policy: &'a Policy,
    pub(super) account: Account,
    pub(super) outcomes: Vec<WorkspaceOutcome>,
    pub(super) refusals: BTreeMap<Refused, u64>,
    waiting: &'a [UsageFlow],
    spreader: Spreader,
    /// `None` while it would admit everything, or there is nothing to judge.
    throttle: Option<Throttle>,
    usage_ends: Millis,
    tail: Millis,
}

impl<'a> Replay<'a> {
    /// Runs from the first usage until `tail` after the last.
    pub fn new(usage: &'a Usage, policy: &'a Policy, tail: Millis) -> Self {
        let account = Account::new(policy, usage.period.start);
        let workspaces = usage.workspaces.len();
        Self {
            usage,
            policy,
            spreader: Spreader::new(policy.timepoint, account.closed_until(), workspaces),
            account,
            outcomes: vec![WorkspaceOutcome::default(); workspaces],
            refusals: BTreeMap::new(),
            waiting: &usage.flows,
            throttle: None,
            usage_ends: usage.period.end,
            tail,
        }
    }

    /// The end of the last timepoint, unless operations are yet to be delayed past it.
    pub(super) fn end(&self) -> Millis {
        let round_up = |time| self.policy.timepoint_start(time + self.policy.timepoint - 1);
        round_up(self.usage_ends) + round_up(self.tail)
    }

    fn submit(&mut self, flow: &UsageFlow) -> Operations {
        let mut counted = Operations::default();
        let mut start = flow.start;
        let outcome = &mut self.outcomes[flow.workspace as usize];
        let mut runs = true;
        if self.usage.judged {
            let workspace = &self.usage.workspaces[flow.workspace as usize];
            match verdict_on(self.throttle.as_ref(), workspace, flow.class, start) {
                Verdict::Admit | Verdict::Slow(_) => counted.admitted = 1,
                Verdict::Delay(_) => {
                    counted.delayed = 1;
                    start += if self.policy.audit { 0 } else { self.policy.delay };
                }
                Verdict::Refuse(cause) => {
                    counted.rejected = 1;
                    outcome.refused += flow.amount();
                    runs = self.policy.audit;
                    let refused = Refused {
                        workspace: flow.workspace,
                        user: flow.user,
                        class: flow.class.name(),
                        reason: cause.reason.name(),
                    };
                    *self.refusals.entry(refused).or_default() += 1;
                }
            }
            outcome.operations += counted;
        }
        if runs {
            outcome.booked += flow.amount();
            self.usage_ends = self.usage_ends.max(UsageFlow { start, ..*flow }.end());
            // Only a workspace limit asks whose usage it is, and one lane is quicker than many.
            let workspace = if self.policy.workspace_limit.is_some() { flow.workspace } else { 0 };
            let lane = UsageLane { workspace, smoothing: flow.class.smoothing() };
            self.spreader.add(lane, start, flow.duration, flow.amount());
        }
        counted
    }

    /// Sets the throttle for the next timepoint, and returns the widest reason for it.
    fn judge(&mut self, stage: Stage) -> Option<Reason> {
        let in_debt = stage != Stage::NotOverloaded;
        let guarded = self.policy.surge.is_some() || self.policy.workspace_limit.is_some();
        self.throttle = (guarded || (in_debt && self.usage.judged))
            .then(|| self.account.throttle_until_next_close(self.policy));
        match &self.throttle {
            _ if in_debt => Some(Reason::CarryForward),
            Some(throttle) if throttle.surge_protection_until.is_some() => {
                Some(Reason::SurgeProtection)
            }
            Some(throttle) if !throttle.blocked.is_empty() => Some(Reason::WorkspaceLimit),
            _ => None,
        }
    }
}

/// The verdict as if enforced, because in Audit mode a run counts what would have been held back.
fn verdict_on(throttle: Option<&Throttle>, workspace: &str, class: Class, at: Millis) -> Verdict {
    throttle.map_or(Verdict::Admit, |it| it.if_enforced(workspace, class, timestamp(at)))
}

impl Iterator for Replay<'_> {
    type Item = Timepoint;

    fn next(&mut self) -> Option<Timepoint> {
        let open = self.account.closed_until();
        if open >= self.usage_ends && open >= self.end() {
            return None;
        }
        let mut operations = Operations::default();
        while let [flow, later @ ..] = self.waiting
            && flow.start < open + self.policy.timepoint
        {
            operations += self.submit(flow);
            self.waiting = later;
        }
        self.spreader.close(|lane, amount| {
            let workspace = &self.usage.workspaces[lane.workspace as usize];
            self.account.charge(workspace, lane.smoothing, amount);
        });
        let closed = self.account.close(self.policy);
        Some(Timepoint { closed, operations, throttled_by: self.judge(closed.stage) })
    }
}
