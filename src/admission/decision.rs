//! Decides what happens to one request.

use std::{ops::Deref, sync::Arc};

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json, value::RawValue};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    identity::identify,
    kueue::{self, Queueing},
    message::Explanation,
    review::{AdmissionRequest, add},
};
use crate::{
    api::{
        Capacity,
        capacity::{CapacityStatus, WhenRefused},
        names,
        refusal::{Refusal, RefusalOutcome},
    },
    cluster::ClusterView,
    engine::{Cause, Class, Throttle, Verdict, timestamp},
    workload::{Attempt, Kind, Manifest, Operation, Requester, Start, WorkStatus, judge},
};

/// Longer than any valid name, which the API server has not checked yet.
const MAX_NAME_BYTES: usize = 256;

pub(super) struct Decision {
    pub effect: Effect,
    pub message: String,
    pub record: Option<(Arc<Capacity>, Refusal)>,
}

pub(super) enum Effect {
    Refuse,
    Delay(Value),
    Hold(Value),
    Warn,
    /// Admits it with an annotation, and says nothing.
    Note(Value),
    /// A warning, with a patch that changes nothing that is stored.
    Audit(Value),
}

/// `None` admits the object as it is. `view` may take a lock, so nothing is parsed while it is held.
pub(super) fn decide<V: Deref<Target = ClusterView>>(
    request: &AdmissionRequest,
    requester: Requester,
    view: impl Fn() -> V,
    now: Timestamp,
) -> Result<Option<Decision>, serde_json::Error> {
    if let Some(queueing) = Queueing::of(request)? {
        return Ok(queueing.decide(request, &view(), now));
    }
    let namespace = &*request.namespace;
    let kind = Kind::of_resource(&request.resource.group, &request.resource.resource);
    let capacity = capacity_of(&view(), namespace).cloned();
    let throttle =
        capacity.as_ref().and_then(|capacity| capacity.status.as_ref()?.throttle.as_ref());
    let (Some(kind), Some(capacity), Some(throttle)) = (kind, &capacity, throttle) else {
        return Ok(None);
    };

    let parse = |object: Option<&RawValue>| {
        object.map(|it| serde_json::from_str::<Manifest>(it.get())).transpose()
    };
    let (old, new) = (parse(request.old_object)?, parse(request.object)?);
    let (operation, object) = match (&old, &new) {
        (None, Some(new)) => (Operation::Create(new), new),
        (Some(old), Some(new)) if request.sub_resource == "scale" => {
            (Operation::Scale { old, new }, new)
        }
        (Some(old), Some(new)) if kueue::is_dequeued(old, new) => (Operation::Create(new), new),
        (Some(old), Some(new)) => (Operation::Update { old, new }, new),
        (Some(old), None) => (Operation::Delete(old), old),
        (None, None) => return Ok(None),
    };
    let requester = identify(requester, &request.user_info, capacity, &view());
    let throttled_since = capacity.status.as_ref().and_then(CapacityStatus::throttled_since);
    let attempt = Attempt { namespace, kind, requester, operation, throttled_since };
    let status = judge(attempt, &capacity.spec, view().inventory.get(namespace), now);

    let status = kueue::reconsider(status, request, attempt, &view());

    let decider = Decider { request, kind: kind.name(), object, capacity, throttle, now };
    let verdict = |class| throttle.if_enforced(namespace, class, now);
    Ok(match status {
        WorkStatus::InFlight if requester == Requester::RunningPod && old.is_none() => {
            decider.note_creator()
        }
        WorkStatus::InFlight => None,
        WorkStatus::PodOf { class, created } => match verdict(class) {
            Verdict::Delay(cause) if !throttle.audit => decider.gate(class, cause, created),
            _ => None,
        },
        WorkStatus::New { class, start } => match (verdict(class), start) {
            (Verdict::Refuse(cause), _) => {
                let may_wait = capacity.spec.throttling.when_refused == WhenRefused::Hold
                    || kueue::is_queued(object, &view());
                Some(decider.refuse(class, cause, start, may_wait))
            }
            (Verdict::Delay(cause), Start::LonePod | Start::FirstChild) if !throttle.audit => {
                decider.gate(class, cause, now)
            }
            (Verdict::Delay(cause), start) if start != Start::Growth => {
                let message = decider.explain(class, cause).delay(throttle.audit);
                Some(Decision { effect: Effect::Warn, message, record: None })
            }
            _ => None,
        },
    })
}

/// A namespace that this replica has not heard of yet goes by its name alone.
fn capacity_of<'a>(view: &'a ClusterView, namespace: &str) -> Option<&'a Arc<Capacity>> {
    let by_name = || view.capacities().get(view.capacity_of_vanished(namespace)?);
    view.capacity_of(namespace).or_else(by_name)
}

