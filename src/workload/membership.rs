//! Whether an object is part of a run that has begun, which makes it work in flight.

use super::{
    Kind, Manifest, NamespaceInventory, OwnerRef, Pod, Requester, Workload,
    runs::{RunId, labelled_run},
};
use crate::{api::Labels, engine::Millis};

/// The pod whose request created another pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Creator<'a> {
    /// `None` for the namespace of the pod that it created.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Creator<'a> {
    /// From the webhook's annotation, which reads `namespace/name`.
    pub fn noted(annotation: &'a str) -> Option<Self> {
        annotation
            .split_once('/')
            .map(|(namespace, name)| Self { namespace: Some(namespace), name })
    }
}

impl NamespaceInventory {
    /// Whether a workload that exists, but waits to be started, belongs to a run that has begun.
    pub fn is_part_of_a_run(
        &self,
        workload: &Workload,
        operation_labels: &[String],
        now: Millis,
    ) -> bool {
        let requester = Requester::ServiceAccount;
        let runs = Runs { workspace: self, requester, operation_labels, now };
        let owner = workload.owner.as_ref();
        let starts_runs = owner.is_some_and(|it| self.naming.engines.starts_runs(it.kind()));
        (!starts_runs && runs.are_named_by(&workload.labels))
            || runs.has_begun(self.naming.of_owner(owner, &workload.labels))
            || owner.is_some_and(|owner| runs.is_live_pod(owner))
    }

    /// A pod that exists counts as the beginning of its own run, so more cannot be told of it.
    pub fn may_be_part_of_a_run(&self, pod: &Pod, operation_labels: &[String]) -> bool {
        pod.owner.is_some() || !self.naming.keys_in(&pod.labels, operation_labels).is_empty()
    }

    /// Whether the pod that a token names is a live part of a run. A hub or a scheduler is not: it
    /// runs without end, and starts new work.
    pub fn is_running_a_run(&self, name: &str, uid: &str, operation_labels: &[String]) -> bool {
        let pod = self.pods.get(name).filter(|pod| *pod.uid == *uid && pod.is_alive());
        let Some(pod) = pod else { return false };
        let is_batch = || {
            self.naming.engines.is_batch(&pod.labels)
                || !self.naming.keys_in(&pod.labels, operation_labels).is_empty()
                || self.creator_of(pod).is_some()
        };
        match &pod.owner {
            Some(OwnerRef::BuiltIn { kind: Kind::Job, .. }) => {
                self.job_of(pod).is_some_and(|job| !job.suspended)
            }
            None | Some(OwnerRef::BuiltIn { kind: Kind::Pod, .. }) => is_batch(),
            Some(OwnerRef::BuiltIn { .. }) => false,
            Some(OwnerRef::Custom { .. }) => pod.runs_to_completion || is_batch(),
        }
    }

    /// The pod that created `pod` or its Job, where no owner reference tells. That is known from an
    /// engine's label, and from the annotation that the webhook adds during a throttle.
    pub fn creator_of<'a>(&'a self, pod: &'a Pod) -> Option<Creator<'a>> {
        let noted = match self.job_of(pod) {
            Some(job) => job.created_by.as_deref(),
            None => pod.annotations.as_ref().and_then(|it| it.created_by.as_deref()),
        };
        noted.and_then(Creator::noted).or_else(|| {
            Some(Creator { namespace: None, name: self.naming.engines.creator(&pod.labels)? })
        })
    }
}

/// The runs of one namespace, as they are for one request.
pub(super) struct Runs<'a> {
    pub workspace: &'a NamespaceInventory,
    pub requester: Requester,
    /// The Capacity's own.
    pub operation_labels: &'a [String],
    pub now: Millis,
}

