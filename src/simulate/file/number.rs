//! Numbers with a decimal point or comma, and with or without marks between the thousands.

use std::cell::OnceCell;

use super::{
    columns::Field,
    error::{LineFault, excerpt},
    table::CsvTable,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    fn sign(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    pub(super) fn read(self, text: &str) -> Option<f64> {
        let (whole, fraction) = text.split_once(self.sign()).unwrap_or((text, ""));
        let between_thousands = |c: char| matches!(c, '.' | ',' | '\'' | '’') || c.is_whitespace();
        if !whole.contains(between_thousands) {
            return match self {
                Self::Point => text.parse().ok(),
                Self::Comma => text.replacen(',', ".", 1).parse().ok(),
            };
        }
        let mut groups = whole.split(between_thousands);
        let leading = groups.next()?.trim_start_matches(['-', '+']);
        let grouped = (1..=3).contains(&leading.len())
            && !leading.starts_with('0')
            && groups.all(|group| group.len() == 3);
        let digits = whole.replace(between_thousands, "");
        format!("{digits}.{fraction}").parse().ok().filter(|_| grouped)
    }

    /// The mark that `text` must have: `1,5` and `1.234,5` tell, but `1,234` does not.
    fn shown_by(text: &str) -> Option<Self> {
        match (Self::Point.read(text), Self::Comma.read(text)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Reads all of a file's numbers with one decimal mark.
pub struct Numbers<'a> {
    table: &'a CsvTable<'a>,
    /// Sought only once a number has a mark; holds `None` if no number in the file tells.
    mark: OnceCell<Option<DecimalMark>>,
}

impl<'a> Numbers<'a> {
    pub fn new(table: &'a CsvTable<'a>, given: Option<DecimalMark>) -> Self {
        Self { table, mark: given.map_or_else(OnceCell::new, |mark| Some(mark).into()) }
    }

    /// A finite number that is not negative.
    pub fn read(&self, field: Field, text: &str) -> Result<f64, LineFault> {
        let mark = self.mark_for(field, text)?;
        match mark.read(text) {
            Some(number) if !number.is_finite() => Err(LineFault::NotANumber(field, excerpt(text))),
            Some(number) if number < 0.0 => Err(LineFault::Negative(field, excerpt(text))),
            Some(number) => Ok(number),
            None if text.is_empty() => Err(LineFault::EmptyCell(field)),
            None if DecimalMark::shown_by(text).is_some() => {
                Err(LineFault::OtherDecimalMark(field, excerpt(text), mark.sign()))
            }
            None => Err(LineFault::NotANumber(field, excerpt(text))),
        }
    }

    fn mark_for(&self, field: Field, text: &str) -> Result<DecimalMark, LineFault> {
        if !text.contains(['.', ',']) {
            return Ok(DecimalMark::Point);
        }
        if let Some(mark) = self.mark.get_or_init(|| self.survey()) {
            return Ok(*mark);
        }
        // Spreadsheets part cells with semicolons where the comma is taken by decimals.
        let usual =
            if self.table.separator == b';' { DecimalMark::Comma } else { DecimalMark::Point };
        if text.contains(usual.sign()) || usual.read(text).is_none() {
            Ok(usual)
        } else {
            Err(LineFault::AmbiguousNumber(field, excerpt(text)))
        }
    }

    fn survey(&self) -> Option<DecimalMark> {
        let columns = &self.table.columns;
        self.table.find_map(|row| {
            let mut numeric = [Some(columns.value), columns.duration].into_iter().flatten();
            numeric.find_map(|column| DecimalMark::shown_by(row.cell(column)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{self, Comma, Point};

    #[test]
    fn reads_marks_between_thousands_only() {
        for text in ["1234.5", "1,234.5", "1 234.5", "1'234.5", "1.2345e3"] {
            assert_eq!(Point.read(text), Some(1234.5), "{text}");
        }
        for text in ["1234,5", "1.234,5", "1\u{a0}234,5", "1,2345E+03"] {
            assert_eq!(Comma.read(text), Some(1234.5), "{text}");
        }
        for text in ["12,34", "0,123", "1234,567", "1.2.3", "12 CU", "1,234.5,6"] {
            assert_eq!(Point.read(text), None, "{text}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_tell_nothing() {
        let shown = ["1,234", "1.234", "7", "0,123", "1.5", "1,234,567"].map(DecimalMark::shown_by);
        assert_eq!(shown, [None, None, None, Some(Comma), Some(Point), Some(Point)]);
    }
}
