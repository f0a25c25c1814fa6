//! The figures in a status. Each change is a write to etcd, so they are kept while they will do.

use jiff::{SignedDuration, Timestamp};

use super::history::Observation;
use crate::api::connection_factory::{ConnectionFactorySpec, Figures, Measure};

const KEPT_WHILE_PACING: SignedDuration = SignedDuration::from_secs(30);
const KEPT_WHILE_IDLE: SignedDuration = SignedDuration::from_mins(10);

pub fn measure(spec: &ConnectionFactorySpec, seen: &Observation, now: Timestamp) -> Figures {
    let replicas = seen.replicas;
    let lengths = replicas.each(|it| it.length).map(|length| length as f64);
    let length = match &spec.thresholds.messages {
        Some(it) if it.metric.is_some() => seen.backlog.values[Measure::Messages as usize],
        Some(it) if it.queue.is_some() => lengths.reduce(f64::max),
        _ => lengths.reduce(|a, b| a + b),
    };
    let limits = replicas.each(|it| it.limit).chain(replicas.each(|it| it.ceiling_limit));
    let total = replicas.each(|it| it.ceiling_limit).reduce(|a, b| a + b);
    let whole = |figure: Option<f64>| figure.map(|it| it.round() as i64);
    Figures {
        length: whole(length),
        limit: whole(limits.reduce(f64::min)),
        total_limit: whole(total),
        not_slowed: replicas.not_slowed(),
        measured_time: Timestamp::from_second(now.as_second()).ok(),
    }
}

/// Whether `new` is worth a write of its own.
pub fn are_due(old: &Figures, new: &Figures) -> bool {
    let is_pacing = old.limit.or(new.limit).is_some();
    let kept = if is_pacing { KEPT_WHILE_PACING } else { KEPT_WHILE_IDLE };
    let age = new.measured_time.zip(old.measured_time).map(|(new, old)| new.duration_since(old));
    let differ = Figures { measured_time: new.measured_time, ..old.clone() } != *new;
    differ && age.is_none_or(|age| age >= kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of an hour at which the figures are written.
    fn writes(length_and_limit: impl Fn(i64) -> (i64, Option<i64>)) -> Vec<i64> {
        let mut written = Figures::default();
        let is_written = |second: &i64| {
            let (length, limit) = length_and_limit(*second);
            let measured_time = Timestamp::from_second(*second).ok();
            let new = Figures { length: Some(length), limit, measured_time, ..Figures::default() };
            are_due(&written, &new).then(|| written = new).is_some()
        };
        (0..3600).filter(is_written).collect()
    }

    #[test]
    fn figures_that_stand_still_are_written_once_and_a_wobble_every_ten_minutes() {
        assert_eq!(writes(|_| (0, None)), [0]);
        assert_eq!(writes(|_| (900, Some(50))), [0]);
        assert_eq!(writes(|second| (second % 7, None)), [0, 600, 1200, 1800, 2400, 3000]);
    }

    #[test]
    fn while_there_is_a_limit_they_are_written_twice_a_minute_and_its_end_is_shown() {
        let armed = |second| (second % 7, (100..200).contains(&second).then_some(50));
        assert_eq!(writes(armed)[..7], [0, 100, 130, 160, 190, 220, 820]);
    }
}
