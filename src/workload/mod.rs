//! Pure rules about Kubernetes' workloads: their class, and whether a request is new work.

mod class;
#[cfg(test)]
pub mod fixtures;
mod inventory;
pub mod manifest;
mod new_work;
mod pod;
mod resources;
mod scaling;
mod template;

pub use class::{Classed, Work, classify};
pub use inventory::{Inventory, NamespaceInventory, Trace};
pub use manifest::Manifest;
pub use new_work::{Attempt, Operation, Requester, Start, WorkStatus, judge};
pub use pod::{Life, Pod, PodContainer};
pub use scaling::{Scaling, SizeChange};
pub use template::{Kind, OwnerRef, Workload};

#[cfg(test)]
mod tests;
