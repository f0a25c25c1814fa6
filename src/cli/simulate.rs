//! `overdraft simulate`.

use std::{
    io::{self, BufWriter},
    path::PathBuf,
};

use super::{Error, output, past};
use crate::{
    api::capacity::CapacitySpec,
    engine::Sku,
    report::simulation::{Setting, write_csv},
    simulate::{Replay, draw, summarize},
};

#[derive(clap::Args)]
pub struct Args {
    /// The size to try, such as F8. Overrides that of --capacity
    #[arg(long, required_unless_present = "capacity")]
    sku: Option<Sku>,
    /// Autoscales up to this size. Overrides that of --capacity
    #[arg(long, value_name = "SKU")]
    max_sku: Option<Sku>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Also writes a page of charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    past: past::Past,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A summary
    Text,
    /// The same summary
    Json,
    /// A row for each timepoint
    Csv,
}

impl Args {
    pub fn run(self) -> Result<(), Error> {
        let spec = self.spec()?;
        let policy = spec.policy().map_err(Error::input)?;
        if self.html.as_ref().is_some_and(|path| self.past.reads(path)) {
            return Err(Error::input("--html would overwrite a file that is being read"));
        }
        let usage = self.past.usage(&spec, &policy)?;
        let replay = || Replay::new(&usage, &policy, self.past.tail.millis());
        let timepoints =
            ((usage.span() + self.past.tail.millis()) / policy.timepoint).unsigned_abs();
        let bar = || output::progress_bar("Simulating", timepoints);

        let mut drawn = None;
        if let Some(path) = &self.html {
            let bar = bar()?;
            let (page, summary) = draw(replay(), || bar.inc(1));
            std::fs::write(path, page).map_err(|error| {
                io::Error::other(format!("cannot write {}: {error}", path.display()))
            })?;
            drawn = Some(summary);
        }
        let summary = || match drawn {
            Some(summary) => Ok(summary),
            None => bar().map(|bar| summarize(replay(), |_| bar.inc(1))),
        };
        match self.output {
            Format::Text => output::Format::Text.print(&summary()?),
            Format::Json => output::print_json(&summary()?),
            Format::Csv => Ok(write_csv(BufWriter::new(io::stdout().lock()), replay())?),
        }
    }

    fn spec(&self) -> Result<CapacitySpec, Error> {
        let given = self.past.capacity()?.map(|capacity| capacity.spec);
        let spec = given.or(self.sku.map(CapacitySpec::new));
        let spec = spec.ok_or_else(|| Error::input("give --sku or --capacity"))?;
        let setting = Setting {
            sku: self.sku.unwrap_or(spec.sku),
            max_sku: self.max_sku.or(spec.autoscale.as_ref().map(|it| it.max_sku)),
        };
        Ok(setting.applied_to(&spec))
    }
}
