//! The Events about a Capacity.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;

use super::Checkpoint;
use crate::{
    api::Capacity,
    cluster::{Events, Severity, status},
    engine::{Amount, cu_seconds, timestamp},
};

/// An Event that is ready to publish.
pub(super) struct Note {
    pub severity: Severity,
    pub reason: &'static str,
    pub text: String,
}

impl Note {
    pub fn publish(&self, events: &Events, capacity: ObjectReference) {
        tracing::info!(reason = self.reason, "{}", self.text);
        events.publish(capacity, self.severity, self.reason, &self.text);
    }
}

pub(super) fn cu_hours(amount: Amount) -> String {
    format!("{:.3} CU-hours", cu_seconds(amount) / 3600.0)
}

pub(super) fn resumed(checkpoint: &Checkpoint) -> Note {
    let text = format!(
        "Going on with the ledger of an earlier Capacity of this name, which still owes {}; \
         `overdraft forgive --all` clears that",
        cu_hours(checkpoint.account.outstanding())
    );
    Note { severity: Severity::Normal, reason: "LedgerResumed", text }
}

pub(super) fn rewound(checkpoint: &Checkpoint) -> Note {
    let text = format!(
        "The ledger was closed until {}, which is still to come. It goes on from now, with its debt",
        timestamp(checkpoint.account.closed_until())
    );
    Note { severity: Severity::Warning, reason: "LedgerRewound", text }
}

/// Tells what has changed between two statuses.
pub(super) fn announce(events: &Events, old: &Capacity, new: &Capacity) {
    let regarding = new.object_ref(&());
    let [old, new] = [old, new].map(|capacity| capacity.status.clone().unwrap_or_default());
    let publish = |is_worse: bool, reason, text| {
        let severity = if is_worse { Severity::Warning } else { Severity::Normal };
        Note { severity, reason, text }.publish(events, regarding.clone());
    };
    if new.stage != old.stage {
        publish(
            new.stage > old.stage,
            "StageChanged",
            format!("The stage went from {} to {}", old.stage, new.stage),
        );
    }
    if let Some((from, to)) =
        old.effective_sku.zip(new.effective_sku).filter(|(from, to)| from != to)
    {
        publish(false, "Resized", format!("The SKU went from {from} to {to}"));
    }
    let [before, after] = [old.throttle, new.throttle].map(Option::unwrap_or_default);
    if after.surge_protection_until.is_some() && before.surge_protection_until.is_none() {
        publish(true, "SurgeProtection", "Surge protection refuses new background work".into());
    }
    let was_blocked: BTreeSet<&str> =
        before.blocked.iter().map(|block| &*block.namespace).collect();
    for block in
        after.blocked.iter().filter(|block| !was_blocked.contains(&*block.namespace)).take(10)
    {
        publish(
            true,
            "WorkspaceLimit",
            format!("{} is blocked until {}", block.namespace, block.until),
        );
    }
    let watched = [
        ("Ready", true),
        ("MetricsAvailable", true),
        ("FullyMetered", true),
        ("Recorded", true),
        ("Enforcing", true),
        ("Undersized", false),
        ("NamespaceConflict", false),
    ];
    status::announce(events, &regarding, &old.conditions, &new.conditions, &watched);
}
