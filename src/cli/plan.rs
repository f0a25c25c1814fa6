//! `overdraft plan`.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use indicatif::ProgressBar;

use super::{Error, past};
use crate::{
    api::{Capacity, capacity::CapacitySpec},
    engine::Sku,
    simulate::plan::{Search, manifest},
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
            tail: self.past.tail.millis(),
            autoscale_price: (!self.no_autoscale).then_some(self.autoscale_price),
            progress: &|setting| spinner.set_message(format!("Trying {setting}")),
        };
        let plan = search.run();
        spinner.finish_and_clear();
        let plan = plan.map_err(Error::input)?;

        let manifest = manifest(&capacity, &plan, &usage)?;
        let text = match self.output {
            Format::Text => format!("{plan}\n{}", serde_saphyr::to_string(&manifest)?),
            Format::Json => serde_json::to_string_pretty(&plan.to_json(manifest))? + "\n",
            Format::Yaml => serde_saphyr::to_string(&manifest)?,
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
