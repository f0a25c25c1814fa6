//! Tests that need only Rust.

mod commands;
mod completions;
mod formats;
mod gateway;
mod layering;
pub mod simulate;
