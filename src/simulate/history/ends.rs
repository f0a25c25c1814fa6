//! When a container started and finished, as far as its samples tell.

use crate::{
    engine::Millis,
    metering::{Ends, Resource},
    prometheus::Sample,
};

/// A series that has been silent for this long has ended.
const SILENCE: Millis = super::SETTLE;
/// Half of the longest scrape interval that is common.
const MAX_HALF_INTERVAL: Millis = 30_000;

/// `started` is given if a series tells it. `samples` are all that there are up to `until`.
pub fn guess(
    samples: &[Sample],
    resource: Resource,
    started: Option<Millis>,
    until: Millis,
) -> Ends {
    let [first, .., last] = *samples else {
        // A container with one sample has lived, on average, as long after it as before.
        let lone = samples.first().filter(|it| it.time + SILENCE <= until);
        let finished =
            lone.zip(started).map(|(it, at)| it.time + (it.time - at).min(MAX_HALF_INTERVAL));
        return Ends { started, finished };
    };
    let interval = (last.time - first.time) / (samples.len() as Millis - 1);
    // An end falls anywhere between two scrapes, so on average in the middle.
    let half = (interval / 2).min(MAX_HALF_INTERVAL);
    let age = match resource {
        Resource::Memory => Some(half),
        // A counter began at zero. If that seems to be long ago, it was scraped only later.
        Resource::Cpu => {
            let rate = (samples[1].value - first.value) / (samples[1].time - first.time) as f64;
            let age = first.value / rate;
            (0.0..=2.0 * interval as f64).contains(&age).then_some(age as Millis)
        }
    };
    Ends {
        started: started.or(age.map(|age| first.time - age)),
        finished: (last.time + SILENCE <= until).then_some(last.time + half),
    }
}
