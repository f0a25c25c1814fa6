//! Every test that needs more than the library, in one binary to keep linking short.
//!
//! The modules are the tiers. `hack/test` runs each with what it needs.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod control_plane;
mod debian;
mod engines;
mod node;
mod offline;
mod released;
mod stores;
mod support;
