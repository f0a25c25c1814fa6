//! The ways in which usage goes uncharged, or to the wrong tenant, though Prometheus answers.

use super::NoSamples;
use crate::prometheus::ScrapedTwice;

/// Why `FullyMetered` is false. The text goes into that condition, so it holds no changing figures.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub enum Gap {
    #[error(
        "its series have the label exported_namespace, so it probably charges their exporter; add \
         `labels: {{namespace: exported_namespace, pod: exported_pod}}` to the meter"
    )]
    ChargesExporter,
    #[error("none of its series has the label {label:?}, which labels.{field} names")]
    LabelNotFound { field: &'static str, label: String },
    #[error(
        "the jobs {:?} and {:?} scrape the same target with different labels ({}), so it is charged \
         twice; select one job",
        .0.jobs[0], .0.jobs[1], Vec::from_iter(.0.labels.iter().map(String::as_str)).join(", ")
    )]
    ScrapedTwice(ScrapedTwice),
    #[error(
        "in the last hour, time that Prometheus could not answer for was skipped; an Event says when and why"
    )]
    StretchSkipped,
    #[error("the Capacity's pods also hold {0}, which no meter counts")]
    AcceleratorNotMetered(String),
    #[error(
        "more than 5 % of the last hour's container time has neither samples nor a request, mostly \
         in containers that end before they are scraped"
    )]
    ShortLived,
    #[error(
        "more than 5 % of the last hour's container time has neither samples nor a request, mostly \
         in containers that run for minutes and are not scraped"
    )]
    NotScraped,
}

impl From<NoSamples> for Gap {
    fn from(cause: NoSamples) -> Self {
        match cause {
            NoSamples::ShortLived => Self::ShortLived,
            NoSamples::NotScraped => Self::NotScraped,
        }
    }
}

impl Gap {
    pub fn reason(&self) -> &'static str {
        self.into()
    }
}
