//! A namespace, as its tenant may see it: from its own marks and Events, and nothing of the Capacity.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::{Api, ResourceExt, api::ListParams};
use serde::Serialize;

use super::future;
use crate::{
    admission::refusals::Outcome,
    api::names,
    cli::Error,
    cluster::{Cluster, has_code},
    engine::{Class, Reason, Stage, Throttle, Verdict},
    report::{Table, figures::instant, printable},
    simulate::is_namespace,
};

const LISTED_REFUSALS: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceView {
    namespace: String,
    capacity: Option<String>,
    stage: Stage,
    reason: Option<String>,
    not_before: Option<Timestamp>,
    /// The throttle only warns.
    audit: bool,
    /// Oldest first.
    recent_refusals: Vec<Refusal>,
    #[serde(skip)]
    now: Timestamp,
}

#[derive(Serialize)]
struct Refusal {
    time: Timestamp,
    outcome: Outcome,
    kind: String,
    name: String,
    message: String,
}

impl WorkspaceView {
    pub async fn read(cluster: &Cluster, name: &str, now: Timestamp) -> Result<Self, Error> {
        let absent = || Error::input(format!("there is no namespace {name:?}"));
        if !is_namespace(name) {
            return Err(absent());
        }
        let namespace = cluster.all::<Namespace>().get_opt(name).await?;
        let namespace = namespace.ok_or_else(absent)?;
        let mark = |key| namespace.annotations().get(key).cloned();
        let stage =
            Stage::ALL.into_iter().find(|it| mark(names::STAGE).as_deref() == Some(it.name()));
        Ok(Self {
            namespace: name.to_owned(),
            capacity: mark(names::CAPACITY),
            stage: stage.unwrap_or_default(),
            reason: mark(names::REASON),
            not_before: mark(names::NOT_BEFORE).and_then(|time| time.parse().ok()),
            audit: mark(names::MODE).is_some(),
            recent_refusals: recent_refusals(cluster, name).await?,
            now,
        })
    }

    /// The engine's verdicts, on a throttle that holds what the marks say.
    fn classes(&self) -> Table {
        let since = |stage| (self.stage >= stage).then_some(Timestamp::MAX);
        let is_surge = self.reason.as_deref() == Some(Reason::SurgeProtection.name());
        let throttle = Throttle {
            expires_at: Timestamp::MAX,
            interactive_delay_until: since(Stage::InteractiveDelay),
            interactive_rejected_until: since(Stage::InteractiveRejected),
            all_rejected_until: since(Stage::AllRejected),
            surge_protection_until: is_surge.then_some(Timestamp::MAX),
            ..Throttle::default()
        };
        let rows = Class::ALL.map(|class| {
            let fate = match throttle.if_enforced(&self.namespace, class, self.now) {
                Verdict::Admit => "runs",
                Verdict::Delay(_) => "waits, then runs",
                Verdict::Slow(_) => "runs, slowed",
                Verdict::Refuse(_) => "is refused",
            };
            vec![class.to_string(), fate.to_owned()]
        });
        let columns = vec![("Class", false), ("New work", false)];
        Table { columns, rows: rows.into() }
    }

    fn refusals(&self) -> Table {
        let rows = self.recent_refusals.iter().map(|it| {
            vec![instant(it.time), it.outcome.name().into(), format!("{}/{}", it.kind, it.name)]
        });
        let columns = vec![("Time (UTC)", false), ("Outcome", false), ("Work", false)];
        Table { columns, rows: rows.collect() }
    }
}

/// None for someone who may not read the namespace's Events.
async fn recent_refusals(cluster: &Cluster, namespace: &str) -> Result<Vec<Refusal>, kube::Error> {
    let events: Api<Event> = Api::namespaced(cluster.client.clone(), namespace);
    let mut refusals = Vec::new();
    for outcome in [Outcome::Refused, Outcome::Held, Outcome::Audited] {
        let reason = format!("reason={}", outcome.event_reason());
        let found = match events.list(&ListParams::default().fields(&reason)).await {
            Err(error) if has_code(&error, 403) => break,
            listed => listed?,
        };
        refusals.extend(found.into_iter().map(|event| Refusal {
            time: event.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            outcome,
            kind: event.involved_object.kind.unwrap_or_default(),
            name: event.involved_object.name.unwrap_or_default(),
            message: event.message.unwrap_or_default(),
        }));
    }
    refusals.sort_by_key(|refusal| refusal.time);
    Ok(refusals.split_off(refusals.len().saturating_sub(LISTED_REFUSALS)))
}

impl fmt::Display for WorkspaceView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(capacity) = &self.capacity else {
            return writeln!(f, "{} is in no Capacity, and is never throttled.", self.namespace);
        };
        writeln!(f, "Namespace   {}", self.namespace)?;
        writeln!(f, "Capacity    {}", printable(capacity))?;
        writeln!(f, "Stage       {}", self.stage)?;
        if let Some(reason) = &self.reason {
            writeln!(f, "Reason      {}", printable(reason))?;
            if let Some(time) = self.not_before.filter(|time| self.now < *time) {
                writeln!(f, "Not before  {}", future(time, self.now))?;
            }
            if self.audit {
                writeln!(f, "\nAll work runs: the Capacity is in Audit mode, and only warns.")?;
            } else {
                writeln!(f, "\n{}\n\nWork in flight goes on.", self.classes())?;
            }
        }
        if self.recent_refusals.is_empty() { Ok(()) } else { writeln!(f, "\n{}", self.refusals()) }
    }
}
