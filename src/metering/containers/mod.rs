//! What is particular to `CpuUsage` and `MemoryUsage`: cAdvisor's samples are matched to the runs of
//! containers, and the time that no sample accounts for is charged by request.

mod charges;
mod coverage;
mod levels;
mod matching;
mod queries;
mod runs;
mod unmeasured;

pub(super) use charges::ByRequest;
pub use coverage::NoSamples;
pub(crate) use coverage::{ContainerTime, Coverage};
pub(super) use levels::Levels;
pub(super) use matching::Matcher;
pub(super) use queries::DetailReader;
pub(crate) use queries::Details;
pub use queries::Past;
use unmeasured::Candidate;
pub(crate) use unmeasured::{Price, RunId, Stretch, Unmeasured, UnmeasuredRun};

/// What a meter of containers measures: cores, or bytes of working set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Cpu,
    Memory,
}
