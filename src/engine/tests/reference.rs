//! Holds the ledger to a plain one that keeps every timepoint, and adds the windows up each time.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

#[derive(Default)]
struct Plain {
    carry: Amount,
    smoothed: Vec<Amount>,
}

impl Plain {
    fn close(
        &mut self,
        policy: &Policy,
        provided: Amount,
        interactive: Amount,
        background: Amount,
    ) -> Amount {
        self.smoothed.resize(64, 0);
        let due = self.smoothed.remove(0);
        self.carry = (self.carry + due - provided).max(0);
        let base = policy.sku.provides(policy.timepoint);
        let span = (((interactive + base - 1) / base) as usize)
            .clamp(policy.interactive_min, policy.interactive_max);
        for (cost, span) in
            [(interactive, span as Amount), (background, policy.background as Amount)]
        {
            for (index, slot) in (0..span).zip(&mut self.smoothed) {
                *slot += cost / span + Amount::from(index < cost % span);
            }
        }
        due
    }

    fn owed(&self, window: usize) -> Amount {
        self.carry + self.smoothed.iter().take(window).sum::<Amount>()
    }
}

prop_compose! {
    fn policies()(
        units in 1..4u64,
        mut spans in [1..40usize, 1..40usize],
        background in 1..60usize,
        mut windows in [1..60usize, 1..60usize, 1..60usize],
        autoscale in any::<bool>(),
        surge in any::<bool>(),
    ) -> Policy {
        spans.sort_unstable();
        windows.sort_unstable();
        Policy {
            interactive_min: spans[0],
            interactive_max: spans[1],
            background,
            windows,
            autoscale: autoscale.then(|| AutoscalePolicy::new(Sku::new(units), Sku::new(8), 25, MINUTE, None)),
            surge: surge.then_some(SurgePolicy { reject_above_percent: 80, recover_below_percent: 60 }),
            workspace_limit: Some(WorkspaceLimit { per_day: CU_HOUR, block_for: 5 * MINUTE }),
            ..policy(units)
        }
    }
}

/// Stretches of timepoints, each under its own policy, with interactive and background usage.
fn histories() -> impl Strategy<Value = Vec<(Policy, Vec<[Amount; 2]>)>> {
    let amount = || prop_oneof![Just(0), 0..100 as Amount, 0..1000 * CU_SECOND];
    prop::collection::vec((policies(), prop::collection::vec([amount(), amount()], 1..40)), 1..4)
}

fn close(account: &mut Account, policy: &Policy, [interactive, background]: [Amount; 2]) -> Closed {
    account.charge("a", Smoothing::Interactive, interactive);
    account.charge("b", Smoothing::Background, background);
    account.close(policy)
}

fn replay(history: &[(Policy, Vec<[Amount; 2]>)]) -> Run {
    let mut run = Run::new(history[0].0.clone());
    for (policy, usage) in history {
        run.policy = policy.clone();
        for amounts in usage {
            close(&mut run.account, policy, *amounts);
        }
    }
    run
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn agrees_with_the_plain_ledger_and_conserves_usage(history in histories()) {
        let (mut account, mut plain) = (Account::new(&history[0].0, 0), Plain::default());
        let (mut used, mut paid) = (0, 0);
        for (policy, usage) in &history {
            for amounts in usage {
                let carry_before = account.carry();
                let closed = close(&mut account, policy, *amounts);
                let due = plain.close(policy, closed.utilization.provided, amounts[0], amounts[1]);
                prop_assert_eq!((closed.utilization.owed, closed.carry), (due, plain.carry));
                prop_assert_eq!(closed.loads.map(|load| load.owed), policy.windows.map(|window| plain.owed(window)));

                used += amounts[0] + amounts[1];
                paid += (carry_before + due).min(closed.utilization.provided);
                prop_assert_eq!((account.total_usage(), paid + account.outstanding()), (used, used));
            }
        }
    }

    #[test]
    fn resuming_pays_what_idle_timepoints_would_have(history in histories(), pause in 0..200 as Millis) {
        let mut run = replay(&history);
        run.policy.autoscale = None;
        let (mut resumed, timepoint) = (run.account.clone(), run.policy.timepoint);
        resumed.resume(&run.policy, timepoint, resumed.closed_until() + pause * timepoint);
        for _ in 0..pause {
            run.idle();
        }
        let figures = |it: &Account| (it.closed_until(), it.carry(), it.outstanding(), it.loads(&run.policy));
        prop_assert_eq!(figures(&resumed), figures(&run.account));
    }

    #[test]
    fn another_timepoint_owes_exactly_the_same(history in histories(), seconds in 1..600 as Millis) {
        let Run { mut account, policy } = replay(&history);
        let (owed, carry) = (account.outstanding(), account.carry());
        account.resume(&Policy { timepoint: seconds * 1000, ..policy }, policy.timepoint, account.closed_until());
        prop_assert_eq!((account.outstanding(), account.carry()), (owed, carry));
    }

    #[test]
    fn each_throttle_ends_when_it_was_forecast_to(history in histories()) {
        let mut run = replay(&history);
        let forecast = run.throttle();
        while run.throttle().cause("c", run.now()).is_some() {
            let closed = run.idle();
            let is_surging = run.throttle().surge_protection_until.is_some();
            prop_assert_eq!(closed.stage, forecast.stage(run.now()));
            if run.policy.autoscale.is_none() {
                prop_assert_eq!(is_surging, forecast.surge_protection_until.is_some_and(|end| run.now() < end));
            }
        }
    }

    #[test]
    fn forgiving_takes_exactly_that_much_and_carry_first(history in histories(), share in 0..=120 as Amount) {
        let mut run = replay(&history);
        let (owed, carry) = (run.account.outstanding(), run.account.carry());
        let asked = owed * share / 100;
        prop_assert_eq!(run.account.forgive(asked), asked.min(owed));
        prop_assert_eq!(run.account.carry(), (carry - asked).max(0));
        let left = run.account.carry() + (0..64).map(|_| run.idle().utilization.owed).sum::<Amount>();
        prop_assert_eq!(left, (owed - asked).max(0));
    }
}
