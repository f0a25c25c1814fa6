//! The debt, and the usage that is smoothed over timepoints to come.
//!
//! Every booking starts at the next timepoint and puts its remainder first, so smoothed usage is a
//! staircase that only goes down. Storing the height of each step makes a booking two additions,
//! however long it runs, and lets each window's sum slide along in constant time.

use std::collections::VecDeque;

use super::{
    policy::MAX_WINDOW,
    stage::Load,
    units::{Amount, Millis, div_ceil},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    carry: Amount,
    /// Smoothed usage of the next timepoint, which is the sum of `steps`.
    next: Amount,
    /// `steps[i]` is how far smoothed usage falls after `i + 1` timepoints. They are most of a
    /// Capacity's memory, so each is half as wide as an `Amount`.
    steps: VecDeque<i64>,
    windows: [Window; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Window {
    len: usize,
    sum: Amount,
    /// Smoothed usage of the first timepoint past the window.
    beyond: Amount,
}

impl Ledger {
    pub fn new(carry: Amount, steps: Vec<Amount>, window_lengths: [usize; 3]) -> Self {
        let mut ledger = Self { carry, steps: vec![0; steps.len()].into(), ..Self::default() };
        steps.into_iter().zip(1..).for_each(|(height, run)| ledger.raise(height, run));
        ledger.recount(window_lengths);
        ledger
    }

    pub fn steps(&self) -> impl Iterator<Item = Amount> {
        self.steps.iter().map(|&step| step.into())
    }

    pub fn window_lengths(&self) -> [usize; 3] {
        self.windows.map(|window| window.len)
    }

    /// Sets the windows that are judged. Costs nothing unless they changed.
    pub fn fit(&mut self, lens: [usize; 3]) {
        if self.window_lengths() != lens {
            self.recount(lens);
        }
    }

    fn recount(&mut self, lens: [usize; 3]) {
        self.next = self.steps().sum();
        self.windows = lens.map(|len| Window {
            len,
            sum: self.sum_over(len),
            beyond: self.steps().skip(len).sum(),
        });
    }

    fn sum_over(&self, len: usize) -> Amount {
        let steps = self.steps().zip(1..);
        steps.map(|(step, run)| step * len.min(run) as Amount).sum()
    }

    /// Pays for the next timepoint out of `provided`, and returns its smoothed usage.
    pub fn settle(&mut self, provided: Amount) -> Amount {
        let due = self.next;
        self.carry = (self.carry + due - provided).max(0);
        for window in &mut self.windows {
            window.sum += window.beyond - due;
            window.beyond -= self.steps.get(window.len).map_or(0, |&step| step.into());
        }
        self.next -= self.steps.pop_front().map_or(0, Amount::from);
        due
    }

    /// Pays for so many timepoints in which nothing is used.
    pub fn settle_idle(&mut self, timepoints: usize, provided: Amount) {
        let smoothed = timepoints.min(self.steps.len());
        for _ in 0..smoothed {
            self.settle(provided);
        }
        self.carry = (self.carry - provided * (timepoints - smoothed) as Amount).max(0);
    }

    /// Spreads the same usage over the same time, in timepoints of another length.
    pub fn change_timepoint(&mut self, old: Millis, new: Millis) {
        let steps = std::mem::take(&mut self.steps);
        self.recount(self.window_lengths());
        for (height, run) in steps.into_iter().zip(1..) {
            let span = div_ceil(run * Amount::from(old), new.into()).min(MAX_WINDOW as Amount);
            self.book(Amount::from(height) * run, span as usize);
        }
    }

    /// Spreads `cost` evenly over the next `span` timepoints.
    pub fn book(&mut self, cost: Amount, span: usize) {
        let share = cost / span as Amount;
        self.raise(share, span);
        self.raise(1, (cost - share * span as Amount) as usize);
    }

    pub fn add_to_carry(&mut self, amount: Amount) {
        self.carry += amount;
    }

    /// Adds `height` to each of the next `run` timepoints.
    fn raise(&mut self, height: Amount, run: usize) {
        if height == 0 || run == 0 {
            return;
        }
        if self.steps.len() < run {
            self.steps.reserve_exact(run - self.steps.len());
            self.steps.resize(run, 0);
        }
        // A step holds 9 trillion CU-seconds. What does not fit is owed at once.
        let fits = height.min((i64::MAX - self.steps[run - 1]).into());
        self.carry += (height - fits) * run as Amount;
        let height = fits;
        self.steps[run - 1] += height as i64;
        self.next += height;
        for window in &mut self.windows {
            window.sum += height * run.min(window.len) as Amount;
            if run > window.len {
                window.beyond += height;
            }
        }
    }

    /// Removes up to `amount`, from carry and then from the fullest timepoints, and returns how
    /// much that was.
    pub fn forgive(&mut self, amount: Amount) -> Amount {
        let from_carry = amount.min(self.carry);
        self.carry -= from_carry;
        let mut left = amount - from_carry;
        for index in 0..self.steps.len() {
            let run = index as Amount + 1;
            let lowered = Amount::from(self.steps[index]).min(left / run);
            self.steps[index] -= lowered as i64;
            left -= lowered * run;
            if self.steps[index] > 0 {
                // Less than one unit a timepoint is left: take it from the end of the run.
                self.steps[index] -= 1;
                let last = &mut self.steps[index - left as usize];
                *last = last.saturating_add(1);
                left = 0;
                break;
            }
        }
        self.recount(self.window_lengths());
        amount - left
    }

    /// Becomes more like `other`, so that what is owed changes by up to `amount`.
    pub fn move_towards(&mut self, other: &Self, amount: Amount) {
        let difference = (self.outstanding() - other.outstanding()).abs();
        if difference == 0 || amount == 0 {
            return;
        }
        let kept = (1.0 - amount as f64 / difference as f64).max(0.0);
        let between = |own: Amount, other: Amount| other + ((own - other) as f64 * kept) as Amount;
        let [own, others] = [&*self, other].map(|it| it.steps().chain(std::iter::repeat(0)));
        let steps = own.zip(others).take(self.steps.len().max(other.steps.len()));
        let steps = steps.map(|(own, other)| between(own, other)).collect();
        *self = Self::new(between(self.carry, other.carry), steps, self.window_lengths());
    }

    pub fn carry(&self) -> Amount {
        self.carry
    }

    pub fn next_smoothed(&self) -> Amount {
        self.next
    }

    /// Carry, and all usage that is smoothed but not yet settled.
    pub fn outstanding(&self) -> Amount {
        self.carry + self.sum_over(self.steps.len())
    }

    /// The three windows, if each timepoint provides `provided`.
    pub fn loads(&self, provided: Amount) -> [Load; 3] {
        self.windows.map(|window| Load {
            owed: self.carry + window.sum,
            provided: provided * window.len as Amount,
        })
    }
}
