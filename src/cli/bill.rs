//! `overdraft bill`: each Capacity's CU-hours, split among its namespaces by usage.

use std::{collections::BTreeMap, io::Write};

use serde::Serialize;

use super::{
    Error, kube,
    output::{RowFormat, print_json},
};
use crate::{
    capacity::{Totals, read_month},
    engine::{Amount, CU_HOUR},
    report::Table,
};

/// Figures have four decimals, and are counted in those steps so that rows add up exactly.
const STEPS: Amount = 10_000;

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

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    capacity: String,
    /// Empty if nothing was used, so that there is nobody to split the SKU among.
    namespace: String,
    usage_cu_hours: f64,
    base_cu_hours: f64,
    autoscale_cu_hours: f64,
    billed_cu_hours: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<f64>,
    usage_cu_hours_by_meter: BTreeMap<String, f64>,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        let cluster = kube.connect().await?;
        let mut by_capacity: BTreeMap<String, Vec<Totals>> = BTreeMap::new();
        for (capacity, totals) in read_month(&cluster, &self.month).await? {
            by_capacity.entry(capacity).or_default().push(totals);
        }
        if by_capacity.is_empty() {
            let (month, namespace) = (self.month, cluster.namespace);
            return Err(Error::failed(format!(
                "the namespace {namespace:?} holds no totals for {month}"
            )));
        }
        let rows: Vec<Row> =
            by_capacity.iter().flat_map(|(name, parts)| rows(name, parts, self.price)).collect();
        let mut out = std::io::stdout();
        match self.output {
            RowFormat::Text => writeln!(out, "{}", self.table(&rows))?,
            RowFormat::Json => print_json(&rows)?,
            RowFormat::Csv => {
                // Kubernetes' names hold nothing that needs quoting, or that starts a formula.
                writeln!(out, "{}", self.header().join(","))?;
                for line in rows.iter().map(|row| self.cells(row)) {
                    writeln!(out, "{}", line.join(","))?;
                }
            }
        }
        Ok(())
    }

    fn header(&self) -> Vec<&'static str> {
        let names = [
            "month",
            "capacity",
            "namespace",
            "usage_cu_hours",
            "base_cu_hours",
            "autoscale_cu_hours",
            "billed_cu_hours",
        ];
        names.into_iter().chain(self.price.map(|_| "cost")).collect()
    }

    fn cells(&self, row: &Row) -> Vec<String> {
        let hours =
            [row.usage_cu_hours, row.base_cu_hours, row.autoscale_cu_hours, row.billed_cu_hours];
        let names = [&self.month, &row.capacity, &row.namespace].map(String::clone);
        let figures = hours.map(|hours| format!("{hours:.4}"));
        names.into_iter().chain(figures).chain(row.cost.map(|cost| format!("{cost:.2}"))).collect()
    }

    fn table(&self, rows: &[Row]) -> Table {
        let columns = self.header().into_iter().enumerate().map(|(index, name)| (name, index > 2));
        let mut table = Table { columns: columns.collect(), rows: Vec::new() };
        for of_capacity in rows.chunk_by(|a, b| a.capacity == b.capacity) {
            let sum = |figure: fn(&Row) -> f64| of_capacity.iter().map(figure).sum::<f64>();
            let total = Row {
                capacity: of_capacity[0].capacity.clone(),
                namespace: "(total)".into(),
                usage_cu_hours: sum(|row| row.usage_cu_hours),
                base_cu_hours: sum(|row| row.base_cu_hours),
                autoscale_cu_hours: sum(|row| row.autoscale_cu_hours),
                billed_cu_hours: sum(|row| row.billed_cu_hours),
                cost: of_capacity.iter().map(|row| row.cost).sum(),
                ..Row::default()
            };
            table.rows.extend(of_capacity.iter().chain([&total]).map(|row| self.cells(row)));
        }
        table
    }
}

fn rows(capacity: &str, parts: &[Totals], price: Option<f64>) -> Vec<Row> {
    let mut usage: BTreeMap<&str, BTreeMap<&str, Amount>> = BTreeMap::new();
    for part in parts {
        for (namespace, amounts) in &part.usage {
            for (meter, amount) in part.meters.iter().zip(amounts) {
                *usage.entry(namespace).or_default().entry(meter).or_default() += amount;
            }
        }
    }
    if usage.is_empty() {
        usage.insert("", BTreeMap::new());
    }
    let steps = |amount: Amount| (amount * STEPS + CU_HOUR / 2) / CU_HOUR;
    let hours = |steps: Amount| steps as f64 / STEPS as f64;
    let used: Vec<Amount> = usage.values().map(|by_meter| by_meter.values().sum()).collect();
    let base = steps(parts.iter().map(|part| part.base).sum());
    let autoscale = steps(parts.iter().map(|part| part.autoscale).sum());
    let cents = (hours(base + autoscale) * price.unwrap_or(0.0) * 100.0).round() as Amount;
    let [used, base, autoscale, cents] =
        [steps(used.iter().sum()), base, autoscale, cents].map(|total| split(total, &used));
    let row = |(index, (namespace, by_meter)): (usize, (&str, BTreeMap<&str, Amount>))| Row {
        capacity: capacity.to_owned(),
        namespace: namespace.to_owned(),
        usage_cu_hours: hours(used[index]),
        base_cu_hours: hours(base[index]),
        autoscale_cu_hours: hours(autoscale[index]),
        billed_cu_hours: hours(base[index] + autoscale[index]),
        cost: price.map(|_| cents[index] as f64 / 100.0),
        usage_cu_hours_by_meter: by_meter
            .into_iter()
            .map(|(meter, it)| (meter.to_owned(), hours(steps(it))))
            .collect(),
    };
    usage.into_iter().enumerate().map(row).collect()
}

/// Shares of `total` by `weights`, which add up to it because it is the running sum that is rounded.
fn split(total: Amount, weights: &[Amount]) -> Vec<Amount> {
    let all: Amount = weights.iter().sum();
    let (mut weighed, mut given) = (0, 0);
    let share = |weight: &Amount| {
        weighed += weight;
        let due = if weighed == all {
            total
        } else {
            (total as f64 * (weighed as f64 / all as f64)).round() as Amount
        };
        due - std::mem::replace(&mut given, due)
    };
    weights.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(base_hours: Amount, usage: &[(&str, Amount)]) -> Totals {
        Totals {
            base: base_hours * CU_HOUR,
            meters: vec!["cpu".into()],
            usage: usage
                .iter()
                .map(|(name, hours)| (name.to_string(), vec![hours * CU_HOUR]))
                .collect(),
            ..Totals::default()
        }
    }

    #[test]
    fn thirds_still_add_up() {
        let rows = rows("a", &[part(4, &[("x", 1), ("y", 1)]), part(6, &[("z", 1)])], Some(1.0));
        let column = |figure: fn(&Row) -> f64| rows.iter().map(figure).collect::<Vec<_>>();
        assert_eq!(column(|row| row.billed_cu_hours), [3.3333, 3.3334, 3.3333]);
        assert_eq!(column(|row| row.cost.unwrap()), [3.33, 3.34, 3.33]);
    }

    #[test]
    fn an_idle_capacity_is_still_billed() {
        let rows = rows("a", &[part(10, &[])], None);
        assert_eq!((&*rows[0].namespace, rows[0].billed_cu_hours, rows.len()), ("", 10.0, 1));
    }
}
