//! Serves series of the test's choosing, for the real Prometheus to scrape.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;

type Value = Box<dyn Fn() -> f64 + Send>;

pub struct Exporter {
    pub address: SocketAddr,
    series: Arc<Mutex<BTreeMap<String, Value>>>,
    history: Arc<Mutex<String>>,
}

impl Exporter {
    pub fn start() -> Self {
        Self::with_history(String::new())
    }

    /// `history` is lines with timestamps, oldest first. An empty Prometheus takes them, however old,
    /// from its first scrape.
    pub fn with_history(history: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, history) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(history)));
        let exporter = Self { address, series: Arc::default(), history: history.clone() };
        let series = exporter.series.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let mut page = std::mem::take(&mut *history.lock());
                page.extend(
                    series.lock().iter().map(|(name, value)| format!("{name} {}\n", value())),
                );
                let head = format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    page.len()
                );
                let _ = stream.write_all((head + &page).as_bytes());
            }
        });
        exporter
    }

    /// More such lines, for the next scrape. They must be of the last hour.
    pub fn backfill(&self, lines: &str) {
        self.history.lock().push_str(lines);
    }

    /// `series` is a name with its labels, as in `tokens_total{namespace="a"}`.
    pub fn set(&self, series: &str, value: f64) {
        self.follow(series, move || value);
    }

    pub fn follow(&self, series: &str, value: impl Fn() -> f64 + Send + 'static) {
        self.series.lock().insert(series.to_owned(), Box::new(value));
    }

    pub fn value(&self, series: &str) -> f64 {
        self.series.lock().get(series).map_or(0.0, |value| value())
    }

    /// From now on, the counter rises by `rate` a second.
    pub fn rise(&self, series: &str, rate: f64) {
        let (from, since) = (self.value(series), Instant::now());
        self.follow(series, move || from + rate * since.elapsed().as_secs_f64());
    }

    pub fn remove(&self, series: &str) {
        self.series.lock().remove(series);
    }
}
