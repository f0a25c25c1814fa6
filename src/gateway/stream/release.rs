//! Decides when each of one connection's held answers is released. The time is handed in.

use std::time::{Duration, Instant};

use super::{Patience, answers::Answers};
use crate::gateway::pacer::{Pacer, Producer};

pub struct Releaser {
    producer: Producer,
    /// The turn that has been taken for the first held answer.
    next_turn: Option<Instant>,
    holding_since: Option<Instant>,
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
        Self { producer, next_turn: None, holding_since: None, last_heard: None }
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
        let since = *self.holding_since.get_or_insert(now);
        let deadline = match patience {
            Patience::PerBatch { timeout } => Some(since + pacer.longest_hold().min(timeout / 2)),
            _ => None,
        };
        if patience == Patience::None || !pacer.is_limited() {
            answers.release_all();
        } else if deadline.is_some_and(|deadline| deadline <= now) {
            released.early = answers.held_messages();
            answers.release_all();
        }
        while answers.holds_too_much() {
            released.overflowed += u64::from(answers.release_first());
        }
        while let Some(messages) = answers.first() {
            if self.next_turn.is_none() && messages > 0 {
                let turn = pacer.turn_of_answer(&self.producer, messages, now);
                released.paced += if turn.at > now { messages.into() } else { 0 };
                released.early += if turn.is_early { messages.into() } else { 0 };
                self.next_turn = Some(deadline.map_or(turn.at, |deadline| deadline.min(turn.at)));
            }
            if self.next_turn.is_some_and(|turn| turn > now) {
                return released;
            }
            answers.release_first();
            self.next_turn = None;
        }
        (self.next_turn, self.holding_since) = (None, None);
        released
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