impl Runs<'_> {
    /// The owner of `object`, if that owner's controller plausibly sent the request.
    pub fn credible_owner(&self, kind: Kind, object: &Manifest) -> Option<OwnerRef> {
        let is_program = self.requester != Requester::Person;
        OwnerRef::of(&object.metadata).filter(|owner| match owner {
            // As `kubectl create job --from` writes it. It only decides the class.
            OwnerRef::BuiltIn { kind: Kind::CronJob, .. } => kind == Kind::Job,
            OwnerRef::BuiltIn { kind: Kind::Pod, .. } => is_program && self.is_live_pod(owner),
            OwnerRef::BuiltIn { .. } if self.requester == Requester::Kubernetes => true,
            // A workload's pod may make more pods in the name of that workload.
            OwnerRef::BuiltIn { kind: owner_kind, name } => {
                let mut siblings = self.workspace.pods_of(*owner_kind, name);
                kind == Kind::Pod && is_program && siblings.any(|(_, pod)| pod.is_alive())
            }
            OwnerRef::Custom { .. } => is_program,
        })
    }

    /// Whether `object`, with its credible `owner`, is part of a run that has begun.
    pub fn include(&self, kind: Kind, object: &Manifest, owner: Option<&OwnerRef>) -> bool {
        if self.requester == Requester::RunningPod && matches!(kind, Kind::Pod | Kind::Job) {
            return true;
        }
        if owner.is_some_and(|owner| self.workspace.naming.engines.starts_runs(owner.kind())) {
            return false;
        }
        self.are_named_by(&object.metadata.labels)
            || (kind != Kind::Pod && self.are_named_by(&object.pod().metadata.labels))
            || owner.is_some_and(|owner| self.include_owner(owner, object))
    }

    /// Whether `workload` is a revision of a service that has begun.
    pub fn include_revision(&self, workload: &Workload) -> bool {
        let service =
            |owner: &OwnerRef| self.workspace.naming.of_service(owner.kind(), &workload.labels);
        self.has_begun(workload.owner.as_ref().and_then(service))
    }

    pub fn is_live_pod(&self, owner: &OwnerRef) -> bool {
        matches!(owner, OwnerRef::BuiltIn { kind: Kind::Pod, name }
            if self.workspace.pod(name).is_some_and(Pod::is_alive))
    }

    fn are_named_by(&self, labels: &Labels) -> bool {
        let sets = self.workspace.naming.keys_in(labels, self.operation_labels);
        // A checkpoint of format 1 knows a run by each operation label alone.
        let was_stored = |key: &String| {
            let run = labelled_run(std::slice::from_ref(key), labels);
            self.operation_labels.contains(key) && self.workspace.runs.has_trace(run, self.now)
        };
        sets.into_iter().any(|keys| {
            self.has_begun(Some(labelled_run(keys, labels))) || keys.iter().any(was_stored)
        })
    }

    fn include_owner(&self, owner: &OwnerRef, child: &Manifest) -> bool {
        let OwnerRef::Custom { kind, .. } = owner else { return self.is_live_pod(owner) };
        let (naming, labels) = (&self.workspace.naming, &child.pod().metadata.labels);
        let is_known = matches!(self.requester, Requester::Engine | Requester::TrustedScaler);
        let name = OwnerRef::reference(&child.metadata).map_or("", |it| &it.name);
        self.has_begun(naming.of_owner(Some(owner), labels))
            || (is_known && naming.engines.is_never_held(kind))
            || self.is_named_after_a_run(kind, name)
            || self.gave_its_name_to_a_run(kind, name)
            || self.replaces_a_run(kind, name, labels)
    }

    // Overdraft reads no engine's own objects, so only names tell how two of them are related.

    fn is_named_after_a_run(&self, kind: &str, name: &str) -> bool {
        let naming = &self.workspace.naming;
        let Some(namesake) = naming.engines.named_after(kind) else { return false };
        let stems = name.rmatch_indices('-').map(|(end, _)| &name[..end]);
        let mut workloads = stems.filter_map(|stem| self.workspace.workload(namesake, stem));
        workloads.any(|it| self.has_begun(naming.of_owner(it.owner.as_ref(), &it.labels)))
    }

    fn gave_its_name_to_a_run(&self, kind: &str, name: &str) -> bool {
        let namesake = self.workspace.naming.engines.gives_name_to(kind);
        namesake.is_some_and(|namesake| self.has_live_pod(namesake, name, |_| true))
    }

    fn replaces_a_run(&self, kind: &str, name: &str, labels: &Labels) -> bool {
        let Some(key) = self.workspace.naming.engines.replacement_label(kind) else { return false };
        let has_label = |labels: &Labels| labels.get(key).is_some();
        let stem = name.rsplit_once('-').filter(|_| has_label(labels));
        stem.is_some_and(|(stem, _)| self.has_live_pod(kind, stem, has_label))
    }

    /// Whether an owner of `kind` has a live pod that is named `STEM-…`.
    fn has_live_pod(&self, kind: &str, stem: &str, accepts: impl Fn(&Labels) -> bool) -> bool {
        self.workspace.pods_named(&format!("{stem}-")).any(|(_, pod)| {
            let is_child = pod.owner.as_ref().is_some_and(|owner| owner.kind() == kind);
            is_child && pod.is_alive() && accepts(&pod.labels)
        })
    }

    fn has_begun(&self, run: Option<RunId>) -> bool {
        run.is_some_and(|run| self.workspace.runs.has_begun(run, self.now))
    }
}
