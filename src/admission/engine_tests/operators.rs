//! Engines whose runs are custom resources.

use serde_json::{Value, json};

use super::{
    Run, STAGES,
    cluster::{Outcome::*, User::*, *},
};
use crate::{
    api::capacity::WhenRefused,
    engine::{Class, Stage},
    workload::{Kind, fixtures::*},
};

fn step_of(kind: &str, name: &str, labels: Value) -> Value {
    child_of(kind, name, merged(labelled(labels), json!({"spec": {"restartPolicy": "Never"}})))
}

/// Actions Runner Controller, gha-runner-scale-set 0.14.2: `resourcebuilder.go`. Its container hooks
/// 0.8.1 and 0.7.0: `packages/k8s/src/k8s/index.ts`.
#[test]
fn actions_runner_controller() {
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, runner| {
            let pod =
                step_of("EphemeralRunner", runner, json!({"actions-ephemeral-runner": "True"}));
            cluster.create(Account("arc-systems:arc-gha-rs-controller"), Kind::Pod, runner, pod)
        },
        finish: |cluster, runner| {
            let labels = json!({"runner-pod": runner});
            let pod = labelled(labels.clone());
            cluster.create(Pod(runner), Kind::Pod, &format!("{runner}-workflow"), pod).admitted();
            // In 0.7.0, a container step is a Job.
            cluster
                .create_job(Pod(runner), &format!("{runner}-step"), with_pods(labels))
                .admitted();
        },
    }
    .check();
}

/// Argo Workflows 4.1.2: `workflow/controller/workflowpod.go`, `artifact_gc.go`.
#[test]
fn argo_workflows() {
    fn step(cluster: &mut Cluster, workflow: &str, owner: &str, name: &str) -> Outcome {
        let uid = format!("{owner}-{workflow}");
        let pod = step_of(owner, &uid, json!({"workflows.argoproj.io/workflow": workflow}));
        cluster.create(Account("argo:argo"), Kind::Pod, &format!("{workflow}-{name}"), pod)
    }
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, workflow| step(cluster, workflow, "Workflow", "build"),
        finish: |cluster, workflow| {
            cluster.delete(Kind::Pod, &format!("{workflow}-build"));
            step(cluster, workflow, "Workflow", "apply").admitted();
            // A `resource` template creates its object from the step's own pod.
            let (pod, job) = (&format!("{workflow}-apply"), &format!("{workflow}-job"));
            cluster.create_job(Pod(pod), job, with_pods(json!({}))).admitted();
            step(cluster, workflow, "WorkflowArtifactGCTask", "artgc").admitted();
        },
    }
    .check();
}

/// Tekton Pipelines 1.15.0: `pkg/pod/pod.go`, `pipelinerun.go`, `affinity_assistant.go`.
#[test]
fn tekton() {
    const CONTROLLER: User = Account("tekton-pipelines:tekton-pipelines-controller");
    fn task(cluster: &mut Cluster, run: &str, task: &str) -> Outcome {
        let labels = json!({"tekton.dev/pipelineRun": run, "tekton.dev/pipelineRunUID": run});
        let name = &format!("{run}-{task}");
        cluster.create(CONTROLLER, Kind::Pod, name, step_of("TaskRun", name, labels))
    }
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, run| {
            let set = merged(with_pods(json!({"tekton.dev/pipelineRun": run})), replicas(1));
            let (name, set) = (&format!("assistant-{run}"), child_of("PipelineRun", run, set));
            cluster.create(CONTROLLER, Kind::StatefulSet, name, set).admitted();
            cluster.create_pod_of(Kind::StatefulSet, name).admitted();
            task(cluster, run, "clone")
        },
        finish: |cluster, run| {
            cluster.delete(Kind::Pod, &format!("{run}-clone"));
            task(cluster, run, "build").admitted();
        },
    }
    .check();
}

const JOBSET: User = Account("jobset-system:jobset-controller-manager");

fn job_of_set(cluster: &mut Cluster, set: &str, role: &str, suspend: bool) -> Outcome {
    let job = with_pods(json!({"jobset.sigs.k8s.io/jobset-name": set}));
    let job = child_of("JobSet", set, merged(job, json!({"spec": {"suspend": suspend}})));
    cluster.create_job(JOBSET, &format!("{set}-{role}"), job)
}

/// JobSet 0.12.0: `pkg/controllers/jobset_controller.go`.
#[test]
fn jobset() {
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, set| {
            let outcome = job_of_set(cluster, set, "leader", false);
            if outcome == Held {
                // The controller resumes every suspended Job of a JobSet that is not suspended.
                assert_eq!(cluster.resume_job(JOBSET, &format!("{set}-leader")), Held);
            }
            outcome
        },
        finish: |cluster, set| {
            job_of_set(cluster, set, "workers", false).admitted();
            // A restart deletes all Jobs before it creates any.
            for job in [format!("{set}-leader"), format!("{set}-workers")] {
                cluster.delete(Kind::Pod, &format!("{job}-pod"));
                cluster.delete(Kind::Job, &job);
            }
            job_of_set(cluster, set, "leader", false).admitted();
        },
    }
    .check();
}

