//! Tables as kubectl prints them.

use std::fmt;

use comfy_table::{CellAlignment, presets};

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

/// With its title. Figures line up on the right.
pub enum Column {
    Text(&'static str),
    Figure(&'static str),
}

impl Column {
    pub fn title(&self) -> &'static str {
        let (Self::Text(title) | Self::Figure(title)) = self;
        title
    }

    pub fn is_figure(&self) -> bool {
        matches!(self, Self::Figure(_))
    }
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
        table.set_header(self.columns.iter().map(|column| column.title().to_uppercase()));
        for row in &self.rows {
            table.add_row(row.iter().map(|cell| printable(cell)));
        }
        for (shown, column) in table.column_iter_mut().zip(&self.columns) {
            shown.set_padding((0, 2));
            if column.is_figure() {
                shown.set_cell_alignment(CellAlignment::Right);
            }
        }
        f.write_str(&table.trim_fmt())
    }
}
