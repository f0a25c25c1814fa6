//! Tables as kubectl prints them.

use std::fmt;

use comfy_table::{CellAlignment, presets};

pub struct Table {
    /// Each with whether it holds figures, which line up on the right.
    pub columns: Vec<(&'static str, bool)>,
    pub rows: Vec<Vec<String>>,
}

/// Spells out control characters, so that text from others cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(self.columns.iter().map(|(name, _)| name.to_uppercase()));
        for row in &self.rows {
            table.add_row(row.iter().map(|cell| printable(cell)));
        }
        for (column, (_, figures)) in table.column_iter_mut().zip(&self.columns) {
            column.set_padding((0, 2));
            if *figures {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        f.write_str(&table.trim_fmt())
    }
}
