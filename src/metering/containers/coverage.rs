//! How much of the last hour's container time was neither measured nor charged by request.

use std::{collections::BTreeMap, ops::Range};

use crate::engine::Millis;

const HOUR: Millis = 3_600_000;
const BUCKET: Millis = 300_000;
const TOLERATED_PERCENT: Millis = 5;

/// Why a container had no usable samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoSamples {
    /// It ended before it could be measured.
    ShortLived,
    /// It ran for long enough, so its node or its sandbox is not scraped.
    NotScraped,
}

/// Container time, by the start of each five minutes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coverage(pub BTreeMap<Millis, ContainerTime>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ContainerTime {
    pub all: Millis,
    pub short_lived: Millis,
    pub not_scraped: Millis,
}

impl Coverage {
    pub fn add_run(&mut self, span: Range<Millis>) {
        self.each_bucket(span, |time, length| time.all += length);
    }

    /// A `sign` of -1 takes back time that has been measured after all.
    pub(super) fn add_free(&mut self, span: Range<Millis>, cause: NoSamples, sign: Millis) {
        self.each_bucket(span, |time, length| match cause {
            NoSamples::ShortLived => time.short_lived += sign * length,
            NoSamples::NotScraped => time.not_scraped += sign * length,
        });
    }

    fn each_bucket(&mut self, span: Range<Millis>, add: impl Fn(&mut ContainerTime, Millis)) {
        let mut from = span.start.max(span.end - HOUR - BUCKET);
        while from < span.end {
            let bucket = from - from.rem_euclid(BUCKET);
            let until = span.end.min(bucket + BUCKET);
            add(self.0.entry(bucket).or_default(), until - from);
            from = until;
        }
    }

    pub(super) fn move_on(&mut self, closed_until: Millis) {
        self.0.retain(|bucket, _| closed_until - HOUR <= *bucket);
    }

    /// The largest cause, if more than 5 % of the time was free.
    pub fn excess(&self) -> Option<NoSamples> {
        let sum = |part: fn(&ContainerTime) -> Millis| self.0.values().map(part).sum::<Millis>();
        let (short_lived, not_scraped) = (sum(|it| it.short_lived), sum(|it| it.not_scraped));
        let largest =
            if short_lived > not_scraped { NoSamples::ShortLived } else { NoSamples::NotScraped };
        (100 * (short_lived + not_scraped) > TOLERATED_PERCENT * sum(|it| it.all))
            .then_some(largest)
    }
}
