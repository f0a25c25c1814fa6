//! Usage that is booked late, against the same usage on time.

use super::*;

/// What is owed after `timepoints` of two meters' random usage, in CU-seconds: had both been on
/// time, and had the second been booked only at the end.
fn owed(seed: u64, timepoints: usize, second: Smoothing) -> [f64; 2] {
    let mut random = fastrand::Rng::with_seed(seed);
    let policy = Policy { background: 240, ..policy(4) };
    let [mut on_time, mut late] = [(); 2].map(|()| Run::new(policy.clone()));
    late.account.expect_late_usage(true);
    let (mut missed, mut rates) = (Vec::new(), [0, 0]);
    for _ in 0..timepoints {
        if random.u8(..30) == 0 {
            rates = [random.i128(0..150), random.i128(0..100)];
        }
        let first = if second == Smoothing::Interactive {
            Smoothing::Background
        } else {
            Smoothing::Interactive
        };
        on_time.account.charge("a", second, rates[1] * CU_SECOND);
        on_time.close(first, rates[0]);
        missed.push((late.close(first, rates[0]).end, rates[1] * CU_SECOND));
    }
    for (end, amount) in missed {
        late.account.charge_late("a", amount, end);
        match second {
            Smoothing::Interactive => late.account.owe_late(&policy, amount, 0, end),
            Smoothing::Background => late.account.owe_late(&policy, 0, amount, end),
        }
    }
    assert_eq!(late.account.total_usage(), on_time.account.total_usage());
    [on_time, late].map(|run| cu_seconds(run.account.outstanding()))
}

#[test]
fn after_an_hour_the_debt_is_what_it_would_have_been() {
    for (seed, second) in
        (0..100).zip([Smoothing::Interactive, Smoothing::Background].into_iter().cycle())
    {
        let [on_time, late] = owed(seed, 120, second);
        assert!((on_time - late).abs() < 0.1, "seed {seed}: {on_time} and {late}");
    }
}

#[test]
fn after_a_day_it_differs_by_less_than_a_fiftieth_of_what_the_day_provided() {
    let provided = cu_seconds(Sku::new(4).provides(24 * HOUR));
    for seed in 0..10 {
        let [on_time, late] = owed(seed, DAY_OF_TIMEPOINTS, Smoothing::Interactive);
        assert!((on_time - late).abs() < provided / 50.0, "seed {seed}: {on_time} and {late}");
    }
}

#[test]
fn days_within_the_sku_make_no_debt_and_the_record_stays_small() {
    let mut run = Run::new(policy(4));
    run.account.expect_late_usage(true);
    let ends: Vec<Millis> = (0..3 * DAY_OF_TIMEPOINTS).map(|_| run.idle().end).collect();
    assert!(run.account.unused.as_ref().unwrap().stretches.len() <= 128);
    ends.into_iter().for_each(|end| run.account.owe_late(&run.policy, 110 * CU_SECOND, 0, end));
    assert_eq!((run.account.carry(), run.account.stage(&run.policy)), (0, Stage::NotOverloaded));
}
