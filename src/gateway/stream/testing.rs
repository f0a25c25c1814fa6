//! Drives a session as the relay does, with reads of chosen sizes.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use super::*;

pub struct Conversation<S> {
    pub session: S,
    pub tally: Tally,
    pub error: Option<Malformed>,
    pub is_limited: bool,
    pub reads: Vec<usize>,
    answers: Answers,
    spec: ConnectionFactorySpec,
}

impl<S: Session> Conversation<S> {
    /// `settings` are fields of the spec, in YAML's flow style.
    pub fn new(settings: &str) -> Self {
        let destination =
            if settings.contains("destination") { "" } else { "destination: {host: a, port: 1}," };
        Self {
            session: S::default(),
            tally: Tally::default(),
            error: None,
            is_limited: true,
            reads: vec![usize::MAX],
            answers: Answers::default(),
            spec: serde_saphyr::from_str(&format!("{{protocol: Redis, {destination} {settings}}}"))
                .unwrap(),
        }
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        for read in split(bytes.as_ref(), &self.reads) {
            self.error = self.error.or(self.session.sent(read, &self.spec, &mut self.tally).err());
        }
    }

    /// Returns what reaches the producer at once.
    pub fn answer(&mut self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        for read in split(bytes.as_ref(), &self.reads) {
            self.session.answered(read, self.is_limited, &mut self.answers);
        }
        std::mem::take(&mut self.answers.ready)
    }

    /// Releases each held answer, and returns it with the messages that it was for.
    pub fn held(&mut self) -> Vec<(u32, Vec<u8>)> {
        let next = || {
            self.answers.first()?;
            Some((self.answers.release_first(), std::mem::take(&mut self.answers.ready)))
        };
        std::iter::from_fn(next).collect()
    }
}

fn split<'a>(mut bytes: &'a [u8], reads: &[usize]) -> Vec<&'a [u8]> {
    let pieces = reads.iter().cycle().map(|read| take(&mut (*read as u64), &mut bytes));
    pieces.take_while(|piece| !piece.is_empty()).collect()
}

/// PROPTEST_CASES turns the tests that use this into a longer fuzzing run.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() }
}

pub fn reads() -> impl Strategy<Value = Vec<usize>> {
    vec(1..40usize, 1..8)
}

/// Overwrites, inserts and removes bytes, favouring those that mean something to a session.
pub fn damaged(stream: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), proptest::sample::select(&b"*$\r\n-09 \0\x01\xce\xff"[..])];
    let edits = vec((any::<Index>(), 0..4usize, vec(byte, 0..4)), 1..5);
    (stream, edits).prop_map(|(mut stream, edits)| {
        for (place, removed, inserted) in edits {
            let start = place.index(stream.len() + 1);
            stream.splice(start..stream.len().min(start + removed), inserted);
        }
        stream
    })
}
