//! Orders the idle workloads of all policies, because they share nodes: the longest idle sleeps first.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use crate::engine::{Candidate, Relief};

/// How long a node's samples may still count a pod that was told to stop.
const STILL_MEASURED: SignedDuration = SignedDuration::from_secs(90);

/// What a criterion measures. Policies are named by their UID.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pool {
    WorkingSet(Arc<str>),
    Requests(Arc<str>),
    Node(Box<str>),
    Debt,
}

pub(super) struct Queued {
    /// The workload's.
    pub uid: String,
    pub candidate: Candidate<Pool>,
}

#[derive(Default)]
pub(super) struct SleepQueue {
    /// By policy.
    waiting: HashMap<Arc<str>, Vec<Queued>>,
    /// By the UID of a workload that was chosen.
    leaving: HashMap<String, Leaving>,
}

/// Memory that a workload is about to free on its nodes, and that their samples still count.
struct Leaving {
    frees: Vec<(Pool, f64)>,
    until: Timestamp,
}

impl SleepQueue {
    /// The UIDs of those of a policy's workloads that sleep now. The others stay in the queue.
    pub fn choose(
        &mut self,
        policy: &Arc<str>,
        mut own: Vec<Queued>,
        now: Timestamp,
    ) -> Vec<String> {
        let chosen = self.would_choose(policy, &own, now);
        for Queued { uid, candidate } in own.extract_if(.., |it| chosen.contains(&it.uid)) {
            // The other pools are summed over the workloads that are awake, and so fall at once.
            let on_nodes =
                candidate.frees.into_iter().filter(|(pool, _)| matches!(pool, Pool::Node(_)));
            self.leaving
                .insert(uid, Leaving { frees: on_nodes.collect(), until: now + STILL_MEASURED });
        }
        self.waiting.insert(policy.clone(), own);
        chosen
    }

    /// The same choice, for a policy that puts nothing to sleep and so takes no place in the queue.
    pub fn would_choose(&mut self, policy: &str, own: &[Queued], now: Timestamp) -> Vec<String> {
        self.withdraw(policy);
        // Relief only ever raises a threshold, so most rounds end here.
        if !own.iter().any(|it| Relief::default().dehydrates(&it.candidate)) {
            return Vec::new();
        }
        let mut relief = Relief::default();
        self.leaving.retain(|_, leaving| now < leaving.until);
        self.leaving.values().for_each(|leaving| relief.add(&leaving.frees));
        let others = self.waiting.values().flatten().map(|it| (None, &it.candidate));
        let all = own.iter().map(|it| (Some(&it.uid), &it.candidate)).chain(others);
        relief.choose(all.collect()).into_iter().flatten().cloned().collect()
    }

    /// For a workload that was chosen, and is awake after all.
    pub fn stays(&mut self, workload: &str) {
        self.leaving.remove(workload);
    }

    pub fn withdraw(&mut self, policy: &str) {
        self.waiting.remove(policy);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{DehydrationRule, Pressure};

    /// Any one of them relieves the node.
    fn on_full_node(name: &str, idle_for: i64) -> Vec<Queued> {
        let pool = Pool::Node("a".into());
        let candidate = Candidate {
            rule: DehydrationRule { min_threshold: 1000, max_threshold: 1_800_000 },
            idle_for,
            until_timer: 0,
            pressures: vec![Pressure {
                pool: pool.clone(),
                optimal: 90.0,
                maximal: 95.0,
                actual: 96.0,
            }],
            frees: vec![(pool, 10.0)],
        };
        vec![Queued { uid: name.to_owned(), candidate }]
    }

    #[test]
    fn policies_that_share_a_node_take_turns() {
        let now = Timestamp::UNIX_EPOCH;
        let (mut queue, shop, labs): (_, Arc<str>, Arc<str>) =
            (SleepQueue::default(), "shop".into(), "labs".into());
        let mut unpressed = on_full_node("older", 120_000);
        unpressed[0].candidate.pressures[0].actual = 0.0;
        assert_eq!(queue.choose(&labs, unpressed, now), [""; 0]);
        assert_eq!(queue.would_choose(&shop, &on_full_node("newer", 60_000), now), ["newer"]);

        assert_eq!(queue.choose(&labs, on_full_node("older", 120_000), now), ["older"]);
        assert_eq!(queue.choose(&shop, on_full_node("newer", 60_000), now), [""; 0]);
        queue.stays("older");
        // The longer idle is in the queue now, and goes first whoever asks.
        assert_eq!(queue.choose(&labs, on_full_node("newest", 30_000), now), [""; 0]);
        assert_eq!(queue.choose(&shop, on_full_node("newer", 60_000), now), ["newer"]);
    }
}
