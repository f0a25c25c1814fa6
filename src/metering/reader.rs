//! Decides which stretch of time to ask one meter for.

use std::{ops::Range, sync::Arc};

use futures::try_join;

use super::{
    Details, Meter, Past,
    containers::DetailReader,
    meter::MeterKind,
    reading::MeterAnswer,
    refused::{Pieces, Refused},
};
use crate::{
    api::capacity::matches_any,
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

/// A store that has any data has one of these: from a scrape, from OpenTelemetry or from cAdvisor.
const ANY_DATA: &str = r#"group({__name__=~"up|target_info|machine_memory_bytes"})"#;

/// Reads one meter of one Capacity. It is not stored: a new reader only repeats some queries.
pub struct MeterReader {
    client: Arc<Client>,
    meter: Meter,
    timepoint: Millis,
    settle: Millis,
    /// For a gauge: the query for the time of its newest sample.
    probe: Option<String>,
    answering_since: Option<Millis>,
    failing_since: Option<Millis>,
    refused: Vec<Refused>,
    /// Of the last read.
    booked_until: Millis,
    /// Up to here, the Capacity is known to have no samples that are still unbooked.
    empty_until: Millis,
    /// The last read found no sample of the Capacity.
    was_silent: bool,
    past: Past,
}

impl MeterReader {
    pub fn new(client: Arc<Client>, meter: Meter, timepoint: Millis, settle: Millis) -> Self {
        let by = if meter.may_charge_exporter() { "namespace, exported_namespace" } else { "" };
        let is_gauge = meter.kind == MeterKind::Gauge;
        Self {
            probe: is_gauge.then(|| newest_sample_query(&meter.expression, by)).flatten(),
            client,
            meter,
            timepoint,
            settle,
            answering_since: None,
            failing_since: None,
            refused: Vec::new(),
            booked_until: 0,
            empty_until: 0,
            was_silent: false,
            past: Past::default(),
        }
    }

    /// Has the next read look for late samples there too.
    pub fn read_again(&mut self, past: Past) -> &mut Self {
        self.past = past;
        self
    }

    /// Reads what follows `booked_until`: all of it up to `now`, or the next chunk that has samples
    /// in `namespaces`, in whose names `*` stands for any run of characters.
    pub async fn read(
        &mut self,
        namespaces: &[String],
        booked_until: Millis,
        now: Millis,
    ) -> Result<MeterAnswer, Error> {
        // An older checkpoint has been restored, which lacks what has been read since.
        if std::mem::replace(&mut self.booked_until, booked_until) > booked_until {
            self.empty_until = booked_until;
        }
        let asked_from = booked_until.min(self.shared_from(now)) - self.meter.lookback();
        self.refused.retain(|it| it.time.end > asked_from);
        match self.read_next(namespaces, now).await {
            Ok(answer) => {
                self.failing_since = None;
                Ok(MeterAnswer {
                    answering_since: *self.answering_since.get_or_insert(now),
                    ..answer
                })
            }
            Err(error) => {
                let since = self.failing_since.unwrap_or(now);
                (self.failing_since, self.answering_since) =
                    (error.may_depend_on_time().then_some(since), None);
                Err(error)
            }
        }
    }

    async fn read_next(
        &mut self,
        namespaces: &[String],
        now: Millis,
    ) -> Result<MeterAnswer, Error> {
        let chunk = CHUNK.max(self.timepoint);
        let mut from = self.empty_until.max(self.booked_until);
        loop {
            let to = now.min(from + chunk + self.settle);
            // First, so that the answer holds at least what the probe saw.
            let probed = self.instant(self.probe.as_deref().filter(|_| to == now), now).await?;
            let (answer, details) = self.ask(namespaces, from, to, now).await?;
            let has_samples = |answer| has_samples_after(answer, namespaces, from);
            let is_silent = !details.answers().chain([&*answer]).any(has_samples);
            if is_silent && to < now {
                // A gap is skipped, because the rise across it cannot be spread without its far side.
                from += chunk;
                continue;
            }
            if std::mem::replace(&mut self.was_silent, is_silent) && !is_silent {
                // Samples have come back, and maybe not yet all of them.
                self.answering_since = None;
                // A stalled remote write fills in what was skipped.
                if std::mem::replace(&mut from, self.booked_until) > self.booked_until {
                    continue;
                }
            }
            self.empty_until = from;
            let is_scraped = self.meter.resource.filter(|_| is_silent);
            let is_scraped = is_scraped.map(|resource| resource.is_scraped(self.settle));
            let all_series = || probed.series().iter().chain(answer.series());
            let newest = probed.series().iter().filter_map(|series| series.samples.first());
            return Ok(MeterAnswer {
                to,
                now,
                sampled_until: newest.map(|sample| (sample.value * 1000.0) as Millis).max(),
                is_exporters: all_series().any(|series| series.has_exporters_namespace),
                has_no_data: all_series().next().is_none() && self.has_no_data(now).await?,
                is_scraped: !self.instant(is_scraped.as_deref(), now).await?.series().is_empty(),
                refused: self.refused.clone(),
                details,
                answer,
                ..MeterAnswer::default()
            });
        }
    }

    async fn ask(
        &mut self,
        namespaces: &[String],
        from: Millis,
        to: Millis,
        now: Millis,
    ) -> Result<(Arc<Answer>, Details), Error> {
        let (lookback, shared_from) = (self.meter.lookback(), self.shared_from(now));
        // A fault that passes by itself must cost nothing, so it gets some time to.
        let has_lasted = self.failing_since.is_some_and(|since| since + self.settle <= now);
        let is_in_pieces = has_lasted || !self.refused.is_empty();
        let is_shared = from >= shared_from && !is_in_pieces;
        let (meter, from) = if is_shared {
            (self.meter.clone(), shared_from - lookback)
        } else {
            let narrowed = self.meter.clone().narrowed_to(namespaces);
            (narrowed.unwrap_or_else(|_| self.meter.clone()), from - lookback)
        };
        if is_in_pieces {
            let pieces =
                Pieces { client: &self.client, meter: &meter, timepoint: self.timepoint, now };
            let answer = pieces.read(from..to, &mut self.refused).await?;
            let details = self.details(namespaces, from..to, is_shared).await;
            return Ok((Arc::new(answer), details.unwrap_or_default()));
        }
        let query = meter.query(from, to, self.timepoint);
        let labels = meter.label_names();
        let details = self.details(namespaces, from..to, is_shared);
        try_join!(self.client.query_with(query, labels.as_ref()), details)
    }

    async fn details(
        &self,
        members: &[String],
        window: Range<Millis>,
        is_shared: bool,
    ) -> Result<Details, Error> {
        let Some(resource) = self.meter.resource else { return Ok(Details::default()) };
        let reader = DetailReader { client: &self.client, resource, window, members, is_shared };
        reader.read(&self.past).await
    }

    fn shared_from(&self, now: Millis) -> Millis {
        now - (3 * self.timepoint).clamp(MIN_SHARED_SPAN, MAX_SHARED_SPAN)
    }

    /// An empty answer is idleness only if Prometheus has other series. cAdvisor's meters can tell
    /// by the pods that run.
    async fn has_no_data(&self, now: Millis) -> Result<bool, Error> {
        let has_selector = self.meter.kind != MeterKind::Gauge || self.probe.is_some();
        Ok(has_selector
            && !self.meter.from_cadvisor
            && self.instant(Some(ANY_DATA), now).await?.series().is_empty())
    }

    async fn instant(&self, expression: Option<&str>, at: Millis) -> Result<Arc<Answer>, Error> {
        let Some(expression) = expression.map(str::to_owned) else { return Ok(Arc::default()) };
        self.client.query(Query::Instant { expression, at }).await
    }
}

fn has_samples_after(answer: &Answer, namespaces: &[String], time: Millis) -> bool {
    namespaces.iter().any(|name| {
        let is_pattern = name.contains('*');
        let all_series = if is_pattern { answer.series() } else { answer.in_namespace(name) };
        all_series.iter().any(|series| {
            series.samples.last().is_some_and(|last| last.time > time)
                && matches_any(std::slice::from_ref(name), &series.namespace)
        })
    })
}
