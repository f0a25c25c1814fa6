//! The frames of AMQP 0-9-1: a type, a channel, a size, the payload and an end byte.

use crate::gateway::stream::{Malformed, take};

pub const GREETING: &[u8; 8] = b"AMQP\x00\x00\x09\x01";
pub const HEADER: usize = 7;
const FRAME_END: u8 = 0xCE;

pub const METHOD: u8 = 1;
pub const CONTENT_HEADER: u8 = 2;
pub const CONTENT_BODY: u8 = 3;
pub const HEARTBEAT: u8 = 8;

/// A class and a method, of two bytes each.
pub type Method = [u8; 4];

pub const CONNECTION_TUNE_OK: Method = [0, 10, 0, 31];
pub const CONNECTION_OPEN: Method = [0, 10, 0, 40];
pub const CONNECTION_CLOSE: Method = [0, 10, 0, 50];
pub const CONNECTION_CLOSE_OK: Method = [0, 10, 0, 51];
pub const CHANNEL_OPEN: Method = [0, 20, 0, 10];
pub const CHANNEL_CLOSE: Method = [0, 20, 0, 40];
pub const CHANNEL_CLOSE_OK: Method = [0, 20, 0, 41];
pub const BASIC_CONSUME: Method = [0, 60, 0, 20];
pub const BASIC_PUBLISH: Method = [0, 60, 0, 40];
pub const BASIC_RETURN: Method = [0, 60, 0, 50];
pub const BASIC_DELIVER: Method = [0, 60, 0, 60];
pub const BASIC_GET: Method = [0, 60, 0, 70];
pub const BASIC_GET_OK: Method = [0, 60, 0, 71];
pub const BASIC_ACK: Method = [0, 60, 0, 80];
pub const BASIC_NACK: Method = [0, 60, 0, 120];
pub const CONFIRM_SELECT: Method = [0, 85, 0, 10];
pub const TX_SELECT: Method = [0, 90, 0, 10];
pub const TX_COMMIT: Method = [0, 90, 0, 20];
pub const TX_COMMIT_OK: Method = [0, 90, 0, 21];
pub const TX_ROLLBACK: Method = [0, 90, 0, 30];

/// `connection.close` with the code 200, no text, and no method that failed.
pub const CLOSE_FRAME: &[u8] =
    &[METHOD, 0, 0, 0, 0, 0, 11, 0, 10, 0, 50, 0, 200, 0, 0, 0, 0, 0, FRAME_END];

/// Enough for a `basic.publish` with the longest exchange and routing key, and for a body's size.
const KEPT_OF_METHOD: u64 = 520;
const KEPT_OF_CONTENT_HEADER: u64 = 12;

pub fn method_frame(channel: u16, method: Method, arguments: &[u8]) -> Vec<u8> {
    let size = (method.len() + arguments.len()) as u32;
    [&[METHOD][..], &channel.to_be_bytes(), &size.to_be_bytes(), &method, arguments, &[FRAME_END]]
        .concat()
}

/// Splits off a string that has its length in its first byte.
pub fn short_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = *bytes.split_off_first()?;
    bytes.split_off(..usize::from(length))
}

/// The start of a frame, from its first byte. A short method is all there, with its end byte.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub kind: u8,
    pub channel: u16,
    pub size: u64,
    pub bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let &[kind, high, low, a, b, c, d] = bytes.first_chunk()?;
        let (channel, size) = (u16::from_be_bytes([high, low]), u32::from_be_bytes([a, b, c, d]));
        Some(Self { kind, channel, size: size.into(), bytes })
    }

    pub fn payload(self) -> &'a [u8] {
        &self.bytes[HEADER..]
    }

    /// The method and its arguments.
    pub fn method(self) -> Option<(Method, &'a [u8])> {
        let (method, arguments) =
            self.payload().split_first_chunk().filter(|_| self.kind == METHOD)?;
        Some((*method, arguments))
    }

    pub fn is_whole(self) -> bool {
        self.payload().len() as u64 > self.size
    }
}

pub enum Part<'a> {
    Start(Frame<'a>),
    /// More of the frame that started last.
    Rest(&'a [u8]),
}

/// Finds the frames in one direction, however reads split them. Bodies stream past.
#[derive(Default)]
pub struct Frames {
    start: Vec<u8>,
    /// What is left of a frame whose start has been handed on.
    left: u64,
}

impl Frames {
    /// After an error, all that follows is `Part::Rest`.
    pub fn read(&mut self, mut bytes: &[u8], mut each: impl FnMut(Part)) -> Result<(), Malformed> {
        while !bytes.is_empty() {
            if self.left > 0 {
                each(Part::Rest(take(&mut self.left, &mut bytes)));
                continue;
            }
            self.gather(HEADER as u64, &mut bytes);
            let Some(Frame { kind, size, .. }) = Frame::parse(&self.start) else { break };
            let kept = match kind {
                METHOD => KEPT_OF_METHOD.min(size + 1),
                CONTENT_HEADER => KEPT_OF_CONTENT_HEADER.min(size + 1),
                CONTENT_BODY | HEARTBEAT => 0,
                _ => {
                    self.left = u64::MAX;
                    [&self.start, bytes].into_iter().for_each(|rest| each(Part::Rest(rest)));
                    return Err(Malformed::Syntax("a frame is of an unknown type"));
                }
            };
            if self.gather(HEADER as u64 + kept, &mut bytes)
                && let Some(frame) = Frame::parse(&self.start)
            {
                each(Part::Start(frame));
                self.start.clear();
                self.left = size + 1 - kept;
            }
        }
        Ok(())
    }

    /// Whether all frames that were handed on have ended.
    pub fn has_handed_on_whole_frames(&self) -> bool {
        self.left == 0
    }

    pub fn has_read_whole_frames(&self) -> bool {
        self.left == 0 && self.start.is_empty()
    }

    /// Says whether `start` has reached that length.
    #[inline(always)]
    fn gather(&mut self, length: u64, bytes: &mut &[u8]) -> bool {
        let mut missing = length.saturating_sub(self.start.len() as u64);
        self.start.extend_from_slice(take(&mut missing, bytes));
        missing == 0
    }
}
