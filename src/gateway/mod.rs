//! The gateway: a proxy that paces producers while their destination backs up.
//!
//! All that it knows comes from one file, so it needs neither the operator nor Kubernetes.

mod arming;
pub mod config;
mod destination_check;
mod fault;
mod http;
mod metrics;
mod not_slowed;
mod pacer;
mod queue;
mod secrets;
mod socket;
mod stream;
mod tls;
pub mod transport;

use std::{
    io,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    arming::Arming,
    config::ConfigFile,
    fault::Fault,
    metrics::Metrics,
    not_slowed::NotSlowedLog,
    pacer::Pacer,
    queue::QueueWatch,
    stream::{amqp::AmqpSession, redis::RedisSession},
    tls::HandshakeError,
    transport::Transport,
};
use crate::{
    api::connection_factory::{GatewayConfig, GatewayReport, Measure, Protocol},
    runtime::{self, Causes, metrics::Registry, serve},
};

/// How often the file is read, and what has run out is noticed.
const TICK: Duration = Duration::from_millis(200);
/// How long a connection that is being closed has to hand over what it has received.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: u32,
    /// How long an HTTP connection may be without a request.
    pub idle: Duration,
    /// How long connections may go on after the signal to stop.
    pub drain: Duration,
}

pub struct Gateway {
    config: ArcSwap<GatewayConfig>,
    limits: Limits,
    metrics: Metrics,
    pacer: Arc<Pacer>,
    arming: Arming,
    queue: QueueWatch,
    not_slowed: NotSlowedLog,
    http: http::Shared,
    pub transport: Transport,
    /// Work that outlives its connection's task: one-way sends.
    background: TaskTracker,
    /// The drain is over: nothing is held any longer, and connections are closed.
    closing: CancellationToken,
}

impl Gateway {
    pub fn new(
        config: GatewayConfig,
        limits: Limits,
        secrets_folder: PathBuf,
        registry: &Registry,
    ) -> Result<Arc<Self>, runtime::metrics::Error> {
        let metrics = Metrics::new(registry, &config.name)?;
        let pacer = Arc::new(Pacer::new(&config.spec.flow_control, Instant::now()));
        let config = Arc::new(config);
        let closing = CancellationToken::new();
        Ok(Arc::new(Self {
            transport: Transport::new(&config.spec, secrets_folder, closing.clone()),
            arming: Arming::new(config.clone(), pacer.clone()),
            config: config.into(),
            limits,
            metrics,
            pacer,
            queue: QueueWatch::default(),
            not_slowed: NotSlowedLog::default(),
            http: http::Shared::default(),
            background: TaskTracker::new(),
            closing,
        }))
    }

    /// What the operator shows in the status.
    pub fn status(&self) -> GatewayReport {
        let (now, arming) = (Instant::now(), self.arming.snapshot());
        let limits = self.pacer.limits(now);
        let mut report = GatewayReport {
            armed_by: arming.by_measure,
            length: match self.config.load().spec.protocol {
                Protocol::Http => arming.in_flight[Measure::Messages as usize].try_into().ok(),
                Protocol::Amqp | Protocol::Redis => arming.length,
            },
            limit: limits.step,
            ceiling_limit: limits.ceiling,
            messages: self.metrics.messages.get() as u64,
            not_slowed: self.not_slowed.recent(now),
            ..GatewayReport::default()
        };
        self.queue.report(&mut report);
        self.transport.report(&mut report);
        report
    }

    /// Serves producers and follows `file` until `stop`, then drains.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        file: ConfigFile,
        stop: CancellationToken,
    ) -> io::Result<()> {
        serve::tune_for_relay(&listener)?;
        let grace = self.limits.drain + LINGER;
        let serving = async {
            serve::accept(listener, &stop, grace, |client, peer| {
                self.clone().connection(client, peer, stop.clone())
            })
            .await;
            self.background.close();
            self.background.wait().await;
        };
        let deadline = async {
            stop.cancelled().await;
            sleep(self.limits.drain).await;
            self.closing.cancel();
            if timeout(LINGER, self.background.wait()).await.is_err() {
                let unfinished = self.background.len();
                tracing::warn!(unfinished, "stopping before all connections and sends have ended");
            }
        };
        tokio::select! {
            () = serving => {}
            () = deadline => {}
            () = self.follow(file) => {}
            () = self.queue.run(&self) => {}
            () = self.transport.check_destination() => {}
        }
        Ok(())
    }

    async fn connection(
        self: Arc<Self>,
        client: TcpStream,
        peer: SocketAddr,
        stop: CancellationToken,
    ) {
        let limit = self.limits.connections;
        self.metrics.connections.inc();
        let result = if self.metrics.connections.get() > limit.into() {
            Err(Fault::TooManyConnections(limit))
        } else {
            self.serve_producer(client, peer, stop).await
        };
        self.metrics.connections.dec();
        if let Err(fault) = result {
            self.report(peer, &fault);
        }
    }

    async fn serve_producer(
        self: &Arc<Self>,
        client: TcpStream,
        peer: SocketAddr,
        stop: CancellationToken,
    ) -> Result<(), Fault> {
        let ending = self.transport.ending();
        let client = match self.transport.accept(client).await {
            // As a load balancer's health check does.
            Err(Fault::ProducerTls(HandshakeError::Closed)) => return Ok(()),
            client => client?,
        };
        let protocol = self.config.load().spec.protocol;
        match protocol {
            Protocol::Http => http::serve(self, client, peer, stop, ending).await,
            Protocol::Amqp => stream::relay::<AmqpSession>(self, client, peer, ending).await,
            Protocol::Redis => stream::relay::<RedisSession>(self, client, peer, ending).await,
        }
    }

    fn report(&self, peer: SocketAddr, fault: &Fault) {
        self.metrics.fault(fault);
        tracing::warn!(%peer, reason = fault.reason(), "{}", Causes(fault));
    }

    async fn follow(&self, mut file: ConfigFile) {
        loop {
            let config = self.config.load_full();
            self.transport.follow(&config.spec);
            self.arming.follow(config.clone());
            let clients = self.http.producers.forget_idle(Instant::now());
            self.metrics.producers.set(match config.spec.protocol {
                Protocol::Http => clients as f64,
                Protocol::Amqp | Protocol::Redis => self.metrics.connections.get(),
            });
            self.metrics.show(self.pacer.limits(Instant::now()), &self.arming.snapshot());
            sleep(TICK).await;

            let Some(change) = file.change().await else { continue };
            self.metrics.config_valid.set(f64::from(change.is_ok()));
            match change {
                Ok(config) => {
                    self.config.store(Arc::new(config));
                    tracing::info!("read a new configuration");
                }
                Err(error) => {
                    tracing::error!("keeping the last good configuration: {}", Causes(&error))
                }
            }
        }
    }
}
