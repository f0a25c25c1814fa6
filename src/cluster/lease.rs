//! Picks the one replica that writes.
//!
//! A leader trusts its lease for less time than the others wait for it, each by its own clock, so
//! it has stopped before anyone else can start.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{Cluster, describe, has_code};
use crate::{api::names, runtime::clock};

/// How long this replica may still act as the leader.
#[derive(Clone, Default)]
pub struct Term(Arc<Mutex<Option<Instant>>>);

impl Term {
    /// Ask before each write: a process that was paused resumes wherever it was.
    pub fn is_current(&self) -> bool {
        self.0.lock().is_some_and(|end| Instant::now() < end)
    }

    async fn expired(&self) {
        while let Some(end) = self.end().filter(|_| self.is_current()) {
            sleep_until(end).await;
        }
    }

    fn end(&self) -> Option<Instant> {
        *self.0.lock()
    }
}

pub struct Election {
    api: Api<Lease>,
    duration: Duration,
    term: Term,
    candidate: Mutex<Candidate>,
}

/// Decides whether this replica may write itself into the lease.
struct Candidate {
    identity: String,
    /// The version of the lease that was last seen, and since when it has been seen.
    version: Option<String>,
    unchanged_since: Instant,
}

impl Election {
    pub fn new(cluster: &Cluster, identity: String, duration: Duration) -> Self {
        let candidate = Candidate { identity, version: None, unchanged_since: Instant::now() };
        Self { api: cluster.own(), duration, term: Term::default(), candidate: candidate.into() }
    }

    pub fn term(&self) -> Term {
        self.term.clone()
    }

    /// Runs `lead` whenever this replica holds the lease, and drops it when it no longer does.
    /// At `stop` it hands the lease over.
    pub async fn run<F: Future>(&self, stop: &CancellationToken, lead: impl Fn() -> F) {
        let campaign = async {
            loop {
                while !self.try_hold().await {
                    sleep((self.duration / 8).min(Duration::from_secs(1))).await;
                }
                tracing::info!("leading");
                tokio::select! {
                    biased;
                    () = self.term.expired() => tracing::warn!("no longer leading: the lease was not renewed"),
                    () = self.renew() => {}
                    _ = lead() => {}
                }
            }
        };
        stop.run_until_cancelled(campaign).await;
        if self.term.0.lock().take().is_some() {
            let released = timeout(Duration::from_secs(2), self.release()).await;
            if let Ok(Err(error)) = released {
                tracing::warn!(error = describe(&error), "cannot hand the lease over");
            }
        }
    }

    async fn renew(&self) {
        let mut renewed = true;
        loop {
            sleep(self.duration / if renewed { 4 } else { 16 }).await;
            renewed = self.try_hold().await;
        }
    }

    async fn try_hold(&self) -> bool {
        let started = Instant::now();
        let trusted_for = self.duration * 3 / 4;
        match timeout(trusted_for / 2, self.claim()).await {
            Ok(Ok(is_held)) => {
                *self.term.0.lock() = is_held.then_some(started + trusted_for);
                return is_held;
            }
            Ok(Err(error)) if has_code(&error, 409) => {}
            Ok(Err(error)) => tracing::warn!(error = describe(&error), "cannot reach the lease"),
            Err(_) => tracing::warn!("cannot reach the lease: the API server is slow"),
        }
        false
    }

