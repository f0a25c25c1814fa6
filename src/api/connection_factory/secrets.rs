//! The Secrets that a ConnectionFactory names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spec::ConnectionFactorySpec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SecretName(
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))] pub String,
);

/// Where a gateway finds its Secrets, each in the folder of its role.
pub const SECRETS_FOLDER: &str = "/var/run/secrets/overdraft";

/// What a Secret is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretRole {
    Certificate,
    DestinationCa,
    ClientCertificate,
    Credentials,
}

impl SecretRole {
    pub const ALL: [Self; 4] =
        [Self::Certificate, Self::DestinationCa, Self::ClientCertificate, Self::Credentials];

    /// The field of the spec that names the Secret.
    pub fn field(self) -> &'static str {
        match self {
            Self::Certificate => "tls.secretName",
            Self::DestinationCa => "destination.tls.caSecretName",
            Self::ClientCertificate => "destination.tls.clientCertSecretName",
            Self::Credentials => "destination.credentialsSecretName",
        }
    }

    /// The name of its folder, and of its volume.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Certificate => "tls",
            Self::DestinationCa => "destination-ca",
            Self::ClientCertificate => "destination-client-cert",
            Self::Credentials => "destination-credentials",
        }
    }

    /// The keys that the gateway reads.
    pub fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Certificate | Self::ClientCertificate => &["tls.crt", "tls.key"],
            Self::DestinationCa => &["ca.crt"],
            Self::Credentials => &["username", "password"],
        }
    }
}

impl ConnectionFactorySpec {
    pub fn secret(&self, role: SecretRole) -> Option<&str> {
        let destination = &self.destination;
        let name = match role {
            SecretRole::Certificate => &self.tls.as_ref()?.secret_name,
            SecretRole::DestinationCa => destination.tls.as_ref()?.ca_secret_name.as_ref()?,
            SecretRole::ClientCertificate => {
                destination.tls.as_ref()?.client_cert_secret_name.as_ref()?
            }
            SecretRole::Credentials => destination.credentials_secret_name.as_ref()?,
        };
        Some(&name.0)
    }
}
