//! Which column holds what.

use std::str::FromStr;

use strum::{AsRefStr, Display, EnumIter, IntoEnumIterator};

use super::error::{LineFault, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, AsRefStr, Display, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Time,
    Cu,
    CuSeconds,
    Duration,
    Class,
    Workspace,
    User,
}

/// `cu=value`: a field, and the header that it has in the file.
#[derive(Clone, Debug)]
pub struct Mapping {
    field: Field,
    header: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write FIELD=HEADER, where FIELD is time, cu, cu_seconds, duration, class, workspace or user"
)]
pub struct InvalidMapping;

impl Mapping {
    /// A field that is mapped more than once, which would leave a column unread.
    pub fn repeated(mappings: &[Self]) -> Option<Field> {
        let count = |field| mappings.iter().filter(|it| it.field == field).count();
        Field::iter().find(|field| count(*field) > 1)
    }
}

impl FromStr for Mapping {
    type Err = InvalidMapping;

    fn from_str(text: &str) -> Result<Self, InvalidMapping> {
        let (field, header) = text.split_once('=').ok_or(InvalidMapping)?;
        let field = Field::iter().find(|known| known.as_ref() == folded(field));
        let field = field.filter(|_| !header.trim().is_empty()).ok_or(InvalidMapping)?;
        Ok(Self { field, header: header.to_owned() })
    }
}

/// `CU Seconds`, `cu-seconds` and `cu_seconds` are one header.
fn folded(header: &str) -> String {
    header.trim().to_lowercase().replace([' ', '-'], "_")
}

/// The position of each field.
#[derive(Debug)]
pub struct Columns {
    pub time: usize,
    /// [`Field::Cu`] or [`Field::CuSeconds`].
    pub measure: Field,
    pub value: usize,
    pub duration: Option<usize>,
    pub class: Option<usize>,
    pub workspace: Option<usize>,
    pub user: Option<usize>,
    pub count: usize,
}

/// A line that may be the header.
pub struct Header<'a> {
    pub cells: Vec<String>,
    pub mappings: &'a [Mapping],
}

impl Header<'_> {
    /// Higher for a line that is more likely to be the header.
    pub fn likeness(&self) -> impl Ord + use<> {
        let named = Field::iter().filter(|field| self.matches(*field).next().is_some());
        (named.count(), self.cells.len())
    }

    pub fn columns(&self) -> Result<Columns, LineFault> {
        let time = self.find(Field::Time)?.ok_or_else(|| self.missing(Field::Time, "time"))?;
        let chosen = |field| self.mapped(field).is_some();
        let (measure, value) = match (self.find(Field::Cu)?, self.find(Field::CuSeconds)?) {
            (Some(_), Some(_)) if chosen(Field::Cu) == chosen(Field::CuSeconds) => {
                return Err(LineFault::RateAndCost);
            }
            (Some(rate), _) if !chosen(Field::CuSeconds) => (Field::Cu, rate),
            (_, Some(cost)) => (Field::CuSeconds, cost),
            _ => return Err(self.missing(Field::Cu, "cu or cu_seconds")),
        };
        let duration = self.find(Field::Duration)?;
        if measure == Field::Cu && duration.is_some() {
            return Err(LineFault::DurationOfRate);
        }
        Ok(Columns {
            time,
            measure,
            value,
            duration,
            class: self.find(Field::Class)?,
            workspace: self.find(Field::Workspace)?,
            user: self.find(Field::User)?,
            count: self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
        })
    }

    fn mapped(&self, field: Field) -> Option<&str> {
        self.mappings.iter().find(|it| it.field == field).map(|it| it.header.as_str())
    }

    /// A header that is mapped to another field no longer stands for its own.
    fn matches(&self, field: Field) -> impl Iterator<Item = usize> {
        let taken = self.mappings.iter().any(|it| folded(&it.header) == field.as_ref());
        let wanted = self.mapped(field).or((!taken).then_some(field.as_ref())).map(folded);
        (0..self.cells.len()).filter(move |index| Some(folded(&self.cells[*index])) == wanted)
    }

    fn find(&self, field: Field) -> Result<Option<usize>, LineFault> {
        let mut matches = self.matches(field);
        match (matches.next(), matches.next(), self.mapped(field)) {
            (_, Some(second), _) => Err(LineFault::RepeatedColumn(excerpt(&self.cells[second]))),
            (None, _, Some(header)) => Err(self.missing(field, &format!("{header:?}"))),
            (found, ..) => Ok(found),
        }
    }

    fn missing(&self, field: Field, wanted: &str) -> LineFault {
        let found = self.cells.iter().take(12).map(|cell| excerpt(cell)).collect();
        LineFault::MissingColumn { field, wanted: wanted.to_owned(), found }
    }
}
