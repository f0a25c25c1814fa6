//! What the destination has sent, on its way to the producer: ready to be written, or held.

use std::{collections::VecDeque, ops::Range};

/// Past either of these, the oldest answers are released.
pub const MAX_HELD: usize = 4096;
const MAX_HELD_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Answers {
    pub ready: Vec<u8>,
    held: VecDeque<Held>,
    /// The bytes of all held answers, one after another.
    bytes: VecDeque<u8>,
    ever_held: u64,
}

struct Held {
    length: u32,
    messages: u32,
    channel: u16,
}

impl Answers {
    /// Begins an answer that waits for the turn of `messages`. `append` gives it its bytes.
    pub fn hold(&mut self, messages: u32, channel: u16) {
        if messages > 0 || self.is_holding() {
            self.held.push_back(Held { length: 0, messages, channel });
            self.ever_held += 1;
        }
    }

    /// Adds bytes that keep their place behind whatever is held.
    pub fn append(&mut self, bytes: &[u8]) {
        match self.held.back_mut() {
            Some(last) => {
                last.length += bytes.len() as u32;
                self.bytes.extend(bytes);
            }
            None => self.overtake(bytes),
        }
    }

    /// Adds bytes that do not wait for what is held.
    pub fn overtake(&mut self, bytes: &[u8]) {
        self.ready.extend_from_slice(bytes);
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The held answers, numbered in the order in which they came.
    pub fn numbers(&self) -> Range<u64> {
        self.ever_held - self.held.len() as u64..self.ever_held
    }

    pub fn holds_too_much(&self) -> bool {
        self.held.len() > MAX_HELD || self.bytes.len() > MAX_HELD_BYTES
    }

    /// How many messages the first held answer is for.
    pub fn first(&self) -> Option<u32> {
        self.held.front().map(|first| first.messages)
    }

    pub fn held_messages(&self) -> u64 {
        self.held.iter().map(|held| u64::from(held.messages)).sum()
    }

    /// Returns how many messages the answer was for.
    pub fn release_first(&mut self) -> u32 {
        let Some(first) = self.held.pop_front() else { return 0 };
        self.ready.extend(self.bytes.drain(..first.length as usize));
        if self.held.is_empty() {
            // A connection keeps no room from its largest batch.
            self.held.shrink_to(16);
            self.bytes.shrink_to(256);
        }
        first.messages
    }

    pub fn release_all(&mut self) {
        while self.is_holding() {
            self.release_first();
        }
    }

    pub fn release_channel(&mut self, channel: u16) {
        for _ in 0..self.held.len() {
            match self.held.front() {
                Some(first) if first.channel != channel => {
                    self.bytes.rotate_left(first.length as usize);
                    self.held.rotate_left(1);
                }
                _ => drop(self.release_first()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_channels_answers_leave_and_the_others_keep_their_order() {
        let mut answers = Answers::default();
        for (channel, bytes) in [(1, "a"), (2, "bb"), (1, "ccc"), (3, "d"), (2, "e")] {
            answers.hold(1, channel);
            answers.append(bytes.as_bytes());
        }
        answers.release_channel(2);
        answers.overtake(b"|");
        answers.release_all();
        assert_eq!(answers.ready, b"bbe|acccd");
    }
}
