//! What `simulate` and `plan` share: where past usage comes from, and the Capacity to try on it.

use std::{
    io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::Deserialize;

use super::{Error, block_on, output::progress_bar};
use crate::{
    api::{
        self, Capacity, Duration,
        capacity::{CapacitySpec, is_namespace},
    },
    engine::{Class, Millis, Policy},
    prometheus::{Client, Connection},
    simulate::{
        Usage,
        file::{self, DecimalMark, Mapping},
        history::{History, HistoryError},
        longest_span,
    },
};

#[derive(clap::Args)]
pub struct Past {
    /// A CSV file of usage, or - for standard input
    #[arg(required_unless_present = "prometheus", conflicts_with_all = ["Recorded", "Connection"])]
    file: Option<PathBuf>,
    /// A Capacity's manifest, for settings other than the defaults
    #[arg(long, value_name = "FILE")]
    capacity: Option<PathBuf>,
    /// How long to go on after the last usage, such as 48h
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    pub tail: Duration,
    #[command(flatten)]
    csv: Csv,
    #[command(flatten)]
    recorded: Recorded,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[group(conflicts_with = "prometheus")]
#[command(next_help_heading = "CSV file")]
struct Csv {
    /// Reads a field from another header, such as cu=value
    #[arg(long, value_name = "FIELD=HEADER")]
    column: Vec<Mapping>,
    /// Multiplies every value
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = factor)]
    scale: f64,
    /// The class of rows that give none
    #[arg(long, default_value = "Interactive", value_parser = file::class_named)]
    class: Class,
    /// How times are spelled, as for strptime: '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// What parts a number from its decimals, if the file does not show it
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
struct Recorded {
    /// Reads usage from this URL, with the Capacity's meters, instead of from a file
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// A namespace to read; * stands for any run of characters [default: the Capacity's, or all]
    #[arg(short, long, value_delimiter = ',', value_parser = pattern)]
    namespace: Vec<String>,
    /// How far back to read
    #[arg(long, value_name = "DURATION", default_value = "7d")]
    since: Duration,
    /// Where to start instead, such as 2027-01-02T10:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "since", value_parser = time)]
    from: Option<Millis>,
    /// Where to stop [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Millis>,
}

fn pattern(text: &str) -> Result<String, &'static str> {
    let is_valid = is_namespace(&text.replace('*', "a"));
    is_valid.then(|| text.to_owned()).ok_or("write lower-case letters, digits, - and *")
}

fn time(text: &str) -> Result<Millis, &'static str> {
    file::iso_8601(text).ok_or("write a date, with or without a time: 2027-01-02T10:00:00Z")
}

pub fn factor(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor > 0.0);
    factor.ok_or("write a number above 0, such as 0.64")
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("{}: {cause}", path.display()))
}

impl Past {
    pub fn reads(&self, path: &Path) -> bool {
        let mut inputs = self.file.iter().chain(&self.capacity);
        path.canonicalize()
            .is_ok_and(|path| inputs.any(|input| input.canonicalize().is_ok_and(|it| it == path)))
    }

    pub fn capacity(&self) -> Result<Option<Capacity>, Error> {
        #[derive(Deserialize)]
        struct Document {
            kind: String,
        }

        let Some(path) = &self.capacity else { return Ok(None) };
        let invalid = |error: serde_saphyr::Error| bad_file(path, error.without_snippet());
        let source = std::fs::File::open(path).map_err(|error| bad_file(path, error))?;
        let text = file::read_text(source).map_err(|error| bad_file(path, error))?;
        let documents: Vec<Document> = serde_saphyr::from_multiple(&text).map_err(invalid)?;
        let kinds: Vec<_> = documents.into_iter().map(|document| document.kind).collect();
        if kinds != ["Capacity"] {
            return Err(bad_file(path, format!("it must hold one Capacity, but holds {kinds:?}")));
        }
        let capacity: Capacity = api::from_yaml(text.as_bytes()).map_err(invalid)?;
        capacity.spec.policy().map_err(|error| bad_file(path, error))?;
        Ok(Some(capacity))
    }

    /// Those given with `-n`, which take the place of the Capacity's.
    pub fn namespaces(&self) -> &[String] {
        &self.recorded.namespace
    }

    pub fn usage(&self, spec: &CapacitySpec, policy: &Policy) -> Result<Usage, Error> {
        let Some(path) = &self.file else { return self.read_prometheus(spec, policy) };
        let usage = self.csv.read(path, policy.timepoint)?;
        self.check_span(usage.span(), policy)?;
        Ok(usage)
    }

    fn check_span(&self, span: Millis, policy: &Policy) -> Result<(), Error> {
        let limit = longest_span(policy.timepoint);
        if span + self.tail.millis() <= limit {
            return Ok(());
        }
        let (what, days) = (if span > limit { "the period" } else { "--tail" }, limit / 86_400_000);
        Err(Error::input(format!("{what} is too long: a run spans at most {days} days")))
    }

    fn read_prometheus(&self, spec: &CapacitySpec, policy: &Policy) -> Result<Usage, Error> {
        let Recorded { prometheus, since, from, until, .. } = &self.recorded;
        let now = Timestamp::now().as_millisecond();
        let end = until.unwrap_or(now).min(now);
        let start = from.unwrap_or(end - since.millis());
        self.check_span(end - start, policy)?;
        if start < 0 || end - start < policy.timepoint {
            return Err(Error::input("the period must be in the past, and hold a timepoint"));
        }
        let namespaces = match (self.namespaces(), &spec.namespace_selector) {
            ([], Some(_)) => {
                return Err(Error::input(
                    "namespaces' labels are not in Prometheus: in place of namespaceSelector, \
                     name each namespace with -n",
                ));
            }
            ([], None) if spec.namespaces.is_empty() => &["*".to_owned()],
            ([], None) => &spec.namespaces[..],
            (given, _) => given,
        };
        let client = Client::new(prometheus.as_deref().unwrap_or(""), self.connection.clone());
        let bar = progress_bar("Reading", (end - start).unsigned_abs())?;
        let history = History {
            client: client.map_err(Error::input)?.into(),
            spec,
            policy,
            namespaces,
            period: start..end,
            now,
            progress: &|read| bar.set_position(read.unsigned_abs()),
        };
        let usage = block_on(async { Ok(history.read().await) })?;
        usage.map_err(|error| match error {
            HistoryError::NoUsage(_) | HistoryError::NoReservations => Error::input(error),
            _ => error.into(),
        })
    }
}

impl Csv {
    fn read(&self, path: &Path, timepoint: Millis) -> Result<Usage, Error> {
        if let Some(field) = Mapping::repeated(&self.column) {
            return Err(Error::input(format!("--column {field}=… is given more than once")));
        }
        let bar = progress_bar("Reading", 100)?;
        let options = file::Options {
            columns: self.column.clone(),
            scale: self.scale,
            class: self.class,
            time_format: self.time_format.clone(),
            decimal_mark: self.decimal_mark,
            timepoint,
            progress: &|percent| bar.set_position(percent),
        };
        if path == "-" {
            file::read(io::stdin(), &options).map_err(|it| bad_file("standard input".as_ref(), it))
        } else {
            file::open(path, &options).map_err(|error| bad_file(path, error))
        }
    }
}
