//! What one message adds to the messages and bytes in flight.
//!
//! A message is in flight from its turn until the destination's answer has ended. A stream may stay
//! open for days without burdening the destination, so it counts only while data moves on it, and
//! only with its recent bytes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::gateway::Gateway;

/// How often a stream is reviewed. Data counts until the second review after it.
pub const REVIEW_PERIOD: Duration = Duration::from_secs(1);

pub struct Flight {
    gateway: Arc<Gateway>,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Response,
}

#[derive(Default)]
struct Progress {
    /// A body of known length counts in full, until the answer turns out to be a stream.
    length: Option<u64>,
    /// The bytes of any other body that passed since the last review, and in the period before.
    recent: [u64; 2],
    moved_since_review: bool,
    is_idle: bool,
    answer_streams: bool,
    /// The destination has not asked for more of the body since it got the last part.
    is_backed_up: bool,
}

impl Flight {
    pub fn begin(gateway: &Arc<Gateway>, length: Option<u64>) -> Arc<Self> {
        gateway.arming.add_in_flight(1, length.unwrap_or(0).into());
        Self::counted(gateway, length)
    }

    pub fn begin_below_ceiling(gateway: &Arc<Gateway>, length: Option<u64>) -> Option<Arc<Self>> {
        let has_room = gateway.arming.try_add_in_flight(length.unwrap_or(0).into());
        has_room.then(|| Self::counted(gateway, length))
    }

    fn counted(gateway: &Arc<Gateway>, length: Option<u64>) -> Arc<Self> {
        let progress = Mutex::new(Progress { length, ..Progress::default() });
        Arc::new(Self { gateway: gateway.clone(), progress })
    }

    pub fn request_moved(&self, bytes: u64, has_ended: bool) {
        self.update(|progress| progress.request_moved(bytes, has_ended));
    }

    pub fn request_awaits_producer(&self) {
        self.progress.lock().is_backed_up = false;
    }

    pub fn response_moved(&self) {
        self.update(Progress::moved);
    }

    /// Called once in each period by a body that has had to wait for its sender.
    pub fn review(&self, by: Direction) {
        self.update(|progress| progress.review(by));
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        let before = progress.load();
        change(&mut progress);
        let after = progress.load();
        if after != before {
            self.gateway.arming.add_in_flight(after.0 - before.0, after.1 - before.1);
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let (messages, bytes) = self.progress.get_mut().load();
        self.gateway.arming.add_in_flight(-messages, -bytes);
    }
}

impl Progress {
    /// The messages and the bytes that it counts for.
    fn load(&self) -> (i128, i128) {
        let bytes = self.length.unwrap_or(self.recent[0] + self.recent[1]);
        if self.is_idle { (0, 0) } else { (1, bytes.into()) }
    }

    fn moved(&mut self) {
        (self.moved_since_review, self.is_idle) = (true, false);
    }

    fn request_moved(&mut self, bytes: u64, has_ended: bool) {
        self.recent[0] += bytes;
        self.is_backed_up = !has_ended;
        self.moved();
    }

    fn review(&mut self, by: Direction) {
        match by {
            Direction::Response => (self.answer_streams, self.length) = (true, None),
            // One direction's reviews are enough.
            Direction::Request if self.answer_streams => return,
            Direction::Request => {}
        }
        if !self.is_backed_up {
            self.recent = [0, self.recent[0]];
            self.is_idle = !std::mem::take(&mut self.moved_since_review);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Direction::*, *};

    fn send(progress: &mut Progress, bytes: u64) {
        progress.request_moved(bytes, false);
        progress.is_backed_up = false;
    }

    #[test]
    fn a_stream_counts_with_its_recent_bytes_and_only_while_it_moves() {
        let mut stream = Progress::default();
        for _ in 0..100 {
            stream.review(Request);
            send(&mut stream, 10);
        }
        assert_eq!(stream.load(), (1, 20));
        stream.review(Request);
        assert_eq!(stream.load(), (1, 10));
        stream.review(Request);
        assert_eq!(stream.load(), (0, 0));
        send(&mut stream, 7);
        assert_eq!(stream.load(), (1, 7));
    }

    #[test]
    fn a_stream_that_the_destination_does_not_read_goes_on_counting() {
        let mut stream = Progress::default();
        stream.request_moved(10, false);
        (0..5).for_each(|_| stream.review(Response));
        assert_eq!(stream.load(), (1, 10));
    }

    #[test]
    fn a_known_length_counts_in_full_while_it_is_sent_but_not_while_its_answer_streams() {
        let mut upload = Progress { length: Some(1000), ..Progress::default() };
        for _ in 0..5 {
            send(&mut upload, 200);
            upload.review(Request);
            assert_eq!(upload.load(), (1, 1000));
        }
        upload.moved();
        upload.review(Response);
        assert_eq!(upload.load(), (1, 0));
    }
}
