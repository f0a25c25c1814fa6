//! Decides when each of one connection's held answers is released. The time is handed in.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{Patience, answers::Answers};
use crate::gateway::pacer::{Pacer, Producer};

/// Older go-redis and Redisson give no name, and send a batch again if it takes 3 s.
const LONGEST_BATCH_OF_UNKNOWN: Duration = Duration::from_millis(2400);
/// Answers that come within this time share one deadline, which bounds how many are kept.
const SAME_ARRIVAL: Duration = Duration::from_millis(50);

pub struct Releaser {
    producer: Producer,
    /// The turn that has been taken for the first held answer.
    next_turn: Option<Instant>,
    /// When the held answers came, each time with the number that follows the last of them.
    arrivals: VecDeque<(Instant, u64)>,
    /// When the destination was last heard, while answers were held.
    last_heard: Option<Instant>,
}

/// Counts of messages, by what happened to their answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Released {
    /// Made to wait.
    pub paced: u64,
    /// Released before their turn, because of `maxWait`.
    pub early: u64,
    /// Released before their turn, because too many were held.
    pub overflowed: u64,
}

impl Releaser {
    pub fn new(producer: Producer) -> Self {
        Self { producer, next_turn: None, arrivals: VecDeque::new(), last_heard: None }
    }

    /// When `release` has more to do.
    pub fn next_turn(&self) -> Option<Instant> {
        self.next_turn
    }

    /// Whether the destination has missed a heartbeat. Answers that went on trickling would hide
    /// that from the client. `is_heard` says whether it has sent anything since the last call.
    pub fn is_silent(&mut self, is_heard: bool, heartbeat: Duration, now: Instant) -> bool {
        self.last_heard = self.last_heard.filter(|_| !is_heard);
        now - *self.last_heard.get_or_insert(now) > heartbeat + heartbeat / 4
    }

    /// Releases the answers whose turn has come.
    pub fn release(
        &mut self,
        answers: &mut Answers,
        patience: Patience,
        pacer: &Pacer,
        now: Instant,
    ) -> Released {
        let mut released = Released::default();
        if patience == Patience::None || !pacer.is_limited() {
            answers.release_all();
        }
        while answers.holds_too_much() {
            released.overflowed += u64::from(answers.release_first());
        }
        let longest_batch = match patience {
            Patience::PerBatch { timeout } => Some(pacer.longest_hold().min(timeout / 2)),
            Patience::Unknown => Some(pacer.longest_hold().max(LONGEST_BATCH_OF_UNKNOWN)),
            Patience::PerAnswer | Patience::None => None,
        };
        while let Some(messages) = answers.first() {
            let deadline = longest_batch.map(|longest| self.first_arrival(answers, now) + longest);
            if deadline.is_some_and(|deadline| deadline <= now) {
                released.early += u64::from(messages);
            } else if messages > 0 {
                let turn = *self.next_turn.get_or_insert_with(|| {
                    let turn = pacer.turn_of_answer(&self.producer, messages, now);
                    released.paced += if turn.at > now { messages.into() } else { 0 };
                    released.early += if turn.is_early { messages.into() } else { 0 };
                    deadline.map_or(turn.at, |deadline| deadline.min(turn.at))
                });
                if turn > now {
                    return released;
                }
            }
            answers.release_first();
            self.next_turn = None;
        }
        self.next_turn = None;
        self.arrivals.clear();
        released
    }

