//! Keeps one ConnectionFactory's objects and status right.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{sleep, timeout},
};

use super::{
    Controller,
    backlog::Backlog,
    instructions,
    objects::{Objects, refresh_pods},
    report, size,
};
use crate::{
    api::{
        ConnectionFactory,
        connection_factory::{ConnectionFactoryStatus, GatewayConfig, Size},
    },
    cluster::{
        describe, has_code,
        owned::{self, Owned, Rollout},
        status,
    },
};

/// How often Prometheus is asked, and a failed write is tried again.
const POLL: Duration = Duration::from_secs(5);
/// How often the caches are looked at. A round in which nothing has changed sends no request.
const ROUND: Duration = Duration::from_secs(1);

type Latest = Receiver<Arc<ConnectionFactory>>;

pub struct Reconciler {
    controller: Arc<Controller>,
    owned: Arc<Owned>,
    image: String,
    told: Option<GatewayConfig>,
    /// Ahead of the status, which may not have been written or read back yet.
    size: Option<Size>,
}

impl Reconciler {
    pub fn new(controller: Arc<Controller>, owned: Arc<Owned>, image: String) -> Self {
        Self { controller, owned, image, told: None, size: None }
    }

    /// Prometheus is read on the side, so that a slow answer delays no renewal.
    pub async fn run(mut self, mut latest: Latest) {
        let (controller, measured) = (self.controller.clone(), Sender::new(None));
        let measuring = measure(&controller, latest.clone(), &measured);
        let reconciling = async {
            let mut backlog = measured.subscribe();
            // So that a new resource's first status already says what Prometheus has.
            let _ = timeout(POLL, backlog.changed()).await;
            loop {
                let factory = latest.borrow_and_update().clone();
                let unmeasured =
                    || Backlog { armed_by: report::armed_by(&factory), ..Backlog::default() };
                let measured = backlog.borrow_and_update().clone().unwrap_or_else(unmeasured);
                let went_well = !controller.context.term.is_current()
                    || self.reconcile(&factory, &measured).await;
                tokio::select! {
                    () = sleep(if went_well { ROUND } else { POLL }) => {}
                    Ok(()) = latest.changed(), if went_well => {}
                    Ok(()) = backlog.changed(), if went_well => {}
                }
            }
        };
        tokio::join!(measuring, reconciling);
    }

    async fn reconcile(&mut self, factory: &ConnectionFactory, backlog: &Backlog) -> bool {
        let config = self.instructions(factory, backlog);
        let objects = Objects { owned: &self.owned, factory, config: &config, image: &self.image };
        let admitted = size::admit(
            factory,
            self.size.take().unwrap_or_else(|| size::recorded(factory)),
            |size| objects.deployment(size),
            &self.controller.context.cache.read(),
        );
        let rollout = self.ensure(&objects, &admitted.size).await;
        if let Err(error) = &rollout {
            self.controller.errors.with_label_values(&[error.reason()]).inc();
            tracing::warn!(%error, "cannot make the gateway's objects");
        }
        let status = report::status(factory, backlog, &config, &admitted, &rollout);
        (self.told, self.size) = (Some(config), Some(admitted.size));
        let written = self.write_status(factory, &status).await;
        if let Err(error) = &written {
            tracing::warn!(error = describe(error), "cannot write the status");
        }
        rollout.is_ok() && written.is_ok()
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
            Timestamp::now(),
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

    async fn write_status(
        &self,
        factory: &ConnectionFactory,
        new: &ConnectionFactoryStatus,
    ) -> Result<(), kube::Error> {
        let (context, old) = (&self.controller.context, factory.status.clone().unwrap_or_default());
        if old == *new {
            return Ok(());
        }
        let api = Api::namespaced(
            context.cluster.client.clone(),
            &factory.namespace().unwrap_or_default(),
        );
        match status::write(&api, factory, new).await {
            // The watch is about to bring the newer version.
            Err(error) if has_code(&error, 409) => return Ok(()),
            written => written?,
        };
        status::announce(
            &context.events,
            &factory.object_ref(&()),
            &old.conditions,
            &new.conditions,
            report::announced(factory, new),
        );
        Ok(())
    }
}

async fn measure(controller: &Controller, mut latest: Latest, measured: &Sender<Option<Backlog>>) {
    let mut armed_by = report::armed_by(&latest.borrow());
    loop {
        let factory = latest.borrow_and_update().clone();
        let shared = &controller.options.shared_metrics_namespaces;
        let backlog =
            Backlog::read(&controller.context.prometheus, shared, &factory, armed_by).await;
        armed_by = backlog.armed_by;
        measured.send_replace(Some(backlog));
        let edited = latest.wait_for(|new| new.spec.thresholds != factory.spec.thresholds);
        drop(timeout(POLL, edited).await);
    }
}
