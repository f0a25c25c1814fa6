//! How far each series has been charged: the part of metering that a checkpoint stores.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Meter, MeterReading, Past, PodFacts, Reading, Unmeasured, counter::Cursor, reserved::Recorded,
};
use crate::engine::Millis;

/// How long a namespace that has left may still have samples on their way.
const LAST_SAMPLES_WITHIN: Millis = 300_000;
/// How long a namespace that has left is remembered for a meter that is behind.
const WAIT_FOR_METER: Millis = 86_400_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metering {
    pub(crate) members: BTreeMap<String, Membership>,
    pub(crate) meters: BTreeMap<String, MeterState>,
}

/// When a namespace's usage is this Capacity's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Membership {
    pub joined: Millis,
    pub left: Option<Millis>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MeterState {
    pub(crate) expression: String,
    /// Nothing before this is charged: a meter that was just added or changed has no past.
    pub since: Millis,
    /// How far it is booked, if it has failed and the ledger has gone on without it.
    pub behind: Option<Millis>,
    /// When a stretch of its past was last skipped, if that was lately.
    pub skipped_at: Option<Millis>,
    pub cursors: BTreeMap<u64, Cursor>,
    pub unmeasured: Unmeasured,
}

impl Metering {
    /// Takes up the current members, each with its creation time, and says whether they changed.
    ///
    /// A namespace that moves is charged to one Capacity until `moved_at` and to the next from then.
    /// Any other is charged from when it is seen to join, or from its creation if that is still to
    /// be booked.
    pub fn set_members(
        &mut self,
        members: &BTreeMap<String, Millis>,
        moved_at: impl Fn(&str) -> Option<Millis>,
        closed_until: Millis,
        now: Millis,
    ) -> bool {
        let booked_until = self.all_booked_until(closed_until).max(closed_until - WAIT_FOR_METER);
        let mut changed = false;
        self.members.retain(|name, membership| {
            if membership.left.is_none() && !members.contains_key(name) {
                (membership.left, changed) = (moved_at(name).or(Some(now)), true);
            }
            membership.left.is_none_or(|left| booked_until < left + LAST_SAMPLES_WITHIN)
        });
        for (name, &created) in members {
            if self.members.get(name).is_none_or(|membership| membership.left.is_some()) {
                let seen = if created >= closed_until { created.min(now) } else { now };
                let joined = moved_at(name).unwrap_or(seen).max(closed_until);
                self.members.insert(name.clone(), Membership { joined, left: None });
                changed = true;
            }
        }
        changed
    }

    /// Whether anything has been metered since before `time`.
    pub fn began_before(&self, time: Millis) -> bool {
        self.meters.values().any(|meter| meter.since < time)
            || self.members.values().any(|member| member.joined < time)
    }

    /// How far the meter of this name is booked.
    pub fn booked_until(&self, meter: &str, closed_until: Millis) -> Millis {
        self.meters.get(meter).and_then(|state| state.behind).unwrap_or(closed_until)
    }

    pub fn all_booked_until(&self, closed_until: Millis) -> Millis {
        self.meters.values().filter_map(|state| state.behind).fold(closed_until, Millis::min)
    }

    /// What the meter of this name is to read again. Each `turn` has some of its unmeasured pods.
    pub fn past_to_read(&self, meter: &str, turn: usize) -> Past {
        self.meters.get(meter).map(|state| state.unmeasured.past(turn)).unwrap_or_default()
    }

    pub fn namespaces(&self) -> Vec<String> {
        self.members.keys().cloned().collect()
    }

    /// Goes on from `time`, after a clock that was ahead has closed timepoints that are still to come.
    pub fn rewind(&mut self, time: Millis) {
        self.members.retain(|_, member| member.left.is_none());
        self.members.values_mut().for_each(|member| member.joined = member.joined.min(time));
        for state in self.meters.values_mut() {
            state.since = state.since.min(time);
            state.behind.take_if(|behind| *behind >= time);
            state.cursors.retain(|_, cursor| cursor.time <= time);
            state.unmeasured.rewind(time);
        }
    }

    /// Takes up the namespaces that were made and deleted while no replica was watching.
    pub(super) fn adopt_vanished(&mut self, reading: &Reading, pods: &dyn PodFacts) {
        let (joined, left) = (self.all_booked_until(reading.closed_until), reading.watched_since);
        if joined >= left {
            return;
        }
        let mut seen = BTreeSet::new();
        for read in &reading.meters {
            let MeterReading::Answered(queried) = read else { continue };
            seen.extend(queried.answer.series().iter().map(|series| &*series.namespace));
        }
        let recorded = reading.unwatched.iter().flat_map(|it| &it.recorded);
        seen.extend(recorded.flat_map(Recorded::namespaces));
        seen.extend(pods.watched().into_iter().flat_map(|it| it.inventory.iter()).map(|it| it.0));
        for name in seen {
            if !self.members.contains_key(name) && pods.owns_vanished(name) {
                self.members.insert(name.to_owned(), Membership { joined, left: Some(left) });
            }
        }
    }

    pub(super) fn set_meters(&mut self, meters: &[Meter], closed_until: Millis) {
        self.meters.retain(|name, _| meters.iter().any(|meter| meter.name == *name));
        for meter in meters {
            let since = self.booked_until(&meter.name, closed_until);
            let known = self.meters.get(&meter.name);
            if known.is_none_or(|state| state.expression != meter.expression) {
                // A meter that is corrected catches up on the time in which it failed.
                let (expression, behind) =
                    (meter.expression.clone(), known.and_then(|it| it.behind));
                let state = MeterState { expression, since, behind, ..MeterState::default() };
                self.meters.insert(meter.name.clone(), state);
            }
        }
    }
}
