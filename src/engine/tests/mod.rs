mod late;
mod protection;
mod reference;
mod values;
mod verdicts;

use super::*;

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
const TIMEPOINT: Millis = 30 * SECOND;
const DAY_OF_TIMEPOINTS: usize = 2880;

/// The defaults of the Capacity resource.
fn policy(units: u64) -> Policy {
    Policy {
        sku: Sku::new(units),
        timepoint: TIMEPOINT,
        audit: false,
        interactive_min: 10,
        interactive_max: 128,
        background: DAY_OF_TIMEPOINTS,
        windows: [20, 120, DAY_OF_TIMEPOINTS],
        delay: 20 * SECOND,
        autoscale: None,
        surge: None,
        workspace_limit: None,
    }
}

fn unsmoothed(units: u64) -> Policy {
    Policy { interactive_min: 1, interactive_max: 1, background: 1, ..policy(units) }
}

/// An account that starts at the epoch, under one policy.
struct Run {
    policy: Policy,
    account: Account,
}

impl Run {
    fn new(policy: Policy) -> Self {
        Self { account: Account::new(&policy, 0), policy }
    }

    fn close(&mut self, smoothing: Smoothing, cu_seconds: Amount) -> Closed {
        self.account.charge("a", smoothing, cu_seconds * CU_SECOND);
        self.account.close(&self.policy)
    }

    fn idle(&mut self) -> Closed {
        self.account.close(&self.policy)
    }

    /// Leaves this much carry, and nothing smoothed. The policy must be `unsmoothed`.
    fn carry(&mut self, cu_seconds: Amount) -> Closed {
        let provided = self.policy.sku.provides(TIMEPOINT) / CU_SECOND;
        self.close(Smoothing::Background, cu_seconds + provided);
        self.idle()
    }

    fn now(&self) -> jiff::Timestamp {
        timestamp(self.account.closed_until())
    }

    fn throttle(&self) -> Throttle {
        self.account.throttle(&self.policy, 0, Millis::MAX)
    }

    /// How long each stage has still to run, from the mildest to the gravest.
    fn stage_ends(&self) -> [Option<Millis>; 3] {
        let throttle = self.throttle();
        [
            throttle.interactive_delay_until,
            throttle.interactive_rejected_until,
            throttle.all_rejected_until,
        ]
        .map(|end| Some(end?.as_millisecond() - self.account.closed_until()))
    }
}
