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
    process::{Process, free_port, tool},
    wait_until,
};

pub struct Prometheus {
    pub url: String,
    dir: PathBuf,
    args: Vec<String>,
    process: Mutex<Option<Process>>,
}

impl Prometheus {
    /// Scrapes `targets` every `interval`.
    pub fn start(dir: &Path, targets: &[SocketAddr], interval: &str) -> Self {
        let job = json!({"job_name": "exporter", "honor_labels": true, "static_configs": [{"targets": targets}]});
        let config = json!({"global": {"scrape_interval": interval, "evaluation_interval": interval}, "scrape_configs": [job]});
        fs::write(dir.join("prometheus.yaml"), config.to_string()).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let args = vec![
            format!("--config.file={}", dir.join("prometheus.yaml").display()),
            format!("--storage.tsdb.path={}", dir.join("prometheus").display()),
            format!("--web.listen-address={address}"),
            "--storage.tsdb.retention.time=100y".into(),
        ];
        let prometheus = Self {
            url: format!("http://{address}"),
            dir: dir.to_owned(),
            args,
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
            Some(Process::start(&self.dir.join("prometheus.log"), &tool("prometheus"), &self.args));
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
