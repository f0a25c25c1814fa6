//! A namespace, as its tenant sees it.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Column::Text,
    Table,
    figures::{future, instant},
    printable,
};
use crate::{
    api::refusal::RefusalOutcome,
    engine::{Class, Stage, Throttle, Verdict},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceView {
    pub namespace: String,
    pub capacity: Option<String>,
    pub stage: Stage,
    pub reason: Option<String>,
    pub not_before: Option<Timestamp>,
    pub surge_protection: bool,
    /// The throttle only warns.
    pub audit: bool,
    /// Oldest first.
    pub recent_refusals: Vec<RefusalEvent>,
    #[serde(skip)]
    pub now: Timestamp,
}

#[derive(Serialize)]
pub struct RefusalEvent {
    pub time: Timestamp,
    pub outcome: RefusalOutcome,
    pub kind: String,
    pub name: String,
    pub message: String,
}

impl WorkspaceView {
    /// The engine's verdicts, on a throttle that holds what the marks say.
    fn classes(&self) -> Table {
        let since = |stage| (self.stage >= stage).then_some(Timestamp::MAX);
        let throttle = Throttle {
            expires_at: Timestamp::MAX,
            interactive_delay_until: since(Stage::InteractiveDelay),
            interactive_rejected_until: since(Stage::InteractiveRejected),
            all_rejected_until: since(Stage::AllRejected),
            surge_protection_until: self.surge_protection.then_some(Timestamp::MAX),
            ..Throttle::default()
        };
        let rows = Class::ALL.map(|class| {
            let fate = match throttle.if_enforced(&self.namespace, class, self.now) {
                Verdict::Admit => "runs",
                Verdict::Delay(_) => "waits, then runs",
                Verdict::Slow(_) => "runs, slowed",
                Verdict::Refuse(_) => "is refused",
            };
            vec![class.to_string(), fate.to_owned()]
        });
        let columns = vec![Text("Class"), Text("New work")];
        Table { columns, rows: rows.into() }
    }

    fn refusals(&self) -> Table {
        let rows = self.recent_refusals.iter().map(|it| {
            vec![instant(it.time), it.outcome.name().into(), format!("{}/{}", it.kind, it.name)]
        });
        let columns = vec![Text("Time (UTC)"), Text("Outcome"), Text("Work")];
        Table { columns, rows: rows.collect() }
    }
}

impl fmt::Display for WorkspaceView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(capacity) = &self.capacity else {
            return writeln!(f, "{} is in no Capacity, and is never throttled.", self.namespace);
        };
        writeln!(f, "Namespace   {}", self.namespace)?;
        writeln!(f, "Capacity    {}", printable(capacity))?;
        writeln!(f, "Stage       {}", self.stage)?;
        if let Some(reason) = &self.reason {
            writeln!(f, "Reason      {}", printable(reason))?;
            if let Some(time) = self.not_before.filter(|time| self.now < *time) {
                writeln!(f, "Not before  {}", future(time, self.now))?;
            }
            if self.audit {
                writeln!(f, "\nAll work runs: the Capacity is in Audit mode, and only warns.")?;
            } else {
                writeln!(f, "\n{}\n\nWork in flight goes on.", self.classes())?;
            }
        }
        if self.recent_refusals.is_empty() { Ok(()) } else { writeln!(f, "\n{}", self.refusals()) }
    }
}
