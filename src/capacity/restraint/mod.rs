//! What a Capacity does to tenants' objects, and undoes.

mod cron_jobs;
mod gates;
mod kueue;
mod marks;
mod stream;

pub use stream::unslowed_pods;

use crate::cluster::restraint::Restraint;

/// The restraints that follow from Capacities.
pub fn of_capacities() -> Vec<Box<dyn Restraint>> {
    vec![
        Box::new(marks::NamespaceMarks),
        Box::new(gates::Gates::default()),
        Box::new(kueue::QueuedJobs),
        Box::new(stream::CpuLimits),
        Box::new(cron_jobs::CronJobMarks),
    ]
}

#[cfg(test)]
mod tests;
