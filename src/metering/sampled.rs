//! A meter that is read from Prometheus, as a source: when a timepoint is complete, and what is
//! wrong with the answer.

use std::ops::Range;

use super::{
    Gap, MeterAnomalies, SeriesUsage,
    meter::MeterKind,
    progress::MeterState,
    reading::MeterAnswer,
    source::{Readiness, Source},
    tracks::Tracks,
};
use crate::{
    engine::Millis,
    prometheus::{Error, Series},
};

/// How long a skipped stretch keeps `FullyMetered` false.
const SHOW_SKIPPED_FOR: Millis = 3_600_000;

impl Source for Tracks<'_> {
    fn readiness(&self, timepoint: &Range<Millis>) -> Readiness {
        if !self.is_behind() && (self.queried.has_no_data || self.lacks_series(timepoint.start)) {
            Readiness::Failing
        } else if self.is_complete(timepoint) {
            Readiness::Complete
        } else {
            Readiness::Waiting
        }
    }

    fn take(
        &mut self,
        timepoint: &Range<Millis>,
        recent: Millis,
        charge: &mut dyn FnMut(SeriesUsage),
    ) {
        self.charge(recent, timepoint.start, timepoint.end, charge);
    }

    fn fault(&self, booked_until: Millis) -> Option<Error> {
        let MeterAnswer { now, answering_since, has_no_data, ref answer, .. } = *self.queried;
        let is_overdue = booked_until.max(answering_since) + self.reading.settle <= now;
        let is_silent = !self.is_behind() && self.lacks_series(booked_until);
        if has_no_data {
            Some(Error::NoData)
        } else if is_silent && (is_overdue || self.tracks.is_empty()) {
            Some(Error::NoSeries)
        } else {
            let is_unnamed = !answer.in_namespace("").is_empty();
            is_unnamed.then(|| Error::MissingNamespace(self.meter.namespace_label().into()))
        }
    }

    fn is_behind(&self) -> bool {
        self.queried.to < self.queried.now
    }

    fn finish(&mut self, state: &mut MeterState, booked: &Range<Millis>) -> MeterAnomalies {
        let is_booked = |time: &Millis| booked.start < *time && *time <= booked.end;
        let mut anomalies = MeterAnomalies {
            dropped_samples: self.dropped.iter().filter(|time| is_booked(time)).count(),
            gaps: self.gaps_in_labels(),
            ..self.by_request.anomalies()
        };
        self.save(state, booked.end);
        anomalies.gaps.extend(state.unmeasured.coverage.excess().map(Gap::from));
        let skipped = self.queried.refused.iter().filter(|it| is_booked(&it.time.end));
        anomalies.skipped = skipped.cloned().collect();
        let now = self.queried.now;
        state.skipped_at = if anomalies.skipped.is_empty() { state.skipped_at } else { Some(now) };
        state.skipped_at.take_if(|time| *time + SHOW_SKIPPED_FOR < now);
        anomalies.gaps.extend(state.skipped_at.map(|_| Gap::StretchSkipped));
        anomalies
    }
}

impl Tracks<'_> {
    fn is_complete(&self, &Range { start, end }: &Range<Millis>) -> bool {
        let MeterAnswer { to, now, answering_since, sampled_until, .. } = *self.queried;
        let settle = self.reading.settle;
        if self.is_behind() {
            // A chunk of the past. After its last sample may come a gap, which is read on its own.
            return end + settle <= to && start < self.newest_sample;
        }
        let is_waiting = if self.meter.kind == MeterKind::Gauge {
            sampled_until.is_some_and(|time| time < end)
        } else {
            let behind = &self.awaited[..self.awaited.partition_point(|time| *time < end)];
            behind.last().is_some_and(|time| end <= time + settle)
        };
        end <= self.meter.last_value_by(to, self.reading.timepoint)
            && (!is_waiting || end.max(answering_since) + settle <= now)
    }

    /// No samples after `start`, though a container has run for long enough to have some.
    fn lacks_series(&self, start: Millis) -> bool {
        let should_have = |started: Millis| started + self.reading.settle <= self.queried.now;
        !self.queried.is_scraped
            && self.newest_sample <= start
            && self.running_since.is_some_and(should_have)
    }

    fn gaps_in_labels(&self) -> Vec<Gap> {
        let MeterAnswer { answer, is_exporters, .. } = self.queried;
        let given = self.meter.given_labels.clone().unwrap_or_default();
        let not_found = |field, label: Option<String>, value: fn(&Series) -> &str| {
            let is_found = answer.series().iter().any(|series| !value(series).is_empty());
            label.filter(|_| !is_found).map(|label| Gap::LabelNotFound { field, label })
        };
        let is_charged =
            |namespace: &str| self.tracks.iter().any(|it| *it.series.namespace == *namespace);
        let twice = answer.scraped_twice.iter().find(|twice| is_charged(&twice.namespace));
        let gaps = [
            (*is_exporters && self.meter.may_charge_exporter()).then_some(Gap::ChargesExporter),
            not_found("namespace", given.namespace, |series| &series.namespace),
            not_found("pod", given.pod, |series| &series.pod),
            not_found("user", given.user, |series| &series.user),
            twice.cloned().map(Gap::ScrapedTwice),
        ];
        gaps.into_iter().flatten().collect()
    }
}
