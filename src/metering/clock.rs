//! What can be known by the time that an answer reaches to.

use crate::{engine::Millis, prometheus::Answer};

/// Time for a container's last scrape to be stored, before its tail is estimated.
const LAST_SCRAPE_WITHIN: Millis = 5000;
/// Time for a Prometheus that has come back to scrape every node.
const ALL_SCRAPED_WITHIN: Millis = 60_000;

#[derive(Clone, Copy)]
pub(super) struct AnswerClock {
    pub closed_until: Millis,
    /// The answer has the samples up to here.
    pub until: Millis,
    /// The end of the last timepoint that it could close.
    pub can_close_until: Millis,
    settle: Millis,
    has_just_resumed: bool,
}

impl AnswerClock {
    pub fn new(
        answer: &Answer,
        closed_until: Millis,
        until: Millis,
        timepoint: Millis,
        settle: Millis,
    ) -> Self {
        let oldest = answer.series().iter().filter_map(|it| Some(it.samples.first()?.time)).min();
        let has_just_resumed = oldest.is_some_and(|it| until < it + settle.min(ALL_SCRAPED_WITHIN));
        let can_close_until = until - until.rem_euclid(timepoint);
        Self { closed_until, until, can_close_until, settle, has_just_resumed }
    }

    /// Whether something that ended at `end` can get no more samples.
    pub fn is_past(self, end: Millis) -> bool {
        end <= self.until - LAST_SCRAPE_WITHIN
    }

    /// Whether the sample after one at `time` would be there by now.
    pub fn is_settled(self, time: Millis) -> bool {
        time + self.settle <= self.until
    }

    /// A run's samples are given up on if they have been missing since before this. A new container
    /// takes two scrapes to be measured, which can be longer than `settle`.
    pub fn due_before(self, finished: Option<Millis>) -> Millis {
        match finished {
            _ if self.has_just_resumed => Millis::MIN,
            Some(finished) if self.is_past(finished) => Millis::MAX,
            _ => self.until - self.settle * 3 / 2,
        }
    }
}
