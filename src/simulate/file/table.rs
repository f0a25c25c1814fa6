//! The table in a file: its separator, its header, and the rows below that.

use std::{cmp::Reverse, io::Read};

use csv::{Reader, ReaderBuilder, StringRecord};

use super::{
    columns::{Columns, Header, Mapping},
    error::{FileError, LineFault},
};

pub const MAX_BYTES: u64 = 1 << 30;

/// Titles, export details and Excel's `sep=` line come before the header, but not many of them.
const HEADER_WITHIN_LINES: usize = 50;
const HEADER_WITHIN_BYTES: usize = 1 << 20;

/// Reads UTF-8, or whatever a byte-order mark announces.
pub fn read_text(source: impl Read) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    if decoded.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(FileError::TooLarge);
    }
    String::from_utf8(bytes).map_err(|error| FileError::At {
        line: line_at(error.as_bytes(), error.utf8_error().valid_up_to()),
        fault: LineFault::NotText,
    })
}

/// The line of the first thing at or after `offset`, whichever way lines end.
fn line_at(text: &[u8], offset: usize) -> usize {
    let blank = text[offset..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    let ends_line = |index: &usize| match text[*index] {
        b'\r' => text.get(index + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    1 + (0..offset + blank).filter(ends_line).count()
}

pub struct CsvTable<'a> {
    text: &'a str,
    pub separator: u8,
    pub columns: Columns,
    pub header_offset: usize,
}

impl<'a> CsvTable<'a> {
    /// The header is the line that names most fields, under the separator that makes it do so.
    pub fn find(text: &'a str, mappings: &[Mapping]) -> Result<Self, FileError> {
        let top = &text[..text.floor_char_boundary(HEADER_WITHIN_BYTES)];
        let lines = top
            .split_inclusive(['\n', '\r'])
            .scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)));
        let lines = lines.filter(|(_, line)| !line.trim().is_empty()).take(HEADER_WITHIN_LINES);
        let candidates = lines.flat_map(|(offset, line)| {
            [b',', b';', b'\t', b'|'].map(|separator| {
                let mut rows = CsvRows::new(line, 0, separator);
                let cells = rows.next().ok().flatten().map(|row| row.cells().map(String::from));
                let header = Header { cells: cells.into_iter().flatten().collect(), mappings };
                (offset, separator, header)
            })
        });
        let (header_offset, separator, header) = candidates
            .min_by_key(|(.., header)| Reverse(header.likeness()))
            .ok_or(FileError::Empty)?;
        let columns = header.columns().map_err(|fault| blame(text, header_offset, fault))?;
        Ok(Self { text, separator, columns, header_offset })
    }

    pub fn rows_above_header(&self) -> CsvRows<'a> {
        CsvRows::new(&self.text[..self.header_offset], 0, self.separator)
    }

    pub fn rows(&self) -> CsvRows<'a> {
        let header = &self.text[self.header_offset..];
        let length = header.find(['\n', '\r']).unwrap_or(header.len());
        CsvRows::new(self.text, self.header_offset + length, self.separator)
    }

    /// Looks through the rows for the first that settles a question about the whole file.
    pub fn find_map<T>(&self, mut settles: impl FnMut(&CsvRow<'_>) -> Option<T>) -> Option<T> {
        let mut rows = self.rows();
        while let Ok(Some(row)) = rows.next() {
            if let Some(answer) = settles(&row) {
                return Some(answer);
            }
        }
        None
    }

    pub fn line(&self, offset: usize) -> usize {
        line_at(self.text.as_bytes(), offset)
    }

    pub fn blame(&self, offset: usize, fault: LineFault) -> FileError {
        blame(self.text, offset, fault)
    }
}

fn blame(text: &str, offset: usize, fault: LineFault) -> FileError {
    FileError::At { line: line_at(text.as_bytes(), offset), fault }
}

/// Lends one row at a time, so that a million of them take one allocation.
pub struct CsvRows<'a> {
    text: &'a str,
    start: usize,
    reader: Reader<&'a [u8]>,
    record: StringRecord,
}

#[derive(Clone, Copy)]
pub struct CsvRow<'a> {
    pub offset: usize,
    record: &'a StringRecord,
}

impl<'a> CsvRows<'a> {
    fn new(text: &'a str, start: usize, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(&text.as_bytes()[start..]);
        Self { text, start, reader, record: StringRecord::new() }
    }

    fn offset(&self) -> usize {
        self.start + self.reader.position().byte() as usize
    }

    /// The next row that is not empty.
    pub fn next(&mut self) -> Result<Option<CsvRow<'_>>, FileError> {
        loop {
            let offset = self.offset();
            let more = self.reader.read_record(&mut self.record);
            if !more.map_err(|error| blame(self.text, offset, error.into()))? {
                return Ok(None);
            }
            // An open quote takes the rest of the file for one cell, and hides every row in it.
            if self.offset() == self.text.len()
                && self.record.as_slice().trim_end().contains(['\n', '\r'])
                && self.text[offset..].matches('"').count() % 2 == 1
            {
                return Err(blame(self.text, offset, LineFault::UnclosedQuote));
            }
            if !self.record.as_slice().trim_start().is_empty() {
                return Ok(Some(CsvRow { offset, record: &self.record }));
            }
        }
    }
}

impl<'a> CsvRow<'a> {
    /// Empty if the row stops short of it.
    pub fn cell(&self, index: usize) -> &'a str {
        let cell = self.record.get(index).unwrap_or("").trim();
        // Quotes that follow a space are not CSV's, but people mean them so.
        cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        self.cells_from(0)
    }

    pub fn cells_from(self, first: usize) -> impl Iterator<Item = &'a str> {
        (first..self.record.len()).map(move |index| self.cell(index))
    }
}
