//! `overdraft run`: wires the operator together.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::future::OptionFuture;
use tokio::{
    runtime::{Builder, Handle},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::{Error, block_on, kube};
use crate::{
    admission::{
        self, Webhook,
        certificate::{Issuer, WebhookIdentity},
        refusals::{Recorder, Refusals},
    },
    api::Duration,
    capacity,
    cluster::{
        Bookmark, Cache, Cluster, Context, Events, Record, describe, lease::Election,
        restraint::Releaser,
    },
    connection_factory, dehydration, prometheus,
    runtime::{health, logging, metrics::Registry, serve, shutdown},
    workload::{Engine, Engines},
};

/// Each thread costs memory, and a node may have hundreds of cores.
const MAX_WEBHOOK_THREADS: usize = 4;
/// For each controller.
const WRITES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Prometheus' URL, with any path prefix
    #[arg(long, value_name = "URL")]
    prometheus: String,
    /// The longest wait for late samples
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    settle: Duration,
    /// A service account or a user whose scaling is work in flight
    #[arg(long = "trusted-scaler", value_name = "NAMESPACE:NAME")]
    trusted_scalers: Vec<String>,
    /// A row for the table of engines, which replaces any row of its name
    #[arg(long = "engine", value_name = "JSON")]
    engines: Vec<Engine>,
    /// Where to serve the webhook
    #[arg(long, value_name = "ADDR", default_value = "[::]:10250")]
    webhook_listen: SocketAddr,
    /// Where to serve health checks and metrics
    #[arg(long, value_name = "ADDR", default_value = "[::]:8080")]
    admin_listen: SocketAddr,
    /// This replica's name in the lease
    #[arg(long, value_name = "NAME", env = "POD_NAME", default_value = "overdraft")]
    replica: String,
    /// How long the other replicas wait for a leader that has gone silent
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    lease_duration: Duration,
    /// How long a certificate that Overdraft makes is valid; it is renewed after two thirds
    #[arg(long, value_name = "DURATION", default_value = "2160h")]
    certificate_lifetime: Duration,
    /// Leave the certificate's Secret to cert-manager, or whoever else writes it
    #[arg(long)]
    external_certificate: bool,
    /// How long to go on serving after SIGTERM, while the Service stops sending requests
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    shutdown_delay: Duration,
    /// The image that wakers run. Without it, DehydrationPolicies are not reconciled
    #[arg(long, value_name = "IMAGE")]
    waker_image: Option<String>,
    #[command(flatten)]
    factories: connection_factory::Options,
    #[command(flatten)]
    logging: logging::Options,
    #[command(flatten)]
    connection: prometheus::Connection,
}

impl Args {
    pub fn run(self, kube: &kube::Options) -> Result<(), Error> {
        self.logging.install();
        if self.settle > Duration::from_hours(1) {
            return Err(Error::input("--settle must be at most 1h"));
        }
        if self.lease_duration < Duration::from_secs(1) {
            return Err(Error::input("--lease-duration must be at least 1s"));
        }
        // The webhook has threads of its own, so that no answer waits for a reconciler.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let webhook_threads = Builder::new_multi_thread()
            .worker_threads(cores.min(MAX_WEBHOOK_THREADS))
            .thread_name("webhook")
            .enable_all()
            .build()?;
        block_on(self.operate(kube, webhook_threads.handle()))
    }

