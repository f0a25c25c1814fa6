//! Books a reading, for as many timepoints as it is complete for.
//!
//! Meters are independent. One that fails falls behind the ledger, and catches up when it returns.

use super::{
    Basis, Meter, MeterAnomalies, MeterError, MeterReading, Metering, PodFacts, Reading,
    SeriesUsage, reserved,
    source::{Readiness, Source},
    tracks::Tracks,
};
use crate::engine::{Account, Amount, Closed, Millis, Policy, Smoothing};

pub struct Batch<'a> {
    reading: &'a Reading,
    bookings: Vec<Booking<'a>>,
    metering: &'a mut Metering,
}

/// One meter, during a batch.
struct Booking<'a> {
    name: &'a str,
    source: Box<dyn Source + 'a>,
    /// How far it was booked when the batch began, and is now.
    from: Millis,
    until: Millis,
    late: Amount,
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
        metering.adopt_vanished(reading, pods);
        let mut reserved = reserved::sources(meters, reading, metering, pods).into_iter();
        let mut bookings = Vec::new();
        for (meter, read) in meters.iter().zip(&reading.meters) {
            let Some(state) = metering.meters.get_mut(&meter.name) else { continue };
            let from = state.behind.unwrap_or(reading.closed_until);
            let source: Box<dyn Source> = match read {
                MeterReading::NotAsked => match reserved.next() {
                    Some(source) => Box::new(source),
                    None => continue,
                },
                MeterReading::Failed(error) => Box::new(error),
                MeterReading::Answered(queried) => {
                    let mut tracks = Tracks::new(meter, queried, from, reading);
                    for (namespace, membership) in &metering.members {
                        tracks.add_namespace(namespace, *membership, state, reading, pods);
                    }
                    tracks.review(state, from);
                    Box::new(tracks)
                }
            };
            bookings.push(Booking { name: &meter.name, source, from, until: from, late: 0 });
        }
        Self { reading, bookings, metering }
    }

    /// Books what meters have missed of the closed timepoints, and returns how many that were.
    pub fn catch_up(
        &mut self,
        account: &mut Account,
        policy: &Policy,
        mut record: impl FnMut(SeriesUsage),
    ) -> usize {
        let mut timepoints = 0;
        for booking in &mut self.bookings {
            while booking.until < account.closed_until()
                && booking.readiness(policy) == Readiness::Complete
            {
                let end = booking.until + policy.timepoint;
                // Each is by smoothing: interactive, and background.
                let (mut measured, mut estimated) = ([0; 2], [0; 2]);
                booking.take(policy, |usage| {
                    let owed = usage.amount - usage.late;
                    if let Basis::Refund { from, until, confirmed } = usage.basis {
                        account.refund(usage.namespace, -owed, confirmed, from..until);
                    } else {
                        let sums = if usage.basis == Basis::Request {
                            &mut estimated
                        } else {
                            &mut measured
                        };
                        sums[usize::from(usage.smoothing == Smoothing::Background)] += owed;
                        account.charge_late(usage.namespace, owed, end);
                    }
                    account.count_without_debt(usage.late);
                    record(usage);
                });
                account.owe_late(policy, measured[0], measured[1], end);
                account.owe_late_estimate(policy, estimated[0], estimated[1], end);
                timepoints += 1;
            }
        }
        self.expect_late_usage(account, account.closed_until());
        timepoints
    }

    /// Charges and closes the account's open timepoint, unless a meter is still waited for.
    pub fn close_next(
        &mut self,
        account: &mut Account,
        policy: &Policy,
        mut record: impl FnMut(SeriesUsage),
    ) -> Option<Closed> {
        let (start, end) = (account.closed_until(), account.closed_until() + policy.timepoint);
        let current = self.bookings.iter_mut().filter(|booking| booking.until == start);
        let current: Vec<_> = current.map(|booking| (booking.readiness(policy), booking)).collect();
        let any = |wanted| current.iter().any(|(readiness, _)| *readiness == wanted);
        let is_patient = self.reading.now < end + self.reading.settle;
        if !any(Readiness::Complete)
            || any(Readiness::Waiting)
            || (any(Readiness::Failing) && is_patient)
        {
            return None;
        }
        for (_, booking) in current.into_iter().filter(|(it, _)| *it == Readiness::Complete) {
            booking.take(policy, |usage| {
                let (SeriesUsage { namespace, smoothing, .. }, owed) =
                    (usage, usage.amount - usage.late);
                match usage.basis {
                    Basis::Measured => account.charge(namespace, smoothing, owed),
                    Basis::Request => account.charge_estimate(namespace, smoothing, owed),
                    Basis::Refund { from, until, confirmed } => {
                        account.refund(namespace, -owed, confirmed, from..until);
                    }
                }
                account.count_without_debt(usage.late);
                record(usage);
            });
        }
        self.expect_late_usage(account, end);
        Some(account.close(policy))
    }

    fn expect_late_usage(&self, account: &mut Account, closed_until: Millis) {
        account.expect_late_usage(self.bookings.iter().any(|it| it.until < closed_until));
    }

    /// What is wrong with each meter, once all that can be booked has been.
    pub fn faults(&self) -> Vec<MeterError> {
        let fault = |Booking { name, source, until, .. }: &Booking| {
            Some(MeterError { meter: (*name).to_owned(), error: source.fault(*until)? })
        };
        self.bookings.iter().filter_map(fault).collect()
    }

    /// Whether a meter has moved on, and has more of the past to read at once.
    pub fn is_behind(&self) -> bool {
        self.bookings.iter().any(|it| it.until > it.from && it.source.is_behind())
    }

    /// Stores how far each meter has got, and returns its anomalies in the time that it booked.
    pub fn finish(self, closed_until: Millis) -> Vec<(&'a str, MeterAnomalies)> {
        let finish = |Booking { name, mut source, from, until, late }: Booking<'a>| {
            let state = self.metering.meters.get_mut(name)?;
            state.behind = (until < closed_until).then_some(until);
            Some((name, MeterAnomalies { late, ..source.finish(state, &(from..until)) }))
        };
        self.bookings.into_iter().filter_map(finish).collect()
    }
}

impl Booking<'_> {
    fn readiness(&self, policy: &Policy) -> Readiness {
        self.source.readiness(&(self.until..self.until + policy.timepoint))
    }

    /// Takes the usage of the meter's next timepoint.
    fn take(&mut self, policy: &Policy, mut charge: impl FnMut(SeriesUsage)) {
        let timepoint = self.until..self.until + policy.timepoint;
        // Usage from before `recent` is billed, but makes no debt: the timepoints that would have paid
        // for it have closed idle. Half of the shortest window cannot throttle a tenant within its SKU.
        let recent = timepoint.start - policy.windows[0] as Millis * policy.timepoint / 2;
        self.source.take(&timepoint, recent, &mut |usage| {
            self.late += match usage.basis {
                Basis::Refund { confirmed, .. } => -confirmed,
                _ => usage.late,
            };
            charge(usage);
        });
        self.until = timepoint.end;
    }
}