/// JobSet 0.12.0: `resumeJobsIfNecessary`, with `startupPolicyOrder: InOrder`.
#[test]
fn jobset_that_is_created_suspended() {
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, set| {
            job_of_set(cluster, set, "leader", true).admitted();
            job_of_set(cluster, set, "workers", true).admitted();
            cluster.resume_job(JOBSET, &format!("{set}-leader"))
        },
        finish: |cluster, set| cluster.resume_job(JOBSET, &format!("{set}-workers")).admitted(),
    }
    .check();
}

/// Kubeflow Trainer 2.3.0: `plugins/jobset/jobset.go`. A TrainJob is one JobSet, whose nodes depend
/// on its initializers.
#[test]
fn kubeflow_trainer() {
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, job| job_of_set(cluster, job, "dataset-initializer", false),
        finish: |cluster, job| {
            cluster.delete(Kind::Pod, &format!("{job}-dataset-initializer-pod"));
            job_of_set(cluster, job, "model-initializer", false).admitted();
            job_of_set(cluster, job, "node", false).admitted();
        },
    }
    .check();
}

const KUBERAY: User = Account("ray-system:kuberay-operator");

pub(super) fn ray_pod(
    cluster: &mut Cluster,
    ray_cluster: &str,
    role: &str,
    labels: Value,
) -> Outcome {
    let labels = merged(json!({"ray.io/cluster": ray_cluster, "ray.io/node-type": role}), labels);
    let pod = child_of("RayCluster", ray_cluster, labelled(labels));
    cluster.create(KUBERAY, Kind::Pod, &format!("{ray_cluster}-{role}-q2w3e"), pod)
}

/// KubeRay 1.7.0: `rayjob_controller.go`, `raycluster_controller.go`, `common/pod.go`.
#[test]
fn kuberay_job() {
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, job| ray_pod(cluster, &format!("{job}-x7k2p"), "head", json!({})),
        finish: |cluster, job| {
            ray_pod(cluster, &format!("{job}-x7k2p"), "worker", json!({})).admitted();
            let submitter = with_pods(json!({"ray.io/originated-from-cr-name": job}));
            cluster.create_job(KUBERAY, job, child_of("RayJob", job, submitter)).admitted();
        },
    }
    .check();
}

#[test]
fn a_similar_name_does_not_make_new_ray_work_part_of_a_run() {
    let mut cluster = Cluster::new(WhenRefused::Reject);
    ray_pod(&mut cluster, "train-x7k2p", "head", json!({})).admitted();
    cluster.enter(Stage::AllRejected);
    assert_eq!(ray_pod(&mut cluster, "train-b4n8m", "head", json!({})), Refused);
    // With `clusterSelector`, the submitter is all that a RayJob creates.
    for job in ["tune", "trai"] {
        assert_eq!(cluster.create(KUBERAY, Kind::Job, job, owned_by("RayJob", job)), Refused);
    }
    cluster.delete(Kind::Pod, "train-x7k2p-head-q2w3e");
    assert_eq!(cluster.create(KUBERAY, Kind::Job, "train", owned_by("RayJob", "train")), Refused);
}

/// Kubeflow's Spark operator 2.5.2: `internal/controller/sparkapplication/submission.go`.
#[test]
fn spark_operator() {
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, app| {
            let pod = step_of("SparkApplication", app, json!({"spark-role": "driver"}));
            let operator = Account("spark-operator:spark-operator-controller");
            cluster.create(operator, Kind::Pod, &format!("{app}-driver"), pod)
        },
        finish: |cluster, app| {
            let driver = &format!("{app}-driver");
            let mut executor = step_of("SparkApplication", app, json!({"spark-role": "executor"}));
            let owners = executor["metadata"]["ownerReferences"].as_array_mut().unwrap();
            owners.push(
                json!({"apiVersion": "v1", "kind": "Pod", "name": driver, "controller": true}),
            );
            cluster.create(Pod(driver), Kind::Pod, &format!("{app}-exec-1"), executor).admitted();
        },
    }
    .check();
}

/// KEDA 2.20.2: `pkg/scaling/executor/scale_jobs.go`. All Jobs have the same ScaledJob.
#[test]
fn keda_scaled_job() {
    Run {
        class: Class::Background,
        under_hold: Refused,
        start: |cluster, name| {
            let job = with_pods(json!({"scaledjob.keda.sh/name": "resize"}));
            cluster.create_job(
                Account("keda:keda-operator"),
                name,
                child_of("ScaledJob", "resize", job),
            )
        },
        finish: |cluster, name| {
            cluster.delete(Kind::Pod, &format!("{name}-pod"));
            cluster.create_pod_of(Kind::Job, name).admitted();
        },
    }
    .check();
}

/// cert-manager 1.21.1: `pkg/issuer/acme/http/pod.go`.
#[test]
fn cert_manager_is_never_held_back_but_nobody_else_can_claim_that() {
    let solve = |stage, when_refused, user| {
        let mut cluster = Cluster::new(when_refused);
        cluster.enter(stage);
        let pod =
            step_of("Challenge", "tls-1", json!({"acme.cert-manager.io/http01-solver": "true"}));
        cluster.create(user, Kind::Pod, "cm-acme-http-solver-x", pod)
    };
    for when_refused in [WhenRefused::Reject, WhenRefused::Hold] {
        for stage in STAGES {
            solve(stage, when_refused, Account("cert-manager:cert-manager")).admitted();
        }
    }
    for user in [Person, Account("shop:cert-manager"), Account("flux-system:kustomize-controller")]
    {
        assert_eq!(solve(Stage::AllRejected, WhenRefused::Reject, user), Refused);
    }
}
