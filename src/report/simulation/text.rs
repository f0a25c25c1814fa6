//! What a run comes to, in words and tables that the terminal and the page share.

use std::{fmt, io};

use super::{Operations, Setting, Summary, Timepoint};
use crate::{
    engine::{Closed, cu_seconds, timestamp},
    report::{
        Column::{Figure, Text},
        Table,
        figures::{instant, length, length_between, number, percent_of, rounded, throttle_name},
    },
};

const WORKSPACES_SHOWN: usize = 10;

pub(super) fn count(count: u64) -> String {
    number(count as f64)
}

fn cu_hours(cu_seconds: f64) -> String {
    number(cu_seconds / 3600.0)
}

impl Summary {
    pub fn headline(&self) -> String {
        let setting = Setting { sku: self.sku, max_sku: self.max_sku };
        if self.throttled_minutes == 0.0 {
            return format!("{setting} would never have throttled");
        }
        let (time, share) = (self.throttled_minutes, self.share_of_time(self.throttled_minutes));
        format!("{setting} would have throttled for {}, {share} of the time", length(time))
    }

    fn share_of_time(&self, minutes: f64) -> String {
        format!("{} %", number(percent_of(minutes, self.minutes())))
    }

    pub fn period(&self) -> String {
        let (from, to) = (instant(self.from), instant(self.to));
        format!("{from} to {to} UTC ({})", length(self.minutes()))
    }

    pub(super) fn usage(&self) -> String {
        let (total, average) = (cu_hours(self.usage_cu_seconds), number(self.average_cu()));
        format!("{total} CU-hours, {average} CU on average")
    }

    fn has_operations(&self) -> bool {
        self.operations != Operations::default()
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let (peak, billed) = (self.peak, self.billed_cu_hours);
        let mut facts = vec![("Usage", self.usage())];
        if self.has_operations() {
            let Operations { admitted, delayed, rejected } = self.operations;
            let [admitted, delayed, rejected] = [admitted, delayed, rejected].map(count);
            let told = format!("{admitted} admitted, {delayed} delayed, {rejected} refused");
            facts.push(("Operations", told));
        }
        let (carry, owed) = (peak.carry_forward_cu_seconds, self.outstanding_cu_seconds);
        let [carry, owed] = [carry, owed].map(cu_hours);
        facts.push(("Debt", format!("{carry} CU-hours of carry at most, {owed} owed at the end")));
        let mut bill = format!("{} CU-hours", number(billed.base));
        if self.max_sku.is_some() {
            bill += &format!(" and {} of autoscale", number(billed.autoscale));
            facts.push(("Resizes", format!("{}, up to {}", count(self.resizes), peak.sku)));
        }
        facts.push(("Billed", bill));
        facts
    }

    /// The tables that have rows, with their titles.
    pub fn tables(&self) -> Vec<(String, Table)> {
        let (periods, shares) = (self.periods(), self.shares());
        let mut tables = vec![
            ("Stages".into(), self.stages()),
            (title("Throttled periods", "longest", &periods, self.throttled_periods), periods),
            (title("Workspaces", "largest", &shares, self.workspaces.len()), shares),
            ("Most refused".into(), self.refusals()),
        ];
        tables.retain(|(_, table)| !table.rows.is_empty());
        tables
    }

    fn stages(&self) -> Table {
        let peaks = [
            None,
            Some(self.peak.interactive_delay_percent),
            Some(self.peak.interactive_rejection_percent),
            Some(self.peak.background_rejection_percent),
        ];
        let rows = self.minutes_in_stage.iter().zip(peaks).map(|((stage, minutes), peak)| {
            let peak = peak.map(|peak| format!("{} %", number(peak.ceil()))).unwrap_or_default();
            vec![stage.to_string(), length(*minutes), self.share_of_time(*minutes), peak]
        });
        let columns = vec![Text("Stage"), Figure("Time"), Figure("Share"), Figure("Peak load")];
        Table { columns, rows: rows.collect() }
    }

    fn periods(&self) -> Table {
        let rows = self.longest_throttled_periods.iter().map(|period| {
            let worst = throttle_name(period.worst_stage, period.reason);
            vec![instant(period.from), length_between(period.from, period.to), worst.into()]
        });
        Table {
            columns: vec![Text("Throttled from"), Figure("For"), Text("At worst")],
            rows: rows.collect(),
        }
    }

    fn shares(&self) -> Table {
        let mut columns = vec![Text("Workspace"), Figure("CU-hours"), Figure("Share")];
        if self.has_operations() {
            columns.extend([Figure("Delayed"), Figure("Refused")]);
        }
        let rows = self.workspaces.iter().take(WORKSPACES_SHOWN).map(|workspace| {
            let share = number(percent_of(workspace.usage_cu_seconds, self.usage_cu_seconds));
            let cells = [
                workspace.name.clone(),
                cu_hours(workspace.usage_cu_seconds),
                format!("{share} %"),
                count(workspace.operations.delayed),
                count(workspace.operations.rejected),
            ];
            cells[..columns.len()].to_vec()
        });
        let rows: Vec<_> = rows.collect();
        Table { columns, rows }
    }

    fn refusals(&self) -> Table {
        let rows = self.most_refused.iter().map(|it| {
            let (workspace, user) = (it.workspace.clone(), it.user.clone());
            vec![count(it.count), workspace, user, it.class.into(), it.reason.into()]
        });
        let named = ["Workspace", "User", "Class", "Reason"].map(Text);
        let columns = [Figure("Refused")].into_iter().chain(named).collect();
        Table { columns, rows: rows.collect() }
    }
}

fn title(name: &str, most: &str, table: &Table, all: usize) -> String {
    let shown = table.rows.len();
    if shown < all {
        format!("{name}: the {shown} {most} of {}", count(all as u64))
    } else {
        name.to_owned()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}.\n", self.headline())?;
        for (name, fact) in [("Period", self.period())].into_iter().chain(self.facts()) {
            writeln!(f, "{name:<12}{fact}")?;
        }
        for (title, table) in self.tables() {
            writeln!(f, "\n{title}\n{table}")?;
        }
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "\n{caveat}"))
    }
}

pub fn write_csv(
    mut out: impl io::Write,
    timepoints: impl Iterator<Item = Timepoint>,
) -> io::Result<()> {
    writeln!(
        out,
        "time,sku,usage_cu_seconds,smoothed_cu_seconds,carry_forward_cu_seconds,\
         interactive_delay_percent,interactive_rejection_percent,background_rejection_percent,stage"
    )?;
    for timepoint in timepoints {
        let Closed { end, usage, utilization, carry, sku_next, loads, stage, .. } =
            timepoint.closed;
        write!(out, "{},{sku_next},", timestamp(end))?;
        let amounts = [usage, utilization.owed, carry].map(cu_seconds);
        for figure in amounts.into_iter().chain(loads.map(|load| load.percent())) {
            write!(out, "{},", rounded(figure))?;
        }
        writeln!(out, "{stage}")?;
    }
    out.flush()
}
