//! The TLS settings of both sides, and their handshakes.

use std::{
    io,
    sync::{Arc, LazyLock},
    time::Duration,
};

use rustls::{
    CertificateError, ClientConfig, RootCertStore, ServerConfig,
    client::Resumption,
    pki_types::ServerName,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{
    secrets::{self, Secrets},
    socket::{Stream, Tcp},
};
use crate::{api::connection_factory::Destination, runtime::tls_provider};

pub const HTTP1: &[u8] = b"http/1.1";
pub const HTTP2: &[u8] = b"h2";

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

static PUBLIC_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

/// Why a side that is to speak TLS cannot.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Secret(#[from] secrets::Error),
    #[error("no certificate can have the name {0:?}: set destination.tls.serverName")]
    ServerName(String),
    #[error(transparent)]
    Library(#[from] rustls::Error),
}

impl SetupError {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Secret(error) => error.reason(),
            Self::ServerName(_) | Self::Library(_) => "TlsFailed",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("it does not speak TLS")]
    NotTls,
    #[error("its certificate {}", why_not_verified(.0))]
    NotVerified(CertificateError),
    #[error("it did not finish the handshake within {HANDSHAKE_TIMEOUT:?}")]
    TimedOut,
    #[error("it closed the connection during the handshake, so it may not speak TLS")]
    Closed,
    #[error(transparent)]
    Refused(rustls::Error),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        match error.downcast() {
            Ok(rustls::Error::InvalidMessage(_)) => Self::NotTls,
            Ok(rustls::Error::InvalidCertificate(error)) => Self::NotVerified(error),
            Ok(error) => Self::Refused(error),
            Err(_) => Self::Closed,
        }
    }
}

/// rustls' own words hold the time of day, which would change a condition at every check.
fn why_not_verified(error: &CertificateError) -> String {
    match error {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is not signed by a trusted authority: check destination.tls.caSecretName".into()
        }
        CertificateError::ExpiredContext { .. } => "has expired".into(),
        CertificateError::NotValidYetContext { .. } => "is not valid yet".into(),
        CertificateError::NotValidForNameContext { .. } => {
            format!("is for another name: check destination.tls.serverName ({error})")
        }
        _ => format!("does not verify: {error}"),
    }
}

/// The side that producers see.
pub struct Server(TlsAcceptor);

impl Server {
    /// A client gets the first of `protocols` that it offers.
    pub fn new(certificate: Arc<CertifiedKey>, protocols: &[&[u8]]) -> Result<Self, SetupError> {
        let mut config = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)));
        config.alpn_protocols = owned(protocols);
        // A producer that only writes would leave tickets unread. Its kernel would then end the
        // connection with a reset, and drop the messages that it had not sent yet.
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn accept(&self, tcp: Tcp) -> Result<Stream, HandshakeError> {
        in_time(self.0.accept(tcp)).await.map(Stream::tls)
    }
}

/// The side that the destination sees.
pub struct Client {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Client {
    /// `None` if the destination is plain.
    pub fn new(destination: &Destination, secrets: &Secrets) -> Result<Option<Self>, SetupError> {
        let Some(tls) = &destination.tls else { return Ok(None) };
        let name = tls.server_name.as_ref().unwrap_or(&destination.host);
        let name = name.clone().try_into().map_err(|_| SetupError::ServerName(name.clone()))?;
        let roots = secrets.destination_ca.usable()?.unwrap_or_else(|| PUBLIC_ROOTS.clone());
        let builder = ClientConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut config = match secrets.client_certificate.usable()? {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        // A resumed session shows no certificate, so one that had expired would go unnoticed.
        config.resumption = Resumption::disabled();
        Ok(Some(Self { connector: Arc::new(config).into(), name }))
    }

    pub async fn connect(&self, tcp: Tcp, protocols: &[&[u8]]) -> Result<Stream, HandshakeError> {
        let connecting = self.connector.with_alpn(owned(protocols)).connect(self.name.clone(), tcp);
        in_time(connecting).await.map(Stream::tls)
    }
}

async fn in_time<T>(handshake: impl Future<Output = io::Result<T>>) -> Result<T, HandshakeError> {
    Ok(timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(|_| HandshakeError::TimedOut)??)
}

fn owned(protocols: &[&[u8]]) -> Vec<Vec<u8>> {
    protocols.iter().map(|protocol| protocol.to_vec()).collect()
}
