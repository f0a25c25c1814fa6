//! The webhook's identity: its certificate, and the path that only the API server knows.
//!
//! A replica serves a new certificate only once the webhook's configuration has trusted it for a
//! moment, and the leader drops the old CA only well after that. So the Secret can be replaced at
//! any time, by Overdraft, cert-manager or a person, with no moment in which TLS fails.

mod issue;
mod keeper;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use k8s_openapi::api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Secret};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{sync::watch::Sender, task::JoinSet, time::Instant};

pub use keeper::Issuer;

use crate::{
    api::names,
    cluster::{
        Cluster,
        watch::{Change, Scope, watch},
    },
    runtime,
};

/// Time for every API server to learn of a new `caBundle`.
const TRUST_SPREADS_WITHIN: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct WebhookIdentity {
    observed: Sender<Observed>,
    serving: ArcSwapOption<CertifiedKey>,
    path: ArcSwapOption<String>,
}

#[derive(Clone, Debug, Default)]
struct Observed {
    secret: Option<Secret>,
    secret_listed: bool,
    /// The one named after the operator. Its UID is in the path of every webhook.
    configuration: Option<MutatingWebhookConfiguration>,
    for_workloads: Option<MutatingWebhookConfiguration>,
    handover: Option<MutatingWebhookConfiguration>,
    /// Since when the configuration has trusted the Secret's CA, and sent requests to our path.
    trusted_since: Option<Instant>,
}

impl WebhookIdentity {
    pub fn start(cluster: &Cluster, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let identity = Arc::new(Self::default());
        let scope =
            Scope::of::<Secret>().within(&cluster.namespace).named(names::CERTIFICATE_SECRET);
        let this = identity.clone();
        tasks.spawn(watch(cluster.watcher.clone(), scope, move |change| {
            this.observe(|observed| {
                let old_ca = observed.ca();
                observed.secret_listed |= matches!(change, Change::Listed(_));
                apply(&mut observed.secret, change);
                if observed.ca() != old_ca {
                    observed.trusted_since = None;
                }
            });
        }));
        let mut follow = |name, slot: fn(&mut Observed) -> &mut Option<_>| {
            let scope = Scope::of::<MutatingWebhookConfiguration>().named(name);
            let this = identity.clone();
            tasks.spawn(watch(cluster.watcher.clone(), scope, move |change| {
                this.observe(|observed| apply(slot(observed), change));
            }));
        };
        follow(names::OPERATOR, |observed| &mut observed.configuration);
        follow(names::WORKLOAD_WEBHOOKS, |observed| &mut observed.for_workloads);
        follow(names::HANDOVER_WEBHOOKS, |observed| &mut observed.handover);
        tasks.spawn(identity.clone().follow());
        identity
    }

    pub fn is_ready(&self) -> bool {
        self.serving.load().is_some()
    }

    /// Any pod can reach the webhook's port. The path holds the UID of the webhook's configuration,
    /// which tenants cannot read, so they can neither ask about other Capacities nor forge refusals.
    pub fn is_our_path(&self, path: &str) -> bool {
        self.path.load().as_ref().is_some_and(|ours| **ours == path)
    }

    fn observe(&self, update: impl FnOnce(&mut Observed)) {
        self.observed.send_modify(|observed| {
            update(observed);
            if let Some(path) = observed.path() {
                self.path.store(Some(Arc::new(path)));
            }
            let since = observed.trusted_since.unwrap_or_else(Instant::now);
            observed.trusted_since = observed.is_trusted().then_some(since);
        });
    }

    async fn follow(self: Arc<Self>) {
        let mut changes = self.observed.subscribe();
        while changes.changed().await.is_ok() {
            let observed = changes.borrow_and_update().clone();
            let Some(since) = observed.trusted_since else { continue };
            let Some(key) = observed.key() else {
                tracing::warn!(
                    "the Secret {} holds no usable certificate",
                    names::CERTIFICATE_SECRET
                );
                continue;
            };
            match self.serving.load_full() {
                Some(serving) if serving.cert == key.cert => continue,
                Some(_) => tokio::time::sleep_until(since + TRUST_SPREADS_WITHIN).await,
                None => {}
            }
            self.serving.store(Some(Arc::new(key)));
            tracing::info!("serving a new certificate");
        }
    }
}

impl ResolvesServerCert for WebhookIdentity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.serving.load_full()
    }
}

/// For a watch of one named object.
fn apply<T: kube::Resource>(slot: &mut Option<T>, change: Change<T>) {
    match change {
        Change::Put { object, .. } => *slot = Some(object),
        Change::Remove { .. } => *slot = None,
        Change::Listed(listed) => drop(slot.take_if(|_| listed.is_empty())),
    }
}

impl Observed {
    fn file(&self, name: &str) -> Option<&[u8]> {
        let file = self.secret.as_ref()?.data.as_ref()?.get(name)?;
        Some(file.0.as_slice()).filter(|bytes| !bytes.is_empty())
    }

    fn ca(&self) -> Option<String> {
        let pem = self.file("ca.crt").or(self.file("tls.crt"))?;
        Some(format!("{}\n", String::from_utf8_lossy(pem).trim()))
    }

    fn key(&self) -> Option<CertifiedKey> {
        let chain = CertificateDer::pem_slice_iter(self.file("tls.crt")?).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(self.file("tls.key")?).ok()?;
        CertifiedKey::from_der(chain.ok()?, key, &runtime::tls_provider()).ok()
    }

    fn path(&self) -> Option<String> {
        Some(format!("/admit/{}", self.configuration.as_ref()?.metadata.uid.as_ref()?))
    }

    /// The leader points the other configuration first, so this speaks for both. Asking about both
    /// would keep a new replica from getting ready under a leader of 0.3.0, which knows only one.
    fn is_trusted(&self) -> bool {
        let (Some(configuration), Some(ca), Some(path)) =
            (&self.configuration, self.ca(), self.path())
        else {
            return false;
        };
        let pointed = keeper::pointed_at(configuration, &ca, &path, true);
        pointed.webhooks == configuration.webhooks
    }
}
