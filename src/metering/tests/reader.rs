//! Which stretches of time the reader asks for. A small server stands in for Prometheus.

use std::convert::Infallible;

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::*;
use crate::prometheus::{Client, Connection, Error};

/// Times are in seconds after `START`.
#[derive(Default)]
struct Server {
    /// When the one counter of the namespace `shop` was sampled.
    samples: Vec<i64>,
    is_down: bool,
    queries: Vec<String>,
}

impl Server {
    fn answer(&mut self, form: &[u8]) -> String {
        let url = reqwest::Url::parse(&format!("form:?{}", str::from_utf8(form).unwrap())).unwrap();
        let form: BTreeMap<_, _> = url.query_pairs().collect();
        self.queries.push(form["query"].to_string());
        if self.is_down {
            return json!({"status": "error", "errorType": "internal", "error": "down"})
                .to_string();
        }
        let to = form["time"].parse::<f64>().unwrap() as i64;
        let range: i64 = form["query"].rsplit(['[', 'm']).nth(1).unwrap().parse().unwrap();
        let range = range / 1000;
        let times = self.samples.iter().map(|second| at(*second) / 1000);
        let values =
            times.filter(|time| to - range < *time && *time <= to).map(|it| json!([it, "1"]));
        let series = json!({"metric": {"namespace": "shop"}, "values": values.collect::<Vec<_>>()});
        json!({"status": "success", "data": {"resultType": "matrix", "result": [series]}})
            .to_string()
    }
}

struct Reads {
    server: Arc<Mutex<Server>>,
    reader: MeterReader,
    closed_until: i64,
}

impl Reads {
    async fn of(samples: &[i64]) -> Self {
        let server = Arc::new(Mutex::new(Server { samples: samples.into(), ..Server::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = server.clone();
        tokio::spawn(async move {
            let answer = async |request: Request<Incoming>| {
                let form = request.collect().await.unwrap().to_bytes();
                Ok::<_, Infallible>(Response::new(shared.lock().answer(&form)))
            };
            while let Ok((stream, _)) = listener.accept().await {
                let mut http = http1::Builder::new();
                http.keep_alive(false)
                    .serve_connection(TokioIo::new(stream), service_fn(answer))
                    .await
                    .unwrap();
            }
        });
        crate::runtime::install_tls_provider();
        let client = Client::new(&url, Connection::default()).unwrap();
        let spec = json!({"name": "tokens", "counter": "tokens_total", "cuPerUnit": 1});
        let meter = Meter::from(&serde_json::from_value::<capacity::Meter>(spec).unwrap());
        let reader = MeterReader::new(client.into(), meter, 30_000, 120_000);
        Self { server, reader, closed_until: 0 }
    }

    async fn read(&mut self, now: i64) -> Result<MeterAnswer, Error> {
        self.reader.read(&["shop".into()], at(self.closed_until), at(now)).await
    }

    async fn read_until(&mut self, now: i64) -> Millis {
        self.read(now).await.unwrap().to
    }

    fn queries(&self) -> Vec<String> {
        std::mem::take(&mut self.server.lock().queries)
    }
}

#[tokio::test]
async fn a_capacity_that_keeps_up_asks_a_query_that_others_can_share() {
    let mut reads = Reads::of(&[10]).await;
    assert_eq!([reads.read_until(30).await, reads.read_until(90).await], [at(30), at(90)]);
    assert_eq!(reads.queries(), ["tokens_total[390000ms]"; 2]);
}

#[tokio::test]
async fn a_capacity_that_is_behind_reads_one_chunk_of_its_own_namespaces() {
    let mut reads = Reads::of(&[10]).await;
    assert_eq!(reads.read_until(86_400).await, at(720));
    assert_eq!(reads.queries(), [r#"tokens_total{namespace=~"shop"}[1020000ms]"#]);
}

#[tokio::test]
async fn a_gap_is_read_through_once_and_then_skipped() {
    let mut reads = Reads::of(&[2000]).await;
    assert_eq!((reads.read_until(9000).await, reads.queries().len()), (at(2520), 4));
    assert_eq!((reads.read_until(9000).await, reads.queries().len()), (at(2520), 1));
}

#[tokio::test]
async fn a_gap_that_is_filled_in_later_is_read_again() {
    let mut reads = Reads::of(&[]).await;
    assert_eq!(reads.read_until(2000).await, at(2000));
    reads.server.lock().samples = vec![10, 2010];
    let reading = reads.read(2030).await.unwrap();
    assert_eq!((reading.to, reading.answering_since), (at(720), at(2030)));
}

#[tokio::test]
async fn the_wait_for_late_samples_starts_again_after_an_outage() {
    let mut reads = Reads::of(&[10]).await;
    reads.read(30).await.unwrap();
    assert_eq!(reads.read(40).await.unwrap().answering_since, at(30));
    reads.server.lock().is_down = true;
    let error = reads.read(50).await.err().unwrap();
    assert_eq!(error.reason(), "QueryFailed");
    reads.server.lock().is_down = false;
    assert_eq!(reads.read(60).await.unwrap().answering_since, at(60));
}

#[tokio::test]
async fn what_a_restored_checkpoint_lacks_is_read_again() {
    let mut reads = Reads::of(&[10, 3010]).await;
    reads.closed_until = 3000;
    assert_eq!(reads.read_until(3030).await, at(3030));
    reads.closed_until = 0;
    assert_eq!(reads.read_until(3060).await, at(720));
}
