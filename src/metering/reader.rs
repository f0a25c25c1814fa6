//! Decides which stretch of time to ask each meter for.

use std::{collections::HashMap, sync::Arc};

use futures::{TryFutureExt, future::try_join_all};

use super::{Meter, Metering, meter::MeterKind};
use crate::{
    engine::Millis,
    prometheus::{Answer, Client, Error, Query, matchers::newest_sample_query},
};

/// How much is read at once when catching up: far below Prometheus' 11,000 steps, and small enough
/// that the answer for a large cluster still fits.
const CHUNK: Millis = 600_000;
/// Capacities that are no further behind than three timepoints, within these bounds, ask the same
/// question and so share it. Any other asks only about its own namespaces.
const MIN_SHARED_SPAN: Millis = 60_000;
const MAX_SHARED_SPAN: Millis = 180_000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("meter {meter:?}: {error}")]
pub struct MeterError {
    pub meter: String,
    pub error: Error,
}

/// One meter's samples up to `to`.
pub(super) struct MeterAnswer {
    pub answer: Arc<Answer>,
    pub to: Millis,
    /// For a gauge: the time of the newest sample that it is computed from, if there is any.
    pub sampled_until: Option<Millis>,
}

/// What every meter answered, for a [`super::Batch`] to book.
pub struct Reading {
    pub(super) answers: Vec<MeterAnswer>,
    pub(super) closed_until: Millis,
    pub(super) now: Millis,
    pub(super) timepoint: Millis,
    pub(super) settle: Millis,
    pub(super) answering_since: Millis,
}

#[cfg(test)]
impl Reading {
    /// Answers that were had some other way, one for each meter, and reach up to `now`.
    pub fn of(
        answers: Vec<Arc<Answer>>,
        closed_until: Millis,
        now: Millis,
        policy: &crate::engine::Policy,
    ) -> Self {
        let answers = answers
            .into_iter()
            .map(|answer| MeterAnswer { answer, to: now, sampled_until: None })
            .collect();
        Self {
            answers,
            closed_until,
            now,
            timepoint: policy.timepoint,
            settle: 120_000,
            answering_since: 0,
        }
    }
}

/// Reads for one Capacity. It is not stored: a new reader only repeats some queries.
pub struct MeterReader {
    client: Arc<Client>,
    timepoint: Millis,
    settle: Millis,
    /// Prometheus that has just come back has not scraped yet, so `settle` counts from here.
    answering_since: Option<Millis>,
    /// Of the last read.
    closed_until: Millis,
    /// By expression.
    progress: HashMap<String, Progress>,
}

#[derive(Clone, Default)]
struct Progress {
    /// Up to here, the Capacity is known to have no samples that are still unbooked.
    empty_until: Millis,
    /// The last read found no sample of the Capacity.
    was_silent: bool,
    /// Samples have come back, and maybe not yet all of them.
    has_resumed: bool,
    /// For a gauge: the query for the time of its newest sample.
    probe: Option<String>,
}

impl MeterReader {
    pub fn new(client: Arc<Client>, timepoint: Millis, settle: Millis) -> Self {
        Self {
            client,
            timepoint,
            settle,
            answering_since: None,
            closed_until: 0,
            progress: HashMap::new(),
        }
    }

    /// Reads what follows `closed_until`: all of it up to `now`, or the next chunk that has samples.
    pub async fn read(
        &mut self,
        meters: &[Meter],
        metering: &Metering,
        closed_until: Millis,
        now: Millis,
    ) -> Result<Reading, MeterError> {
        // An older checkpoint has been restored, which lacks what has been read since.
        if std::mem::replace(&mut self.closed_until, closed_until) > closed_until {
            self.progress.clear();
        }
        let reads = meters.iter().map(|meter| {
            let named = |error| MeterError { meter: meter.name.clone(), error };
            self.read_meter(meter, metering, closed_until, now).map_err(named)
        });
        let read = try_join_all(reads).await.inspect_err(|_| self.answering_since = None)?;
        let (progress, answers): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        if progress.iter().any(|progress| progress.has_resumed) {
            self.answering_since = None;
        }
        self.progress = meters.iter().map(|meter| meter.expression.clone()).zip(progress).collect();
        Ok(Reading {
            answers,
            closed_until,
            now,
            timepoint: self.timepoint,
            settle: self.settle,
            answering_since: *self.answering_since.get_or_insert(now),
        })
    }

    async fn read_meter(
        &self,
        meter: &Meter,
        metering: &Metering,
        closed_until: Millis,
        now: Millis,
    ) -> Result<(Progress, MeterAnswer), Error> {
        let mut progress =
            self.progress.get(&meter.expression).cloned().unwrap_or_else(|| Progress {
                probe: (meter.kind == MeterKind::Gauge)
                    .then(|| newest_sample_query(&meter.expression))
                    .flatten(),
                ..Progress::default()
            });
        progress.has_resumed = false;
        let chunk = CHUNK.max(self.timepoint);
        let mut from = progress.empty_until.max(closed_until);
        loop {
            let to = now.min(from + chunk + self.settle);
            // First, so that the answer holds at least what the probe saw.
            let sampled_until =
                self.probe(progress.probe.as_ref().filter(|_| to == now), now).await?;
            let answer = self.client.query(self.query(meter, metering, from, to, now)).await?;
            let mut series = metering.members.keys().flat_map(|name| answer.in_namespace(name));
            let is_silent =
                !series.any(|one| one.samples.last().is_some_and(|last| last.time > from));
            if is_silent && to < now {
                // A gap is skipped, because the rise across it cannot be spread without its far side.
                from += chunk;
                continue;
            }
            if std::mem::replace(&mut progress.was_silent, is_silent) && !is_silent {
                progress.has_resumed = true;
                // A stalled remote write fills in what was skipped.
                if std::mem::replace(&mut from, closed_until) > closed_until {
                    continue;
                }
            }
            progress.empty_until = from;
            return Ok((progress, MeterAnswer { answer, to, sampled_until }));
        }
    }

    fn query(
        &self,
        meter: &Meter,
        metering: &Metering,
        from: Millis,
        to: Millis,
        now: Millis,
    ) -> Query {
        let shared_from = now - (3 * self.timepoint).clamp(MIN_SHARED_SPAN, MAX_SHARED_SPAN);
        if from >= shared_from {
            return meter.query(shared_from, to, self.timepoint);
        }
        let members: Vec<String> = metering.members.keys().cloned().collect();
        let narrowed = meter.clone().narrowed_to(&members);
        narrowed.as_ref().unwrap_or(meter).query(from, to, self.timepoint)
    }

    /// An expression's values do not tell how old its samples are, so that is asked separately.
    async fn probe(
        &self,
        expression: Option<&String>,
        at: Millis,
    ) -> Result<Option<Millis>, Error> {
        let Some(expression) = expression.cloned() else { return Ok(None) };
        let answer = self.client.query(Query::Instant { expression, at }).await?;
        let newest = answer.series().first().and_then(|series| series.samples.first());
        Ok(newest.map(|sample| (sample.value * 1000.0) as Millis))
    }
}
