//! Between the checkpoint in memory and its stored form.

use super::{
    format2::{self, StoredCheckpoint},
    map_values, unmeasured,
};
use crate::{
    capacity::Checkpoint,
    cluster::records::Packed,
    engine::{
        Account, Sku,
        state::{
            Autoscaler, LastBlock, Ledger, Mark, RollingDay, Trend, Unused, Workspace, Workspaces,
        },
    },
    metering::{Cursor, Membership, MeterState, Metering},
};

impl From<&Checkpoint> for StoredCheckpoint {
    fn from(checkpoint: &Checkpoint) -> Self {
        let Checkpoint { account, metering, .. } = checkpoint;
        let (autoscaler, Trend { timepoints, excess, periods_over }) =
            (&account.autoscaler, account.trend);
        Self {
            uid: checkpoint.uid.clone(),
            ledger: format2::Ledger {
                timepoint: checkpoint.timepoint,
                closed_until: account.closed_until,
                lag: checkpoint.lag,
                total_usage: account.total_usage,
                carry: account.carry(),
                steps: account.ledger.steps().collect(),
                windows: account.ledger.window_lengths(),
                surging: account.surging,
                utilization: checkpoint.utilization,
                unused: account.unused.clone().map(|Unused { since, stretches }| format2::Unused {
                    since,
                    stretches: Packed(stretches),
                }),
                without_estimates: unmeasured::store_second_ledger(account),
            },
            autoscale: format2::Autoscale {
                raised_to: autoscaler.raised_to.map(Sku::units),
                resized_at: autoscaler.resized_at,
                day: (&autoscaler.extra).into(),
                limit_reached: autoscaler.limit_reached,
            },
            trend: format2::Trend { timepoints, excess, periods_over },
            overrides: checkpoint.overrides.clone(),
            runs: map_values(&checkpoint.runs, |runs| Packed(runs.clone())),
            bookmarks: checkpoint.bookmarks.clone(),
            totals: checkpoint.totals.clone(),
            unarchived: checkpoint.unarchived.clone(),
            members: map_values(&metering.members, |&Membership { joined, left }| {
                format2::Member { joined, left }
            }),
            workspaces: map_values(&account.workspaces.by_name, Into::into),
            meters: map_values(&metering.meters, Into::into),
        }
    }
}

impl From<StoredCheckpoint> for Checkpoint {
    fn from(stored: StoredCheckpoint) -> Self {
        let StoredCheckpoint { ledger, autoscale, .. } = stored;
        let format2::Trend { timepoints, excess, periods_over } = stored.trend;
        let account = Account {
            closed_until: ledger.closed_until,
            total_usage: ledger.total_usage,
            without_estimates: unmeasured::load_second_ledger(&ledger),
            ledger: Ledger::new(ledger.carry, ledger.steps.0, ledger.windows),
            autoscaler: Autoscaler {
                raised_to: autoscale.raised_to.map(|units| Sku::new(units.into())),
                resized_at: autoscale.resized_at,
                extra: autoscale.day.into(),
                limit_reached: autoscale.limit_reached,
            },
            surging: ledger.surging,
            trend: Trend { timepoints, excess, periods_over },
            workspaces: Workspaces::new(map_values(stored.workspaces, Into::into)),
            unused: ledger.unused.map(|it| Unused { since: it.since, stretches: it.stretches.0 }),
            ..Account::default()
        };
        let metering = Metering {
            members: map_values(stored.members, |format2::Member { joined, left }| Membership {
                joined,
                left,
            }),
            meters: map_values(stored.meters, Into::into),
        };
        Self {
            uid: stored.uid,
            timepoint: ledger.timepoint,
            account,
            metering,
            bookmarks: stored.bookmarks,
            totals: stored.totals,
            unarchived: stored.unarchived,
            lag: ledger.lag,
            utilization: ledger.utilization,
            overrides: stored.overrides,
            runs: map_values(stored.runs, |runs| runs.0),
        }
    }
}

impl From<&RollingDay> for format2::Day {
    fn from(day: &RollingDay) -> Self {
        let hours = day.buckets.into_iter().filter(|_| day.total() != 0).collect();
        Self { newest_hour: day.newest_hour, hours }
    }
}

impl From<format2::Day> for RollingDay {
    fn from(day: format2::Day) -> Self {
        Self::new(day.newest_hour, day.hours.0.try_into().unwrap_or_default())
    }
}

impl From<&Workspace> for format2::Workspace {
    fn from(workspace: &Workspace) -> Self {
        let block = workspace.last_block.map(|LastBlock { until, caused_by }| format2::Block {
            until,
            hour: caused_by.hour,
            used_in_hour: caused_by.already_in_hour,
        });
        Self { day: (&workspace.day).into(), block }
    }
}

impl From<format2::Workspace> for Workspace {
    fn from(workspace: format2::Workspace) -> Self {
        let last_block = workspace.block.map(|block| LastBlock {
            until: block.until,
            caused_by: Mark { hour: block.hour, already_in_hour: block.used_in_hour },
        });
        Self { day: workspace.day.into(), last_block }
    }
}

impl From<&MeterState> for format2::Meter {
    fn from(
        MeterState { expression, since, behind, skipped_at, cursors, unmeasured }: &MeterState,
    ) -> Self {
        Self {
            expression: expression.clone(),
            since: *since,
            behind: *behind,
            skipped_at: *skipped_at,
            series: cursors.keys().map(|hash| hash.to_be_bytes()).collect(),
            times: cursors.values().map(|cursor| cursor.time).collect(),
            values: cursors.values().map(|cursor| cursor.value).collect(),
            ended: cursors.values().map(|cursor| cursor.ended).collect(),
            unmeasured: unmeasured::store_runs(unmeasured),
            container_time: unmeasured::store_coverage(unmeasured),
        }
    }
}

impl From<format2::Meter> for MeterState {
    fn from(meter: format2::Meter) -> Self {
        let points = meter.times.0.into_iter().zip(meter.values.0).zip(meter.ended.0);
        let cursors = points.map(|((time, value), ended)| Cursor { time, value, ended });
        let cursors = meter.series.0.into_iter().map(u64::from_be_bytes).zip(cursors).collect();
        let unmeasured = unmeasured::load(meter.unmeasured, meter.container_time);
        let format2::Meter { expression, since, behind, skipped_at, .. } = meter;
        Self { expression, since, behind, skipped_at, cursors, unmeasured }
    }
}
