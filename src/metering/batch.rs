//! Turns a reading into closed timepoints, for as many as it is complete for.

use super::{
    Meter, MeterError, Metering, PodFacts, Reading,
    meter::{MeterKind, gauge_step},
    tracks::Tracks,
};
use crate::{
    engine::{Account, Amount, Closed, Millis, Policy, Smoothing},
    prometheus::Error,
};

/// What one series used in a timepoint.
#[derive(Clone, Copy, Debug)]
pub struct SeriesUsage<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub meter: &'a str,
    pub smoothing: Smoothing,
    pub amount: Amount,
    /// The part of `amount` that made no debt.
    pub late: Amount,
}

/// What one meter could not charge as usual, in the timepoints that a batch closed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MeterAnomalies {
    /// NaN, infinite, negative or impossible.
    pub dropped_samples: usize,
    /// Containers that ended before Prometheus had a sample of them, and how long they ran.
    pub unseen_containers: usize,
    pub unseen_time: Millis,
    /// Usage that came so late that it is billed, but makes no debt.
    pub late: Amount,
}

pub struct Batch<'a> {
    reading: &'a Reading,
    meters: Vec<(Tracks<'a>, MeterAnomalies)>,
    metering: &'a mut Metering,
}

impl<'a> Batch<'a> {
    /// `meters` are those that `reading` was read for.
    pub fn new(
        meters: &'a [Meter],
        reading: &'a Reading,
        metering: &'a mut Metering,
        pods: &dyn PodFacts,
    ) -> Self {
        metering.set_meters(meters, reading.closed_until);
        let mut prepared = Vec::new();
        for (meter, queried) in meters.iter().zip(&reading.answers) {
            let Some(state) = metering.meters.get_mut(&meter.name) else { continue };
            let mut tracks = Tracks::new(meter, queried);
            for (namespace, membership) in &metering.members {
                tracks.add_namespace(namespace, *membership, state, reading, pods);
            }
            tracks.review(state, reading.closed_until);
            prepared.push((tracks, MeterAnomalies::default()));
        }
        Self { reading, meters: prepared, metering }
    }

    /// Charges and closes the account's open timepoint, if every meter is complete for it.
    pub fn close_next(
        &mut self,
        account: &mut Account,
        policy: &Policy,
        mut record: impl FnMut(SeriesUsage<'a>),
    ) -> Option<Closed> {
        let start = account.closed_until();
        let end = start + policy.timepoint;
        if !self.meters.iter().all(|(tracks, _)| self.is_complete(tracks, start, end)) {
            return None;
        }
        // Usage from before `recent` is billed, but makes no debt: the timepoints that would have paid
        // for it have closed idle. Half of the shortest window cannot throttle a tenant within its SKU.
        let recent = start - policy.windows[0] as Millis * policy.timepoint / 2;
        for (tracks, anomalies) in &mut self.meters {
            let meter = tracks.meter;
            for track in &mut tracks.tracks {
                let (amount, late) = track.take(meter, recent, start, end);
                if amount + late > 0 {
                    let (namespace, pod) = (&*track.series.namespace, &*track.series.pod);
                    account.charge(namespace, track.smoothing, amount);
                    account.count_without_debt(late);
                    anomalies.late += late;
                    let (smoothing, amount) = (track.smoothing, amount + late);
                    record(SeriesUsage {
                        namespace,
                        pod,
                        meter: &meter.name,
                        smoothing,
                        amount,
                        late,
                    });
                }
            }
        }
        Some(account.close(policy))
    }

    fn is_complete(&self, tracks: &Tracks, start: Millis, end: Millis) -> bool {
        let Reading { now, settle, answering_since, timepoint, .. } = *self.reading;
        let to = tracks.queried.to;
        if to < now {
            // A chunk of the past. After its last sample may come a gap, which is read on its own.
            return end + settle <= to && start < tracks.newest_sample;
        }
        if self.lacks_series(tracks, start) {
            return false;
        }
        let (known_until, is_waiting) = if tracks.meter.kind == MeterKind::Gauge {
            (
                to - to % gauge_step(timepoint),
                tracks.queried.sampled_until.is_some_and(|time| time < end),
            )
        } else {
            let behind = &tracks.awaited[..tracks.awaited.partition_point(|time| *time < end)];
            (to, behind.last().is_some_and(|time| end <= time + settle))
        };
        end <= known_until && (!is_waiting || end.max(answering_since) + settle <= now)
    }

    /// No samples after `start`, though a container has run for long enough to have some.
    fn lacks_series(&self, tracks: &Tracks, start: Millis) -> bool {
        let should_have = |started: Millis| started + self.reading.settle <= self.reading.now;
        tracks.newest_sample <= start && tracks.running_since.is_some_and(should_have)
    }

    /// What is wrong with the answers, once the account has closed all that it can.
    pub fn fault(&self, closed_until: Millis) -> Option<MeterError> {
        let Reading { now, settle, answering_since, .. } = *self.reading;
        let is_overdue = closed_until.max(answering_since) + settle <= now;
        self.meters.iter().find_map(|(tracks, _)| {
            let is_silent = tracks.queried.to == now && self.lacks_series(tracks, closed_until);
            let error = if is_silent && (is_overdue || tracks.tracks.is_empty()) {
                Error::NoSeries
            } else if !tracks.queried.answer.in_namespace("").is_empty() {
                Error::MissingNamespace
            } else {
                return None;
            };
            Some(MeterError { meter: tracks.meter.name.clone(), error })
        })
    }

    /// Whether there is more of the past to read at once.
    pub fn is_behind(&self) -> bool {
        self.reading.answers.iter().any(|queried| queried.to < self.reading.now)
    }

    /// Stores the cursors, and returns each meter's anomalies in the timepoints that were closed.
    pub fn finish(self, closed_until: Millis) -> Vec<(&'a str, MeterAnomalies)> {
        let closed = self.reading.closed_until + 1..=closed_until;
        let finish = |(tracks, mut anomalies): (Tracks<'a>, MeterAnomalies)| {
            if let Some(state) = self.metering.meters.get_mut(&tracks.meter.name) {
                tracks.save_cursors(state);
            }
            anomalies.dropped_samples =
                tracks.dropped.iter().filter(|time| closed.contains(time)).count();
            for run in &tracks.unseen {
                if let Some(finished) = run.finished.filter(|time| closed.contains(time)) {
                    anomalies.unseen_containers += 1;
                    anomalies.unseen_time += finished - run.started;
                }
            }
            (tracks.meter.name.as_str(), anomalies)
        };
        self.meters.into_iter().map(finish).collect()
    }
}
