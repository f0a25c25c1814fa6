//! Keeps one ConnectionFactory's objects and status right.

use std::{sync::Arc, time::Duration};

use kube::{Resource, ResourceExt};
use tokio::{
    sync::watch::{Receiver, channel},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Controller,
    backlog::Backlog,
    history::History,
    instructions,
    metrics::ConditionSeries,
    objects::{Objects, refresh_pods},
    replicas::Replicas,
    report, size,
};
use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{GatewayConfig, Size},
    },
    cluster::{
        describe,
        driver::{self, Next, Round},
        owned::{self, Owned, Rollout},
        status,
    },
    engine::Millis,
    runtime::clock,
};

/// How often Prometheus and the gateway's pods are asked.
const POLL: Duration = Duration::from_secs(5);
/// How often the caches are looked at. A round in which nothing has changed sends no request.
const ROUND: Millis = 1000;

type Latest = Receiver<Arc<ConnectionFactory>>;

pub struct Reconciler {
    controller: Arc<Controller>,
    owned: Arc<Owned>,
    image: String,
    told: Option<GatewayConfig>,
    /// Ahead of the status, which may not have been written or read back yet.
    size: Option<Size>,
    backlog: Receiver<Backlog>,
    replicas: Receiver<Replicas>,
    history: History,
    series: ConditionSeries,
    _readers: [AbortOnDropHandle<()>; 2],
}

impl Reconciler {
    /// Prometheus and the pods are asked on the side, so that a slow answer delays no renewal.
    pub fn new(
        controller: Arc<Controller>,
        owned: Arc<Owned>,
        image: String,
        latest: Latest,
    ) -> Self {
        let (backlog, measuring) = read_backlog(controller.clone(), latest.clone());
        let (replicas, asking) = ask_replicas(controller.clone(), latest.clone());
        Self {
            series: controller.metrics.conditions_of(&latest.borrow()),
            controller,
            owned,
            image,
            told: None,
            size: None,
            backlog,
            replicas,
            history: History::default(),
            _readers: [measuring, asking],
        }
    }

    fn instructions(&self, factory: &ConnectionFactory, backlog: &Backlog) -> GatewayConfig {
        let (state, namespace) =
            (self.controller.context.cache.read(), factory.namespace().unwrap_or_default());
        let capacity = state
            .capacity_of(&namespace)
            .map(|it| it.name_any())
            .zip(state.throttle_of(&namespace));
        instructions::next(
            factory,
            backlog.armed_by.is_some(),
            capacity,
            self.told.as_ref(),
            clock::now(),
        )
    }

    /// The Service comes first: if its name is taken, the rest would serve nobody.
    async fn ensure(&self, objects: &Objects<'_>, size: &Size) -> Result<Rollout, owned::Error> {
        let client = &self.controller.context.cluster.client;
        objects.ensure_service().await?;
        if objects.ensure_config().await?
            && let Err(error) = refresh_pods(client, objects.config).await
        {
            tracing::warn!(
                error = describe(&error),
                "the gateway's pods will hear of a change late"
            );
        }
        objects.ensure_deployment(size).await
    }
}

impl driver::Reconciler for Reconciler {
    type Resource = ConnectionFactory;

    async fn reconcile(&mut self, factory: &ConnectionFactory) -> Round<Self> {
        if self.told.is_none() {
            // So that a new leader's first status does not forget what Prometheus and the pods say.
            let _ = tokio::join!(timeout(POLL, self.backlog.changed()), self.replicas.changed());
        }
        let backlog = self.backlog.borrow_and_update().clone();
        let replicas = self.replicas.borrow_and_update().clone();
        let config = self.instructions(factory, &backlog);
        let objects = Objects { owned: &self.owned, factory, config: &config, image: &self.image };
        let admitted = size::admit(
            factory,
            self.size.take().unwrap_or_else(|| size::recorded(factory)),
            |size| objects.deployment(size),
            &self.controller.context.cache.read(),
        );
        let rollout = self.ensure(&objects, &admitted.size).await;
        if let Err(error) = &rollout {
            self.controller.metrics.count_error(error.reason());
            tracing::warn!(%error, "cannot make the gateway's objects");
        }
        let now = clock::now().as_millisecond();
        let seen = self.history.observe(&factory.spec.thresholds, &backlog, &replicas, now);
        let status = report::status(factory, &seen, &config, &admitted, &rollout);
        self.series.show(&status.conditions);
        (self.told, self.size) = (Some(config), Some(admitted.size));
        let next = if rollout.is_ok() { Next::At(now + ROUND) } else { Next::Retry };
        Round { status: Some(status), next }
    }

    async fn has_news(&mut self) {
        // The senders are in `_readers`, so they cannot have gone.
        tokio::select! {
            _ = self.backlog.changed() => {}
            _ = self.replicas.changed() => {}
        }
    }

    fn published(&mut self, old: &ConnectionFactory, new: &ConnectionFactory) {
        status::announce(
            &self.controller.context.events,
            &new.object_ref(&()),
            old.conditions(),
            new.conditions(),
            &report::announced(old, new),
        );
    }
}

fn read_backlog(
    controller: Arc<Controller>,
    mut latest: Latest,
) -> (Receiver<Backlog>, AbortOnDropHandle<()>) {
    let mut armed_by = report::armed_by(&latest.borrow());
    let (sender, receiver) = channel(Backlog { armed_by, ..Backlog::default() });
    let reading = driver::spawn(async move {
        loop {
            let factory = latest.borrow_and_update().clone();
            let shared = &controller.options.shared_metrics_namespaces;
            let backlog =
                Backlog::read(&controller.context.prometheus, shared, &factory, armed_by).await;
            armed_by = backlog.armed_by;
            sender.send_replace(backlog);
            let edited = latest.wait_for(|new| new.spec.thresholds != factory.spec.thresholds);
            drop(timeout(POLL, edited).await);
        }
    });
    (receiver, reading)
}

fn ask_replicas(
    controller: Arc<Controller>,
    latest: Latest,
) -> (Receiver<Replicas>, AbortOnDropHandle<()>) {
    let (sender, receiver) = channel(Replicas::default());
    let asking = driver::spawn(async move {
        loop {
            let (factory, cache) = (latest.borrow().clone(), &controller.context.cache);
            sender.send_replace(Replicas::ask(&controller.http, cache, &factory).await);
            sleep(POLL).await;
        }
    });
    (receiver, asking)
}
