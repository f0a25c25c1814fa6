//! What can be wrong with a usage file.

use jiff::Timestamp;

use super::columns::Field;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it is larger than the limit of 1 GiB; split it, or add its rows up by the minute")]
    TooLarge,
    #[error("it is empty")]
    Empty,
    #[error("line {line}: {fault}")]
    At { line: usize, fault: LineFault },
}

/// Cells are shown with `{:?}`, so that none can steer a terminal.
#[derive(Debug, thiserror::Error)]
pub enum LineFault {
    #[error("this is not UTF-8 text; save the file as \"CSV UTF-8\"")]
    NotText,
    #[error(transparent)]
    Malformed(#[from] csv::Error),
    #[error("a quote is opened and never closed")]
    UnclosedQuote,
    #[error(
        "the header has no column {wanted}, only {found:?}; name one with --column {field}=HEADER"
    )]
    MissingColumn { field: Field, wanted: String, found: Vec<String> },
    #[error("the header has two columns {0:?}")]
    RepeatedColumn(String),
    #[error("the header has both cu and cu_seconds; choose one with --column cu=cu, say")]
    RateAndCost,
    #[error("duration goes with cu_seconds; a row of cu lasts until the next row")]
    DurationOfRate,
    #[error("this row of usage is above the header")]
    AboveHeader,
    #[error("there are no rows below the header")]
    NoRows,
    #[error("{0:?} is beyond the header's last column; is a separator in a value not quoted?")]
    ExtraCell(String),
    #[error("{0} is empty")]
    EmptyCell(Field),
    #[error("{0} {1:?} is not a number")]
    NotANumber(Field, String),
    #[error("{0} {1:?} is negative")]
    Negative(Field, String),
    #[error("{0} {1:?} could have decimals or thousands; say which with --decimal-mark")]
    AmbiguousNumber(Field, String),
    #[error("{0} {1:?} is not a number whose decimal mark is {2:?}, as this file's is")]
    OtherDecimalMark(Field, String, char),
    #[error("this row comes to more than the limit of 10^12 CU-seconds")]
    TooMuch,
    #[error("class {0:?} is not Interactive, Realtime, Background, Stream or Critical")]
    UnknownClass(String),
    #[error("{0} {1:?} holds a line break or another control character")]
    ControlCharacter(Field, String),
    #[error(
        "time {0:?} is not a date and time from 1970 on, such as 2027-01-02 10:00:30, or Unix \
         seconds; another spelling needs --time-format"
    )]
    NotATime(String),
    #[error("time {0:?} does not fit --time-format {1:?}")]
    NotInFormat(String, String),
    #[error(
        "time {0:?} could be day-first or month-first; say which with --time-format, such as \
         '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"
    )]
    DayOrMonthFirst(String),
    #[error(
        "time {0:?} could be Unix seconds, or a date that was saved as a number; save dates as \
         text, or say which with --time-format, such as %s or %Y%m%d"
    )]
    NumberOrDate(String),
    #[error(
        "line {0} already gives cu for this time, workspace and class; if another column tells \
         them apart, name it with --column workspace=HEADER"
    )]
    RepeatedTime(usize),
    #[error(
        "{time} is too far from {other} on line {other_line}: a run spans at most {limit_days} days"
    )]
    SpanTooLong { time: Timestamp, other: Timestamp, other_line: usize, limit_days: i64 },
    #[error("this duration is too long: a run spans at most {0} days")]
    DurationTooLong(i64),
}

/// Enough of a cell to find it by.
pub fn excerpt(cell: &str) -> String {
    cell.chars().take(60).collect()
}
