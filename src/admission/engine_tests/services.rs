//! Engines that run services, which scale and ship revisions.

use serde_json::json;

use super::{
    Run,
    cluster::{Outcome::*, User::*, *},
    operators::ray_pod,
};
use crate::{
    engine::Class,
    workload::{Kind, fixtures::*},
};

/// Argo Rollouts 1.9.1: `rollout/sync.go`, `rollout/analysis.go`, `rollout/experiment.go`,
/// `experiments/replicaset.go`, `metricproviders/job/job.go`.
#[test]
fn argo_rollouts() {
    const CONTROLLER: User = Account("argo-rollouts:argo-rollouts");
    /// Every ReplicaSet is created empty, and then updated.
    fn replica_set(cluster: &mut Cluster, (kind, owner): (&str, &str), name: &str) -> Outcome {
        let set = child_of(kind, owner, merged(with_pods(json!({})), replicas(0)));
        cluster.create(CONTROLLER, Kind::ReplicaSet, name, set).admitted();
        cluster.update(CONTROLLER, Kind::ReplicaSet, name, replicas(2))
    }
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, rollout| {
            replica_set(cluster, ("Rollout", rollout), &format!("{rollout}-5f7"))
        },
        finish: |cluster, rollout| {
            let canary = &format!("{rollout}-9c4");
            replica_set(cluster, ("Rollout", rollout), canary).admitted();
            cluster.create_pod_of(Kind::ReplicaSet, canary).admitted();
            let analysis = child_of("AnalysisRun", &format!("{canary}-2-1"), with_pods(json!({})));
            cluster.create_job(CONTROLLER, &format!("{rollout}.smoke.1"), analysis).admitted();
            let experiment = &format!("{canary}-2-3");
            replica_set(cluster, ("Experiment", experiment), &format!("{experiment}-base"))
                .admitted();
            cluster.update(CONTROLLER, Kind::ReplicaSet, canary, replicas(4)).admitted();
            cluster
                .update(CONTROLLER, Kind::ReplicaSet, &format!("{rollout}-5f7"), replicas(0))
                .admitted();
        },
    }
    .check();

    // An AnalysisRun that a person writes belongs to no Rollout.
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, run| {
            cluster.create_job(CONTROLLER, run, child_of("AnalysisRun", run, with_pods(json!({}))))
        },
        finish: |cluster, run| {
            let next = child_of("AnalysisRun", run, with_pods(json!({})));
            cluster.create_job(CONTROLLER, &format!("{run}.2"), next).admitted();
        },
    }
    .check();
}

/// Knative Serving 1.23.0: `revision/resources/deploy.go`, `autoscaling/kpa/scaler.go`, `autoscaling/hpa/hpa.go`.
#[test]
fn knative() {
    const CONTROLLER: User = Account("knative-serving:controller");
    fn revision(cluster: &mut Cluster, service: &str, number: u32, initial_scale: u32) -> Outcome {
        let pods = with_pods(json!({"serving.knative.dev/configurationUID": service}));
        let name = &format!("{service}-{number}");
        let deployment = child_of("Revision", name, merged(pods, replicas(initial_scale)));
        cluster.create(CONTROLLER, Kind::Deployment, name, deployment)
    }
    fn serve(cluster: &mut Cluster, service: &str) {
        let scale = |cluster: &mut Cluster, number: u32, count| {
            cluster
                .scale(CONTROLLER, Kind::Deployment, &format!("{service}-{number}"), count)
                .admitted();
        };
        [0, 1, 5, 0].into_iter().for_each(|count| scale(cluster, 1, count));
        revision(cluster, service, 2, 1).admitted();
        cluster.create_pod_of(Kind::Deployment, &format!("{service}-2")).admitted();
        let target = json!({"kind": "Deployment", "name": format!("{service}-2")});
        let autoscaler = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 9}});
        cluster.create(CONTROLLER, Kind::HorizontalPodAutoscaler, service, autoscaler).admitted();
        revision(cluster, service, 3, 0).admitted();
        scale(cluster, 3, 1);
    }
    let starts: [fn(&mut Cluster, &str) -> Outcome; 2] = [
        |cluster, service| revision(cluster, service, 1, 1),
        |cluster, service| {
            revision(cluster, service, 1, 0).admitted();
            cluster.scale(CONTROLLER, Kind::Deployment, &format!("{service}-1"), 1)
        },
    ];
    for start in starts {
        Run { class: Class::Background, under_hold: Refused, start, finish: serve }.check();
    }
}

/// KEDA 2.20.2: `controllers/keda/hpa.go`, `pkg/scaling/executor/scale_scaledobjects.go`.
#[test]
fn keda_scaled_object() {
    const KEDA: User = Account("keda:keda-operator");
    Run {
        class: Class::Interactive,
        under_hold: Refused,
        start: |cluster, name| {
            cluster
                .create(Person, Kind::Deployment, name, merged(with_pods(json!({})), replicas(0)))
                .admitted();
            let target = json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": name}}});
            let autoscaler = child_of("ScaledObject", name, target);
            cluster.create(KEDA, Kind::HorizontalPodAutoscaler, name, autoscaler).admitted();
            // A delay falls on the first pods.
            match cluster.scale(KEDA, Kind::Deployment, name, 1) {
                Admitted => cluster.create_pod_of(Kind::Deployment, name),
                outcome => outcome,
            }
        },
        finish: |cluster, name| {
            for (scaler, count) in [(Kubernetes, 6), (KEDA, 0), (KEDA, 1)] {
                cluster.scale(scaler, Kind::Deployment, name, count).admitted();
            }
            cluster.create_pod_of(Kind::Deployment, name).admitted();
        },
    }
    .check();
}

/// KubeRay 1.7.0: `rayservice_controller.go`, `common/pod.go`.
#[test]
fn kuberay_service() {
    fn head(cluster: &mut Cluster, service: &str, suffix: &str) -> Outcome {
        ray_pod(cluster, &format!("{service}-{suffix}"), "head", json!({"ray.io/serve": "false"}))
    }
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, service| head(cluster, service, "x7k2p"),
        finish: |cluster, service| head(cluster, service, "b4n8m").admitted(),
    }
    .check();
}
