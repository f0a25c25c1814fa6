//! The checkpoint and the totals as 0.3.0 stored them. Postcard goes by position alone, so nothing
//! here may be added, removed or reordered. A name that starts with `_` is derived from the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Deserialize;

use super::{
    format2::{self, StoredCheckpoint},
    map_values,
};
use crate::{capacity, cluster::records::Packed};

#[derive(Deserialize)]
pub struct Checkpoint {
    closed_until: i64,
    /// The usage of the open timepoint, which is none whenever a checkpoint is saved.
    _open: (i128, i128),
    total_usage: i128,
    carry: i128,
    _next_smoothed: i128,
    steps: Vec<i128>,
    /// The length of each, and two sums.
    windows: [(usize, i128, i128); 3],
    /// As `F8`.
    raised_to: Option<String>,
    resized_at: i64,
    autoscale_day: Day,
    limit_reached: bool,
    surging: bool,
    trend: (usize, i128, u8),
    workspaces: BTreeMap<String, (Day, Option<Block>)>,
    _pruned_hour: i64,
    members: BTreeMap<String, (i64, Option<i64>)>,
    meters: BTreeMap<String, Meter>,
    totals: Totals,
    sealed: Vec<Totals>,
    lag: i64,
    utilization: (i128, i128),
    was_auditing: bool,
    forgiven: VecDeque<String>,
    announced: BTreeSet<u64>,
    runs: BTreeMap<String, Vec<(u64, i64)>>,
}

type Block = (i64, i64, i128);

#[derive(Deserialize)]
struct Day {
    newest_hour: i64,
    hours: [i128; 24],
    _total: i128,
}

#[derive(Deserialize)]
struct Meter {
    expression: String,
    since: i64,
    cursors: Vec<(u64, i64, f64, bool)>,
}

#[derive(Deserialize)]
pub struct Totals {
    month: String,
    part: u32,
    base: i128,
    autoscale: i128,
    usage: BTreeMap<String, Vec<i128>>,
    meters: Vec<String>,
}

impl Checkpoint {
    pub(super) fn migrate(self, uid: &str) -> StoredCheckpoint {
        let (timepoints, excess, periods_over) = self.trend;
        let block = |(until, hour, used_in_hour)| format2::Block { until, hour, used_in_hour };
        StoredCheckpoint {
            uid: uid.to_owned(),
            ledger: format2::Ledger {
                timepoint: None,
                closed_until: self.closed_until,
                lag: self.lag,
                total_usage: self.total_usage,
                carry: self.carry,
                steps: Packed(self.steps),
                windows: self.windows.map(|(length, ..)| length),
                surging: self.surging,
                utilization: self.utilization,
                unused: None,
                without_estimates: None,
            },
            autoscale: format2::Autoscale {
                raised_to: self.raised_to.and_then(|sku| sku.strip_prefix('F')?.parse().ok()),
                resized_at: self.resized_at,
                day: self.autoscale_day.migrate(),
                limit_reached: self.limit_reached,
            },
            trend: format2::Trend { timepoints, excess, periods_over },
            overrides: format2::Overrides {
                was_auditing: self.was_auditing,
                forgiven: self.forgiven,
                announced: self.announced,
            },
            runs: map_values(self.runs, Packed),
            bookmarks: Vec::new(),
            totals: self.totals.migrate(uid),
            unarchived: self.sealed.into_iter().map(|part| part.migrate(uid)).collect(),
            members: map_values(self.members, |(joined, left)| format2::Member { joined, left }),
            workspaces: map_values(self.workspaces, |(day, last_block)| format2::Workspace {
                day: day.migrate(),
                block: last_block.map(block),
            }),
            meters: map_values(self.meters, Meter::migrate),
        }
    }
}

impl Day {
    fn migrate(self) -> format2::Day {
        format2::Day { newest_hour: self.newest_hour, hours: Packed(self.hours.into()) }
    }
}

impl Meter {
    fn migrate(self) -> format2::Meter {
        let (series, times, values, ended): (Vec<_>, _, _, _) = self.cursors.into_iter().collect();
        format2::Meter {
            expression: self.expression,
            since: self.since,
            series: series.into_iter().map(u64::to_be_bytes).collect(),
            times: Packed(times),
            values: Packed(values),
            ended: Packed(ended),
            ..format2::Meter::default()
        }
    }
}

impl Totals {
    pub(in crate::capacity) fn migrate(self, uid: &str) -> capacity::Totals {
        let Self { month, part, base, autoscale, usage, meters } = self;
        let ledger = uid.split('-').next().unwrap_or(uid).to_owned();
        capacity::Totals {
            ledger,
            month,
            part,
            base,
            autoscale,
            usage,
            meters,
            ..Default::default()
        }
    }
}