    async fn claim(&self) -> Result<bool, kube::Error> {
        let lease = self.api.get_opt(names::OPERATOR).await?.unwrap_or_default();
        let claim = self.candidate.lock().claim(lease, self.duration, Instant::now(), clock::now());
        let Some(lease) = claim else { return Ok(false) };
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(names::OPERATOR, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }

    async fn release(&self) -> Result<(), kube::Error> {
        let mut lease = self.api.get(names::OPERATOR).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec
            .holder_identity
            .take_if(|holder| *holder == self.candidate.lock().identity)
            .is_some()
        {
            self.api.replace(names::OPERATOR, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

impl Candidate {
    /// The lease to write, or `None` while another replica holds it. `now` is only for people to read.
    fn claim(
        &mut self,
        lease: Lease,
        duration: Duration,
        clock: Instant,
        now: Timestamp,
    ) -> Option<Lease> {
        if self.version != lease.metadata.resource_version {
            (self.version, self.unchanged_since) = (lease.metadata.resource_version.clone(), clock);
        }
        let old = lease.spec.unwrap_or_default();
        let is_ours = old.holder_identity.as_ref() == Some(&self.identity);
        if !is_ours && holder(&old, clock - self.unchanged_since).is_some() {
            return None;
        }
        let now = Some(MicroTime(now));
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(duration.as_secs_f64().ceil() as i32),
            acquire_time: if is_ours { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(old.lease_transitions.unwrap_or(0) + i32::from(!is_ours)),
            ..LeaseSpec::default()
        };
        let metadata = ObjectMeta { name: Some(names::OPERATOR.into()), ..lease.metadata };
        Some(Lease { metadata, spec: Some(spec) })
    }
}

/// Who holds a lease that was last renewed `age` ago. Nobody does once it is as old as its duration.
fn holder(spec: &LeaseSpec, age: Duration) -> Option<&String> {
    let is_fresh = age.as_secs() < spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into();
    spec.holder_identity.as_ref().filter(|holder| is_fresh && !holder.is_empty())
}

/// The replica that leads now, if any. This machine's clock may be up to `skew` ahead of the leader's.
pub async fn leader(cluster: &Cluster, skew: Duration) -> Result<Option<String>, kube::Error> {
    let lease = cluster.own::<Lease>().get_opt(names::OPERATOR).await?;
    Ok(lease.and_then(|lease| holder_at(&lease.spec?, clock::now() - skew).cloned()))
}

fn holder_at(spec: &LeaseSpec, now: Timestamp) -> Option<&String> {
    let age = now.duration_since(spec.renew_time.as_ref()?.0);
    holder(spec, age.try_into().unwrap_or(Duration::ZERO))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::fixtures::{at, parse};

    fn held_by(holder: &str, version: &str) -> Lease {
        let time = MicroTime(at(0));
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "acquireTime": time, "renewTime": time});
        parse(json!({"metadata": {"resourceVersion": version}, "spec": spec}))
    }

    /// What the replica `a` would write on seeing a lease at some second. Its wall clock is an hour ahead.
    fn candidate() -> impl FnMut(Lease, u64) -> Option<Lease> {
        let start = Instant::now();
        let mut candidate =
            Candidate { identity: "a".into(), version: None, unchanged_since: start };
        move |lease, second| {
            let clock = start + Duration::from_secs(second);
            candidate.claim(lease, Duration::from_millis(1500), clock, at(3600))
        }
    }

    #[test]
    fn a_lease_that_is_absent_or_handed_over_is_taken_at_once() {
        for lease in [Lease::default(), held_by("", "1")] {
            let spec = candidate()(lease, 0).unwrap().spec.unwrap();
            assert_eq!(
                (spec.holder_identity, spec.lease_duration_seconds),
                (Some("a".into()), Some(2))
            );
        }
    }

    #[test]
    fn another_replicas_lease_is_taken_once_it_was_seen_unchanged_for_its_duration() {
        let mut claim = candidate();
        assert_eq!(claim(held_by("b", "1"), 100), None);
        assert_eq!(claim(held_by("b", "2"), 110), None);
        assert_eq!(claim(held_by("b", "2"), 124), None);
        let taken = claim(held_by("b", "2"), 125).unwrap();
        assert_eq!(taken.metadata.resource_version.as_deref(), Some("2"));
        assert_eq!(taken.spec.unwrap().lease_transitions, Some(1));
    }

    #[test]
    fn a_renewal_is_no_transition() {
        let spec = candidate()(held_by("a", "1"), 0).unwrap().spec.unwrap();
        assert_eq!((spec.acquire_time.unwrap().0, spec.renew_time.unwrap().0), (at(0), at(3600)));
        assert_eq!(spec.lease_transitions, Some(0));
    }

    #[test]
    fn an_onlooker_goes_by_the_time_of_the_last_renewal() {
        let spec = held_by("b", "1").spec.unwrap();
        assert_eq!(
            [-60, 14, 15].map(|second| holder_at(&spec, at(second)).is_some()),
            [true, true, false]
        );
    }
}
