//! The checkpoint as it is stored. These types are the format: give a new field
//! `#[serde(default)]`, and never rename a field or change its meaning.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::format1;
use crate::{
    capacity::Totals,
    cluster::{Bookmark, Record, records::Packed},
    engine::{Amount, Millis},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredCheckpoint {
    /// Of the Capacity that the checkpoint was last saved for.
    pub uid: String,
    // What enforcement needs. Its size has a bound, whatever the Capacity meters.
    pub ledger: Ledger,
    #[serde(default, skip_serializing_if = "is_default")]
    pub autoscale: Autoscale,
    pub trend: Trend,
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Overrides,
    /// By namespace, for the 5,000 latest runs: the hash of each, and when it was last seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: BTreeMap<String, Packed<(u64, Millis)>>,
    /// At most 16.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bookmarks: Vec<Bookmark>,
    // What grows with namespaces and series. `TRIMS` says what is given up when it does not fit.
    pub totals: Totals,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unarchived: Vec<Totals>,
    pub members: BTreeMap<String, Member>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspaces: BTreeMap<String, Workspace>,
    pub meters: BTreeMap<String, Meter>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Format 1 did not store it.
    pub timepoint: Option<Millis>,
    pub closed_until: Millis,
    pub lag: Millis,
    pub total_usage: Amount,
    pub carry: Amount,
    /// `steps[i]` is how far smoothed usage falls after `i + 1` timepoints.
    pub steps: Packed<Amount>,
    pub windows: [usize; 3],
    #[serde(default, skip_serializing_if = "is_default")]
    pub surging: bool,
    /// The last timepoint's smoothed usage, and what its SKU provided.
    pub utilization: (Amount, Amount),
    /// Present while a meter is behind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused: Option<Unused>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_estimates: Option<WithoutEstimates>,
}

/// The ledger as it would be without the recent charges by request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WithoutEstimates {
    pub last_estimate: Millis,
    pub carry: Amount,
    /// How much lower each step is than the ledger's own, which is mostly nothing.
    pub steps_lower_by: Packed<Amount>,
}

/// What the SKU provided in vain, in stretches that follow each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unused {
    pub since: Millis,
    /// The end of each, and the amount.
    pub stretches: Packed<(Millis, Amount)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Autoscale {
    /// In CU.
    pub raised_to: Option<u32>,
    pub resized_at: Millis,
    pub day: Day,
    pub limit_reached: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    pub timepoints: usize,
    pub excess: Amount,
    pub periods_over: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub was_auditing: bool,
    /// The ids of the latest requests to forgive, oldest first.
    pub forgiven: VecDeque<String>,
    /// Hashes of the override annotations that have had their Event.
    pub announced: BTreeSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Day {
    /// Since the epoch.
    pub newest_hour: i64,
    /// By the hour of the day, in UTC. Empty if all are zero.
    pub hours: Packed<Amount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub joined: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub left: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub day: Day,
    #[serde(default, skip_serializing_if = "is_default")]
    pub block: Option<Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub until: Millis,
    /// The hour in which the block began, and the usage of that hour until then.
    pub hour: i64,
    pub used_in_hour: Amount,
}

/// The lists are columns, with one entry for each series: the point up to which it is charged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub expression: String,
    pub since: Millis,
    /// How far it is booked, if not as far as the ledger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub behind: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped_at: Option<Millis>,
    /// Hashes, in big-endian order. As varints they would be longer.
    pub series: Packed<[u8; 8]>,
    pub times: Packed<Millis>,
    pub values: Packed<f64>,
    pub ended: Packed<bool>,
    /// The time of containers that had no samples, for as long as samples could correct it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmeasured: Vec<UnmeasuredRun>,
    /// For each five minutes of the last hour: its start, all container time, and the parts of that
    /// which were free because containers were short-lived, and because they were not scraped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub container_time: Packed<[Millis; 4]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnmeasuredRun {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub started: Millis,
    pub finished: Option<Millis>,
    pub stretches: Vec<Stretch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Since its run started, which compresses better than a time does.
    pub from: Millis,
    /// Since its run started. `None` if it lasts until the run finished.
    pub until: Option<Millis>,
    /// `None` if the container has no request.
    pub per_second: Option<Amount>,
    pub interactive: bool,
    pub charged: bool,
    pub short_lived: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Record for StoredCheckpoint {
    const KIND: &str = "checkpoint";
    type Format1 = format1::Checkpoint;

    fn migrate(old: format1::Checkpoint, capacity_uid: &str) -> Self {
        old.migrate(capacity_uid)
    }
}
