//! Gateway pods with mounted Secrets, which read a real broker's queue themselves over TLS.

use std::{
    net::{SocketAddr, TcpStream},
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::connection_factory::{NODE, name_as_service};
use crate::support::{
    PATIENCE,
    api::{Api, path},
    assert_contains,
    gateway::{
        factory::Factory,
        pki::{LOCAL, Pki, for_destination, for_producers},
        python,
        redis::ping,
    },
    objects::With,
    process::stdout,
    wait_for, wait_until,
};

const CEILING: u64 = 1000;

struct Setting {
    api: Api,
    namespace: &'static str,
    factory: Factory,
    port: u16,
}

impl Setting {
    /// A factory with TLS on both sides, whose Secrets do not exist yet.
    fn new(namespace: &'static str, port: u16, spec: Value) -> Self {
        let api = Api::of_node();
        api.create_namespace(namespace, json!({}));
        name_as_service(&api, namespace, "broker", port);
        let base = json!({
            "destination": {"host": "broker", "port": port, "credentialsSecretName": "reader"},
            "thresholds": {"messages": {"queue": "celery", "high": CEILING / 2, "low": 100}},
        });
        let spec = base.with(for_producers()).with(for_destination()).with(spec);
        Self { factory: Factory::create(&api, namespace, "orders", spec), api, namespace, port }
    }

    fn put_secret(&self, name: &str, data: Value) {
        let secret = json!({"kind": "Secret", "metadata": {"name": name}, "stringData": data});
        if self.api.create(self.namespace, &secret).code == 409 {
            self.api.patch(&path("Secret", self.namespace, name), secret).ok();
        }
    }

    fn put_folder(&self, pki: &Pki, folder: &str) {
        let files = std::fs::read_dir(pki.path(folder)).unwrap().map(Result::unwrap);
        let data = files.map(|file| {
            (file.file_name().into_string().unwrap(), std::fs::read_to_string(file.path()).unwrap())
        });
        self.put_secret(folder, data.collect());
    }

    fn put_secrets(&self, pki: &Pki, username: &str, password: &str) {
        pki.issue("tls", &[LOCAL, &self.service()]);
        for folder in ["tls", "destination-ca", "destination-client-cert"] {
            self.put_folder(pki, folder);
        }
        self.put_secret("reader", json!({"username": username, "password": password}));
    }

    fn service(&self) -> String {
        self.factory.get("Service")["spec"]["clusterIP"].as_str().unwrap().to_owned()
    }

    fn address(&self) -> SocketAddr {
        SocketAddr::new(self.service().parse().unwrap(), self.port)
    }

    /// The kubelet takes a minute to refresh a mounted Secret, unless the pod changes too.
    #[track_caller]
    fn refresh_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        wait_until(what, || {
            let note = format!("refreshed={}", Timestamp::now());
            let annotate =
                ["annotate", "pods", "--all", "--overwrite", "-n", self.namespace, &note];
            stdout(&mut self.api.kubectl(&annotate));
            sleep(Duration::from_secs(1));
            holds()
        });
    }

    /// Returns the condition's message.
    #[track_caller]
    fn wait(&self, kind: &str, expected: &str) -> String {
        self.refresh_until(expected, || self.factory.condition(kind) == expected);
        self.factory.wait(kind, expected)
    }

    fn client(&self, pki: &Pki, command: &str) -> Command {
        python("over_tls.py", &[command, &self.service(), &self.port.to_string(), &pki.ca_file()])
    }

    fn bounds_the_queue_through_a_rotation(&self, pki: &Pki, protocol: &str, plain_port: u16) {
        let status = || self.factory.get("ConnectionFactory")["status"].take();
        self.refresh_until("both pods", || status()["readyReplicas"] == 2);
        self.wait("MetricsAvailable", "True/Fresh");
        wait_until("the Service", || pki.connect(self.address()).is_ok());

        let mut load = self.client(pki, "overload");
        load.args([protocol, &plain_port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let load = load.spawn().unwrap();
        self.factory.wait("Armed", "True/Messages");
        assert!(status()["length"].is_u64() && status()["limit"].is_u64(), "{}", status());

        let new = Some(pki.issue("tls", &[LOCAL, &self.service()]));
        self.put_folder(pki, "tls");
        let pods = self.factory.pods();
        let shows_new = |pod: &Value| {
            let address = pod["status"]["podIP"].as_str().unwrap().parse().unwrap();
            pki.certificate_at(SocketAddr::new(address, 7070)) == new
        };
        self.refresh_until("the new certificate", || pods.iter().all(shows_new));
        // Long enough for an unbounded queue to pass the ceiling several times over.
        sleep(Duration::from_secs(8));

        let result: Value =
            serde_json::from_slice(&load.wait_with_output().unwrap().stdout).unwrap();
        println!("{protocol}: {result}");
        assert_eq!(result["onceAndInOrder"], true);
        assert!(result["peak"].as_u64().unwrap() <= CEILING * 11 / 10, "{result}");
        assert_eq!(self.factory.condition("Bounded"), "True/NotGrowing");
        for pod in self.factory.pods() {
            assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
        }
    }
}

impl Drop for Setting {
    /// So that its pods do not load the machine for the tests that follow.
    fn drop(&mut self) {
        self.api.delete(&path("Namespace", "", self.namespace));
    }
}

#[test]
fn once_tls_is_asked_for_nothing_passes_in_the_clear_even_while_its_secret_is_missing() {
    let pki = Pki::create();
    let (redis, _) = pki.redis(NODE);
    let destination = json!({"tls": null, "credentialsSecretName": null});
    let plain =
        json!({"protocol": "Redis", "replicas": 1, "tls": null, "destination": destination});
    let setting = Setting::new("tls-turned-on", redis.port, plain);
    let connect = || TcpStream::connect_timeout(&setting.address(), Duration::from_secs(1)).ok();
    let mut open = wait_for("the Service", connect);
    open.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(ping(&mut open), "+PONG");

    setting.factory.edit(for_producers());
    wait_until("the open connection to end", || ping(&mut open).is_empty());
    setting.factory.wait("Ready", "False/SecretMissing");
    assert_ne!(connect().map(|mut new| ping(&mut new)).as_deref(), Some("+PONG"));

    setting.put_secrets(&pki, "", "");
    setting.wait("Ready", "True/Serving");
    assert_eq!(ping(&mut wait_for("TLS", || pki.connect(setting.address()).ok())), "+PONG");
}

#[test]
fn two_replicas_bound_a_redis_queue_while_a_certificate_rotates() {
    let pki = Pki::create();
    let (redis, tls_port) = pki.redis(NODE);
    redis.ask("ACL SETUSER reader on >secret ~* +@all");
    let setting = Setting::new("tls-redis", tls_port, json!({"protocol": "Redis"}));
    setting.put_secrets(&pki, "reader", "secret\n");
    setting.bounds_the_queue_through_a_rotation(&pki, "Redis", redis.port);
}

#[test]
fn two_replicas_bound_a_rabbitmq_queue_and_celery_without_confirms_is_named_and_loses_nothing() {
    let pki = Pki::create();
    let (rabbit, tls_port) = pki.rabbit(NODE);
    let setting = Setting::new("tls-amqp", tls_port, json!({"protocol": "Amqp"}));
    setting.put_secrets(&pki, "guest", "guest");
    setting.bounds_the_queue_through_a_rotation(&pki, "Amqp", rabbit.port);

    stdout(setting.client(&pki, "celery").arg("4000"));
    let message = setting.factory.wait("ProducersSlowed", "False/NoConfirms");
    assert_contains(&message, "confirm_publish");
    let named = setting.factory.get("ConnectionFactory")["status"]["notSlowed"][0].take();
    assert!(named["reason"] == "NoConfirms" && named["addresses"][0].is_string(), "{named}");
    let direct = ["tasks", LOCAL, &rabbit.port.to_string(), "", "4000"];
    assert_eq!(stdout(&mut python("over_tls.py", &direct)), "True\n");
}

#[test]
fn each_fault_of_a_secret_or_of_the_queue_shows_in_a_condition_with_its_cause() {
    let pki = Pki::create();
    let (redis, tls_port) = pki.redis(NODE);
    redis.ask("ACL SETUSER reader on >secret ~* +@all");
    redis.ask("HSET celery field value");
    let setting = Setting::new("tls-faults", tls_port, json!({"protocol": "Redis", "replicas": 1}));
    let message = setting.factory.wait("SecretsValid", "False/SecretMissing");
    assert_contains(&message, r#"tls.secretName: the Secret "tls" does not exist"#);
    assert_eq!(setting.factory.condition("Ready"), "False/SecretMissing");

    setting.put_secrets(&Pki::create(), "reader", "wrong");
    let message = setting.wait("Ready", "False/CertificateNotVerified");
    assert_contains(&message, "is not signed by a trusted authority");

    setting.put_secrets(&pki, "reader", "wrong");
    assert_contains(&setting.wait("MetricsAvailable", "False/WrongCredentials"), "WRONGPASS");
    setting.put_secret("reader", json!({"password": "secret"}));
    assert_contains(&setting.wait("MetricsAvailable", "False/WrongType"), "hash");
    assert_eq!(setting.factory.condition("Armed"), "False/NoMetrics");
    setting.factory.wait("Ready", "True/Serving");
}
