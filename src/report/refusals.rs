//! The record of refusals, as a table and as CSV.

use std::io;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Column::{Figure, Text},
    Table,
    figures::instant,
    printable,
};
use crate::api::refusal::{Attempts, Refusal};

#[derive(Serialize)]
pub struct RefusalRow {
    #[serde(flatten)]
    pub attempts: Attempts,
    #[serde(flatten)]
    pub refusal: Refusal,
}

const COLUMNS: [&str; 10] = [
    "time",
    "count",
    "namespace",
    "user",
    "kind",
    "name",
    "class",
    "reason",
    "outcome",
    "operation",
];

impl RefusalRow {
    fn cells(&self, time: fn(Timestamp) -> String) -> [String; COLUMNS.len()] {
        let Refusal { namespace, user, kind, name, class, reason, outcome, operation } =
            &self.refusal;
        let (time, count) = (time(self.attempts.last), self.attempts.count.to_string());
        let (class, reason, outcome) = (class.name(), reason.name(), outcome.name());
        [&*time, &count, namespace, user, kind, name, class, reason, outcome, operation]
            .map(String::from)
    }
}

pub fn text(rows: &[RefusalRow]) -> String {
    if rows.is_empty() {
        return "No refusals.".into();
    }
    let columns =
        COLUMNS.map(|name| if name == "count" { Figure(name) } else { Text(name) }).into();
    Table { columns, rows: rows.iter().map(|row| row.cells(instant).into()).collect() }.to_string()
}

pub fn write_csv(mut out: impl io::Write, rows: &[RefusalRow]) -> io::Result<()> {
    // Tenants choose these names, and a spreadsheet would run one that starts like a formula.
    let as_text = |cell: String| {
        let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
        format!("{}{}", if is_formula { "'" } else { "" }, printable(&cell))
    };
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for row in rows {
        writer.write_record(row.cells(|time| format!("{time:.0}")).map(as_text))?;
    }
    // Written in one piece, so that a closed pipe keeps its kind of error.
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}
