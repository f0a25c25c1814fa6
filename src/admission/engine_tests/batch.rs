//! Engines whose pods and Jobs have no custom resource above them.

use serde_json::{Value, json};

use super::{
    Run,
    cluster::{Outcome::*, User::*, *},
};
use crate::{
    api::{capacity::WhenRefused, names},
    engine::{Class, Stage},
    workload::{Kind, fixtures::*},
};

/// A hub, a scheduler or a manager that a Deployment runs in the tenant's own namespace.
fn server(cluster: &mut Cluster) -> User<'static> {
    if !cluster.has(Kind::Deployment, "server") {
        let deployment = merged(with_pods(json!({})), replicas(1));
        cluster.create(Person, Kind::Deployment, "server", deployment).admitted();
        cluster.create_pod_of(Kind::Deployment, "server").admitted();
    }
    Pod("server-pod")
}

/// Every DAG of one schedule has this `run_id`.
fn airflow_task(dag: &str, task: &str, made_by: &str) -> Value {
    let run_id = "scheduled__2027-01-04T0000000000-6f2e1b3a9";
    labelled(json!({"dag_id": dag, "task_id": task, "run_id": run_id, made_by: "True"}))
}

/// apache-airflow-providers-cncf-kubernetes 12.1.0: `pod_generator.py`, `operators/pod.py`, `operators/job.py`.
#[test]
fn airflow_with_the_kubernetes_executor() {
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, dag| {
            let (scheduler, task) =
                (server(cluster), airflow_task(dag, "extract", "kubernetes_executor"));
            cluster.create(scheduler, Kind::Pod, &format!("{dag}-extract"), task)
        },
        finish: |cluster, dag| {
            cluster.delete(Kind::Pod, &format!("{dag}-extract"));
            let (scheduler, worker) = (server(cluster), &format!("{dag}-load"));
            let task = |made_by| airflow_task(dag, "load", made_by);
            cluster.create(scheduler, Kind::Pod, worker, task("kubernetes_executor")).admitted();
            let pod = task("kubernetes_pod_operator");
            cluster.create(Pod(worker), Kind::Pod, &format!("{dag}-pod"), pod).admitted();
            // The job operator's Job does not have the run's labels.
            cluster.create_job(Pod(worker), &format!("{dag}-job"), with_pods(json!({}))).admitted();
        },
    }
    .check();
}

/// apache-airflow-providers-cncf-kubernetes 12.1.0: `operators/pod.py`. A managed Airflow is a user.
#[test]
fn airflow_outside_the_cluster_with_the_pod_operator() {
    fn launch(cluster: &mut Cluster, dag: &str, task: &str) -> Outcome {
        let pod = airflow_task(dag, task, "kubernetes_pod_operator");
        cluster.create(Person, Kind::Pod, &format!("{dag}-{task}"), pod)
    }
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, dag| launch(cluster, dag, "extract"),
        finish: |cluster, dag| {
            cluster.delete(Kind::Pod, &format!("{dag}-extract"));
            launch(cluster, dag, "load").admitted();
        },
    }
    .check();
}

/// dagster-k8s 0.29.27: `launcher.py`, `executor.py`, `job.py`, `pipes.py`.
#[test]
fn dagster() {
    fn job(run: &str) -> Value {
        with_pods(json!({"dagster/job": "etl", "dagster/run-id": run}))
    }
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, run| {
            let daemon = server(cluster);
            cluster.create_job(daemon, &format!("run-{run}"), job(run))
        },
        finish: |cluster, run| {
            let (worker, step) = (&format!("run-{run}-pod"), &format!("step-{run}"));
            cluster.create_job(Pod(worker), step, job(run)).admitted();
            let piped = &format!("pipes-{run}");
            cluster.create(Pod(&format!("{step}-pod")), Kind::Pod, piped, json!({})).admitted();
            // The daemon resumes a run whose worker died.
            cluster.delete(Kind::Pod, worker);
            let daemon = server(cluster);
            cluster.create_job(daemon, &format!("run-{run}-1"), job(run)).admitted();
        },
    }
    .check();
}

