//! A waker may write nothing but scale, so the operator asks it for what it knows.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Where a waker answers questions.
pub const REPORT_PORT: u16 = 7072;
/// Where it takes connections: one port for each port of each Service.
pub const ROUTE_PORTS: RangeInclusive<u16> = 20_000..=20_999;

/// Asked about one workload, as `GET /QUESTION/UID`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// Could it take the workload's connections, scale it, and reach its pods?
    Check,
    /// Has a connection come since the workload's latest handover?
    Demand,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WakerAnswer {
    Able,
    Unable(String),
    /// The generation of the last sleep during which a connection came.
    Demanded(Option<i64>),
}

impl Question {
    pub const ALL: [Self; 2] = [Self::Check, Self::Demand];

    pub fn path_prefix(self) -> &'static str {
        match self {
            Self::Check => "/check/",
            Self::Demand => "/demand/",
        }
    }
}
