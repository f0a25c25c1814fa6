//! Times as programs, spreadsheets and people spell them. Without an offset they are UTC.

use jiff::{
    civil::{DateTime, Time},
    fmt::{strtime, temporal::Pieces},
    tz::Offset,
};

use super::{
    error::{LineFault, excerpt},
    number::DecimalMark,
    table::CsvTable,
};
use crate::engine::Millis;

const DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"];
const CLOCKS: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
const ZONES: &[&str] = &["", "Z", " UTC", " GMT", " %z", " %:z", " %z UTC"];

/// As seconds this is in the year 5138, and as milliseconds in 1973.
const MILLISECONDS_FROM: f64 = 1e11;
const YEAR_9000: Millis = 221_845_392_000_000;

/// Reads all of a file's times with day and month in one order.
pub struct Times<'a> {
    table: &'a CsvTable<'a>,
    given: Option<&'a str>,
    /// The format that fitted the last row comes first.
    formats: Vec<String>,
    order_known: bool,
    numbers_are_unix: bool,
}

impl<'a> Times<'a> {
    pub fn new(table: &'a CsvTable<'a>, given: Option<&'a str>) -> Self {
        Self { table, given, formats: formats(DATES), order_known: false, numbers_are_unix: false }
    }

    pub fn read(&mut self, text: &str) -> Result<Millis, LineFault> {
        let time = match self.given {
            Some(format) => in_format(format, text)
                .ok_or_else(|| LineFault::NotInFormat(excerpt(text), format.to_owned()))?
                .into(),
            None => self.in_any_spelling(text)?,
        };
        time.filter(|time| (0..YEAR_9000).contains(time))
            .ok_or_else(|| LineFault::NotATime(excerpt(text)))
    }

    fn in_any_spelling(&mut self, text: &str) -> Result<Option<Millis>, LineFault> {
        if text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
            && let Some(number) = as_number(text)
        {
            return self.unix(text, number).map(Some);
        }
        if let Some(time) = iso_8601(text).or_else(|| self.in_known_format(text)) {
            return Ok(Some(time));
        }
        if self.order_known || day_and_month(text).is_none() {
            return Ok(None);
        }
        let order = self.survey_order().ok_or_else(|| LineFault::DayOrMonthFirst(excerpt(text)))?;
        self.formats.extend(formats(order));
        self.order_known = true;
        Ok(self.in_known_format(text))
    }

    fn unix(&mut self, text: &str, number: f64) -> Result<Millis, LineFault> {
        if !self.numbers_are_unix {
            let column = self.table.columns.time;
            self.table
                .find_map(|row| could_be_date(row.cell(column)).eq(&Some(false)).then_some(()))
                .ok_or_else(|| LineFault::NumberOrDate(excerpt(text)))?;
            self.numbers_are_unix = true;
        }
        Ok((if number < MILLISECONDS_FROM { number * 1000.0 } else { number }).round() as Millis)
    }

    fn in_known_format(&mut self, text: &str) -> Option<Millis> {
        // %Y takes the 1 of 1/2/27 for a year, which the sign of the result gives away.
        let (index, time) = self.formats.iter().enumerate().find_map(|(index, format)| {
            Some((index, in_format(format, text).filter(|time| *time >= 0)?))
        })?;
        self.formats[..=index].rotate_right(1);
        Some(time)
    }

    /// A day past the 12th anywhere in the file settles the order.
    fn survey_order(&self) -> Option<&'static [&'static str]> {
        let mut order_matters = false;
        let order = self.table.find_map(|row| {
            let (first, second) = day_and_month(row.cell(self.table.columns.time))?;
            order_matters |= first != second;
            (first > 12).then_some(DAY_FIRST).or((second > 12).then_some(MONTH_FIRST))
        });
        order.or((!order_matters).then_some(DAY_FIRST))
    }
}

fn formats(dates: &[&str]) -> Vec<String> {
    let mut formats = Vec::new();
    for date in dates {
        formats.push((*date).to_owned());
        for (clock, gap) in CLOCKS.iter().flat_map(|it| [" ", ", ", "T"].map(|gap| (it, gap))) {
            formats.extend(ZONES.iter().map(|zone| format!("{date}{gap}{clock}{zone}")));
        }
    }
    formats
}

fn as_number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| DecimalMark::Comma.read(text).filter(|_| !text.contains('.')))
}

/// A spreadsheet's count of days from 2000 to 2099, or 20270102 with or without a time.
fn could_be_date(text: &str) -> Option<bool> {
    let compact = text.starts_with("20") && [8, 12, 14].contains(&text.len());
    Some(compact || (36_526.0..73_051.0).contains(&as_number(text)?))
}

/// The first two numbers of `01/02/2027`, in the order written.
fn day_and_month(text: &str) -> Option<(u8, u8)> {
    let mut parts = text.splitn(3, ['/', '-']).map(|part| part.parse().ok());
    Some((parts.next()??, parts.next()??))
}

pub fn iso_8601(text: &str) -> Option<Millis> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    // A zone's name alone is no offset, and must not pass for UTC.
    if offset.is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    millis(pieces.date().to_datetime(pieces.time().unwrap_or(Time::MIN)), offset)
}

fn in_format(format: &str, text: &str) -> Option<Millis> {
    let parts = strtime::parse(format, text).ok()?;
    match parts.timestamp() {
        Some(time) => Some(time.as_millisecond()),
        None if parts.offset().is_none() && parts.iana_time_zone().is_some() => None,
        None => millis(parts.to_datetime().ok()?, parts.offset()),
    }
}

fn millis(time: DateTime, offset: Option<Offset>) -> Option<Millis> {
    Some(offset.unwrap_or(Offset::UTC).to_timestamp(time).ok()?.as_millisecond())
}
