//! Queries Prometheus' HTTP API. Callers that ask the same thing at once share one query.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{StatusCode, Url};
use tokio::sync::{OnceCell, Semaphore};

use super::{
    Answer, Connection, Error, LabelNames, answer, connection::TlsFiles, matchers::confine,
};
use crate::engine::Millis;

/// An answer is dropped as soon as it passes either limit. cAdvisor's has 800 bytes a container.
pub const MAX_ANSWER_BYTES: usize = 256 << 20;
pub const MAX_ANSWER_SERIES: usize = 300_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// An expression at one time. A range selector gives raw samples.
    Instant {
        expression: String,
        at: Millis,
    },
    Range {
        expression: String,
        from: Millis,
        to: Millis,
        step: Millis,
    },
}

/// For each controller. A query holds a connection and its buffers, and Prometheus itself runs only
/// 20 at a time.
const QUERIES_AT_ONCE: usize = 8;

type Question = (Query, Option<LabelNames>);
type Pending = OnceCell<Result<Arc<Answer>, Error>>;

pub struct Client {
    url: Url,
    /// Without any password that the URL holds.
    shown_url: Arc<str>,
    connection: Connection,
    http: Mutex<Option<(TlsFiles, reqwest::Client)>>,
    pending: Mutex<HashMap<Question, Weak<Pending>>>,
    turns: Semaphore,
}

impl Client {
    /// `url` may have a path prefix, as Mimir's has.
    pub fn new(url: &str, connection: Connection) -> Result<Self, Error> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Error::Settings("Prometheus' URL must be http://… or https://…".into())
            })?;
        let shown_url =
            (url.origin().ascii_serialization() + url.path().trim_end_matches('/')).into();
        Ok(Self::idle(url, shown_url, connection))
    }

    /// A client of the same Prometheus, whose queries do not wait for this one's.
    pub fn with_own_queue(&self) -> Self {
        Self::idle(self.url.clone(), self.shown_url.clone(), self.connection.clone())
    }

    fn idle(url: Url, shown_url: Arc<str>, connection: Connection) -> Self {
        let turns = Semaphore::new(QUERIES_AT_ONCE);
        Self {
            url,
            shown_url,
            connection,
            turns,
            http: Mutex::default(),
            pending: Mutex::default(),
        }
    }

    pub async fn query(&self, query: Query) -> Result<Arc<Answer>, Error> {
        self.query_with(query, None).await
    }

    /// For series that are not cAdvisor's, whose labels may have other `names`.
    pub async fn query_with(
        &self,
        query: Query,
        names: Option<&LabelNames>,
    ) -> Result<Arc<Answer>, Error> {
        let key = (query, names.cloned());
        let shared = {
            let mut pending = self.pending.lock();
            pending.retain(|_, waiters| waiters.strong_count() > 0);
            pending.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let shared = Arc::default();
                pending.insert(key.clone(), Arc::downgrade(&shared));
                shared
            })
        };
        shared.get_or_init(|| self.send(&key.0, names)).await.clone()
    }

    async fn send(&self, query: &Query, names: Option<&LabelNames>) -> Result<Arc<Answer>, Error> {
        let _turn = self.turns.acquire().await;
        let seconds = |time: &Millis| format!("{}.{:03}", time / 1000, time % 1000);
        let (endpoint, expression, mut form) = match query {
            Query::Instant { expression, at } => ("query", expression, vec![("time", seconds(at))]),
            Query::Range { expression, from, to, step } => {
                let form = [("start", from), ("end", to), ("step", step)];
                ("query_range", expression, form.map(|(key, time)| (key, seconds(time))).to_vec())
            }
        };
        form.push(("query", confine(expression, &self.connection.labels)?));
        let mut url = self.url.clone();
        url.set_path(&format!("{}/api/v1/{endpoint}", self.url.path().trim_end_matches('/')));

        let request = self.connection.authorize(self.http()?.post(url).form(&form))?;
        let mut response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let (url, status) = (self.shown_url.clone(), response.status());
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Error::Unauthorized { url, status });
        }
        let (mut parser, mut size) = (answer::Parser::new(names.cloned()), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            size += chunk.len();
            if size > MAX_ANSWER_BYTES || parser.series_so_far() > MAX_ANSWER_SERIES {
                return Err(Error::TooLarge);
            }
            parser.feed(&chunk);
            // A large answer takes long enough to hold up the caches and the lease.
            tokio::task::yield_now().await;
        }
        match parser.finish() {
            Some(answer) => answer.map(Arc::new),
            _ if status.is_server_error() => Err(Error::Failed(status.to_string())),
            _ => Err(Error::NotPrometheus { url, status }),
        }
    }

    fn http(&self) -> Result<reqwest::Client, Error> {
        let files = self.connection.tls_files()?;
        let mut http = self.http.lock();
        if let Some((_, client)) = http.as_ref().filter(|(built_from, _)| *built_from == files) {
            return Ok(client.clone());
        }
        // Plain HTTP stays inside a cluster, where bytes are cheaper than the CPU to pack them.
        let client = files.client(self.url.scheme() == "https").map_err(|error| {
            Error::Settings(format!("cannot use the TLS files: {}", root_cause(&error)))
        })?;
        *http = Some((files, client.clone()));
        Ok(client)
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        Error::Unreachable { url: self.shown_url.clone(), cause: root_cause(error) }
    }
}

/// Bounds a read together with its wait for a turn, which is long behind queries that hang.
pub async fn within<T>(
    limit: Duration,
    read: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let too_long = |_| Err(Error::Overdue);
    tokio::time::timeout(limit, read).await.unwrap_or_else(too_long)
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
