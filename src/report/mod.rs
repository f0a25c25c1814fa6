//! What people read: figures, tables and charts, for the simulator and the commands.

pub mod bill;
pub mod capacity;
pub mod chart;
pub mod figures;
pub mod findings;
pub mod refusals;
pub mod simulation;
mod table;
pub mod workspace;

pub use table::{Column, Table, printable};
