//! Tests that need Debian's packages.

mod alerts;
mod gateway;
mod page;
mod progress;
