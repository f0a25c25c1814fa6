//! The broker or server behind a gateway.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secrets::SecretName;

const HOST: &str = "^[A-Za-z0-9:][-A-Za-z0-9.:]*$";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    /// A Service's name, another host name, or an IP address.
    #[schemars(length(min = 1, max = 253), regex(pattern = HOST))]
    pub host: String,
    /// Its port. The ConnectionFactory's Service has the same.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// What it is. Topic makes Redis' PUBLISH a message, and allows `oneWaySend.mode: TopicOnly`.
    #[serde(default, rename = "type")]
    pub kind: DestinationType,
    /// A Secret with the keys username and password, used only to read the length of
    /// `thresholds.messages.queue`. Producers log in with their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials_secret_name: Option<SecretName>,
    /// Makes the gateway connect with TLS, and verify the certificate. `{}` trusts the public roots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<DestinationTls>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DestinationType {
    #[default]
    Queue,
    Topic,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DestinationTls {
    /// A Secret whose key ca.crt holds the authorities to trust, in place of the public roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_name: Option<SecretName>,
    /// The name that the destination's certificate must have, if it is not `host`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), regex(pattern = HOST))]
    pub server_name: Option<String>,
    /// A Secret of the type kubernetes.io/tls, with the certificate that the gateway shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cert_secret_name: Option<SecretName>,
}
