//! An API server in memory: it asks the webhook, applies its patch, and stores what is admitted.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    admission::{
        decision::{Effect, decide},
        requester,
    },
    api::capacity::WhenRefused,
    cluster::{ClusterView, fixtures::*},
    engine::Stage,
    workload::Kind,
};

/// Those of the chart's `trustedScalers` that are engines.
const TRUSTED_SCALERS: [&str; 2] = ["keda:keda-operator", "argo-rollouts:argo-rollouts"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Admitted,
    Delayed,
    Held,
    Refused,
}

impl Outcome {
    #[track_caller]
    pub fn admitted(self) {
        assert_eq!(self, Self::Admitted);
    }
}

#[derive(Clone, Copy)]
pub enum User<'a> {
    Person,
    Kubernetes,
    /// As `namespace:name`.
    Account(&'a str),
    /// A pod of the tenant's namespace, with its own token.
    Pod(&'a str),
}

pub struct Cluster {
    view: ClusterView,
    when_refused: WhenRefused,
    /// Every throttle begins at second 0.
    second: i64,
    objects: BTreeMap<(Kind, String), Value>,
}

impl Cluster {
    pub fn new(when_refused: WhenRefused) -> Self {
        let view = ClusterView::in_stage(Stage::NotOverloaded, json!({}));
        Self { view, when_refused, second: -600, objects: BTreeMap::new() }
    }

    pub fn enter(&mut self, stage: Stage) {
        let spec = json!({"spec": {"throttling": {"whenRefused": self.when_refused}}});
        let capacity = ClusterView::in_stage(stage, spec).capacity_of("shop").cloned();
        self.view.set_capacity("retail", capacity);
        self.second = self.second.max(0) + 60;
    }

    pub fn create(&mut self, user: User, kind: Kind, name: &str, fields: Value) -> Outcome {
        let metadata = json!({"metadata": {"generation": 1, "creationTimestamp": at(self.second)}});
        let new = merged(object(name, metadata), merged(json!({"spec": {}}), fields));
        self.send(user, kind, json!({"object": new}), new)
    }

    /// Also has the Job controller create the pod `NAME-pod`, if the Job runs.
    pub fn create_job(&mut self, user: User, name: &str, fields: Value) -> Outcome {
        let outcome = self.create(user, Kind::Job, name, fields);
        self.run_job(name);
        outcome
    }

    pub fn resume_job(&mut self, user: User, name: &str) -> Outcome {
        let outcome = self.update(user, Kind::Job, name, json!({"spec": {"suspend": false}}));
        self.run_job(name);
        outcome
    }

    fn run_job(&mut self, name: &str) {
        let job = self.objects.get(&(Kind::Job, name.to_owned()));
        if job.is_some_and(|job| job["spec"]["suspend"] != true) {
            self.create_pod_of(Kind::Job, name).admitted();
        }
    }

    /// The pod `NAME-pod`, as the workload's controller creates it.
    pub fn create_pod_of(&mut self, kind: Kind, name: &str) -> Outcome {
        let template = self.get(kind, name)["spec"]["template"].clone();
        let pod = merged(template, owned_by(kind.name(), name));
        self.create(User::Kubernetes, Kind::Pod, &format!("{name}-pod"), pod)
    }

    pub fn update(&mut self, user: User, kind: Kind, name: &str, edit: Value) -> Outcome {
        let (old, new) = self.edited(kind, name, edit);
        self.send(user, kind, json!({"oldObject": old, "object": new}), new)
    }

    pub fn scale(&mut self, user: User, kind: Kind, name: &str, replicas: u32) -> Outcome {
        let (old, new) = self.edited(kind, name, json!({"spec": {"replicas": replicas}}));
        let [old_scale, scale] = [&old, &new].map(|it| {
            let metadata =
                json!({"name": name, "creationTimestamp": it["metadata"]["creationTimestamp"]});
            json!({"metadata": metadata, "spec": {"replicas": it["spec"]["replicas"]}})
        });
        self.send(
            user,
            kind,
            json!({"subResource": "scale", "oldObject": old_scale, "object": scale}),
            new,
        )
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.objects.remove(&(kind, name.to_owned())).unwrap();
        let now = at(self.second).as_millisecond();
        match kind {
            Kind::Pod => self.view.shop().remove_pod(name, now),
            _ => self.view.shop().remove_workload(kind, name, now),
        }
    }

    pub fn has(&self, kind: Kind, name: &str) -> bool {
        self.objects.contains_key(&(kind, name.to_owned()))
    }

    pub fn get(&self, kind: Kind, name: &str) -> &Value {
        &self.objects[&(kind, name.to_owned())]
    }

    fn edited(&self, kind: Kind, name: &str, edit: Value) -> (Value, Value) {
        let old = self.get(kind, name).clone();
        let mut new = merged(old.clone(), edit);
        new["metadata"]["generation"] =
            (old["metadata"]["generation"].as_i64().unwrap() + 1).into();
        (old, new)
    }

    fn send(&mut self, user: User, kind: Kind, fields: Value, mut stored: Value) -> Outcome {
        let (username, pods) = match user {
            User::Person => ("ana".to_owned(), vec![]),
            User::Kubernetes => ("system:kube-controller-manager".to_owned(), vec![]),
            User::Account(account) => (format!("system:serviceaccount:{account}"), vec![]),
            User::Pod(pod) => ("system:serviceaccount:shop:default".to_owned(), vec![pod]),
        };
        let mut request = fields;
        request["uid"] = "1".into();
        request["namespace"] = "shop".into();
        request["resource"] = json!({"group": kind.group(), "resource": kind.plural()});
        request["userInfo"] = json!({"username": username, "extra": {
            "authentication.kubernetes.io/pod-name": pods,
            "authentication.kubernetes.io/pod-uid": pods,
        }});
        let (request, by_name) =
            (request.to_string(), requester(&username, &TRUSTED_SCALERS.map(String::from)));
        let request = serde_json::from_str(&request).unwrap();
        let decision = decide(&request, by_name, || &self.view, at(self.second)).unwrap();
        let (outcome, patch) = match decision.map(|it| it.effect) {
            None => (Outcome::Admitted, json!([])),
            Some(Effect::Note(patch)) => (Outcome::Admitted, patch),
            Some(Effect::Warn | Effect::Audit(_)) => (Outcome::Delayed, json!([])),
            Some(Effect::Delay(patch)) => (Outcome::Delayed, patch),
            Some(Effect::Hold(patch)) => (Outcome::Held, patch),
            Some(Effect::Refuse) => return Outcome::Refused,
        };
        json_patch::patch(&mut stored, &parse::<json_patch::Patch>(patch)).unwrap();
        let name = stored["metadata"]["name"].as_str().unwrap().to_owned();
        if kind != Kind::HorizontalPodAutoscaler {
            self.view.shop().add(kind, &name, stored.clone());
        }
        self.objects.insert((kind, name), stored);
        outcome
    }
}

pub fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

/// A workload that has `labels`, as its pods do.
pub fn with_pods(labels: Value) -> Value {
    merged(labelled(labels.clone()), json!({"spec": {"template": labelled(labels)}}))
}

pub fn replicas(count: u32) -> Value {
    json!({"spec": {"replicas": count}})
}

pub fn child_of(kind: &str, name: &str, fields: Value) -> Value {
    merged(fields, owned_by(kind, name))
}
