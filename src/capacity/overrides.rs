//! Carries out what an operator of the platform asked for: a lift, forgiveness, or enforcement.

use std::collections::BTreeSet;

use kube::ResourceExt;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Checkpoint,
    events::{Note, cu_hours},
};
use crate::{
    api::{
        Capacity,
        capacity::{ForgiveRequest, Override},
    },
    cluster::Severity,
    engine::{Amount, Lift, Policy, amount_of},
};

/// A request with an older id than these would be carried out again.
const REMEMBER_FORGIVEN: usize = 200;

/// Returns whether the checkpoint changed. `notes` become Events once it is saved.
pub(super) fn apply(
    checkpoint: &mut Checkpoint,
    capacity: &Capacity,
    policy: &Policy,
    notes: &mut Vec<Note>,
) -> bool {
    let mode_changed = checkpoint.overrides.was_auditing != policy.audit;
    if std::mem::replace(&mut checkpoint.overrides.was_auditing, policy.audit) && mode_changed {
        let cleared = checkpoint.account.forgive(checkpoint.account.carry());
        let text = format!("Now enforcing: cleared {} of carry", cu_hours(cleared));
        notes.push(Note { severity: Severity::Normal, reason: "CarryCleared", text });
    }

    let mut present = BTreeSet::new();
    for (key, value) in capacity.annotations() {
        let Some(parsed) = Override::parse(key, value) else { continue };
        let hash = xxh3_64(format!("{key}={value}").as_bytes());
        present.insert(hash);
        if checkpoint.overrides.announced.contains(&hash) {
            continue;
        }
        notes.extend(match parsed {
            Ok(Override::Forgive(request)) => forgive(checkpoint, request),
            Ok(Override::Lift { namespace, request }) => {
                let place = namespace.map_or("everywhere".into(), |name| format!("in {name}"));
                let text = format!(
                    "Throttling is lifted {place} until {}: {}",
                    request.until, request.reason
                );
                Some(Note { severity: Severity::Normal, reason: "Lifted", text })
            }
            Err(error) => {
                let text = format!("The annotation {key} is ignored: {error}");
                Some(Note { severity: Severity::Warning, reason: "InvalidOverride", text })
            }
        });
    }
    let overrides_changed = checkpoint.overrides.announced != present;
    checkpoint.overrides.announced = present;
    mode_changed || overrides_changed
}

fn forgive(checkpoint: &mut Checkpoint, request: ForgiveRequest) -> Option<Note> {
    let forgiven = &mut checkpoint.overrides.forgiven;
    if forgiven.contains(&request.id) {
        return None;
    }
    if forgiven.len() >= REMEMBER_FORGIVEN {
        forgiven.pop_front();
    }
    forgiven.push_back(request.id);
    let asked = request.cu_hours.map_or(Amount::MAX, |hours| amount_of(hours * 3600.0));
    let text =
        format!("Forgave {}: {}", cu_hours(checkpoint.account.forgive(asked)), request.reason);
    Some(Note { severity: Severity::Normal, reason: "Forgiven", text })
}

pub(super) fn lifts(capacity: &Capacity) -> impl Iterator<Item = Lift> {
    capacity.annotations().iter().filter_map(|(key, value)| match Override::parse(key, value)? {
        Ok(Override::Lift { namespace, request }) => Some(Lift { namespace, until: request.until }),
        _ => None,
    })
}
