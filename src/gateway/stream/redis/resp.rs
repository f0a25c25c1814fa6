//! Finds the commands and the replies in Redis' protocol, however reads split them.
//!
//! The release is optimised for size, so what runs for each word is inlined by hand.

use crate::{
    api::connection_factory::MAX_QUEUE_NAME,
    gateway::stream::{Malformed, take},
};

/// As far as the last option of `ZADD key NX GT CH INCR`.
const KEPT_WORDS: usize = 6;
/// Redis' own limit.
const MAX_INLINE: usize = 64 << 10;

/// The start of a command. Values stream past, so its size does not depend on theirs.
#[derive(Default)]
pub struct Command {
    /// How many words it has, its name included.
    pub length: u64,
    words: [Vec<u8>; KEPT_WORDS],
}

impl Command {
    /// The name is in capitals. A word that is too far back, or longer than a queue's name, is empty.
    pub fn word(&self, index: usize) -> &[u8] {
        self.words.get(index).map_or(&[], Vec::as_slice)
    }

    pub fn word_is(&self, index: usize, expected: &str) -> bool {
        self.word(index).eq_ignore_ascii_case(expected.as_bytes())
    }
}

#[derive(Default)]
pub struct Commands {
    state: CommandState,
    command: Command,
    /// How many words the command has announced.
    announced: u64,
}

#[derive(Default)]
enum CommandState {
    #[default]
    Between,
    Count(Number),
    BeforeWord,
    Size(Number),
    /// `left` includes the end of the line.
    Word {
        left: u64,
        is_kept: bool,
    },
    Inline(Vec<u8>),
}

impl Commands {
    /// Reads up to the end of the next command, if `bytes` reaches that far.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<&Command>, Malformed> {
        while !bytes.is_empty() {
            if self.step(bytes)? {
                self.state = CommandState::Between;
                self.command.words[0].make_ascii_uppercase();
                return Ok(Some(&self.command));
            }
        }
        Ok(None)
    }

    /// Says whether a command has ended.
    #[inline(always)]
    fn step(&mut self, bytes: &mut &[u8]) -> Result<bool, Malformed> {
        const BAD_LENGTH: Malformed = Malformed::Syntax("a length is not a whole number");
        let command = &mut self.command;
        match &mut self.state {
            CommandState::Between => {
                command.length = 0;
                command.words.iter_mut().for_each(Vec::clear);
                self.state = match skip_byte(bytes, b'*') {
                    true => CommandState::Count(Number::default()),
                    false => CommandState::Inline(Vec::new()),
                };
            }
            CommandState::Count(number) => match number.read(bytes) {
                None => {}
                Some(Length::Invalid) => return Err(BAD_LENGTH),
                // Redis skips these without a reply.
                Some(Length::Negative | Length::Of(0)) => self.state = CommandState::Between,
                Some(Length::Of(count)) => {
                    (self.announced, self.state) = (count, CommandState::BeforeWord);
                }
            },
            CommandState::BeforeWord if skip_byte(bytes, b'$') => {
                self.state = CommandState::Size(Number::default());
            }
            CommandState::BeforeWord => {
                return Err(Malformed::Syntax("an argument is not a bulk string"));
            }
            CommandState::Size(number) => match number.read(bytes) {
                None => {}
                Some(Length::Invalid | Length::Negative) => return Err(BAD_LENGTH),
                Some(Length::Of(size)) => {
                    let is_kept =
                        size <= MAX_QUEUE_NAME as u64 && command.length < KEPT_WORDS as u64;
                    self.state = CommandState::Word { left: size + 2, is_kept };
                }
            },
            CommandState::Word { left, is_kept } => {
                let wanted = left.saturating_sub(2);
                let taken = take(left, bytes);
                if *is_kept {
                    let part = &taken[..taken.len().min(wanted as usize)];
                    command.words[command.length as usize].extend_from_slice(part);
                }
                if *left == 0 {
                    command.length += 1;
                    self.state = CommandState::BeforeWord;
                    return Ok(command.length == self.announced);
                }
            }
            CommandState::Inline(line) => {
                let (part, has_ended) = take_line(bytes);
                line.extend_from_slice(part);
                if line.len() > MAX_INLINE {
                    return Err(Malformed::Syntax("an inline command is longer than 64 KiB"));
                } else if has_ended {
                    split_inline(line, command);
                    self.state = CommandState::Between;
                    return Ok(command.length > 0);
                }
            }
        }
        Ok(false)
    }
}

