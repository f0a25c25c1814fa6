//! Usage from a CSV file. Every row is either used or refused by its line.

mod columns;
mod error;
mod flows;
mod number;
mod table;
mod time;

use std::{fs::File, io::Read, path::Path};

pub use columns::Mapping;
pub use error::FileError;
pub use number::DecimalMark;
pub use table::read_text;
pub use time::iso_8601;

use self::{
    columns::Field,
    error::{LineFault, excerpt},
    flows::UsageRow,
    number::Numbers,
    table::{CsvRow, CsvTable, MAX_BYTES},
    time::Times,
};
use super::usage::{Names, Usage};
use crate::engine::{Class, Millis};

pub struct Options<'a> {
    pub columns: Vec<Mapping>,
    /// Multiplies every value.
    pub scale: f64,
    /// For rows that give none.
    pub class: Class,
    pub time_format: Option<String>,
    pub decimal_mark: Option<DecimalMark>,
    pub timepoint: Millis,
    /// Is told what percent has been read.
    pub progress: &'a dyn Fn(u64),
}

/// The workspace of rows that give none. No namespace has this name, so no manifest claims it.
const DEFAULT_WORKSPACE: &str = "(unnamed)";
const ROWS_A_REPORT: usize = 1 << 14;

pub fn open(path: &Path, options: &Options) -> Result<Usage, FileError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(FileError::TooLarge);
    }
    read(file, options)
}

pub fn read(source: impl Read, options: &Options) -> Result<Usage, FileError> {
    let text = table::read_text(source)?;
    let table = CsvTable::find(&text, &options.columns)?;

    let mut titles = table.rows_above_header();
    while let Ok(Some(row)) = titles.next() {
        if RowReader::new(&table, options).entry(row).is_ok() {
            return Err(table.blame(row.offset, LineFault::AboveHeader));
        }
    }

    let mut reader = RowReader::new(&table, options);
    let mut entries = Vec::new();
    let mut rows = table.rows();
    while let Some(row) = rows.next()? {
        if entries.len().is_multiple_of(ROWS_A_REPORT) {
            (options.progress)(row.offset as u64 * 100 / text.len() as u64);
        }
        entries.push(reader.entry(row).map_err(|fault| table.blame(row.offset, fault))?);
    }
    let (workspaces, users) = (reader.workspaces.into_list(), reader.users.into_list());
    flows::usage(entries, workspaces, users, &table, options.timepoint)
}

/// In any letter case.
pub fn class_named(name: &str) -> Result<Class, LineFault> {
    let class = Class::ALL.into_iter().find(|class| class.name().eq_ignore_ascii_case(name));
    class.ok_or_else(|| LineFault::UnknownClass(excerpt(name)))
}

struct RowReader<'a> {
    table: &'a CsvTable<'a>,
    options: &'a Options<'a>,
    times: Times<'a>,
    numbers: Numbers<'a>,
    workspaces: Names,
    users: Names,
}

impl<'a> RowReader<'a> {
    fn new(table: &'a CsvTable<'a>, options: &'a Options) -> Self {
        Self {
            table,
            options,
            times: Times::new(table, options.time_format.as_deref()),
            numbers: Numbers::new(table, options.decimal_mark),
            workspaces: Names::default(),
            users: Names::default(),
        }
    }

    fn entry(&mut self, row: CsvRow<'_>) -> Result<UsageRow, LineFault> {
        let columns = &self.table.columns;
        if let Some(extra) = row.cells_from(columns.count).find(|cell| !cell.is_empty()) {
            return Err(LineFault::ExtraCell(excerpt(extra)));
        }
        let given = |column: Option<usize>| Some(row.cell(column?)).filter(|it| !it.is_empty());
        let name = |field, column| match given(column) {
            Some(name) if name.contains(char::is_control) => {
                Err(LineFault::ControlCharacter(field, excerpt(name)))
            }
            name => Ok(name),
        };
        let time = given(Some(columns.time)).ok_or(LineFault::EmptyCell(Field::Time))?;
        let seconds = |text| self.numbers.read(Field::Duration, text);
        let workspace = name(Field::Workspace, columns.workspace)?.unwrap_or(DEFAULT_WORKSPACE);
        Ok(UsageRow {
            time: self.times.read(time)?,
            value: self.numbers.read(columns.measure, row.cell(columns.value))?
                * self.options.scale,
            duration: (given(columns.duration).map_or(Ok(0.0), seconds)? * 1e3).round() as Millis,
            class: given(columns.class).map_or(Ok(self.options.class), class_named)?,
            workspace: self.workspaces.number(workspace),
            user: self.users.number(name(Field::User, columns.user)?.unwrap_or("")),
            offset: row.offset as u32,
        })
    }
}
