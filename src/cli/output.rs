//! Prints a result for people or for programs.

use std::{
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Error;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// For a result that is a list of rows.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RowFormat {
    Text,
    Json,
    Csv,
}

impl Format {
    pub fn print(self, result: &(impl Display + Serialize)) -> Result<(), Error> {
        match self {
            Self::Text => Ok(io::stdout().write_all(result.to_string().as_bytes())?),
            Self::Json => print_json(result),
        }
    }
}

pub fn print_json(result: &impl Serialize) -> Result<(), Error> {
    // Written apart, so that a closed pipe is an I/O error and not one of JSON.
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(result)?)?)
}

/// On standard error, if that is a terminal, until it is dropped.
pub fn progress_bar(task: &'static str, length: u64) -> Result<ProgressBar, Error> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent} %, {eta} left")?;
    let bar = ProgressBar::new(length).with_style(style).with_prefix(task);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
