//! Which run of a container a sample is of, and whether its samples measure that run.

use crate::{
    engine::Millis,
    metering::{Run, counter::MIN_RATE_SPAN},
    prometheus::Sample,
};

/// A container's cgroup is made before it starts, and cAdvisor samples it at once.
const CREATED_WITHIN: Millis = 10_000;
/// Kubernetes keeps whole seconds, so its times are off by up to this.
const ROUNDING: Millis = 500;
/// cAdvisor reads a cgroup at least this often. A store may stamp a reading with the time of the
/// scrape, so a value can also be this much older than it seems.
pub(super) const READ_EVERY: Millis = 20_000;

/// `runs` are one container's, in order.
pub(super) fn run_at(runs: &[Run], time: Millis) -> Option<usize> {
    let begins = |index: usize| {
        let before = index.checked_sub(1).and_then(|before| runs[before].finished);
        let started = runs[index].started;
        before.map_or(Millis::MIN, |end| end.min(started) + ROUNDING).max(started - CREATED_WITHIN)
    };
    let index = (0..runs.len()).rfind(|index| begins(*index) <= time)?;
    runs[index].finished.is_none_or(|finished| time <= finished + READ_EVERY).then_some(index)
}

/// A sample from a run's first moments says nothing of its life. Nor do zeros, which is all that a
/// sandbox shows for its containers: a real one has always used something.
pub(super) fn is_measurement(
    samples: &[Sample],
    started: Millis,
    finished: Option<Millis>,
) -> bool {
    // A sample from after its end may be the first of a run that has not been reported yet.
    let is_in_run = |it: &Sample| finished.is_none_or(|finished| it.time <= finished + ROUNDING);
    let samples = &samples[..samples.partition_point(is_in_run)];
    let Some((first, last)) = samples.first().zip(samples.last()) else { return false };
    let is_long = last.time - first.time >= MIN_RATE_SPAN;
    shows_usage(samples) && (is_long || last.time - started >= READ_EVERY)
}

pub(super) fn shows_usage(samples: &[Sample]) -> bool {
    samples.iter().any(|sample| sample.value > 0.0)
}
