use std::fs;

use overdraft::engine::Stage;
use serde_json::{Value, json};

use super::{Engine, wait_until};
use crate::support::{
    objects::is_gated,
    process::{Process, free_port},
};

/// What Airflow logs when a run has finished.
const SUCCEEDED: &str = "state=success, run_type=manual";

struct Airflow {
    engine: Engine,
    settings: Vec<String>,
}

impl Airflow {
    fn new(name: &str, more_settings: &[String]) -> Self {
        let engine = Engine::new("airflow", name);
        engine.copy("airflow_dag.py");
        let dir = engine.dir.display();
        let settings = [
            format!("AIRFLOW_HOME={dir}"),
            format!("AIRFLOW__CORE__DAGS_FOLDER={dir}"),
            "AIRFLOW__CORE__LOAD_EXAMPLES=false".into(),
        ];
        let airflow = Self { engine, settings: [&settings, more_settings].concat() };
        let _migration = airflow.start("migration", &["db", "migrate"]);
        airflow.engine.wait_for_text("migration", "Database migration done");
        airflow
    }

    fn start(&self, log: &str, args: &[&str]) -> Process {
        self.engine.start(log, &self.settings, "airflow", args)
    }

    fn write_worker_template(&self) {
        let (volumes, mounts) = self.engine.host_folders();
        let own = [format!("PATH={}/bin", self.engine.prefix.display()), "USER=airflow".into()];
        let variables = self.settings.iter().chain(&own).filter_map(|it| it.split_once('='));
        let env: Vec<Value> =
            variables.map(|(name, value)| json!({"name": name, "value": value})).collect();
        let worker = json!({"name": "base", "image": "localhost/busybox:1", "env": env, "volumeMounts": mounts});
        let spec = json!({"restartPolicy": "Never", "containers": [worker], "volumes": volumes});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "worker"}, "spec": spec});
        fs::write(self.engine.dir.join("worker.yaml"), pod.to_string()).unwrap();
    }

    /// Goes from Reject to Hold, and then ends the throttle. `run` must not begin before that.
    fn hold_and_recover(&self, run: &str) {
        let Engine { tenant, dir, .. } = &self.engine;
        self.engine.when_refused("Hold");
        wait_until("a held pod", || tenant.api.list(&tenant.path("Pod", "")).iter().any(is_gated));
        assert!(!dir.join(format!("{run}.first")).exists());
        tenant.recover();
        self.engine.wait_for_file(&format!("{run}.first"));
        self.engine.wait_for_file(&format!("{run}.second"));
    }
}

#[test]
fn with_the_pod_operator_a_run_that_has_begun_finishes_and_a_new_one_waits() {
    let airflow = Airflow::new("airflow", &[]);
    let engine = &airflow.engine;
    let run = |name| {
        airflow.start(
            name,
            &["dags", "test", "two_pods", "--conf", &json!({"name": name}).to_string()],
        )
    };

    let _run = run("begun");
    engine.wait_for_file("begun.first");
    engine.tenant.overdraw(Stage::AllRejected);
    engine.let_first_steps_end();
    let _run = run("new");
    engine.wait_for_text("begun", SUCCEEDED);
    assert!(!engine.read("begun").contains("CapacityLimitExceeded"));

    engine.wait_for_text("new", "CapacityLimitExceeded");
    airflow.hold_and_recover("new");
    engine.wait_for_text("new", SUCCEEDED);
}

#[test]
fn with_the_executor_a_run_that_has_begun_finishes_and_a_new_one_waits() {
    let port = free_port().to_string();
    let settings = [
        "AIRFLOW__KUBERNETES_EXECUTOR__TASK_PUBLISH_MAX_RETRIES=-1".into(),
        "AIRFLOW__KUBERNETES_EXECUTOR__NAMESPACE=airflow-executor".into(),
        "AIRFLOW__KUBERNETES_EXECUTOR__IN_CLUSTER=false".into(),
        "AIRFLOW__KUBERNETES_EXECUTOR__POD_TEMPLATE_FILE=worker.yaml".into(),
        "AIRFLOW__CORE__EXECUTOR=KubernetesExecutor".into(),
        format!("AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://10.244.0.1:{port}/execution/"),
    ];
    let airflow = Airflow::new("airflow-executor", &settings);
    let engine = &airflow.engine;
    airflow.write_worker_template();
    let _parser = airflow.start("parser", &["dags", "reserialize"]);
    engine.wait_for_text("parser", "Creating ORM DAG for two_tasks");
    let _api = airflow.start("api", &["api-server", "--apps=execution", "--port", &port]);
    engine.wait_for_text("api", "Application startup complete");
    let _scheduler = airflow.start("scheduler", &["scheduler", "--skip-serve-logs"]);
    let trigger = |name| airflow.start(name, &["dags", "trigger", "two_tasks", "--run-id", name]);
    let succeeded = || engine.read("scheduler").matches(SUCCEEDED).count();

    let _trigger = trigger("begun");
    wait_until("a worker", || !engine.tenant.api.list(&engine.tenant.path("Pod", "")).is_empty());
    engine.wait_for_file("begun.first");
    engine.tenant.overdraw(Stage::AllRejected);
    engine.let_first_steps_end();
    let _trigger = trigger("new");
    engine.wait_for_text("scheduler", "CapacityLimitExceeded");
    engine.wait_for_file("begun.second");
    wait_until("the run to end", || succeeded() == 1);

    airflow.hold_and_recover("new");
    wait_until("the run to end", || succeeded() == 2);
}
