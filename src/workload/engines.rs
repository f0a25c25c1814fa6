//! The table of engines: all that the rules know of particular schedulers, runners and operators.

use std::{collections::BTreeMap, str::FromStr};

use serde::Deserialize;

use super::Kind;
use crate::api::{Labels, capacity::matches_any};

/// One row. Service accounts are written `namespace:name`, and `*` stands for any run of characters.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Engine {
    pub name: String,
    /// Any of these labels makes a pod without an owner batch work.
    #[serde(default)]
    batch_labels: Vec<String>,
    /// The labels that together name a run.
    #[serde(default)]
    run_labels: Vec<String>,
    /// The label whose value is the name of the pod that created this one.
    #[serde(default)]
    creator_label: Option<String>,
    /// Service accounts whose scaling is in flight.
    #[serde(default)]
    scalers: Vec<String>,
    /// Service accounts that may claim `never_held`.
    #[serde(default)]
    controllers: Vec<String>,
    /// Kinds whose children are always in flight.
    #[serde(default)]
    never_held: Vec<String>,
    /// Kinds each of whose children is a run of its own.
    #[serde(default)]
    starts_runs: Vec<String>,
    /// Kinds that are revisions of a service, with the label of their pods that names the service.
    #[serde(default)]
    revisions: BTreeMap<String, String>,
    /// Kinds whose objects are named `WORKLOAD-…`, with the kind of that workload.
    #[serde(default)]
    named_after: BTreeMap<String, Kind>,
    /// Kinds whose objects own one that is named `OWNER-…`, with the kind of that one.
    #[serde(default)]
    gives_name_to: BTreeMap<String, String>,
    /// Kinds whose object `NAME-b` replaces `NAME-a`, with a label that the pods of both have.
    #[serde(default)]
    replacements: BTreeMap<String, String>,
}

impl FromStr for Engine {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Engines(Vec<Engine>);

impl Engines {
    /// The built-in rows and `more`, each of which replaces any earlier row of its name.
    pub fn built_in_and(more: &[Engine]) -> Result<Self, serde_saphyr::Error> {
        let built_in: Vec<Engine> = serde_saphyr::from_str(include_str!("engines.yaml"))?;
        let rows = built_in.into_iter().chain(more.iter().cloned());
        let by_name: BTreeMap<_, _> = rows.map(|row| (row.name.clone(), row)).collect();
        Ok(Self(by_name.into_values().collect()))
    }

    pub fn is_scaler(&self, account: &str) -> bool {
        self.0.iter().any(|row| matches_any(&row.scalers, account))
    }

    pub fn is_controller(&self, account: &str) -> bool {
        self.0.iter().any(|row| matches_any(&row.controllers, account))
    }

    pub(super) fn is_batch(&self, labels: &Labels) -> bool {
        labels.iter().any(|(key, _)| self.lists(|row| &row.batch_labels, key))
    }

    /// Each set of labels that together name a run.
    pub(super) fn run_labels(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().map(|row| &*row.run_labels).filter(|keys| !keys.is_empty())
    }

    pub(super) fn creator<'a>(&self, labels: &'a Labels) -> Option<&'a str> {
        self.0.iter().find_map(|row| labels.get(row.creator_label.as_ref()?))
    }

    pub(super) fn is_never_held(&self, kind: &str) -> bool {
        self.lists(|row| &row.never_held, kind)
    }

    pub(super) fn starts_runs(&self, kind: &str) -> bool {
        kind == Kind::CronJob.name() || self.lists(|row| &row.starts_runs, kind)
    }

    pub(super) fn service_label(&self, kind: &str) -> Option<&String> {
        self.0.iter().find_map(|row| row.revisions.get(kind))
    }

    pub(super) fn named_after(&self, kind: &str) -> Option<Kind> {
        self.0.iter().find_map(|row| row.named_after.get(kind).copied())
    }

    pub(super) fn gives_name_to(&self, kind: &str) -> Option<&String> {
        self.0.iter().find_map(|row| row.gives_name_to.get(kind))
    }

    pub(super) fn replacement_label(&self, kind: &str) -> Option<&String> {
        self.0.iter().find_map(|row| row.replacements.get(kind))
    }

    fn lists(&self, column: impl Fn(&Engine) -> &Vec<String>, value: &str) -> bool {
        self.0.iter().flat_map(column).any(|listed| listed == value)
    }
}
