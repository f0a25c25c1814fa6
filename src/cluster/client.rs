//! The connection to the API server.

use std::time::Duration;

use futures::TryFutureExt;
use hyper::{Response, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use k8s_openapi::{NamespaceResourceScope, api::authentication::v1::SelfSubjectReview};
use kube::{Api, Client, Config, Resource, api::PostParams, client::ClientBuilder};
use tower::util::MapFutureLayer;

use crate::runtime::{Causes, clock};

#[derive(Clone)]
pub struct Cluster {
    /// For requests. It gives up on a server that says nothing, and retries nothing by itself.
    pub client: Client,
    /// For watches, which are silent for minutes.
    pub watcher: Client,
    /// The namespace that Overdraft is installed in.
    pub namespace: String,
}

impl Cluster {
    pub fn connect(mut config: Config, namespace: String) -> Result<Self, kube::Error> {
        // By default a 429 or 503 is retried for minutes, long after a write has become stale.
        config.default_retry = false;
        let watcher = client(config.clone())?;
        config.read_timeout = Some(Duration::from_secs(30));
        config.reset_reader_on_write = true;
        Ok(Self { client: client(config)?, watcher, namespace })
    }

    /// The objects of one kind in Overdraft's own namespace.
    pub fn own<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    /// The name that the API server knows this client by.
    pub async fn username(&self) -> Result<String, kube::Error> {
        let review =
            self.all().create(&PostParams::default(), &SelfSubjectReview::default()).await?;
        Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
    }
}

/// Sets the clock by each answer.
fn client(config: Config) -> Result<Client, kube::Error> {
    fn read_date<B>(response: &Response<B>) -> Option<Timestamp> {
        DateTimeParser::new().parse_timestamp(response.headers().get(DATE)?).ok()
    }

    let layer = MapFutureLayer::new(|answer| {
        let set_clock = clock::compare();
        TryFutureExt::inspect_ok(answer, |response| read_date(response).map_or((), set_clock))
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

/// The API server's own words, if it had any.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => Causes(other).to_string(),
    }
}

pub fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}
