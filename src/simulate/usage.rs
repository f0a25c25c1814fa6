//! Past usage, wherever it was read from.

use std::{collections::HashMap, ops::Range};

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::{
    api::capacity::is_namespace,
    engine::{Amount, Class, Millis},
    report::simulation::Coverage,
};

/// The longest time that one run may cover: five years, or ten million timepoints.
pub fn longest_span(timepoint: Millis) -> Millis {
    (1827 * 86_400_000).min(timepoint * 10_000_000)
}

/// An amount that is used evenly over a stretch of time.
#[derive(Clone, Copy, Debug)]
pub(super) struct UsageFlow {
    pub start: Millis,
    /// Zero means at once.
    pub duration: Millis,
    /// Half as wide as an [`Amount`], because there may be millions of flows.
    pub micro_cu_seconds: u64,
    pub workspace: u32,
    pub user: u32,
    pub class: Class,
}

impl UsageFlow {
    pub fn amount(&self) -> Amount {
        self.micro_cu_seconds.into()
    }

    /// The first instant after it.
    pub fn end(&self) -> Millis {
        self.start + self.duration.max(1)
    }
}

#[derive(Debug)]
pub struct Usage {
    /// In the order of their starts.
    pub(super) flows: Vec<UsageFlow>,
    /// Whether flows are operations that a throttle may delay or refuse, or only measurements.
    pub(super) judged: bool,
    pub(super) period: Range<Millis>,
    pub(super) workspaces: Vec<String>,
    pub(super) users: Vec<String>,
    pub(super) coverage: Option<Coverage>,
    /// What had to be assumed or left out, in sentences.
    pub(super) caveats: Vec<String>,
}

impl Usage {
    pub fn span(&self) -> Millis {
        self.period.end - self.period.start
    }

    /// The workspaces whose names a namespace could have, in order.
    pub fn namespaces(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.workspaces.iter().filter(|name| is_namespace(name)).cloned().collect();
        names.sort();
        names
    }

    /// What each workspace asked for, whether or not it was admitted.
    pub(super) fn demand_by_workspace(&self) -> Vec<Amount> {
        let mut demand = vec![0; self.workspaces.len()];
        for flow in &self.flows {
            demand[flow.workspace as usize] += flow.amount();
        }
        demand
    }
}

/// Numbers each name, so that a flow need not hold it. Neither letter case nor the way that
/// Unicode composes a letter makes a new name.
#[derive(Default)]
pub(super) struct Names {
    by_spelling: HashMap<String, u32>,
    by_plain_form: HashMap<String, u32>,
    names: Vec<String>,
}

impl Names {
    pub fn number(&mut self, name: &str) -> u32 {
        if let Some(number) = self.by_spelling.get(name) {
            return *number;
        }
        let next = self.names.len() as u32;
        let plain = ComposingNormalizerBorrowed::new_nfkc().normalize(name).to_lowercase();
        let number = *self.by_plain_form.entry(plain).or_insert(next);
        match self.names.get_mut(number as usize) {
            Some(shown) if is_namespace(name) => name.clone_into(shown),
            Some(_) => {}
            None => self.names.push(name.to_owned()),
        }
        self.by_spelling.insert(name.to_owned(), number);
        number
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_spelling.contains_key(name)
    }

    pub fn into_list(self) -> Vec<String> {
        self.names
    }
}
