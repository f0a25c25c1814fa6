//! `overdraft rejections`: the record of refusals.

use std::io::{self, Write};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde::Serialize;

use super::{
    Error,
    kube::{self, get_capacity},
    output::{RowFormat, print_json},
    past,
};
use crate::{
    admission::refusals::{Attempts, Refusal, Refusals},
    api::names,
    engine::Millis,
    report::{Table, figures::instant, printable},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Capacity whose refusals to list
    capacity: String,
    /// Only those last tried within this time, such as 1h [default: all that are kept]
    #[arg(long, value_name = "DURATION", value_parser = past::duration)]
    since: Option<Millis>,
    /// Only those of this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: RowFormat,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    attempts: Attempts,
    #[serde(flatten)]
    refusal: Refusal,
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

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let capacity = get_capacity(&cluster, &self.capacity).await?;
        let (Refusals(all), version) = Refusals::load(&cluster, &capacity).await?;
        // Having looked in the wrong place must not pass for there being no refusals.
        if version.is_none()
            && matches!(cluster.own::<Lease>().get_opt(names::OPERATOR).await, Ok(None))
        {
            return Err(Error::input(format!(
                "Overdraft has not run in the namespace {:?}; give --operator-namespace",
                cluster.namespace
            )));
        }
        let from = self.since.map(|since| Timestamp::now().as_millisecond() - since);
        let rows = all.into_iter().map(|(refusal, attempts)| Row { attempts, refusal });
        let rows: Vec<Row> = rows
            .filter(|row| from.is_none_or(|from| from <= row.attempts.last.as_millisecond()))
            .filter(|row| self.namespace.as_ref().is_none_or(|it| *it == row.refusal.namespace))
            .collect();
        match self.output {
            RowFormat::Json => print_json(&rows),
            RowFormat::Csv => Ok(io::stdout().write_all(&csv(&rows)?)?),
            RowFormat::Text if rows.is_empty() => Ok(writeln!(io::stdout(), "No refusals.")?),
            RowFormat::Text => {
                let columns = COLUMNS.map(|name| (name, name == "count")).into();
                let rows = rows.iter().map(|row| row.cells(instant).into()).collect();
                Ok(writeln!(io::stdout(), "{}", Table { columns, rows })?)
            }
        }
    }
}

impl Row {
    fn cells(&self, time: fn(Timestamp) -> String) -> [String; COLUMNS.len()] {
        let Refusal { namespace, user, kind, name, class, reason, outcome, operation } =
            &self.refusal;
        let (time, count) = (time(self.attempts.last), self.attempts.count.to_string());
        let (class, reason, outcome) = (class.name(), reason.name(), outcome.name());
        [&*time, &count, namespace, user, kind, name, class, reason, outcome, operation]
            .map(String::from)
    }
}

fn csv(rows: &[Row]) -> Result<Vec<u8>, Error> {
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
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}
