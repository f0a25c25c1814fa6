//! What a Capacity would have done with past usage: `simulate`, `plan` and the HTML page.

mod draw;
pub mod file;
pub mod history;
pub mod plan;
mod replay;
mod spread;
mod summary;
mod usage;

pub use draw::draw;
pub use replay::Replay;
pub use summary::summarize;
pub use usage::{Usage, longest_span};
