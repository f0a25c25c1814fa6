//! The client of Prometheus, its answers, and label matchers.

mod answer;
mod client;
mod connection;
mod labels;
pub mod matchers;
mod scraped_twice;

use std::sync::Arc;

pub use answer::{Answer, Sample, Series};
pub use client::{Client, MAX_ANSWER_BYTES, MAX_ANSWER_SERIES, Query, within};
pub use connection::Connection;
pub use labels::{EXPORTED_NAMESPACE, LabelNames};
pub use matchers::selector;
pub use scraped_twice::ScrapedTwice;

/// Why Prometheus gave no usable answer. The text holds no changing figures, because it goes into
/// conditions.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: Arc<str>, cause: String },
    #[error("{url} answered {status}; check the credentials")]
    Unauthorized { url: Arc<str>, status: reqwest::StatusCode },
    #[error("{url} answered {status}, and not as Prometheus does; check the URL and its path")]
    NotPrometheus { url: Arc<str>, status: reqwest::StatusCode },
    #[error("the query was refused: {0}")]
    BadQuery(String),
    #[error("Prometheus could not answer: {0}")]
    Failed(String),
    #[error("Prometheus answered only in part: {0}")]
    Partial(String),
    #[error("the answer is larger than {} MiB or {MAX_ANSWER_SERIES} series; select fewer series", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
    #[error("pods are running, but it has no series for them; check that cAdvisor is scraped")]
    NoSeries,
    #[error("some of its series have no {0} label, and are not charged")]
    MissingNamespace(String),
    #[error("Prometheus has no series at all, not even `up`, as when Thanos reaches no store")]
    NoData,
    #[error("Prometheus is taking too long to answer")]
    Overdue,
    #[error("Overdraft cannot list {0}, which its meters need")]
    NotListed(&'static str),
}

impl Error {
    /// Whether the same question about another time might be answered.
    pub fn may_depend_on_time(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Partial(_) | Self::TooLarge)
    }

    /// The reason of the `MetricsAvailable` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Settings(_) => "InvalidSettings",
            Self::Unreachable { .. } | Self::Overdue => "Unreachable",
            Self::Unauthorized { .. } => "Unauthorized",
            Self::NotPrometheus { .. } => "NotPrometheus",
            Self::BadQuery(_) => "BadQuery",
            Self::Failed(_) => "QueryFailed",
            Self::Partial(_) => "PartialAnswer",
            Self::TooLarge => "AnswerTooLarge",
            Self::NoSeries => "NoSeries",
            Self::MissingNamespace(_) => "MissingNamespace",
            Self::NoData => "NoData",
            Self::NotListed(_) => "NotListed",
        }
    }
}

#[cfg(test)]
mod tests;
