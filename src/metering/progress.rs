//! How far each series has been charged: the part of metering that a checkpoint stores.

use std::collections::BTreeMap;

use super::{Meter, counter::Cursor};
use crate::engine::Millis;

/// How long a namespace that has left may still have samples on their way.
const LAST_SAMPLES_WITHIN: Millis = 300_000;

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
    pub cursors: BTreeMap<u64, Cursor>,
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
        let mut changed = false;
        self.members.retain(|name, membership| {
            if membership.left.is_none() && !members.contains_key(name) {
                (membership.left, changed) = (moved_at(name).or(Some(now)), true);
            }
            membership.left.is_none_or(|left| closed_until < left + LAST_SAMPLES_WITHIN)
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

    pub(super) fn set_meters(&mut self, meters: &[Meter], closed_until: Millis) {
        self.meters.retain(|name, state| {
            meters.iter().any(|meter| meter.name == *name && meter.expression == state.expression)
        });
        for meter in meters {
            self.meters.entry(meter.name.clone()).or_insert_with(|| MeterState {
                expression: meter.expression.clone(),
                since: closed_until,
                cursors: BTreeMap::new(),
            });
        }
    }
}
