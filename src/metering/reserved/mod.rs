//! The meters of what pods reserve. They book what the watch has seen, and fall back on
//! kube-state-metrics for the times that it has not.

mod holding;
mod prices;
mod recorded;
mod source;

use std::{collections::BTreeSet, ops::Range, rc::Rc};

use self::{
    holding::Holding,
    source::{Charge, Reserved},
};
pub use self::{
    holding::Watched,
    recorded::{Recorded, Unwatched},
    source::UnwatchedTime,
};
use super::{Gap, Meter, Metering, PodFacts, Reading};
use crate::{api::capacity, engine::Millis};

/// How many accelerators a condition names.
const MAX_NAMED: usize = 5;

/// The specs of those of `meters` that charge reservations.
fn specs(meters: &[Meter]) -> Vec<capacity::Meter> {
    meters.iter().filter_map(|meter| meter.reservation.as_deref().cloned()).collect()
}

/// A source for each meter of reservations, in their order. They are made together, because what one
/// of them charges, the later ones do not.
pub(super) fn sources<'a>(
    meters: &'a [Meter],
    reading: &'a Reading,
    metering: &Metering,
    pods: &dyn PodFacts,
) -> Vec<Reserved<'a>> {
    let (specs, watched) = (specs(meters), pods.watched());
    // Every meter waits for it, or a later one would charge what an earlier one is going to.
    let unlisted = specs.iter().find_map(|spec| watched?.lacks(spec));
    let own = meters.iter().filter(|meter| !meter.asks_prometheus());
    let mut sources: Vec<Reserved> = own
        .map(|meter| {
            let from = metering.booked_until(&meter.name, reading.closed_until);
            Reserved::new(
                meter,
                reading,
                watched,
                unwatched_time(metering, watched, from),
                unlisted,
            )
        })
        .collect();
    let booked_until = metering.all_booked_until(reading.closed_until);
    let recorded = reading.unwatched.as_ref().and_then(|it| it.recorded.as_ref().ok());
    let mut uncounted = BTreeSet::new();
    for (name, membership) in metering.members.iter().filter(|_| !specs.is_empty()) {
        let namespace: Rc<str> = name.as_str().into();
        let chargeable =
            membership.joined.max(booked_until)..membership.left.unwrap_or(Millis::MAX);
        let mut hold = |holding: Holding| {
            let during = overlap(&holding.during, &chargeable);
            if during.is_empty() {
                return;
            }
            let Some((index, units)) = prices::first_match(&specs, &holding) else {
                return uncounted
                    .extend(prices::accelerator(&specs, holding.item).map(String::from));
            };
            let smoothing =
                specs[index].smooth_as.unwrap_or_else(|| pods.smoothing(name, holding.pod));
            let (namespace, pod) = (namespace.clone(), holding.pod.into());
            sources[index].charges.push(Charge { namespace, pod, smoothing, units, during });
        };
        if let Some(watched) = watched {
            watched.each_holding(name, &mut hold);
        }
        if let Some(recorded) = recorded {
            recorded.each_holding(name, |pod| watched?.first_bound(name, pod), &mut hold);
        }
    }
    let first_of_devices = specs.iter().position(capacity::Meter::is_of_devices);
    if let Some(index) = first_of_devices.filter(|_| unlisted.is_none() && !uncounted.is_empty()) {
        let names = Vec::from_iter(uncounted.into_iter().take(MAX_NAMED));
        sources[index].gap = Some(Gap::AcceleratorNotMetered(names.join(", ")));
    }
    sources
}

/// The time after `booked_until` for which deleted pods may be unknown. It is usually empty.
pub fn unwatched_time(
    metering: &Metering,
    watched: Option<Watched>,
    booked_until: Millis,
) -> Range<Millis> {
    let first_joined = metering.members.values().map(|member| member.joined).min();
    let start = first_joined.unwrap_or(Millis::MAX).max(booked_until);
    let Some(watched) = watched else { return start..Millis::MAX };
    let overflows =
        metering.members.keys().filter_map(|it| watched.inventory.get(it).overflowed_until);
    start..overflows.chain(watched.deletions_seen_since).max().unwrap_or(start)
}

fn overlap(one: &Range<Millis>, other: &Range<Millis>) -> Range<Millis> {
    one.start.max(other.start)..one.end.min(other.end)
}
