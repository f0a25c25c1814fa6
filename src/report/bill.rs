//! Each Capacity's CU-hours in a month, split among its namespaces by usage.

use std::{collections::BTreeMap, io};

use serde::Serialize;

use super::{
    Column::{Figure, Text},
    Table,
};
use crate::engine::{Amount, CU_HOUR};

/// Figures have four decimals, and are counted in those steps so that rows add up exactly.
const STEPS: Amount = 10_000;

type ByMeter = BTreeMap<String, Amount>;

pub struct Bill {
    month: String,
    /// Of a CU-hour.
    price: Option<f64>,
    capacities: BTreeMap<String, CapacityMonth>,
}

/// What one Capacity provided and used.
#[derive(Default)]
pub struct CapacityMonth {
    base: Amount,
    autoscale: Amount,
    /// By namespace.
    usage: BTreeMap<String, ByMeter>,
    by_request: BTreeMap<String, Amount>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BillRow {
    capacity: String,
    /// Empty if nothing was used, so that there is nobody to split the SKU among.
    namespace: String,
    usage_cu_hours: f64,
    base_cu_hours: f64,
    autoscale_cu_hours: f64,
    billed_cu_hours: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<f64>,
    /// The part of the usage that was charged by request, for want of samples.
    by_request_cu_hours: f64,
    usage_cu_hours_by_meter: BTreeMap<String, f64>,
}

impl CapacityMonth {
    pub fn add_provided(&mut self, base: Amount, autoscale: Amount) {
        self.base += base;
        self.autoscale += autoscale;
    }

    pub fn add_by_request(&mut self, by_namespace: BTreeMap<String, Amount>) {
        for (namespace, amount) in by_namespace {
            *self.by_request.entry(namespace).or_default() += amount;
        }
    }

    pub fn add_usage<'a>(
        &mut self,
        namespace: &str,
        by_meter: impl IntoIterator<Item = (&'a String, &'a Amount)>,
    ) {
        for (meter, amount) in by_meter {
            *self.usage.entry(namespace.into()).or_default().entry(meter.clone()).or_default() +=
                amount;
        }
    }
}

impl Bill {
    pub fn new(month: String, price: Option<f64>) -> Self {
        Self { month, price, capacities: BTreeMap::new() }
    }

    pub fn of(&mut self, capacity: &str) -> &mut CapacityMonth {
        self.capacities.entry(capacity.into()).or_default()
    }

    pub fn rows(&self) -> Vec<BillRow> {
        self.capacities.iter().flat_map(|(name, month)| rows(name, month, self.price)).collect()
    }

    /// Kubernetes' names hold nothing that needs quoting, or that starts a formula.
    pub fn write_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        writeln!(out, "{}", self.header().join(","))?;
        self.rows().iter().try_for_each(|row| writeln!(out, "{}", self.cells(row).join(",")))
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
        // The newest column comes last, so that the others stay where programs expect them.
        names.into_iter().chain(self.price.map(|_| "cost")).chain(["by_request_cu_hours"]).collect()
    }

    fn cells(&self, row: &BillRow) -> Vec<String> {
        let hours =
            [row.usage_cu_hours, row.base_cu_hours, row.autoscale_cu_hours, row.billed_cu_hours];
        let names = [&self.month, &row.capacity, &row.namespace].map(String::clone);
        let figures = hours.map(|hours| format!("{hours:.4}"));
        let (cost, by_request) =
            (row.cost.map(|cost| format!("{cost:.2}")), row.by_request_cu_hours);
        names.into_iter().chain(figures).chain(cost).chain([format!("{by_request:.4}")]).collect()
    }

    pub fn table(&self) -> Table {
        let columns = self
            .header()
            .into_iter()
            .enumerate()
            .map(|(index, name)| if index > 2 { Figure(name) } else { Text(name) });
        let mut table = Table { columns: columns.collect(), rows: Vec::new() };
        for of_capacity in self.rows().chunk_by(|a, b| a.capacity == b.capacity) {
            let sum = |figure: fn(&BillRow) -> f64| of_capacity.iter().map(figure).sum::<f64>();
            let total = BillRow {
                capacity: of_capacity[0].capacity.clone(),
                namespace: "(total)".into(),
                usage_cu_hours: sum(|row| row.usage_cu_hours),
                base_cu_hours: sum(|row| row.base_cu_hours),
                autoscale_cu_hours: sum(|row| row.autoscale_cu_hours),
                billed_cu_hours: sum(|row| row.billed_cu_hours),
                by_request_cu_hours: sum(|row| row.by_request_cu_hours),
                cost: of_capacity.iter().map(|row| row.cost).sum(),
                ..BillRow::default()
            };
            table.rows.extend(of_capacity.iter().chain([&total]).map(|row| self.cells(row)));
        }
        table
    }
}

fn rows(capacity: &str, month: &CapacityMonth, price: Option<f64>) -> Vec<BillRow> {
    let mut usage = month.usage.clone();
    if usage.is_empty() {
        usage.insert(String::new(), BTreeMap::new());
    }
    let steps = |amount: Amount| (amount * STEPS + CU_HOUR / 2) / CU_HOUR;
    let hours = |steps: Amount| steps as f64 / STEPS as f64;
    let used: Vec<Amount> = usage.values().map(|by_meter| by_meter.values().sum()).collect();
    let base = steps(month.base);
    let autoscale = steps(month.autoscale);
    let cents = (hours(base + autoscale) * price.unwrap_or(0.0) * 100.0).round() as Amount;
    let [used, base, autoscale, cents] =
        [steps(used.iter().sum()), base, autoscale, cents].map(|total| split(total, &used));
    let row = |(index, (namespace, by_meter)): (usize, (String, ByMeter))| BillRow {
        capacity: capacity.to_owned(),
        by_request_cu_hours: hours(steps(month.by_request.get(&namespace).map_or(0, |it| *it))),
        namespace,
        usage_cu_hours: hours(used[index]),
        base_cu_hours: hours(base[index]),
        autoscale_cu_hours: hours(autoscale[index]),
        billed_cu_hours: hours(base[index] + autoscale[index]),
        cost: price.map(|_| cents[index] as f64 / 100.0),
        usage_cu_hours_by_meter: by_meter
            .into_iter()
            .map(|(meter, it)| (meter, hours(steps(it))))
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

    #[test]
    fn thirds_still_add_up() {
        let mut bill = Bill::new("2027-01".into(), Some(1.0));
        bill.of("a").add_provided(4 * CU_HOUR, 0);
        bill.of("a").add_provided(6 * CU_HOUR, 0);
        for namespace in ["x", "y", "z"] {
            bill.of("a").add_usage(namespace, [(&"cpu".into(), &CU_HOUR)]);
        }
        let column =
            |figure: fn(&BillRow) -> f64| bill.rows().iter().map(figure).collect::<Vec<_>>();
        assert_eq!(column(|row| row.billed_cu_hours), [3.3333, 3.3334, 3.3333]);
        assert_eq!(column(|row| row.cost.unwrap()), [3.33, 3.34, 3.33]);
    }

    #[test]
    fn an_idle_capacity_is_still_billed() {
        let mut bill = Bill::new("2027-01".into(), None);
        bill.of("a").add_provided(10 * CU_HOUR, 0);
        let rows = bill.rows();
        assert_eq!((&*rows[0].namespace, rows[0].billed_cu_hours, rows.len()), ("", 10.0, 1));
    }
}