pub(super) struct Decider<'a> {
    pub request: &'a AdmissionRequest<'a>,
    pub kind: &'static str,
    pub object: &'a Manifest,
    pub capacity: &'a Arc<Capacity>,
    pub throttle: &'a Throttle,
    pub now: Timestamp,
}

impl Decider<'_> {
    fn explain(&self, class: Class, cause: Cause) -> Explanation<'_> {
        Explanation {
            capacity: self.capacity,
            namespace: &self.request.namespace,
            class,
            cause,
            now: self.now,
        }
    }

    /// Makes a pod or a Job part of the run that created it, for its own later requests.
    fn note_creator(&self) -> Option<Decision> {
        let (namespace, name, _) = self.request.user_info.pod()?;
        let creator = format!("{namespace}/{name}");
        let noted = self.object.metadata.annotations.as_ref().and_then(|it| it.created_by.as_ref());
        (matches!(Kind::named(self.kind), Some(Kind::Pod | Kind::Job)) && noted != Some(&creator))
            .then(|| {
                let patch = json!([self.annotate(names::CREATED_BY, creator)]);
                Decision { effect: Effect::Note(patch), message: String::new(), record: None }
            })
    }

    /// Delays a pod until its work, created at `created`, has waited long enough.
    fn gate(&self, class: Class, cause: Cause, created: Timestamp) -> Option<Decision> {
        let until = timestamp(created.as_millisecond() + self.throttle.delay_milliseconds);
        let patch = self
            .gate_patch(names::DELAYED_UNTIL, until.to_string())
            .filter(|_| self.now < until)?;
        Some(Decision {
            effect: Effect::Delay(patch),
            message: self.explain(class, cause).delay(false),
            record: None,
        })
    }

    fn refuse(&self, class: Class, cause: Cause, start: Start, may_wait: bool) -> Decision {
        let (key, value) = (names::HELD, cause.reason.to_string());
        let hold = match start {
            _ if !may_wait => None,
            Start::LonePod => self.gate_patch(key, value),
            Start::Job => {
                Some(json!([add("/spec/suspend", true.into()), self.annotate(key, value)]))
            }
            Start::FirstChild | Start::Workload | Start::Growth => None,
        };
        self.hold_or_refuse(class, cause, hold)
    }

    /// `hold` is the patch that makes the work wait, if it can.
    pub fn hold_or_refuse(&self, class: Class, cause: Cause, hold: Option<Value>) -> Decision {
        let (effect, outcome) = match hold {
            _ if self.throttle.audit => (Effect::Warn, RefusalOutcome::Audited),
            Some(patch) => (Effect::Hold(patch), RefusalOutcome::Held),
            None => (Effect::Refuse, RefusalOutcome::Refused),
        };
        let refusal = self.refusal(class, cause, outcome);
        let message = self.explain(class, cause).refusal(outcome, &refusal.operation);
        Decision { effect, message, record: Some((self.capacity.clone(), refusal)) }
    }

    fn refusal(&self, class: Class, cause: Cause, outcome: RefusalOutcome) -> Refusal {
        let metadata = &self.object.metadata;
        let name = if metadata.name.is_empty() { &metadata.generate_name } else { &metadata.name };
        let (namespace, user) = (&*self.request.namespace, &*self.request.user_info.username);
        let parts = [&self.capacity.name_any(), namespace, user, self.kind, name];
        let id = parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed));
        let bounded = |text: &str| text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Refusal {
            namespace: namespace.to_owned(),
            user: bounded(user),
            kind: self.kind.to_owned(),
            name: bounded(name),
            class,
            reason: cause.reason,
            outcome,
            operation: format!("{:06x}", id >> 40),
        }
    }

    /// `None` for a pod that is bound to a node already, which cannot take a gate.
    fn gate_patch(&self, key: &str, value: String) -> Option<Value> {
        let (spec, gate) = (&self.object.spec, json!({"name": names::GATE}));
        let mut operations = vec![self.annotate(key, value)];
        match spec.scheduling_gates {
            _ if !spec.node_name.is_empty() => return None,
            _ if spec.has_gate(names::GATE) => {}
            Some(_) => operations.push(add("/spec/schedulingGates/-", gate)),
            None => operations.push(add("/spec/schedulingGates", json!([gate]))),
        }
        Some(operations.into())
    }

    pub fn annotate(&self, key: &str, value: String) -> Value {
        match self.object.metadata.annotations {
            Some(_) => {
                add(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value.into())
            }
            None => add("/metadata/annotations", json!({key: value})),
        }
    }
}
