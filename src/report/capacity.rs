//! A Capacity, as the platform team sees it.

use std::fmt;

use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;

use super::{
    Column::{Figure, Text},
    Table,
    figures::{future, instant, length, length_between, number},
    printable,
};
use crate::{
    api::{
        Capacity, Duration,
        capacity::{CapacityStatus, Mode},
    },
    engine::{Sku, Stage, Throttle},
};

/// Cells up to 100 %. As many again show up to 200 %.
const BAR: usize = 10;
const LISTED_BLOCKS: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CapacityView {
    name: String,
    sku: Sku,
    mode: Mode,
    #[serde(flatten)]
    status: CapacityStatus,
    #[serde(skip)]
    windows: [Duration; 3],
    #[serde(skip)]
    now: Timestamp,
}

#[derive(Serialize)]
pub struct CapacityViews(pub Vec<CapacityView>);

impl CapacityView {
    pub fn new(capacity: Capacity, now: Timestamp) -> Self {
        let name = capacity.name_any();
        let (spec, mut status) = (capacity.spec, capacity.status.unwrap_or_default());
        // The webhook goes by the clock, so this must too: the operator may have stopped.
        status.throttle.take_if(|throttle| throttle.expires_at <= now);
        status.stage = status.throttle.as_ref().map_or(Stage::NotOverloaded, |it| it.stage(now));
        status.earliest_recovery_time.take_if(|_| status.stage == Stage::NotOverloaded);
        let windows = [
            spec.throttling.interactive_delay_after,
            spec.throttling.interactive_rejection_after,
            spec.throttling.background_rejection_after,
        ];
        Self { name, sku: spec.sku, mode: spec.mode, status, windows, now }
    }

    fn sizes(&self) -> String {
        let effective = self.status.effective_sku.unwrap_or(self.sku);
        let mut sizes = self.sku.to_string();
        if effective > self.sku {
            sizes += &format!(", autoscaled to {effective}");
        }
        sizes += &format!(", {} % in use", self.status.utilization_percent);
        match self.status.sufficient_sku.filter(|enough| *enough > effective) {
            Some(enough) => format!("{sizes}; {enough} would end the throttle"),
            None => sizes,
        }
    }

    fn windows(&self, throttle: &Throttle) -> Table {
        let windows = [
            (self.status.interactive_delay_percent, throttle.interactive_delay_until),
            (self.status.interactive_rejection_percent, throttle.interactive_rejected_until),
            (self.status.background_rejection_percent, throttle.all_rejected_until),
        ];
        let rows = windows.into_iter().enumerate().map(|(index, (percent, end))| {
            vec![
                length(self.windows[index].millis() as f64 / 60_000.0),
                bar(percent),
                format!("{} %", number(percent as f64)),
                Stage::ALL[index + 1].to_string(),
                end.filter(|end| self.now < *end).map_or("-".into(), |end| future(end, self.now)),
            ]
        });
        let columns = vec![
            Text("Next"),
            Text(""),
            Figure("Used"),
            Text("Above 100 %"),
            Text("Ends at the earliest"),
        ];
        Table { columns, rows: rows.collect() }
    }

    fn workspaces(&self) -> Table {
        let rows = self.status.top_workspaces.iter().map(|workspace| {
            let hours = workspace.cu_seconds_last_day as f64 / 3600.0;
            vec![workspace.namespace.clone(), number(hours)]
        });
        let columns = vec![Text("Workspace"), Figure("CU-hours in the last day")];
        Table { columns, rows: rows.collect() }
    }

    /// Whatever the stage alone does not tell.
    fn notes(&self, throttle: &Throttle) -> Vec<String> {
        let until = |what: String, end| {
            (self.now < end).then(|| format!("{what} until {}", future(end, self.now)))
        };
        let surge = throttle.surge_protection_until.into_iter();
        let surge = surge.map(|end| until("Surge protection refuses background work".into(), end));
        let blocks = throttle.blocked.iter().take(LISTED_BLOCKS);
        let blocks = blocks.map(|it| until(format!("{} is blocked", it.namespace), it.until));
        let more = throttle.blocked.len().saturating_sub(LISTED_BLOCKS);
        let more = (more > 0).then(|| format!("{more} more workspaces are blocked"));
        let lifts = throttle.lifts.iter().map(|lift| {
            let place = lift.namespace.as_deref().unwrap_or("all workspaces");
            until(format!("Throttling is lifted in {place}"), lift.until)
        });
        let troubles = self.status.conditions.iter().map(|condition| {
            let is_trouble = matches!(
                (&*condition.type_, &*condition.status),
                ("Ready" | "MetricsAvailable" | "Recorded" | "Enforcing", "False")
                    | ("Undersized" | "NamespaceConflict", "True")
            );
            is_trouble.then(|| format!("{}: {}", condition.reason, condition.message))
        });
        surge.chain(blocks).chain([more]).chain(lifts).chain(troubles).flatten().collect()
    }
}

