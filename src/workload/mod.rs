//! Pure rules about Kubernetes' workloads: their class, and whether a request is new work.

mod attempt;
mod claim;
mod class;
mod engines;
#[cfg(test)]
pub mod fixtures;
mod inventory;
pub mod manifest;
mod membership;
mod new_work;
mod node;
mod placement;
mod pod;
mod reservation;
mod resources;
mod runs;
mod scaling;
mod template;

pub use attempt::{Attempt, Operation, Requester, Start, WorkStatus};
pub use claim::{ClaimManifest, Claims, Device};
pub use class::{Classed, Work, classify};
pub use engines::{Engine, Engines};
pub use inventory::{Inventory, NamespaceInventory};
pub use manifest::Manifest;
pub use membership::Creator;
pub use new_work::judge;
pub use node::Nodes;
pub use pod::{Life, Pod, PodContainer, mid_second};
pub use reservation::{Requests, Reservation, Size, requested};
pub use runs::{RunNaming, Trace};
pub use scaling::{Scaling, SizeChange};
pub use template::{Kind, OwnerRef, Workload};

#[cfg(test)]
mod tests;
