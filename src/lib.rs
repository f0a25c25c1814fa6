//! Quotas give tenants a ceiling; Overdraft gives them an average.
//!
//! `docs/architecture.md` says what each module holds and what it may import.

pub mod admission;
pub mod api;
pub mod capacity;
pub mod cli;
pub mod cluster;
pub mod connection_factory;
pub mod dehydration;
pub mod engine;
pub mod gateway;
pub mod metering;
pub mod prometheus;
pub mod report;
pub mod runtime;
pub mod simulate;
pub mod waker;
pub mod workload;