fn bar(percent: i64) -> String {
    let filled = (percent.clamp(0, 200) as usize * BAR).div_ceil(100);
    let (within, over) = ("#".repeat(filled.min(BAR)), "#".repeat(filled.saturating_sub(BAR)));
    format!("[{within:.<BAR$}]{over:<BAR$}")
}

impl fmt::Display for CapacityView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (status, none) = (&self.status, Throttle::default());
        let throttle = status.throttle.as_ref().unwrap_or(&none);
        let audit = if self.mode == Mode::Audit { " (Audit: nothing is held back)" } else { "" };
        writeln!(f, "Capacity  {}", self.name)?;
        if let Some(closed) = status.last_closed_time {
            let carry = number(status.carry_forward_cu_seconds as f64 / 3600.0);
            writeln!(f, "Stage     {}{audit}", status.stage)?;
            writeln!(f, "SKU       {}", self.sizes())?;
            writeln!(f, "Carry     {carry} CU-hours")?;
            let age = length_between(closed, self.now);
            writeln!(f, "As of     {} UTC ({age} ago)", instant(closed))?;
            writeln!(f, "\n{}", self.windows(throttle))?;
        } else {
            writeln!(f, "It is not metered yet. If that lasts, run overdraft doctor.")?;
        }
        if !status.top_workspaces.is_empty() {
            writeln!(f, "\n{}", self.workspaces())?;
        }
        let notes: Vec<_> = self.notes(throttle).iter().map(|note| printable(note)).collect();
        if notes.is_empty() { Ok(()) } else { writeln!(f, "\n{}", notes.join("\n")) }
    }
}

impl fmt::Display for CapacityViews {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return writeln!(f, "There is no Capacity.");
        }
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn view_at(now: &str) -> CapacityView {
        let capacity = json!({
            "metadata": {"name": "analytics"},
            "spec": {"sku": "F8"},
            "status": {
                "stage": "InteractiveDelay",
                "effectiveSku": "F16",
                "sufficientSku": "F20",
                "lastClosedTime": "2027-01-02T10:00:30Z",
                "utilizationPercent": 160,
                "carryForwardCuSeconds": 5400,
                "interactiveDelayPercent": 120,
                "interactiveRejectionPercent": 31,
                "backgroundRejectionPercent": 12,
                "topWorkspaces": [{"namespace": "reports", "cuSecondsLastDay": 220_320}],
                "throttle": {
                    "expiresAt": "2027-01-02T10:03:00Z",
                    "delayMilliseconds": 20_000,
                    "interactiveDelayUntil": "2027-01-02T10:04:00Z",
                    "lifts": [{"namespace": "etl", "until": "2027-01-02T12:00:45Z"}],
                },
            },
        });
        CapacityView::new(from_value(capacity).unwrap(), now.parse().unwrap())
    }

    #[test]
    fn prints_what_the_manual_shows() {
        let printed = view_at("2027-01-02T10:00:45Z").to_string();
        assert!(include_str!("../../docs/cli.md").contains(&printed), "{printed}");
    }

    #[test]
    fn a_throttle_that_was_not_renewed_is_shown_as_over() {
        let view = view_at("2027-01-02T10:03:00Z");
        assert_eq!((view.status.stage, view.status.throttle), (Stage::NotOverloaded, None));
    }

    #[test]
    fn a_bar_passes_its_bracket_exactly_when_the_window_is_over() {
        let bars = [0, 1, 100, 101, 9000].map(|percent| bar(percent).trim_end().to_owned());
        let full = "[##########]";
        assert_eq!(
            bars,
            ["[..........]", "[#.........]", full, "[##########]#", "[##########]##########"]
        );
    }
}
