//! Why the gateway could not serve a producer.

use std::io;

use super::{
    stream::Malformed,
    tls::{HandshakeError, SetupError},
};
use crate::{api::connection_factory::Problem, runtime::Causes};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("closed a connection that cannot be framed as HTTP/1.1 or h2c")]
    NotHttp(#[source] hyper::Error),
    #[error("closed a connection because {0} are open, which is the limit")]
    TooManyConnections(u32),
    #[error("cannot connect to the destination")]
    Unreachable(#[source] io::Error),
    #[error("nothing passes until TLS can be used")]
    NoTls(#[from] SetupError),
    #[error("closed a producer's connection, because this port takes only TLS")]
    ProducerTls(#[source] HandshakeError),
    #[error("cannot connect to the destination with TLS")]
    DestinationTls(#[source] HandshakeError),
    #[error("the destination did not answer")]
    NoAnswer(#[from] hyper::Error),
    #[error("did not forward a request whose client left while it was held")]
    Abandoned,
}

impl Fault {
    /// The label of its counter.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Malformed(_) | Self::NotHttp(_) => "Malformed",
            Self::TooManyConnections(_) => "TooManyConnections",
            Self::Unreachable(_) => "Unreachable",
            Self::NoAnswer(_) => "NoAnswer",
            Self::NoTls(error) => error.reason(),
            Self::ProducerTls(_) => "ProducerTlsFailed",
            Self::DestinationTls(HandshakeError::NotVerified(_)) => "CertificateNotVerified",
            Self::DestinationTls(_) => "TlsFailed",
            Self::Abandoned => "Abandoned",
        }
    }

    pub fn problem(&self) -> Problem {
        Problem { reason: self.reason().into(), message: Causes(self).to_string() }
    }
}
