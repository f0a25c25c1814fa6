//! `overdraft bill`.

use std::io::{self, Write};

use ::kube::ResourceExt;

use super::{
    Error, kube,
    output::{RowFormat, print_json},
};
use crate::{
    capacity::{Month, Totals, WRITE_FAILED, read_month},
    cluster::status,
    report::bill::Bill,
};

#[derive(clap::Args)]
pub struct Args {
    /// The month, in UTC, such as 2027-01
    #[arg(long, value_parser = month)]
    month: String,
    /// The price of a CU-hour
    #[arg(long, value_parser = price)]
    price: Option<f64>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: RowFormat,
}

fn month(text: &str) -> Result<String, &'static str> {
    let first = jiff::civil::Date::strptime("%Y-%m-%d", format!("{text}-01"));
    first
        .map(|date| date.strftime("%Y-%m").to_string())
        .map_err(|_| "expected a month such as 2027-01")
}

fn price(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|price| (0.0..1e9).contains(price))
        .ok_or("expected a number such as 0.18")
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let Month { parts, unreadable } = read_month(&cluster, &self.month).await?;
        // Someone who may read only the records is not told of the unsaved.
        let (capacities, _) = kube::list_capacities(&cluster).await.unwrap_or_default();
        let unsaved = capacities.iter().filter_map(|capacity| {
            let ready = status::find(&capacity.status.as_ref()?.conditions, "Ready")?;
            (ready.reason == WRITE_FAILED).then(|| (capacity.name_any(), ready.message.clone()))
        });
        let faults = unreadable.into_iter().map(|(capacity, error)| (capacity, error.to_string()));
        let lines =
            faults.chain(unsaved).map(|(capacity, fault)| format!("\n  {capacity}: {fault}"));
        let lines = String::from_iter(lines);
        if parts.is_empty() && lines.is_empty() {
            let (month, namespace) = (self.month, cluster.namespace);
            return Err(Error::failed(format!(
                "the namespace {namespace:?} holds no totals for {month}"
            )));
        }
        let mut bill = Bill::new(self.month, self.price);
        for (capacity, Totals { base, autoscale, usage, meters, by_request, .. }) in parts {
            bill.of(&capacity).add_provided(base, autoscale);
            bill.of(&capacity).add_by_request(by_request);
            for (namespace, amounts) in &usage {
                bill.of(&capacity).add_usage(namespace, meters.iter().zip(amounts));
            }
        }
        match self.output {
            RowFormat::Text => writeln!(io::stdout(), "{}", bill.table())?,
            RowFormat::Json => print_json(&bill.rows())?,
            RowFormat::Csv => bill.write_csv(io::stdout())?,
        }
        if lines.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format!("the bill of these Capacities may be incomplete:{lines}")))
    }
}
