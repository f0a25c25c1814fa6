//! Turns samples from Prometheus, and what pods reserve, into usage. Facts about pods are passed in.

mod batch;
mod counter;
mod gap;
mod gauge;
mod meter;
mod pods;
mod progress;
mod reader;
mod reading;
mod refused;
pub mod reserved;
mod sampled;
mod source;
mod tracks;

pub use batch::Batch;
pub(crate) use counter::Cursor;
pub use gap::Gap;
pub use meter::Meter;
pub use pods::{PodFacts, Run};
pub use progress::Metering;
pub(crate) use progress::{Membership, MeterState};
pub use reader::MeterReader;
pub use reading::{MeterAnswer, MeterError, MeterReading, Reading};
pub use refused::Refused;
pub use source::{MeterAnomalies, SeriesUsage};

#[cfg(test)]
mod tests;
