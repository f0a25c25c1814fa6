//! What a Capacity would have done with past usage: `simulate`, `plan` and the HTML page.

pub mod file;
pub mod history;
pub mod page;
pub mod plan;
mod replay;
mod spread;
mod summary;
mod text;
mod usage;

pub use replay::{Operations, Replay, Timepoint};
pub use summary::Summary;
pub use usage::{Coverage, Usage, is_namespace, longest_span};