/// Splits a typed line at spaces that are not in quotes. Escapes such as `\x41` are not decoded.
#[cold]
fn split_inline(line: &[u8], command: &mut Command) {
    let mut bytes = line.iter().copied().peekable();
    loop {
        while bytes.next_if(u8::is_ascii_whitespace).is_some() {}
        if bytes.peek().is_none() {
            return;
        }
        let (mut word, mut quote) = (Vec::new(), None);
        while let Some(byte) = bytes.next_if(|byte| quote.is_some() || !byte.is_ascii_whitespace())
        {
            match byte {
                b'"' | b'\'' if quote.is_none() => quote = Some(byte),
                b'\\' if quote.is_some() => word.extend(bytes.next()),
                _ if quote == Some(byte) => quote = None,
                _ => word.push(byte),
            }
        }
        if let Some(kept) = command.words.get_mut(command.length as usize)
            && word.len() <= MAX_QUEUE_NAME
        {
            *kept = word;
        }
        command.length += 1;
    }
}

/// Measures replies, in RESP2 and RESP3. They are not judged.
#[derive(Default)]
pub struct Replies {
    state: ReplyState,
    /// The values of this reply that have not begun. One count serves for any depth of nesting.
    values: u64,
}

#[derive(Default)]
enum ReplyState {
    #[default]
    BeforeValue,
    Line,
    Length {
        kind: u8,
        number: Number,
    },
    Bulk {
        left: u64,
    },
}

impl Replies {
    pub fn is_between(&self) -> bool {
        self.values == 0 && matches!(self.state, ReplyState::BeforeValue)
    }

    /// Splits off as much of `bytes` as belongs to one reply.
    pub fn take<'a>(&mut self, bytes: &mut &'a [u8]) -> &'a [u8] {
        let all = *bytes;
        while let Some((&first, rest)) = bytes.split_first() {
            self.state = match std::mem::take(&mut self.state) {
                ReplyState::BeforeValue => {
                    (*bytes, self.values) = (rest, self.values.saturating_sub(1));
                    match first {
                        b'$' | b'=' | b'!' | b'*' | b'~' | b'>' | b'%' | b'|' => {
                            ReplyState::Length { kind: first, number: Number::default() }
                        }
                        _ => ReplyState::Line,
                    }
                }
                ReplyState::Line if take_line(bytes).1 => ReplyState::BeforeValue,
                ReplyState::Line => ReplyState::Line,
                ReplyState::Length { kind, mut number } => match number.read(bytes) {
                    None => ReplyState::Length { kind, number },
                    Some(Length::Of(length)) => self.after_length(kind, length),
                    Some(Length::Negative | Length::Invalid) => ReplyState::BeforeValue,
                },
                ReplyState::Bulk { mut left } => {
                    take(&mut left, bytes);
                    if left == 0 { ReplyState::BeforeValue } else { ReplyState::Bulk { left } }
                }
            };
            if self.is_between() {
                break;
            }
        }
        &all[..all.len() - bytes.len()]
    }

    fn after_length(&mut self, kind: u8, length: u64) -> ReplyState {
        let values = match kind {
            b'$' | b'=' | b'!' => return ReplyState::Bulk { left: length + 2 },
            b'%' => 2 * length,
            // Attributes come before the value that they describe.
            b'|' => 2 * length + 1,
            _ => length,
        };
        self.values = self.values.saturating_add(values);
        ReplyState::BeforeValue
    }
}

/// The rest of a line such as `$5\r\n`.
#[derive(Default)]
struct Number {
    value: u64,
    digits: u8,
    is_negative: bool,
}

enum Length {
    Of(u64),
    Negative,
    Invalid,
}

impl Number {
    /// More digits than any length needs, and too few to overflow.
    const MAX_DIGITS: u8 = 18;

    /// Nothing if the line goes on past `bytes`.
    #[inline(always)]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<Length> {
        loop {
            match *bytes.split_off_first()? {
                digit @ b'0'..=b'9' if self.digits < Self::MAX_DIGITS => {
                    self.value = self.value * 10 + u64::from(digit - b'0');
                    self.digits += 1;
                }
                b'-' if self.digits == 0 && !self.is_negative => self.is_negative = true,
                b'\r' => {}
                b'\n' if self.digits > 0 && self.is_negative => return Some(Length::Negative),
                b'\n' if self.digits > 0 => return Some(Length::Of(self.value)),
                _ => return Some(Length::Invalid),
            }
        }
    }
}

#[inline(always)]
fn skip_byte(bytes: &mut &[u8], expected: u8) -> bool {
    bytes.first() == Some(&expected) && bytes.split_off_first().is_some()
}

/// Splits off the rest of a line, and says whether its end was among `bytes`.
#[inline(always)]
fn take_line<'a>(bytes: &mut &'a [u8]) -> (&'a [u8], bool) {
    let end = bytes.iter().position(|byte| *byte == b'\n');
    let (line, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
    *bytes = rest;
    (line, end.is_some())
}
