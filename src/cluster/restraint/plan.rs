//! The patches that a sweep is to make.

use std::fmt;

use jiff::Timestamp;
use kube::{
    Client,
    api::{DeleteParams, Patch, PatchParams, Request},
};
use serde_json::Value;

use crate::{api::names, cluster::has_code, workload::Kind};

/// An object in a `v1` API, or one of Overdraft's or Kueue's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub group: &'static str,
    pub plural: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// How an edit's steps are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// A strategic merge, which leaves alone every field and list entry that it does not name.
    Merge,
    /// For a custom resource, which takes no strategic merge.
    JsonMerge,
    JsonPatch,
    /// Only for an object that is wholly Overdraft's.
    Apply,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub subresource: Option<&'static str>,
    pub patch: Value,
    /// The step is only a precaution, so the edit goes on if the API server calls it invalid.
    pub may_be_invalid: bool,
}

impl Step {
    pub fn new(subresource: Option<&'static str>, patch: Value) -> Self {
        Self { subresource, patch, may_be_invalid: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    /// Names the field manager, and the edit in logs and metrics.
    pub concern: &'static str,
    pub target: Target,
    pub verb: Verb,
    /// In order; a failure stops the rest.
    pub steps: Vec<Step>,
    /// When it should have happened, if that is an exact time.
    pub due: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub edits: Vec<Edit>,
    pub again_at: Option<Timestamp>,
    /// Something is left to undo, but not yet.
    pub is_unfinished: bool,
    /// What stays restrained only because its namespace refuses new work.
    pub withheld: Vec<Target>,
}

impl Plan {
    pub fn add(&mut self, edit: Edit) {
        self.edits.push(edit);
    }

    /// Asks to plan again no later than `time`.
    pub fn again_at(&mut self, time: Timestamp) {
        self.again_at = Some(self.again_at.map_or(time, |other| other.min(time)));
    }
}

impl Target {
    pub fn new(group: &'static str, plural: &str, namespace: &str, name: &str) -> Self {
        Self { group, plural: plural.into(), namespace: Some(namespace.into()), name: name.into() }
    }

    pub fn of(kind: Kind, namespace: &str, name: &str) -> Self {
        Self::new(kind.group(), &kind.plural(), namespace, name)
    }

    fn collection(&self) -> String {
        let api = match self.group {
            "" => "/api/v1".into(),
            names::GROUP => format!("/apis/{}/v1alpha1", self.group),
            names::KUEUE_GROUP => format!("/apis/{}/{}", self.group, names::KUEUE_VERSION),
            group => format!("/apis/{group}/v1"),
        };
        match &self.namespace {
            Some(namespace) => format!("{api}/namespaces/{namespace}/{}", self.plural),
            None => format!("{api}/{}", self.plural),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.plural, self.name)?;
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in {namespace}"))
    }
}

impl Edit {
    pub fn patch(concern: &'static str, target: Target, patch: Value) -> Self {
        Self::in_steps(concern, target, vec![Step::new(None, patch)])
    }

    pub fn in_steps(concern: &'static str, target: Target, steps: Vec<Step>) -> Self {
        Self { concern, target, verb: Verb::Merge, steps, due: None }
    }

    pub(super) async fn apply(&self, client: &Client) -> Result<(), kube::Error> {
        let (collection, name) = (Request::new(self.target.collection()), &self.target.name);
        let (field_manager, force) =
            (Some(format!("overdraft-{}", self.concern)), self.verb == Verb::Apply);
        let params = PatchParams { field_manager, force, ..PatchParams::default() };
        for Step { subresource, patch, may_be_invalid } in &self.steps {
            let send = |patch| match subresource {
                Some(subresource) => {
                    collection.patch_subresource(subresource, name, &params, &patch)
                }
                None => collection.patch(name, &params, &patch),
            };
            let request = match self.verb {
                Verb::Merge => send(Patch::Strategic(patch)),
                Verb::JsonMerge => send(Patch::Merge(patch)),
                Verb::JsonPatch => send(Patch::Json(
                    serde_json::from_value(patch.clone()).map_err(kube::Error::SerdeError)?,
                )),
                Verb::Apply => send(Patch::Apply(patch)),
                Verb::Delete => collection.delete(name, &DeleteParams::default()),
            };
            match client.request_text(request.map_err(kube::Error::BuildRequest)?).await {
                // The object has gone, or this Kubernetes has no such subresource.
                Err(error) if has_code(&error, 404) => {}
                Err(error) if has_code(&error, 422) && *may_be_invalid => {}
                result => drop(result?),
            }
        }
        Ok(())
    }
}
