//! What people read: figures, tables and charts, for the simulator and the commands.

pub mod chart;
pub mod figures;
mod table;

pub use table::{Table, printable};
