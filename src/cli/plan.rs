//! `overdraft plan`.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::{Error, past};
use crate::{
    api::{Capacity, capacity::CapacitySpec},
    engine::Sku,
    simulate::{
        Usage,
        plan::{Plan, Search, Trial},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// What a CU-hour of autoscale costs, in CU-hours of the SKU
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = past::factor)]
    autoscale_price: f64,
    /// Tries fixed sizes only
    #[arg(long, conflicts_with = "autoscale_price")]
    no_autoscale: bool,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    past: past::Past,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Every setting that was compared, and the manifest of the cheapest
    Text,
    /// The same
    Json,
    /// The manifest alone
    Yaml,
}

impl Args {
    pub fn run(self) -> Result<(), Error> {
        let unnamed = || Capacity::new("planned", CapacitySpec::new(Sku::new(1)));
        let mut capacity = self.past.capacity()?.unwrap_or_else(unnamed);
        let usage = self.past.usage(&capacity.spec, &capacity.spec.policy()?)?;
        if let given @ [_, ..] = self.past.namespaces() {
            let distinct: BTreeSet<_> = given.iter().cloned().collect();
            capacity.spec.namespaces = distinct.into_iter().collect();
            capacity.spec.namespace_selector = None;
        }

        let spinner = ProgressBar::new_spinner();
        let search = Search {
            usage: &usage,
            spec: &capacity.spec,
            tail: self.past.tail,
            autoscale_price: (!self.no_autoscale).then_some(self.autoscale_price),
            progress: &|setting| spinner.set_message(format!("Trying {setting}")),
        };
        let plan = search.run();
        spinner.finish_and_clear();
        let plan = plan.map_err(Error::input)?;

        let manifest = manifest(&capacity, &plan, &usage)?;
        let text = match self.output {
            Format::Text => format!("{plan}\n{}", serde_saphyr::to_string(&manifest)?),
            Format::Json => serde_json::to_string_pretty(&report(&plan, manifest))? + "\n",
            Format::Yaml => serde_saphyr::to_string(&manifest)?,
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

/// The Capacity at its cheapest setting, without the fields that are at their defaults.
fn manifest(capacity: &Capacity, plan: &Plan, usage: &Usage) -> Result<Value, serde_json::Error> {
    let mut spec = plan.cheapest.setting.applied_to(&capacity.spec);
    if spec.namespaces.is_empty() && spec.namespace_selector.is_none() {
        spec.namespaces = usage.namespaces();
    }
    let defaults = serde_json::to_value(CapacitySpec::new(spec.sku))?;
    let mut spec = serde_json::to_value(spec)?;
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, value| name == "sku" || defaults[name] != *value);
    }
    Ok(json!({
        "apiVersion": <Capacity as kube::Resource>::api_version(&()),
        "kind": "Capacity",
        "metadata": {"name": capacity.metadata.name.as_deref().unwrap_or("planned")},
        "spec": spec,
    }))
}

fn report(plan: &Plan, manifest: Value) -> Value {
    let trial = |Trial { setting, cost_cu_hours, summary }: &Trial| {
        json!({
            "sku": setting.sku,
            "maxSku": setting.max_sku,
            "throttledMinutes": summary.throttled_minutes,
            "minutesInStage": summary.minutes_in_stage,
            "operations": summary.operations,
            "resizes": summary.resizes,
            "billedCuHours": summary.billed_cu_hours,
            "costCuHours": cost_cu_hours,
        })
    };
    json!({
        "cheapest": trial(&plan.cheapest),
        "cheapestWithoutAutoscale": trial(&plan.cheapest_without_autoscale),
        "nextSmaller": plan.next_smaller.as_ref().map(trial),
        "settings": plan.trials.iter().map(trial).collect::<Vec<_>>(),
        "coverage": plan.cheapest.summary.coverage,
        "caveats": plan.cheapest.summary.caveats,
        "manifest": manifest,
    })
}
