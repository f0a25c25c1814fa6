//! Turns samples from Prometheus into usage. Facts about pods are passed in.

mod batch;
mod counter;
mod gauge;
mod meter;
mod pods;
mod progress;
mod reader;
mod tracks;

pub use batch::{Batch, MeterAnomalies, SeriesUsage};
pub(crate) use counter::Cursor;
pub use meter::Meter;
pub use pods::{PodFacts, Run};
pub use progress::Metering;
pub(crate) use progress::{Membership, MeterState};
pub use reader::{MeterError, MeterReader, Reading};

#[cfg(test)]
mod tests;
