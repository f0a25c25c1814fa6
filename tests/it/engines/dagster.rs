use std::{fs, process::Command};

use overdraft::engine::Stage;
use serde_json::{Value, json};

use super::{Engine, wait_until};
use crate::support::{objects::marks, process::stdout};

fn configure(engine: &Engine) {
    let (volumes, mounts) = engine.host_folders();
    let launcher = json!({
        "job_namespace": "dagster",
        "service_account_name": "default",
        "instance_config_map": "unused",
        "dagster_home": engine.dir,
        "job_image": "localhost/busybox:1",
        "image_pull_policy": "Never",
        "load_incluster_config": false,
        "env_vars": [
            format!("PATH={}/bin", engine.prefix.display()),
            format!("KUBECONFIG={}/kubeconfig", engine.dir.display()),
        ],
        "volumes": volumes,
        "volume_mounts": mounts,
    });
    let instance = json!({
        "run_launcher": {"module": "dagster_k8s", "class": "K8sRunLauncher", "config": launcher},
        "run_coordinator": {"module": "dagster._core.run_coordinator", "class": "DefaultRunCoordinator"},
        "telemetry": {"enabled": false},
    });
    fs::write(engine.dir.join("dagster.yaml"), instance.to_string()).unwrap();
    engine.copy("dagster_job.py");
}

/// From Dagster's own database, since a run's Job completes even if the run fails.
fn succeeded(engine: &Engine) -> usize {
    let mut python = Command::new(engine.prefix.join("bin/python"));
    python.args(["-m", "sqlite3"]).arg(engine.dir.join("history/runs.db"));
    stdout(python.arg("select status from runs")).matches("SUCCESS").count()
}

#[test]
fn a_run_that_has_begun_finishes_and_a_new_one_waits_and_then_succeeds() {
    let engine = Engine::new("dagster", "dagster");
    let tenant = &engine.tenant;
    configure(&engine);
    let launch = |name: &str| {
        let (home, tags) =
            (format!("DAGSTER_HOME={}", engine.dir.display()), json!({"name": name}));
        // The run's own pod makes the steps' Jobs, with its own token.
        let config = json!({"execution": {"config": {"load_incluster_config": true}}});
        let (tags, config) = (format!("--tags={tags}"), format!("--config-json={config}"));
        let file = format!("--python-file={}/dagster_job.py", engine.dir.display());
        let args = ["job", "launch", &file, "-j", "two_steps", &tags, &config];
        engine.start(&format!("{name}.log"), &[home], "dagster", &args)
    };
    let runs = || {
        let selector = "?labelSelector=app.kubernetes.io/component=run_worker";
        tenant.api.list(&(tenant.path("Job", "") + selector))
    };

    let _launcher = launch("begun");
    wait_until("the run's Job", || runs().len() == 1);
    engine.wait_for_file("begun.first");
    tenant.overdraw(Stage::AllRejected);
    engine.let_first_steps_end();
    let _launcher = launch("refused");
    engine.wait_for_text("refused.log", "CapacityLimitExceeded");
    engine.wait_for_file("begun.second");
    wait_until("the run to end", || succeeded(&engine) == 1);

    engine.when_refused("Hold");
    let _launcher = launch("held");
    let is_held =
        |run: &Value| run["spec"]["suspend"] == true && marks(run).contains(&"held".into());
    wait_until("a held run", || runs().iter().any(is_held));
    tenant.recover();
    engine.wait_for_file("held.first");
    engine.wait_for_file("held.second");
    wait_until("the run to end", || succeeded(&engine) == 2);
}
