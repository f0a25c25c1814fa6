//! Between a meter's unmeasured time in memory and its stored form.

use std::iter::repeat;

use super::format2;
use crate::{
    cluster::records::Packed,
    engine::{
        Account, Millis, Smoothing,
        state::{Ledger, WithoutEstimates},
    },
    metering::{
        ContainerTime, Coverage, NoSamples, Price, RunId, Stretch, Unmeasured, UnmeasuredRun,
    },
};

pub(super) fn store_runs(unmeasured: &Unmeasured) -> Vec<format2::UnmeasuredRun> {
    let store = |(id, run): (&RunId, &UnmeasuredRun)| {
        let store_stretch = |Stretch { span, price, cause }: &Stretch| format2::Stretch {
            from: span.start - id.started,
            until: (Some(span.end) != run.finished).then_some(span.end - id.started),
            per_second: price.per_second,
            interactive: price.smoothing == Smoothing::Interactive,
            charged: cause.is_some(),
            short_lived: *cause == Some(NoSamples::ShortLived),
        };
        format2::UnmeasuredRun {
            namespace: id.namespace.to_string(),
            pod: id.pod.to_string(),
            container: id.container.to_string(),
            started: id.started,
            finished: run.finished,
            stretches: run.stretches.iter().map(store_stretch).collect(),
        }
    };
    unmeasured.runs.iter().map(store).collect()
}

pub(super) fn store_coverage(unmeasured: &Unmeasured) -> Packed<[Millis; 4]> {
    let buckets = unmeasured.coverage.0.iter();
    buckets.map(|(start, time)| [*start, time.all, time.short_lived, time.not_scraped]).collect()
}

pub(super) fn load(runs: Vec<format2::UnmeasuredRun>, coverage: Packed<[Millis; 4]>) -> Unmeasured {
    let load_run = |run: format2::UnmeasuredRun| {
        let format2::UnmeasuredRun { started, finished, .. } = run;
        let load_stretch = |it: format2::Stretch| {
            let until = it.until.map(|until| started + until).or(finished).unwrap_or(started);
            let smoothing =
                if it.interactive { Smoothing::Interactive } else { Smoothing::Background };
            let cause = if it.short_lived { NoSamples::ShortLived } else { NoSamples::NotScraped };
            let price = Price { per_second: it.per_second, smoothing };
            Stretch { span: started + it.from..until, price, cause: it.charged.then_some(cause) }
        };
        let [namespace, pod, container] = [run.namespace, run.pod, run.container].map(Into::into);
        let stretches = run.stretches.into_iter().map(load_stretch).collect();
        (RunId { namespace, pod, container, started }, UnmeasuredRun { finished, stretches })
    };
    let load_bucket = |[start, all, short_lived, not_scraped]: [Millis; 4]| {
        (start, ContainerTime { all, short_lived, not_scraped })
    };
    Unmeasured {
        runs: runs.into_iter().map(load_run).collect(),
        coverage: Coverage(coverage.0.into_iter().map(load_bucket).collect()),
    }
}

pub(super) fn store_second_ledger(account: &Account) -> Option<format2::WithoutEstimates> {
    let WithoutEstimates { ledger, last_estimate, .. } = account.without_estimates.as_deref()?;
    let steps = ledger.steps().zip(account.ledger.steps().chain(repeat(0)));
    Some(format2::WithoutEstimates {
        last_estimate: *last_estimate,
        carry: ledger.carry(),
        steps_lower_by: steps.map(|(step, real)| real - step).collect(),
    })
}

pub(super) fn load_second_ledger(real: &format2::Ledger) -> Option<Box<WithoutEstimates>> {
    let format2::WithoutEstimates { last_estimate, carry, steps_lower_by } =
        real.without_estimates.as_ref()?;
    let steps = steps_lower_by.0.iter().zip(real.steps.0.iter().chain(repeat(&0)));
    let ledger = Ledger::new(*carry, steps.map(|(by, real)| real - by).collect(), real.windows);
    let last_estimate = *last_estimate;
    Some(Box::new(WithoutEstimates { ledger, last_estimate, interactive: 0, background: 0 }))
}
