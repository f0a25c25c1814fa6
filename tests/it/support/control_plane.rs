//! etcd, kube-apiserver and kube-controller-manager on loopback, without root. No pod runs here.

use std::{
    fs,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde_json::json;

use super::{
    api::Api,
    process::{Process, free_port, tool},
    wait_until,
};

const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,cronjob,horizontalpodautoscaling,\
    replicationcontroller,namespace,garbagecollector,serviceaccount,clusterrole-aggregation,endpointslice,resourcequota,\
    resourceclaim-controller";

pub struct ControlPlane {
    pub api: Api,
    dir: PathBuf,
    api_server_args: Vec<String>,
    _controller_manager: Process,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
}

impl ControlPlane {
    pub fn start(dir: &Path) -> Self {
        let file = |name: &str| dir.join(name).display().to_string();
        let (etcd_url, peer_url) = (loopback_url(), loopback_url());
        let etcd = Process::start(
            &dir.join("etcd.log"),
            &tool("etcd"),
            &[
                format!("--data-dir={}", file("etcd")),
                format!("--listen-client-urls={etcd_url}"),
                format!("--advertise-client-urls={etcd_url}"),
                format!("--listen-peer-urls={peer_url}"),
                "--unsafe-no-fsync".into(),
            ],
        );

        let (port, key) = (free_port(), rcgen::KeyPair::generate().unwrap());
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        fs::write(dir.join("sa.key"), key.serialize_pem()).unwrap();
        fs::write(dir.join("sa.pub"), key.public_key_pem()).unwrap();
        fs::write(dir.join("tokens.csv"), format!("{token},admin,1,system:masters")).unwrap();
        let api_server_args = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            format!("--cert-dir={}", dir.display()),
            format!("--token-auth-file={}", file("tokens.csv")),
            format!("--service-account-key-file={}", file("sa.pub")),
            format!("--service-account-signing-key-file={}", file("sa.key")),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            "--service-cluster-ip-range=10.96.0.0/16".into(),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            "--endpoint-reconciler-type=none".into(),
            "--authorization-mode=RBAC".into(),
            // As on OpenShift, where setting an owner takes rights of its own.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement".into(),
        ];
        let api_server = start_api_server(dir, &api_server_args);
        wait_until("the API server's certificate", || dir.join("apiserver.key").exists());
        let kubeconfig =
            write_kubeconfig(&dir.join("kubeconfig"), &format!("https://127.0.0.1:{port}"), &token);
        let api = Api::new(&kubeconfig);
        wait_until("the API server", || api.get("/readyz") == "ok");

        // Each controller acts under its own service account, as in a kubeadm or managed cluster.
        let controller_manager = Process::start(
            &dir.join("controller-manager.log"),
            &tool("kube-controller-manager"),
            &[
                format!("--kubeconfig={}", kubeconfig.display()),
                format!("--controllers={CONTROLLERS}"),
                "--use-service-account-credentials".into(),
                "--leader-elect=false".into(),
                "--secure-port=0".into(),
                "--kube-api-qps=500".into(),
                "--kube-api-burst=1000".into(),
            ],
        );
        Self {
            api,
            dir: dir.to_owned(),
            api_server_args,
            _controller_manager: controller_manager,
            api_server: Mutex::new(Some(api_server)),
            _etcd: etcd,
        }
    }

    /// Binds pods to the Nodes that a test writes, until it is dropped.
    pub fn start_scheduler(&self) -> Process {
        let kubeconfig = format!("--kubeconfig={}", self.api.kubeconfig.display());
        let args = [kubeconfig, "--leader-elect=false".into(), "--secure-port=0".into()];
        Process::start(&self.dir.join("scheduler.log"), &tool("kube-scheduler"), &args)
    }

    pub fn kill_api_server(&self) {
        self.api_server.lock().take();
    }

    pub fn start_api_server(&self) {
        *self.api_server.lock() = Some(start_api_server(&self.dir, &self.api_server_args));
        wait_until("the API server", || self.api.get("/readyz") == "ok");
    }

    /// A kubeconfig with the rights of one service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let path = super::api::path("ServiceAccount", namespace, account) + "/token";
        let request = self.api.post(&path, &json!({"spec": {"expirationSeconds": 86_400}})).ok();
        let file = self.dir.join(format!("kubeconfig-{namespace}-{account}"));
        write_kubeconfig(&file, &self.api.server, request["status"]["token"].as_str().unwrap())
    }
}

fn loopback_url() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

fn start_api_server(dir: &Path, args: &[String]) -> Process {
    Process::start(&dir.join("api-server.log"), &tool("kube-apiserver"), args)
}

fn write_kubeconfig(file: &Path, server: &str, token: &str) -> PathBuf {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority": "apiserver.crt"}}],
        "users": [{"name": "user", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "user"}}],
    });
    fs::write(file, config.to_string()).unwrap();
    file.to_owned()
}
