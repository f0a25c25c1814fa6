//! A control plane, Prometheus, the chart's objects, and two replicas with the chart's rights.

use std::{net::TcpStream, path::PathBuf, sync::LazyLock};

use overdraft::api::names;
use reqwest::Method;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};

use super::{
    api::{Api, path},
    control_plane::ControlPlane,
    exporter::Exporter,
    objects::With,
    operator::{Replica, balance},
    process::{scratch, stdout},
    prometheus::Prometheus,
    wait_for, wait_until,
};

/// A namespace with this label, `"0"` or `"1"`, is answered by that replica only.
pub const REPLICA_LABEL: &str = "example.com/replica";

pub struct Stack {
    pub dir: PathBuf,
    pub api: Api,
    pub replicas: [Replica; 2],
    pub exporter: Exporter,
    pub prometheus: Prometheus,
    pub control_plane: ControlPlane,
}

impl Stack {
    /// One for all the tests that keep to their own namespaces and Capacities.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Stack> = LazyLock::new(|| Stack::start("shared", &[]));
        &SHARED
    }

    /// Logs go to `target/tmp/NAME`. `flags` are added to `overdraft run`, or replace its defaults.
    pub fn start(name: &str, flags: &[&str]) -> Self {
        let stack = Self::without_operator(name, flags, "500ms");
        stack.start_operator();
        stack
    }

    pub fn without_operator(name: &str, flags: &[&str], scrape_interval: &str) -> Self {
        let (dir, exporter) = (scratch(name), Exporter::start());
        let prometheus = Prometheus::start(&dir, &[exporter.address], scrape_interval);
        let control_plane = ControlPlane::start(&dir);
        let api = control_plane.api.clone();
        let url = format!("--set=prometheus.url={}", prometheus.url);
        let install =
            ["install", "overdraft", "charts/overdraft", "-n", "overdraft", "--create-namespace"];
        stdout(api.helm(&install).args(["--set=replicas=0", &url]));
        wait_until("the CRD", || !api.get(&path("Capacity", "", "")).is_null());

        let mut args = vec![
            format!(
                "--kubeconfig={}",
                control_plane.kubeconfig_of("overdraft", "overdraft").display()
            ),
            format!("--prometheus={}", prometheus.url),
            "--settle=8s".into(),
            "--gateway-image=localhost/overdraft:dev".into(),
            "--waker-image=localhost/overdraft:dev".into(),
            "--shared-metrics-namespace=brokers".into(),
            "--shutdown-delay=1s".into(),
            "--trusted-scaler=keda:keda-operator".into(),
            "--trusted-scaler=system:vpa-recommender".into(),
        ];
        args.retain(|arg| {
            !flags.iter().any(|flag| flag.split('=').next() == arg.split('=').next())
        });
        args.extend(flags.iter().map(|flag| flag.to_string()));
        let replicas = ["replica-0", "replica-1"].map(|name| Replica::new(&dir, name, &args));
        call_replicas_on_loopback(&api, &replicas);
        Self { dir, api, replicas, exporter, prometheus, control_plane }
    }

    pub fn start_operator(&self) {
        self.replicas.iter().for_each(Replica::start);
        self.replicas.iter().for_each(Replica::wait_until_ready);
    }

    pub fn leader(&self) -> &Replica {
        wait_for("a leader", || self.replicas.iter().find(|replica| replica.is_leader()))
    }

    pub fn webhook_configuration(&self) -> Value {
        self.api.get(&path("MutatingWebhookConfiguration", "", "overdraft"))
    }

    /// For calling a replica as the API server would.
    pub fn webhook_url(&self, replica: usize) -> String {
        self.webhook_configuration()["webhooks"][replica + 1]["clientConfig"]["url"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Trusts what the API server trusts.
    pub fn webhook_client(&self) -> reqwest::blocking::Client {
        super::http()
            .tls_certs_only(reqwest::Certificate::from_pem_bundle(&self.ca_bundle()).unwrap())
            .build()
            .unwrap()
    }

    /// A connection whose handshake is done.
    pub fn webhook_stream(&self, replica: usize) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(&self.ca_bundle()).flatten());
        let config = ClientConfig::builder_with_provider(overdraft::runtime::tls_provider());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut connection =
            ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
        let mut socket =
            TcpStream::connect(("127.0.0.1", self.replicas[replica].webhook_port)).unwrap();
        connection.complete_io(&mut socket).unwrap();
        StreamOwned::new(connection, socket)
    }

    /// Serves a counter at 0, until Prometheus has seen that. Only its rise from there is charged.
    pub fn start_counter(&self, series: &str) {
        self.exporter.set(series, 0.0);
        wait_until("a scrape", || self.prometheus.value(series).is_some());
    }

    pub fn ca_bundle(&self) -> Vec<u8> {
        let bundle = self.webhook_configuration()["webhooks"][0]["clientConfig"]["caBundle"].take();
        serde_json::from_value::<k8s_openapi::ByteString>(bundle).unwrap().0
    }
}

/// There is no Service here, so each of the chart's webhooks becomes three that differ only in where
/// they are called, and for which namespaces. A probe chooses its replica by a label of its own.
fn call_replicas_on_loopback(api: &Api, replicas: &[Replica]) {
    let any_replica = balance(replicas);
    let has_replica = |operator: &str, values: &[usize]| {
        let values: Vec<String> = values.iter().map(usize::to_string).collect();
        json!({"matchExpressions": [{"key": REPLICA_LABEL, "operator": operator, "values": values}]})
    };
    let copies = |webhook: &Value| {
        let name = webhook["name"].as_str().unwrap();
        let is_probe = name.starts_with("probe.");
        let selector = if is_probe { "objectSelector" } else { "namespaceSelector" };
        let copy = |name: String, port: u16, chosen: Value| {
            let to = json!({"service": null, "url": format!("https://127.0.0.1:{port}")});
            webhook.clone().with(json!({"name": name, "clientConfig": to, selector: chosen}))
        };
        let mut copies = vec![copy(name.into(), any_replica, has_replica("DoesNotExist", &[]))];
        for (index, replica) in replicas.iter().enumerate() {
            let name = format!("replica-{index}.{name}");
            let copy = copy(name, replica.webhook_port, has_replica("In", &[index]));
            let unless_excluded = json!({"namespaceSelector": has_replica("NotIn", &[1 - index])});
            copies.push(if is_probe { copy.with(unless_excluded) } else { copy });
        }
        copies
    };
    for name in [names::OPERATOR, names::WORKLOAD_WEBHOOKS] {
        let path = path("MutatingWebhookConfiguration", "", name);
        let mut configuration = api.get(&path);
        configuration["webhooks"] =
            configuration["webhooks"].as_array().unwrap().iter().flat_map(copies).collect();
        api.send(Method::PUT, &path, "application/json", &configuration).ok();
    }
}
