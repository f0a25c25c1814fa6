//! Which idle workloads go to sleep: the less memory there is to spare, the sooner.

use std::{cmp::Reverse, collections::HashMap, hash::Hash};

use super::Millis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DehydrationRule {
    pub min_threshold: Millis,
    pub max_threshold: Millis,
}

/// One criterion, as measured. `pool` names what it measures, such as one node's memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Pressure<P> {
    pub pool: P,
    pub optimal: f64,
    pub maximal: f64,
    pub actual: f64,
}

/// A workload that is idle, and could be woken.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate<P> {
    pub rule: DehydrationRule,
    pub idle_for: Millis,
    /// Until its `wake-at`, or 0 if it has none.
    pub until_timer: Millis,
    pub pressures: Vec<Pressure<P>>,
    /// What its sleep would take out of each pool.
    pub frees: Vec<(P, f64)>,
}

/// What has been taken out of each pool since it was measured.
#[derive(Clone, Debug)]
pub struct Relief<P>(HashMap<P, f64>);

impl<P> Default for Relief<P> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<P: Clone + Eq + Hash> Relief<P> {
    pub fn add(&mut self, frees: &[(P, f64)]) {
        for (pool, amount) in frees {
            *self.0.entry(pool.clone()).or_default() += amount;
        }
    }

    /// 1 with room to spare, 0 with none.
    fn alpha(&self, pressure: &Pressure<P>) -> f64 {
        let Pressure { pool, optimal, maximal, actual } = pressure;
        match actual - self.0.get(pool).unwrap_or(&0.0) {
            actual if actual.is_nan() || actual <= *optimal => 1.0,
            actual if actual >= *maximal => 0.0,
            actual => (maximal - actual) / (maximal - optimal),
        }
    }

    /// In milliseconds.
    pub fn threshold(&self, rule: DehydrationRule, pressures: &[Pressure<P>]) -> f64 {
        let alpha = pressures.iter().map(|pressure| self.alpha(pressure)).fold(1.0, f64::min);
        rule.min_threshold as f64 + alpha * (rule.max_threshold - rule.min_threshold) as f64
    }

    pub fn dehydrates(&self, candidate: &Candidate<P>) -> bool {
        let threshold = self.threshold(candidate.rule, &candidate.pressures);
        candidate.until_timer as f64 > threshold || candidate.idle_for as f64 > 2.0 * threshold
    }

    /// The keys of those that sleep, the longest idle first. What each frees is subtracted before
    /// the next is judged.
    pub fn choose<K>(mut self, mut candidates: Vec<(K, &Candidate<P>)>) -> Vec<K> {
        candidates.sort_by_key(|(_, candidate)| Reverse(candidate.idle_for));
        let mut chosen = Vec::new();
        for (key, candidate) in candidates {
            if self.dehydrates(candidate) {
                self.add(&candidate.frees);
                chosen.push(key);
            }
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: DehydrationRule =
        DehydrationRule { min_threshold: 1000, max_threshold: 1_800_000 };

    fn working_set(actual: f64) -> Pressure<&'static str> {
        Pressure { pool: "workingSet", optimal: 50.0, maximal: 350.0, actual }
    }

    fn seconds(pressures: &[Pressure<&str>]) -> f64 {
        Relief::default().threshold(DEFAULT, pressures).round() / 1000.0
    }

    fn candidate(idle_for: Millis, actual: f64, frees: f64) -> Candidate<&'static str> {
        let (pressures, frees) = (vec![working_set(actual)], vec![("workingSet", frees)]);
        Candidate { rule: DEFAULT, idle_for, until_timer: 0, pressures, frees }
    }

    #[test]
    fn the_threshold_falls_in_a_line_from_optimal_to_maximal() {
        let table = [(0.0, 1800.0), (50.0, 1800.0), (200.0, 900.5), (250.0, 600.667), (350.0, 1.0)];
        for (actual, expected) in table.into_iter().chain([(1e9, 1.0), (f64::NAN, 1800.0)]) {
            assert_eq!(seconds(&[working_set(actual)]), expected, "at {actual}");
        }
        assert_eq!(seconds(&[]), 1800.0);
    }

    #[test]
    fn the_tightest_criterion_decides() {
        let requests =
            Pressure { pool: "requests", optimal: 900.0, maximal: 1300.0, actual: 1200.0 };
        assert_eq!(seconds(&[working_set(200.0), requests]), 450.75);
    }

    #[test]
    fn equal_bounds_make_a_step() {
        let step = |actual| Pressure { pool: "", optimal: 90.0, maximal: 90.0, actual };
        assert_eq!([seconds(&[step(90.0)]), seconds(&[step(90.1)])], [1800.0, 1.0]);
    }

    #[test]
    fn sleeps_when_its_timer_is_further_than_the_threshold() {
        let sleeps_at = |actual| {
            let waiting = Candidate { until_timer: 180_000, ..candidate(120_000, actual, 0.0) };
            Relief::default().dehydrates(&waiting)
        };
        assert_eq!([sleeps_at(320.0), sleeps_at(321.0)], [false, true]);
    }

    #[test]
    fn sleeps_when_idle_for_more_than_twice_the_threshold() {
        let sleeps_after = |idle_for| Relief::default().dehydrates(&candidate(idle_for, 0.0, 0.0));
        assert_eq!([sleeps_after(3_600_000), sleeps_after(3_600_001)], [false, true]);
    }

    #[test]
    fn the_longest_idle_go_first_and_no_more_than_must() {
        let idle = [("new", 60_000), ("oldest", 300_000), ("old", 120_000)];
        let chosen = |actual, already_freed| {
            let candidates =
                idle.map(|(name, idle_for)| (name, candidate(idle_for, actual, 100.0)));
            let mut relief = Relief::default();
            relief.add(&[("workingSet", already_freed), ("another pool", 1000.0)]);
            relief.choose(candidates.iter().map(|(name, candidate)| (*name, candidate)).collect())
        };
        assert_eq!(chosen(300.0, 0.0), [""; 0]);
        assert_eq!(chosen(400.0, 0.0), ["oldest"]);
        assert_eq!(chosen(500.0, 0.0), ["oldest", "old"]);
        assert_eq!(chosen(500.0, 100.0), ["oldest"]);
    }
}