    /// When the first held answer came. Those that are new since the last call came `now`.
    fn first_arrival(&mut self, answers: &Answers, now: Instant) -> Instant {
        let held = answers.numbers();
        match self.arrivals.back_mut() {
            Some((at, end)) if *end == held.end || now - *at < SAME_ARRIVAL => *end = held.end,
            _ => self.arrivals.push_back((now, held.end)),
        }
        while self.arrivals.pop_front_if(|(_, end)| *end <= held.start).is_some() {}
        self.arrivals.front().map_or(now, |(at, _)| *at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::connection_factory::FlowControl,
        gateway::{pacer::Pressure, stream::answers::MAX_HELD},
    };

    /// Holds a batch at ten a second. Returns how many answers are out at each millisecond at
    /// which that changes, and the sums.
    fn release(batch: usize, patience: Patience) -> (Vec<(u128, usize)>, Released) {
        let settings = FlowControl { maximum: 10, minimum: 10, ..FlowControl::default() };
        let start = Instant::now();
        let pacer = Pacer::new(&settings, start);
        pacer.set(&settings, Pressure::Armed { ceiling_limit: None }, start);
        let (mut releaser, mut answers) =
            (Releaser::new(pacer.newcomer(start)), Answers::default());
        for _ in 0..batch {
            answers.hold(1, 0);
            answers.append(b".");
        }
        let (mut next, mut steps, mut sum) = (Some(start), Vec::new(), Released::default());
        while let Some(now) = next {
            let Released { paced, early, overflowed } =
                releaser.release(&mut answers, patience, &pacer, now);
            sum = Released {
                paced: sum.paced + paced,
                early: sum.early + early,
                overflowed: sum.overflowed + overflowed,
            };
            steps.push((((now - start).as_micros() + 500) / 1000, answers.ready.len()));
            next = releaser.next_turn();
        }
        (steps, sum)
    }

    #[test]
    fn a_batch_is_answered_one_turn_at_a_time() {
        let (steps, sum) = release(3, Patience::PerAnswer);
        assert_eq!(steps, [(0, 0), (100, 1), (200, 2), (300, 3)]);
        assert_eq!(sum, Released { paced: 3, ..Released::default() });
    }

    #[test]
    fn a_client_that_times_its_whole_batch_has_it_within_max_wait() {
        let (steps, sum) = release(500, Patience::PerBatch { timeout: Duration::from_secs(3) });
        assert_eq!((&steps[9..], sum.early), (&[(900, 9), (950, 500)][..], 491));
    }

    #[test]
    fn a_client_whose_timeout_is_below_max_wait_has_its_batch_in_half_of_that() {
        let (steps, _) = release(500, Patience::PerBatch { timeout: Duration::from_millis(250) });
        assert_eq!(steps, [(0, 0), (100, 1), (125, 500)]);
    }

    #[test]
    fn a_client_that_gives_no_name_has_its_batch_within_three_seconds() {
        let (steps, _) = release(500, Patience::Unknown);
        assert_eq!(steps.last(), Some(&(2400, 500)));
    }

    #[test]
    fn a_deadline_counts_from_each_answers_own_arrival() {
        let (mut releaser, mut answers) = (Releaser::new(Producer::default()), Answers::default());
        let start = Instant::now();
        answers.hold(1, 0);
        for second in 0..10 {
            let now = start + Duration::from_secs(second);
            answers.hold(1, 0);
            let waited = now - releaser.first_arrival(&answers, now);
            assert_eq!(waited.as_secs(), second.min(1));
            answers.release_first();
        }
    }

    #[test]
    fn past_the_bound_the_oldest_answers_go_and_the_rest_are_still_paced() {
        let (steps, sum) = release(MAX_HELD + 7, Patience::PerAnswer);
        assert_eq!((&steps[..2], sum.overflowed), (&[(0, 7), (100, 8)][..], 7));
    }

    #[test]
    fn a_destination_is_silent_once_its_heartbeat_is_overdue() {
        let (mut releaser, start) = (Releaser::new(Producer::default()), Instant::now());
        let silent = [(true, 0), (false, 2400), (true, 2450), (false, 4900), (false, 5000)].map(
            |(is_heard, millis)| {
                let now = start + Duration::from_millis(millis);
                releaser.is_silent(is_heard, Duration::from_secs(2), now)
            },
        );
        assert_eq!(silent, [false, false, false, false, true]);
    }

    #[test]
    fn a_consumer_is_answered_at_once() {
        assert_eq!(release(500, Patience::None), (vec![(0, 500)], Released::default()));
    }
}
