//! Tests that need only Rust.

mod commands;
mod completions;
mod engine_table;
mod formats;
mod gateway;
mod layering;
pub mod simulate;