    async fn operate(self, kube: &kube::Options, webhook_threads: &Handle) -> Result<(), Error> {
        let prometheus = prometheus::Client::new(&self.prometheus, self.connection.clone())
            .map_err(Error::input)?;
        let terminated = shutdown::on_signal()?;
        let cluster = kube.connect().await?;
        let (registry, mut tasks) = (Registry::default(), JoinSet::new());
        let cache = Cache::start(&cluster, &mut tasks);
        cache.set_engines(Engines::built_in_and(&self.engines).map_err(Error::input)?);
        cache.follow_kueue(&cluster, &mut tasks);
        if self.waker_image.is_some() {
            cache.follow_sleep(&cluster, &mut tasks);
            cache.follow_network(&cluster, &mut tasks);
        }
        let identity = WebhookIdentity::start(&cluster, &mut tasks);
        let caught_up = Arc::new(AtomicBool::new(false));
        let admin = serve::bind(self.admin_listen).await?;
        tasks.spawn(health::serve(
            admin,
            registry.clone(),
            readiness(caught_up.clone(), identity.clone()),
        ));

        // The same pod may run twice, after a restart of its container.
        let replica = format!("{}_{:x}", self.replica, jiff::Timestamp::now().as_microsecond());
        let election = Election::new(&cluster, replica, self.lease_duration.into());
        let events = Events::start(cluster.client.clone(), self.replica.clone(), &mut tasks);
        let context = || Context {
            cluster: cluster.clone(),
            cache: cache.clone(),
            events: events.clone(),
            term: election.term(),
            prometheus: Arc::new(prometheus.with_own_queue()),
            api_turns: Arc::new(Semaphore::new(WRITES_AT_ONCE)),
        };
        let capacities = capacity::Controller::new(context(), self.settle.millis(), &registry)?;
        let factories =
            connection_factory::Controller::new(context(), self.factories.clone(), &registry)?;
        let sleepers = (self.waker_image.clone())
            .map(|image| dehydration::Controller::new(context(), image, &registry))
            .transpose()?;
        let releaser = Releaser::new(&registry)?;
        let recorder = Arc::new(Recorder::new(&registry)?);
        let Some((username, bookmarks)) =
            terminated.run_until_cancelled(catch_up(&cluster, &cache)).await
        else {
            return Ok(());
        };
        tasks.spawn(cache.clone().follow_reservations(cluster.clone(), bookmarks));
        let webhook = Webhook::new(
            cache.clone(),
            recorder.clone(),
            username,
            self.trusted_scalers.clone(),
            &registry,
        )?;
        let listener = webhook_threads.spawn(serve::bind(self.webhook_listen)).await??;
        caught_up.store(true, Ordering::Release);

        let context = context();
        let lead = || async {
            let mut restraints = capacity::restraint::of_capacities();
            restraints.extend(sleepers.is_some().then(dehydration::restraint::of_sleep));
            tokio::join!(
                identity.keep(&cluster, self.issuer()),
                capacities.run(Refusals::check),
                admission::announce_waiting(&cache, &events),
                factories.run(),
                OptionFuture::from(sleepers.as_ref().map(dehydration::Controller::run)),
                releaser.run(&context, restraints)
            );
        };
        let (stop_serving, stopped) = (CancellationToken::new(), CancellationToken::new());
        let serve = async {
            let _stopped = stopped.drop_guard_ref();
            let (leaving, stop) = (terminated.clone(), stop_serving.clone());
            let serving = admission::serve(listener, webhook, identity.clone(), leaving, stop);
            Ok(webhook_threads.spawn(serving).await??)
        };
        let campaign = async {
            election.run(&terminated, lead).await;
            tokio::time::sleep(self.shutdown_delay.into()).await;
            stop_serving.cancel();
            Ok(())
        };
        let record = async {
            recorder.run(&cluster, &cache, &events, &stopped).await;
            Ok(())
        };
        tokio::select! {
            result = async { tokio::try_join!(serve, campaign, record) } => result.map(drop),
            // Going on without a watch would mean answering from a cache that never changes.
            _ = tasks.join_next() => Err(Error::failed("a background task has ended")),
        }
    }

    fn issuer(&self) -> Issuer {
        if self.external_certificate {
            Issuer::External
        } else {
            Issuer::Overdraft { lifetime: self.certificate_lifetime.into() }
        }
    }
}

fn readiness(
    caught_up: Arc<AtomicBool>,
    identity: Arc<WebhookIdentity>,
) -> impl Fn() -> Result<(), &'static str> + Clone {
    move || match (caught_up.load(Ordering::Acquire), identity.is_ready()) {
        (false, _) => Err("the caches are not filled yet"),
        (_, false) => Err("the webhook has no trusted certificate yet"),
        _ => Ok(()),
    }
}

/// Waits until this replica knows enough to answer, and returns its own username and the
/// checkpoints' bookmarks.
async fn catch_up(cluster: &Cluster, cache: &Cache) -> (String, BTreeMap<String, Vec<Bookmark>>) {
    loop {
        match futures::try_join!(cluster.username(), capacity::recall(cluster, cache)) {
            Ok(known) => {
                cache.filled().await;
                return known;
            }
            Err(error) => tracing::warn!(error = describe(&error), "cannot reach the API server"),
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
