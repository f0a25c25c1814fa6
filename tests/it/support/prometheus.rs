//! A real Prometheus on loopback.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    http_get,
    process::{Process, fetch, free_port, tool},
    wait_until,
};

/// The newer programs of `hack/metrics-stores`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
pub enum Store {
    Prometheus,
    VictoriaMetrics,
}

pub struct Prometheus {
    pub url: String,
    dir: PathBuf,
    program: PathBuf,
    args: Vec<String>,
    process: Mutex<Option<Process>>,
}

impl Prometheus {
    /// Scrapes `targets` every `interval`. `METRICS_STORE` may name a [`Store`] to run instead.
    pub fn start(dir: &Path, targets: &[SocketAddr], interval: &str) -> Self {
        let store = std::env::var("METRICS_STORE").ok();
        let store = store.map(|name| serde_json::from_value(json!(name)).unwrap());
        let mut job = json!({"job_name": "exporter", "honor_labels": true, "honor_timestamps": true, "static_configs": [{"targets": targets}]});
        if store == Some(Store::VictoriaMetrics) {
            // Made-up history is served once. The next scrape would mark each of its samples stale.
            job["no_stale_markers"] = true.into();
        }
        let config = json!({"global": {"scrape_interval": interval}, "scrape_configs": [job]});
        Self::with_config(dir, store, &config)
    }

    pub fn with_config(dir: &Path, store: Option<Store>, config: &Value) -> Self {
        let [file, data] =
            ["prometheus.yaml", "prometheus"].map(|it| dir.join(it).display().to_string());
        fs::write(&file, config.to_string()).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let stores = || fetch("metrics-stores", &[]);
        let flags = [
            "config.file",
            "storage.tsdb.path",
            "web.listen-address",
            "storage.tsdb.retention.time",
        ];
        let (program, flags) = match store {
            None => (tool("prometheus"), flags),
            Some(Store::Prometheus) => (stores().join("prometheus"), flags),
            Some(Store::VictoriaMetrics) => (
                stores().join("victoria-metrics"),
                ["promscrape.config", "storageDataPath", "httpListenAddr", "retentionPeriod"],
            ),
        };
        let args = flags.iter().zip([&*file, &data, &address, "100y"]);
        let prometheus = Self {
            url: format!("http://{address}"),
            dir: dir.to_owned(),
            program,
            args: args.map(|(flag, value)| format!("--{flag}={value}")).collect(),
            process: Mutex::default(),
        };
        prometheus.restart();
        prometheus
    }

    pub fn stop(&self) {
        self.process.lock().take().map(Process::stop);
    }

    /// After `STOP` the kernel still accepts its connections, and nothing answers them.
    pub fn signal(&self, name: &str) {
        self.process.lock().as_ref().unwrap().signal(name);
    }

    pub fn restart(&self) {
        self.stop();
        *self.process.lock() =
            Some(Process::start(&self.dir.join("prometheus.log"), &self.program, &self.args));
        wait_until("Prometheus", || http_get(&format!("{}/-/ready", self.url)).is_some());
    }

    /// The value of the first series that `expression` gives now.
    pub fn value(&self, expression: &str) -> Option<f64> {
        query(&self.url, expression)["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }
}

/// Null if the query fails.
pub fn query(url: &str, expression: &str) -> Value {
    let url =
        reqwest::Url::parse_with_params(&format!("{url}/api/v1/query"), [("query", expression)])
            .unwrap();
    http_get(url.as_str()).map_or(Value::Null, |body| serde_json::from_str(&body).unwrap())
}
