//! Makes the connections of both sides, plain or with TLS, as the spec and the Secrets say now.

use std::path::PathBuf;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::{Notify, watch},
};
use tokio_util::sync::CancellationToken;

use super::{
    destination_check,
    fault::Fault,
    secrets::{Credentials, Secrets, Usable},
    socket::{self, Stream},
    tls::{Client, HTTP1, HTTP2, Server, SetupError},
};
use crate::api::connection_factory::{ConnectionFactorySpec, GatewayReport, Problem, Protocol};

pub struct Transport {
    secrets: Mutex<Secrets>,
    sides: ArcSwap<Sides>,
    closing: CancellationToken,
    /// What the last check of the destination found.
    destination_problem: Mutex<Option<Problem>>,
    /// `None` until the first check has ended.
    destination_has_http2: watch::Sender<Option<bool>>,
    check_now: Notify,
}

/// Each side is `None` if it is plain. A side that is an error makes no connections.
struct Sides {
    spec: ConnectionFactorySpec,
    producers: Result<Option<Servers>, SetupError>,
    destination: Result<Option<Client>, SetupError>,
    /// Ends the connections that were made so far.
    ending: CancellationToken,
}

/// A request is forwarded in the version that it came in. So a producer that offers both versions
/// of HTTP is given the one that it would have got from the destination.
struct Servers {
    usual: Server,
    http2_first: Server,
}

impl Sides {
    fn new(spec: &ConnectionFactorySpec, secrets: &Secrets, ending: CancellationToken) -> Self {
        let destination = Client::new(&spec.destination, secrets);
        Self { spec: spec.clone(), producers: Servers::new(spec, secrets), destination, ending }
    }

    fn error(&self) -> Option<&SetupError> {
        self.producers.as_ref().err().or(self.destination.as_ref().err())
    }
}

impl Servers {
    fn new(spec: &ConnectionFactorySpec, secrets: &Secrets) -> Result<Option<Self>, SetupError> {
        let Some(certificate) = secrets.certificate.usable()? else { return Ok(None) };
        let is_http = spec.protocol == Protocol::Http;
        let server = |versions: &[&[u8]]| {
            Server::new(certificate.clone(), if is_http { versions } else { &[] })
        };
        Ok(Some(Self { usual: server(&[HTTP1, HTTP2])?, http2_first: server(&[HTTP2, HTTP1])? }))
    }
}

impl Transport {
    pub fn new(spec: &ConnectionFactorySpec, folder: PathBuf, closing: CancellationToken) -> Self {
        let mut secrets = Secrets::new(folder);
        secrets.read(spec);
        Self {
            sides: ArcSwap::from_pointee(Sides::new(spec, &secrets, closing.child_token())),
            secrets: secrets.into(),
            closing,
            destination_problem: Mutex::default(),
            destination_has_http2: watch::Sender::default(),
            check_now: Notify::new(),
        }
    }

    /// Takes up a changed spec and rotated Secrets.
    pub fn follow(&self, spec: &ConnectionFactorySpec) {
        let (mut secrets, old) = (self.secrets.lock(), self.sides.load_full());
        if !secrets.read(spec) && old.spec == *spec {
            return;
        }
        let asks_for_tls = spec.tls.is_some() && old.spec.tls.is_none()
            || spec.destination.tls.is_some() && old.spec.destination.tls.is_none();
        // Connections that stayed with the old broker would fill a queue that is no longer measured.
        let (from, to) = (&old.spec.destination, &spec.destination);
        let moves_queue = spec.queue().is_some() && (&from.host, from.port) != (&to.host, to.port);
        let ending = if asks_for_tls || moves_queue {
            tracing::info!(asks_for_tls, moves_queue, "closing the connections that were open");
            old.ending.cancel();
            self.closing.child_token()
        } else {
            old.ending.clone()
        };
        self.sides.store(Sides::new(spec, &secrets, ending).into());
        self.check_now.notify_one();
    }

    /// For a connection that is about to be made. It is cancelled when the gateway closes, when TLS
    /// is asked for on a side that was plain, and when the queue moves to another broker.
    pub fn ending(&self) -> CancellationToken {
        self.sides.load().ending.child_token()
    }

    pub async fn accept(&self, producer: TcpStream) -> Result<Stream, Fault> {
        let sides = self.sides.load_full();
        let Some(servers) = sides.producers.as_ref().map_err(SetupError::clone)? else {
            return Ok(Stream::Plain(producer.into()));
        };
        let accepting = async {
            let has_http2 = sides.spec.protocol == Protocol::Http && self.has_http2().await;
            let server = if has_http2 { &servers.http2_first } else { &servers.usual };
            server.accept(producer.into()).await
        };
        // On the heap, so that a plain connection's task has no room for a handshake.
        Box::pin(accepting).await.map_err(Fault::ProducerTls)
    }

    async fn has_http2(&self) -> bool {
        let mut checked = self.destination_has_http2.subscribe();
        checked.wait_for(Option::is_some).await.is_ok_and(|it| *it == Some(true))
    }

    /// Connects to the destination.
    pub async fn connect(&self) -> Result<Stream, Fault> {
        self.connect_offering(&[]).await
    }

    /// The same, with `protocols` for ALPN.
    pub async fn connect_offering(&self, protocols: &[&[u8]]) -> Result<Stream, Fault> {
        let sides = self.sides.load_full();
        let client = sides.destination.as_ref().map_err(SetupError::clone)?;
        let tcp = socket::connect(&sides.spec.destination).await.map_err(Fault::Unreachable)?;
        let Some(client) = client else { return Ok(Stream::Plain(tcp)) };
        let connected = Box::pin(client.connect(tcp, protocols)).await;
        if connected.is_err() && self.destination_problem.lock().is_none() {
            self.check_now.notify_one();
        }
        connected.map_err(Fault::DestinationTls)
    }

    /// With which to read the queue's length.
    pub fn credentials(&self) -> Usable<Credentials> {
        self.secrets.lock().credentials.usable()
    }

    /// Whether it has all that TLS needs.
    pub fn is_ready(&self) -> bool {
        self.sides.load().error().is_none()
    }

    /// Fills in what concerns Secrets and TLS.
    pub fn report(&self, report: &mut GatewayReport) {
        let (secrets, sides) = (self.secrets.lock(), self.sides.load());
        let error = sides.error().cloned().or(secrets.error().cloned().map(SetupError::from));
        report.secret_problem =
            error.map(|it| Problem { reason: it.reason().into(), message: it.to_string() });
        report.destination_problem = self.destination_problem.lock().clone();
    }

    /// Tries the destination now and then, so that a fault shows without traffic. It never ends.
    pub async fn check_destination(&self) {
        loop {
            let checked = destination_check::run(self, &self.sides.load_full().spec).await;
            let has_http2 = checked.as_ref().ok().copied();
            self.destination_has_http2.send_modify(|it| *it = has_http2.or(*it).or(Some(false)));
            let pause = destination_check::pause_after(&checked);
            let problem = checked.err().map(|fault| fault.problem());
            let before = std::mem::replace(&mut *self.destination_problem.lock(), problem.clone());
            if let Some(Problem { reason, message }) =
                problem.filter(|it| Some(it) != before.as_ref())
            {
                tracing::warn!(reason, "{message}");
            }
            tokio::time::sleep(destination_check::SHORTEST_PAUSE).await;
            let _ = tokio::time::timeout(pause, self.check_now.notified()).await;
        }
    }
}
