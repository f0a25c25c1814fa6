//! What Prometheus has said about a Capacity's meters, for a [`super::Batch`] to book.

use std::sync::Arc;

use super::{Details, refused::Refused, reserved::Unwatched};
use crate::{
    engine::{Millis, Policy},
    prometheus::{Answer, Error},
};

pub struct Reading {
    /// In the order of the meters.
    pub meters: Vec<MeterReading>,
    pub closed_until: Millis,
    pub now: Millis,
    pub timepoint: Millis,
    /// The longest wait for late samples, and for a meter that fails.
    pub settle: Millis,
    /// Before this time, namespaces may have come and gone unseen.
    pub watched_since: Millis,
    /// For the meters of reservations, while they book a time that no replica watched.
    pub unwatched: Option<Unwatched>,
}

pub enum MeterReading {
    /// The meter needs no Prometheus.
    NotAsked,
    Answered(MeterAnswer),
    Failed(Error),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("meter {meter:?}: {error}")]
pub struct MeterError {
    pub meter: String,
    pub error: Error,
}

/// One meter's samples up to `to`.
#[derive(Default)]
pub struct MeterAnswer {
    pub(super) answer: Arc<Answer>,
    pub(super) to: Millis,
    /// When it was asked for. An answer that was slow is older than its reading.
    pub(super) now: Millis,
    /// Prometheus that has just come back has not scraped yet, so `settle` counts from here.
    pub(super) answering_since: Millis,
    /// For a gauge: the time of the newest sample that it is computed from, if there is any.
    pub(super) sampled_until: Option<Millis>,
    /// The series that it is computed from have their exporter's namespace.
    pub(super) is_exporters: bool,
    /// It is empty because Prometheus has nothing at all.
    pub(super) has_no_data: bool,
    /// cAdvisor is scraped, though it has no series of this Capacity.
    pub(super) is_scraped: bool,
    pub(super) details: Details,
    /// The stretches that it leaves out.
    pub(super) refused: Vec<Refused>,
}

#[cfg(test)]
impl MeterAnswer {
    /// For a meter of containers, in a cluster whose cAdvisor is scraped.
    pub(crate) fn of(answer: Answer, details: Details, now: Millis) -> Self {
        Self {
            answer: Arc::new(answer),
            details,
            to: now,
            now,
            is_scraped: true,
            ..Self::default()
        }
    }
}

impl From<Result<MeterAnswer, Error>> for MeterReading {
    fn from(read: Result<MeterAnswer, Error>) -> Self {
        read.map_or_else(Self::Failed, Self::Answered)
    }
}

impl Reading {
    /// With the operator's default `settle`.
    pub fn new(
        meters: Vec<MeterReading>,
        closed_until: Millis,
        now: Millis,
        policy: &Policy,
    ) -> Self {
        let timepoint = policy.timepoint;
        Self {
            meters,
            closed_until,
            now,
            timepoint,
            settle: 120_000,
            watched_since: Millis::MIN,
            unwatched: None,
        }
    }

    /// Answers that were had some other way, one for each meter, and reach up to `now`.
    #[cfg(test)]
    pub fn of(
        answers: Vec<Arc<Answer>>,
        closed_until: Millis,
        now: Millis,
        policy: &Policy,
    ) -> Self {
        let read = |answer| Ok(MeterAnswer { answer, to: now, now, ..Default::default() }).into();
        Self::new(answers.into_iter().map(read).collect(), closed_until, now, policy)
    }
}
