//! Real engines from PyPI, against the real node. `make test-engines` runs these.

mod airflow;
mod dagster;
mod jupyterhub;

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    PATIENCE,
    api::Api,
    process::{Process, ROOT, fetch, scratch, stdout},
    tenant::Tenant,
    wait_within,
};

/// One step can start several Python programs in a row, each of which imports for a long time.
#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_within(5 * PATIENCE, what, || holds().then_some(()));
}

/// An engine that works in one tenant's namespace, under that namespace's default service account.
struct Engine {
    tenant: Tenant,
    /// Where it is installed.
    prefix: PathBuf,
    /// Its state and its logs. The tests' pods share this folder with it.
    dir: PathBuf,
}

impl Engine {
    fn new(engine: &str, name: &str) -> Self {
        let (prefix, dir) = (fetch("engine", &[engine]), scratch(name));
        let tenant = Tenant::on(&Api::of_node(), name, json!({}));
        tenant.admit_user(&format!("system:serviceaccount:{name}:default"));
        let kubectl = |args: &[&str]| stdout(&mut tenant.api.kubectl(args));
        let mut config: Value =
            serde_json::from_str(&kubectl(&["config", "view", "--flatten", "-o", "json"])).unwrap();
        config["users"][0]["user"]["token"] =
            kubectl(&["create", "token", "default", "-n", name]).trim().into();
        fs::write(dir.join("kubeconfig"), config.to_string()).unwrap();
        Self { tenant, prefix, dir }
    }

    /// Starts one of its programs, with its output in `log`.
    fn start(&self, log: &str, environment: &[String], program: &str, args: &[&str]) -> Process {
        let dir = self.dir.display();
        let mut command = vec![format!("--chdir={dir}"), format!("KUBECONFIG={dir}/kubeconfig")];
        command.extend_from_slice(environment);
        command.push(self.prefix.join("bin").join(program).display().to_string());
        command.extend(args.iter().map(|arg| arg.to_string()));
        Process::start(&self.dir.join(log), "env".as_ref(), &command)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap_or_default()
    }

    /// Copies one of the files beside these tests to the engine's folder.
    fn copy(&self, file: &str) {
        fs::copy(format!("{ROOT}/tests/it/engines/{file}"), self.dir.join(file)).unwrap();
    }

    /// The node has no image of the engine, so its pods run this machine's Python from these
    /// volumes and mounts.
    fn host_folders(&self) -> (Vec<Value>, Vec<Value>) {
        let folders =
            ["/lib".as_ref(), "/lib64".as_ref(), self.prefix.parent().unwrap(), &self.dir];
        let folders = folders.into_iter().filter(|folder| folder.exists()).enumerate();
        let pairs = folders.map(|(index, folder)| {
            let name = format!("host-{index}");
            let volume = json!({"name": name, "hostPath": {"path": folder}});
            (volume, json!({"name": name, "mountPath": folder}))
        });
        pairs.unzip()
    }

    fn wait_for_file(&self, file: &str) {
        wait_until(file, || self.dir.join(file).exists());
    }

    fn wait_for_text(&self, file: &str, text: &str) {
        wait_until(&format!("{text:?} in {file}"), || self.read(file).contains(text));
    }

    fn when_refused(&self, mode: &str) {
        self.tenant.edit(json!({"throttling": {"whenRefused": mode}}));
        self.tenant.wait_for_timepoints(1);
    }

    /// The runs in these tests begin with a step that waits for this.
    fn let_first_steps_end(&self) {
        fs::write(self.dir.join("go"), "").unwrap();
    }
}
