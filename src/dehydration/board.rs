//! Where the policies see each other's idle workloads, because they share nodes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::engine::{Candidate, Relief};

/// How long a node's samples may still count a pod that was told to stop.
const STILL_MEASURED: Duration = Duration::from_secs(90);

/// What a criterion measures. Policies are named by their UID.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pool {
    WorkingSet(Arc<str>),
    Requests(Arc<str>),
    Node(Box<str>),
    Debt,
}

/// With the workload's UID.
pub(super) type Posted = (String, Candidate<Pool>);

#[derive(Default)]
pub(super) struct Board(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// By policy.
    candidates: HashMap<Arc<str>, Vec<Posted>>,
    /// By workload: what those that were chosen free on their nodes.
    leaving: HashMap<String, (Instant, Vec<(Pool, f64)>)>,
}

impl Board {
    /// Which of a policy's candidates sleep, if all on the board take their turn.
    pub fn choose(&self, policy: &Arc<str>, mut own: Vec<Posted>) -> Vec<String> {
        let mut entries = self.0.lock();
        let chosen = entries.choose(policy, &own);
        for (uid, candidate) in own.extract_if(.., |(uid, _)| chosen.contains(uid)) {
            // The other pools are summed over the workloads that are awake, and so fall at once.
            let on_nodes = candidate.frees.into_iter().filter(|it| matches!(it.0, Pool::Node(_)));
            entries.leaving.insert(uid, (Instant::now() + STILL_MEASURED, on_nodes.collect()));
        }
        entries.candidates.insert(policy.clone(), own);
        chosen
    }

    /// The same, but nothing follows from it.
    pub fn would_choose(&self, policy: &Arc<str>, own: &[Posted]) -> Vec<String> {
        self.withdraw(policy);
        self.0.lock().choose(policy, own)
    }

    /// For a workload that was chosen, and is awake after all.
    pub fn stays(&self, workload: &str) {
        self.0.lock().leaving.remove(workload);
    }

    pub fn withdraw(&self, policy: &str) {
        self.0.lock().candidates.remove(policy);
    }
}

impl Entries {
    fn choose(&mut self, policy: &Arc<str>, own: &[Posted]) -> Vec<String> {
        // Relief only ever raises a threshold, so most rounds end here.
        if !own.iter().any(|(_, candidate)| Relief::default().dehydrates(candidate)) {
            return Vec::new();
        }
        let (mut relief, now) = (Relief::default(), Instant::now());
        self.leaving.retain(|_, (until, _)| now < *until);
        self.leaving.values().for_each(|(_, frees)| relief.add(frees));
        let others = self.candidates.iter().filter(|(other, _)| *other != policy);
        let others = others.flat_map(|(_, posted)| posted).map(|(_, candidate)| (None, candidate));
        let all = own.iter().map(|(uid, candidate)| (Some(uid), candidate)).chain(others);
        relief.choose(all.collect()).into_iter().flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{DehydrationRule, Pressure};

    /// Any one of them relieves the node.
    fn on_full_node(name: &str, blocked: i64) -> Vec<Posted> {
        let pool = Pool::Node("a".into());
        let candidate = Candidate {
            rule: DehydrationRule { min_threshold: 1000, max_threshold: 1_800_000 },
            blocked,
            estimated: 0,
            pressures: vec![Pressure {
                pool: pool.clone(),
                optimal: 90.0,
                maximal: 95.0,
                actual: 96.0,
            }],
            frees: vec![(pool, 10.0)],
        };
        vec![(name.to_owned(), candidate)]
    }

    #[test]
    fn policies_that_share_a_node_take_turns() {
        let (board, shop, labs) = (Board::default(), "shop".into(), "labs".into());
        let mut unpressed = on_full_node("older", 120_000);
        unpressed[0].1.pressures[0].actual = 0.0;
        assert_eq!(board.choose(&labs, unpressed), [""; 0]);
        assert_eq!(board.would_choose(&shop, &on_full_node("newer", 60_000)), ["newer"]);

        assert_eq!(board.choose(&labs, on_full_node("older", 120_000)), ["older"]);
        assert_eq!(board.choose(&shop, on_full_node("newer", 60_000)), [""; 0]);
        board.stays("older");
        // The longer idle is on the board now, and goes first whoever asks.
        assert_eq!(board.choose(&labs, on_full_node("newest", 30_000)), [""; 0]);
        assert_eq!(board.choose(&shop, on_full_node("newer", 60_000)), ["newer"]);
    }
}
