//! Turns samples from Prometheus, and what pods reserve, into usage. Facts about pods are passed in.

mod batch;
mod clock;
mod containers;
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
pub(crate) use containers::Details;
pub(crate) use containers::{
    ContainerTime, Coverage, Price, RunId, Stretch, Unmeasured, UnmeasuredRun,
};
pub use containers::{NoSamples, Past, Resource};
pub(crate) use counter::Cursor;
pub use gap::Gap;
pub use meter::Meter;
pub use pods::{Ends, PodFacts, Request, Run, runs_of};
pub use progress::Metering;
pub(crate) use progress::{Membership, MeterState};
pub use reader::MeterReader;
pub use reading::{MeterAnswer, MeterError, MeterReading, Reading};
pub use refused::Refused;
pub use source::{Basis, MeterAnomalies, SeriesUsage};

#[cfg(test)]
mod tests;
