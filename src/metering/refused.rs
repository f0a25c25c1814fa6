//! Reads around the stretches of the past that Prometheus will not answer for, such as one in which
//! a join had a duplicate series. Without that, the meter would never get past them.

use std::{ops::Range, sync::Arc};

use super::{Meter, meter::gauge_step};
use crate::{
    engine::Millis,
    prometheus::{Answer, Client, Error, MAX_ANSWER_SERIES},
};

/// From just after the start of `time` until its end.
#[derive(Clone, Debug)]
pub struct Refused {
    pub time: Range<Millis>,
    pub cause: Error,
}

pub(super) struct Pieces<'a> {
    pub client: &'a Client,
    pub meter: &'a Meter,
    pub timepoint: Millis,
    pub now: Millis,
}

impl Pieces<'_> {
    /// Reads all of `time` but what is `refused`, which is in order of time, and adds to that the
    /// smallest stretches that fail. If the present fails too, the fault is not of a stretch.
    pub async fn read(
        &self,
        time: Range<Millis>,
        refused: &mut Vec<Refused>,
    ) -> Result<Answer, Error> {
        let step = gauge_step(self.timepoint);
        let [start, end, now] =
            [time.start, time.end, self.now].map(|it| self.meter.last_value_by(it, self.timepoint));
        let (mut pieces, mut all) = (around(start..end, refused), Answer::default());
        while let Some(piece) = pieces.pop() {
            let cause = match self.ask(&piece).await.and_then(|answer| join(&all, &answer)) {
                Ok(joined) => {
                    all = joined;
                    continue;
                }
                Err(cause) if cause.may_depend_on_time() => cause,
                Err(error) => return Err(error),
            };
            // After each failure, so that nothing is skipped because Prometheus went down meanwhile.
            self.ask(&(now - step..now)).await?;
            match halves(&piece, step) {
                Some(halves) => pieces.extend(halves.into_iter().rev()),
                None => add(refused, Refused { time: piece, cause }),
            }
        }
        Ok(all)
    }

    async fn ask(&self, time: &Range<Millis>) -> Result<Arc<Answer>, Error> {
        let query = self.meter.query(time.start, time.end, self.timepoint);
        self.client.query_with(query, self.meter.label_names().as_ref()).await
    }
}

/// The parts of `time` that are not known to be refused, the latest first.
fn around(time: Range<Millis>, refused: &[Refused]) -> Vec<Range<Millis>> {
    let starts = [time.start].into_iter().chain(refused.iter().map(|it| it.time.end));
    let ends = refused.iter().map(|it| it.time.start).chain([time.end]);
    let parts = starts.zip(ends).map(|(start, end)| start.max(time.start)..end.min(time.end));
    let mut parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.reverse();
    parts
}

/// Cut at a whole step. `None` if `time` lies within one.
fn halves(time: &Range<Millis>, step: Millis) -> Option<[Range<Millis>; 2]> {
    let middle = (time.start.midpoint(time.end) / step).max(time.start / step + 1) * step;
    (middle < time.end).then_some([time.start..middle, middle..time.end])
}

fn add(refused: &mut Vec<Refused>, new: Refused) {
    let place = refused.partition_point(|known| known.time.end <= new.time.start);
    match refused[..place].last_mut() {
        Some(before) if before.time.end == new.time.start => before.time.end = new.time.end,
        _ => refused.insert(place, new),
    }
}

/// Pieces that are each within the limit may pass it together.
fn join(one: &Answer, other: &Answer) -> Result<Answer, Error> {
    let mut joined = Answer::new([one.series(), other.series()].concat());
    joined.scraped_twice.clone_from(&other.scraped_twice);
    if joined.series().len() > MAX_ANSWER_SERIES { Err(Error::TooLarge) } else { Ok(joined) }
}