/// GitLab Runner 19.3.0: `executors/kubernetes/kubernetes.go`.
#[test]
fn gitlab_runner() {
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, job| {
            let labels = json!({"job.runner.gitlab.com/pod": "runner-x-project-7-concurrent-0"});
            let manager = server(cluster);
            cluster.create(manager, Kind::Pod, job, labelled(labels))
        },
        // The runner sends nothing more, but the job's script may.
        finish: |cluster, job| {
            cluster.create_job(Pod(job), &format!("{job}-test"), with_pods(json!({}))).admitted();
        },
    }
    .check();
}

/// KubeSpawner 7.1.0: `spawner.py`.
#[test]
fn jupyterhub() {
    Run {
        class: Class::Interactive,
        under_hold: Held,
        start: |cluster, user| {
            let labels =
                json!({"component": "singleuser-server", "hub.jupyter.org/username": user});
            let pod = merged(labelled(labels), json!({"spec": {"restartPolicy": "OnFailure"}}));
            let hub = server(cluster);
            cluster.create(hub, Kind::Pod, &format!("jupyter-{user}"), pod)
        },
        // A server is one pod. The hub's own is replaced, so that the server stays within reach.
        finish: |cluster, _| {
            cluster.delete(Kind::Pod, "server-pod");
            cluster.create_pod_of(Kind::Deployment, "server").admitted();
        },
    }
    .check();
}

/// Spark at commits 00012ec (`BasicExecutorFeatureStep.scala`) and 08a5f09 (`StatefulSetPodsAllocator.scala`).
#[test]
fn spark_submit() {
    Run {
        class: Class::Background,
        under_hold: Held,
        start: |cluster, driver| {
            cluster.create(Person, Kind::Pod, driver, labelled(json!({"spark-role": "driver"})))
        },
        finish: |cluster, driver| {
            let (labels, name) = (json!({"spark-role": "executor"}), &format!("{driver}-exec"));
            let executor = child_of("Pod", driver, labelled(labels.clone()));
            cluster.create(Pod(driver), Kind::Pod, name, executor).admitted();
            let set = child_of("Pod", driver, merged(with_pods(labels), replicas(2)));
            cluster.create(Pod(driver), Kind::StatefulSet, name, set).admitted();
            cluster.scale(Pod(driver), Kind::StatefulSet, name, 8).admitted();
            cluster.create_pod_of(Kind::StatefulSet, name).admitted();
        },
    }
    .check();
}

#[test]
fn a_run_passes_on_its_membership_only_to_pods_and_jobs() {
    let mut cluster = Cluster::new(WhenRefused::Reject);
    cluster.create_job(Person, "ci", with_pods(json!({}))).admitted();
    let hub = server(&mut cluster);
    cluster.create(hub, Kind::Pod, "notebook", json!({})).admitted();
    cluster.enter(Stage::AllRejected);

    cluster.create(Pod("ci-pod"), Kind::Pod, "child", json!({})).admitted();
    assert_eq!(
        cluster.get(Kind::Pod, "child")["metadata"]["annotations"][names::CREATED_BY],
        "shop/ci-pod"
    );
    cluster.create(Pod("child"), Kind::Pod, "grandchild", json!({})).admitted();
    assert_eq!(cluster.create(Pod("ci-pod"), Kind::Deployment, "preview", replicas(1)), Refused);
    assert_eq!(cluster.scale(Pod("ci-pod"), Kind::Deployment, "server", 2), Refused);
    assert_eq!(cluster.create(Pod("notebook"), Kind::Pod, "worker", json!({})), Refused);
    cluster.delete(Kind::Pod, "ci-pod");
    assert_eq!(cluster.create(Pod("ci-pod"), Kind::Pod, "late", json!({})), Refused);
}
