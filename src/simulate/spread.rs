//! Cuts flows into timepoints. A flow costs the same however many of them it covers.

use std::collections::BTreeMap;

use crate::engine::{Amount, Millis, Smoothing};

/// Usage that is charged together: a workspace, and how it is smoothed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UsageLane {
    pub workspace: u32,
    pub smoothing: Smoothing,
}

impl UsageLane {
    fn index(self) -> usize {
        self.workspace as usize * 2 + usize::from(self.smoothing == Smoothing::Background)
    }
}

#[derive(Clone, Copy, Default)]
struct Level {
    /// Due in one timepoint only.
    once: Amount,
    /// Due in every timepoint from this one on.
    each: Amount,
}

pub struct Spreader {
    timepoint: Millis,
    /// The start of the open timepoint.
    open: Millis,
    /// `None` for a lane that is not in `busy`.
    levels: Vec<Option<Level>>,
    busy: Vec<UsageLane>,
    /// By the start of the timepoint in which they take effect.
    changes: BTreeMap<Millis, Vec<(UsageLane, Level)>>,
}

impl Spreader {
    pub fn new(timepoint: Millis, open: Millis, workspaces: usize) -> Self {
        let levels = vec![None; workspaces * 2];
        Self { timepoint, open, levels, busy: Vec::new(), changes: BTreeMap::new() }
    }

    /// Spreads `amount` from `start`, which is in the open timepoint or later. The last timepoint
    /// takes what rounding leaves over.
    pub fn add(&mut self, lane: UsageLane, start: Millis, duration: Millis, amount: Amount) {
        let first = start - start.rem_euclid(self.timepoint);
        let in_first = first + self.timepoint - start;
        if duration <= in_first {
            return self.change(first, lane, Level { once: amount, each: 0 });
        }
        let share = |part: Millis| amount * Amount::from(part) / Amount::from(duration);
        let between = (duration - in_first - 1) / self.timepoint;
        let (head, each) = (share(in_first), share(self.timepoint));
        let rest = amount - head - each * Amount::from(between);
        let last = first + (between + 1) * self.timepoint;
        self.change(first, lane, Level { once: head - each, each });
        self.change(last, lane, Level { once: rest, each: -each });
    }

    fn change(&mut self, at: Millis, lane: UsageLane, change: Level) {
        if at > self.open {
            return self.changes.entry(at).or_default().push((lane, change));
        }
        let level = self.levels[lane.index()].get_or_insert_with(|| {
            self.busy.push(lane);
            Level::default()
        });
        level.once += change.once;
        level.each += change.each;
    }

    /// Hands over each lane's usage in the open timepoint, and opens the next.
    pub fn close(&mut self, mut charge: impl FnMut(UsageLane, Amount)) {
        self.busy.retain(|lane| {
            let slot = &mut self.levels[lane.index()];
            let Level { once, each } = slot.unwrap_or_default();
            charge(*lane, once + each);
            *slot = (each != 0).then_some(Level { once: 0, each });
            slot.is_some()
        });
        self.open += self.timepoint;
        for (lane, change) in self.changes.remove(&self.open).unwrap_or_default() {
            self.change(self.open, lane, change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_timepoint_gets_its_share_and_nothing_rounds_away() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (start, duration) = (random.i64(0..90), random.i64(1..300));
            let amount = random.i128(0..1_000_000_000);
            let mut spreader = Spreader::new(30, 0, 1);
            let lane = UsageLane { workspace: 0, smoothing: Smoothing::Background };
            spreader.add(lane, start, duration, amount);

            let mut total = 0;
            for open in (0..420).step_by(30) {
                let mut charged = 0;
                spreader.close(|_, amount| charged += amount);
                let overlap = ((start + duration).min(open + 30) - start.max(open)).max(0);
                let share = amount * Amount::from(overlap) / Amount::from(duration);
                assert!((share..=share + 11).contains(&charged), "{start} {duration} {amount}");
                total += charged;
            }
            assert_eq!(total, amount);
        }
    }
}
