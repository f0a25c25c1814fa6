//! `overdraft rejections`: the record of refusals.

use std::io::{self, Write};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;

use super::{
    Error,
    kube::{self, get_capacity},
    output::{RowFormat, print_json},
};
use crate::{
    admission::refusals::Refusals,
    api::{Duration, names},
    report::refusals::{self, RefusalRow},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Capacity whose refusals to list
    capacity: String,
    /// Only those last tried within this time, such as 1h [default: all that are kept]
    #[arg(long, value_name = "DURATION")]
    since: Option<Duration>,
    /// Only those of this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: RowFormat,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let capacity = get_capacity(&cluster, &self.capacity).await?;
        let all = Refusals::load(&cluster, &capacity).await?.rows;
        // Having looked in the wrong place must not pass for there being no refusals.
        if all.is_empty()
            && matches!(cluster.own::<Lease>().get_opt(names::OPERATOR).await, Ok(None))
        {
            return Err(Error::input(format!(
                "Overdraft has not run in the namespace {:?}; give --operator-namespace",
                cluster.namespace
            )));
        }
        let from = self.since.map(|since| Timestamp::now().as_millisecond() - since.millis());
        let mut rows: Vec<_> =
            all.into_iter().map(|(refusal, attempts)| RefusalRow { attempts, refusal }).collect();
        rows.retain(|row| from.is_none_or(|from| from <= row.attempts.last.as_millisecond()));
        rows.retain(|row| self.namespace.as_ref().is_none_or(|it| *it == row.refusal.namespace));
        match self.output {
            RowFormat::Json => print_json(&rows),
            RowFormat::Csv => Ok(refusals::write_csv(io::stdout(), &rows)?),
            RowFormat::Text => Ok(writeln!(io::stdout(), "{}", refusals::text(&rows))?),
        }
    }
}
