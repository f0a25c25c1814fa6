//! What a simulated run comes to. `-o json` prints a [`Summary`] as it is.

mod page;
mod panels;
mod plan;
mod text;
mod timeline;

use std::{collections::BTreeMap, ops::AddAssign};

use jiff::Timestamp;
use serde::Serialize;

pub use page::page;
pub use plan::{Setting, SizingPlan, Trial};
pub use text::write_csv;
pub use timeline::{Band, Timeline};

use crate::engine::{Closed, Reason, Sku, Stage};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub sku: Sku,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_sku: Option<Sku>,
    pub audit: bool,
    pub from: Timestamp,
    pub to: Timestamp,
    pub usage_cu_seconds: f64,
    pub refused_cu_seconds: f64,
    /// Carry, and usage that is smoothed beyond the end of the run.
    pub outstanding_cu_seconds: f64,
    pub minutes_in_stage: BTreeMap<Stage, f64>,
    /// Also counts surge protection and blocked workspaces, which are no stage.
    pub throttled_minutes: f64,
    pub peak: Peak,
    pub operations: Operations,
    pub resizes: u64,
    pub billed_cu_hours: Billed,
    pub throttled_periods: usize,
    pub longest_throttled_periods: Vec<Period>,
    /// Those that used most come first.
    pub workspaces: Vec<WorkspaceTotals>,
    pub most_refused: Vec<RefusalCount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// What a reader should know before relying on the result.
    pub caveats: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Peak {
    pub sku: Sku,
    pub carry_forward_cu_seconds: f64,
    pub interactive_delay_percent: f64,
    pub interactive_rejection_percent: f64,
    pub background_rejection_percent: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Billed {
    pub base: f64,
    pub autoscale: f64,
}

/// A stretch of time in which some new work was held back.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    pub from: Timestamp,
    pub to: Timestamp,
    pub worst_stage: Stage,
    pub reason: Reason,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceTotals {
    pub name: String,
    pub usage_cu_seconds: f64,
    pub operations: Operations,
}

#[derive(Clone, Debug, Serialize)]
pub struct RefusalCount {
    pub workspace: String,
    pub user: String,
    pub class: &'static str,
    pub reason: &'static str,
    pub count: u64,
}

/// How far usage that was read from Prometheus can be trusted.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub period_with_data_percent: f64,
    pub usage_without_class_percent: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Operations {
    /// Started at once.
    pub admitted: u64,
    pub delayed: u64,
    pub rejected: u64,
}

impl AddAssign for Operations {
    fn add_assign(&mut self, other: Self) {
        self.admitted += other.admitted;
        self.delayed += other.delayed;
        self.rejected += other.rejected;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timepoint {
    pub closed: Closed,
    /// The operations that were submitted during the timepoint.
    pub operations: Operations,
    /// Why some new work is held back once it has closed.
    pub throttled_by: Option<Reason>,
}

impl Summary {
    pub fn minutes(&self) -> f64 {
        self.to.duration_since(self.from).as_secs_f64() / 60.0
    }

    pub fn average_cu(&self) -> f64 {
        self.usage_cu_seconds / 60.0 / self.minutes()
    }
}
