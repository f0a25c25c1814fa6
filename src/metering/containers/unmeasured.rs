//! The time of containers that has no usable samples. It is charged at the container's request, and
//! refunded if samples come after all.

use std::{collections::BTreeMap, ops::Range};

use super::coverage::{Coverage, NoSamples};
use crate::engine::{Amount, Millis, Smoothing};

/// For how long after its end a stretch is corrected by samples that come late.
pub(super) const CORRECTED_WITHIN: Millis = 3_600_000;
/// Beyond this many runs, those that have ended are forgotten early, and their charge stands.
const MAX_RUNS: usize = 1000;
/// A series that has no cursor is charged for at most this much closed time, so a stretch that is
/// older can be forgotten without being charged again.
pub(super) const MAX_BACKDATING: Millis = 300_000;
/// A run that is shorter than this may have fallen between scrapes that are a minute apart.
const SHORT_LIFE: Millis = 120_000;

/// One life of one container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId {
    pub namespace: Box<str>,
    pub pod: Box<str>,
    pub container: Box<str>,
    pub started: Millis,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unmeasured {
    /// Only the runs that have a stretch.
    pub runs: BTreeMap<RunId, UnmeasuredRun>,
    pub coverage: Coverage,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct UnmeasuredRun {
    pub finished: Option<Millis>,
    /// In order of time, and all in closed timepoints.
    pub stretches: Vec<Stretch>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stretch {
    pub span: Range<Millis>,
    pub price: Price,
    /// `None` while samples are waited for, and nothing has been charged.
    pub cause: Option<NoSamples>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Price {
    /// `None` if the container has no request.
    pub per_second: Option<Amount>,
    pub smoothing: Smoothing,
}

/// A run that may have a stretch, and what the present reading knows of it.
pub(in crate::metering) struct Candidate {
    pub id: RunId,
    pub finished: Option<Millis>,
    /// The part of its life that is this Capacity's, and has not been looked at yet.
    pub ahead: Range<Millis>,
    pub price: Price,
    /// The time that samples account for, in order.
    pub measured: Vec<Range<Millis>>,
    /// A stretch that began before this has waited long enough for samples.
    pub due_before: Millis,
}

/// Time that is charged by request, or that is refunded because it has been measured.
pub(super) struct Entry {
    pub span: Range<Millis>,
    pub price: Price,
    pub is_refund: bool,
}

impl Price {
    /// Rounding the ends, not the difference, makes a refund in parts equal to the charge.
    pub fn of(self, span: Range<Millis>) -> Amount {
        let until = |time: Millis| self.per_second.unwrap_or(0) * Amount::from(time) / 1000;
        until(span.end.max(span.start)) - until(span.start)
    }
}

impl Unmeasured {
    /// Takes one run on to `end`, the end of the timepoint that is closing.
    pub(super) fn close(&mut self, candidate: &mut Candidate, end: Millis) -> Vec<Entry> {
        let newly_closed = candidate.ahead.start..candidate.ahead.end.min(end);
        candidate.ahead.start = newly_closed.end.max(newly_closed.start);
        let new = without(newly_closed, &candidate.measured);
        let mut run = self.runs.remove(&candidate.id).unwrap_or_default();
        run.finished = candidate.finished;

        let mut entries = Vec::new();
        let mut book = |stretch: &Stretch, span: Range<Millis>, is_refund: bool| {
            let Some(cause) = stretch.cause else { return };
            if stretch.price.per_second.is_none() {
                self.coverage.add_free(span.clone(), cause, if is_refund { -1 } else { 1 });
            }
            entries.push(Entry { span, price: stretch.price, is_refund });
        };
        for stretch in std::mem::take(&mut run.stretches) {
            let left = without(stretch.span.clone(), &candidate.measured);
            for span in without(stretch.span.clone(), &left) {
                book(&stretch, span, true);
            }
            run.stretches.extend(left.into_iter().map(|span| Stretch { span, ..stretch }));
        }
        for span in new {
            let before = run.stretches.last_mut().filter(|last| last.span.end == span.start);
            let cause = before.as_ref().and_then(|before| before.cause);
            let stretch = Stretch { span: span.clone(), price: candidate.price, cause };
            book(&stretch, span, false);
            match before.filter(|before| before.price == stretch.price) {
                Some(before) => before.span.end = stretch.span.end,
                None => run.stretches.push(stretch),
            }
        }
        let is_short = run.finished.is_some_and(|end| end - candidate.id.started < SHORT_LIFE);
        let cause = if is_short { NoSamples::ShortLived } else { NoSamples::NotScraped };
        for stretch in &mut run.stretches {
            if stretch.cause.is_none() && stretch.span.start < candidate.due_before {
                stretch.cause = Some(cause);
                book(stretch, stretch.span.clone(), false);
            }
        }
        if !run.stretches.is_empty() {
            self.runs.insert(candidate.id.clone(), run);
        }
        entries
    }

    /// Forgets the stretches that are too old to be corrected.
    pub(in crate::metering) fn move_on(&mut self, closed_until: Millis) {
        self.coverage.move_on(closed_until);
        let mut ends: Vec<Millis> = self.runs.values().map(UnmeasuredRun::until).collect();
        ends.sort_unstable();
        let crowded_out = ends.iter().nth_back(MAX_RUNS).copied().unwrap_or(Millis::MIN);
        let oldest =
            crowded_out.clamp(closed_until - CORRECTED_WITHIN, closed_until - MAX_BACKDATING - 1);
        self.runs.retain(|_, run| {
            // A counter that comes back corrects all of its gap, however long that is.
            let gap = run.since(run.until()).filter(|_| run.until() > oldest);
            run.stretches.retain(|stretch| stretch.span.end > gap.unwrap_or(oldest).min(oldest));
            !run.stretches.is_empty()
        });
    }

    /// Forgets what is after `time`, which is to be closed again.
    pub(in crate::metering) fn rewind(&mut self, time: Millis) {
        self.coverage = Coverage::default();
        for run in self.runs.values_mut() {
            run.stretches.retain(|stretch| stretch.span.start < time);
            run.stretches.iter_mut().for_each(|it| it.span.end = it.span.end.min(time));
        }
    }

    pub(super) fn in_namespace<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a RunId, &'a UnmeasuredRun)> {
        let (pod, container) = Default::default();
        let first = RunId { namespace: namespace.into(), pod, container, started: Millis::MIN };
        self.runs.range(first..).take_while(move |(id, _)| *id.namespace == *namespace)
    }
}

impl UnmeasuredRun {
    pub(super) fn until(&self) -> Millis {
        self.stretches.last().map_or(Millis::MIN, |last| last.span.end)
    }

    /// Since when none of it has been measured, if that lasts until its end or `closed_until`.
    pub(super) fn since(&self, closed_until: Millis) -> Option<Millis> {
        let end = self.finished.map_or(closed_until, |finished| finished.min(closed_until));
        let since = self.stretches.iter().rev().fold(end, |since, Stretch { span, .. }| {
            if span.end >= since { span.start.min(since) } else { since }
        });
        (since < end).then_some(since)
    }
}

/// The parts of `span` that are in none of `others`, which are in order of their starts.
pub(super) fn without(span: Range<Millis>, others: &[Range<Millis>]) -> Vec<Range<Millis>> {
    let (mut parts, mut from) = (Vec::new(), span.start);
    for other in others.iter().filter(|other| !other.is_empty()) {
        parts.push(from..other.start.min(span.end));
        from = from.max(other.end);
    }
    parts.push(from..span.end);
    parts.retain(|part| !part.is_empty());
    parts
}

/// The same time, in order and with no overlap.
pub(super) fn merged(mut spans: Vec<Range<Millis>>) -> Vec<Range<Millis>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}
