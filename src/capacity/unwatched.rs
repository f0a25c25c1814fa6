//! Makes up for the times in which the leader was not watching pods.

use std::{sync::Arc, time::Duration};

use super::{Checkpoint, events::Note};
use crate::{
    api::{Capacity, capacity::Meter},
    cluster::{Bookmark, ClusterView, Severity, SideTask},
    engine::{Millis, timestamp},
    metering::reserved::{Recorded, Unwatched, UnwatchedTime, unwatched_time},
    prometheus::{Client, within},
};

/// The meters of reservations must work without Prometheus, so they wait no longer for it.
pub(super) const ANSWER_WITHIN: Millis = 20_000;
/// A checkpoint needs one for each save between a timepoint and its booking.
const MAX_BOOKMARKS: usize = 16;

/// Asks kube-state-metrics about the next part of such a time, if there is any left to book.
pub(super) fn read(
    client: &Arc<Client>,
    capacity: &Capacity,
    checkpoint: &Checkpoint,
    view: &ClusterView,
    namespaces: &Arc<[String]>,
) -> Option<SideTask<Unwatched>> {
    let Checkpoint { metering, account, .. } = checkpoint;
    let meters = capacity.spec.meters.iter().filter(|meter| meter.is_of_reservations());
    let booked = meters.clone().map(|it| metering.booked_until(&it.name, account.closed_until()));
    let time = unwatched_time(metering, Some(super::facts::watched(view)), booked.min()?);
    if time.is_empty() {
        return None;
    }
    let (client, namespaces) = (client.clone(), namespaces.clone());
    let (meters, timepoint) = (Vec::from_iter(meters.cloned()), capacity.spec.timepoint.millis());
    Some(SideTask::start(async move {
        let read = Recorded::read(&client, &meters, &namespaces, time.clone(), timepoint);
        match within(Duration::from_millis(ANSWER_WITHIN.unsigned_abs()), read).await {
            Ok(recorded) => recorded.into(),
            Err(error) => Unwatched { asked: time, recorded: Err(error) },
        }
    }))
}

pub(super) fn note(UnwatchedTime { time, missed_because }: &UnwatchedTime) -> Note {
    let [from, to] = [time.start, time.end].map(timestamp);
    let pods = format!("Pods that were deleted between {from:.0} and {to:.0} went unseen");
    match missed_because {
        None => Note {
            severity: Severity::Normal,
            reason: "ReservationsRecovered",
            text: format!("{pods}. What they reserved is read from kube-state-metrics"),
        },
        Some(cause) => Note {
            severity: Severity::Warning,
            reason: "ReservationsMissed",
            text: format!("{pods}. What they reserved may not be charged: {cause}"),
        },
    }
}

/// The bookmarks from which a new replica can learn of every deleted pod that is not booked yet.
pub(super) fn bookmarks(
    checkpoint: &Checkpoint,
    capacity: &Capacity,
    view: &ClusterView,
    now: Millis,
) -> Vec<Bookmark> {
    if !capacity.spec.meters.iter().any(Meter::is_of_reservations) {
        return Vec::new();
    }
    let all = checkpoint.bookmarks.iter().chain(&view.bookmark);
    let mut kept: Vec<Bookmark> = all.filter(|it| it.time <= now).cloned().collect();
    kept.sort_unstable();
    kept.dedup();
    let booked_until = checkpoint.metering.all_booked_until(checkpoint.account.closed_until());
    kept.drain(..kept.partition_point(|it| it.time <= booked_until).saturating_sub(1));
    if kept.len() > MAX_BOOKMARKS {
        kept.remove(1);
    }
    kept
}
