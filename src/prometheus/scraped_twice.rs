//! Finds the targets that two jobs scrape and give different labels, so that their series cannot be
//! matched and count twice.

use std::collections::{BTreeMap, BTreeSet};

use super::{Series, labels::SeriesLabels};

#[derive(Clone, Debug, PartialEq)]
pub struct ScrapedTwice {
    pub namespace: Box<str>,
    pub jobs: [String; 2],
    /// The names of the labels in which the two differ.
    pub labels: BTreeSet<String>,
}

/// By namespace and instance, and then by job.
#[derive(Default)]
pub(super) struct Scrapes(BTreeMap<(Box<str>, String), BTreeMap<String, Scrape>>);

struct Scrape {
    identities: BTreeSet<u64>,
    /// The labels that all of its series share, which include those that the job added.
    shared: BTreeSet<(String, String)>,
}

impl Scrapes {
    pub fn add(&mut self, labels: &SeriesLabels, series: &Series) {
        let instance = labels.get("instance");
        if instance.is_empty() {
            return;
        }
        let jobs = self.0.entry((series.namespace.clone(), instance.to_owned())).or_default();
        let scrape = jobs.entry(labels.get("job").to_owned()).or_insert_with(|| Scrape {
            identities: BTreeSet::new(),
            shared: labels.identifying().map(|(name, value)| (name.into(), value.into())).collect(),
        });
        scrape.identities.insert(series.identity);
        scrape.shared.retain(|(name, value)| labels.get(name) == value);
    }

    pub fn twice(self) -> Vec<ScrapedTwice> {
        let of_target = |((namespace, _), mut jobs): ((Box<str>, _), BTreeMap<String, Scrape>)| {
            let ((job, one), (other_job, other)) = (jobs.pop_first()?, jobs.pop_first()?);
            let differing = one.shared.symmetric_difference(&other.shared);
            let labels: BTreeSet<String> = differing.map(|(name, _)| name.clone()).collect();
            let are_unmatched = one.identities.is_disjoint(&other.identities);
            (are_unmatched && !labels.is_empty() && !labels.contains("__name__"))
                .then_some(ScrapedTwice { namespace, jobs: [job, other_job], labels })
        };
        self.0.into_iter().filter_map(of_target).collect()
    }
}
