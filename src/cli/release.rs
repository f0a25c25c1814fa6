//! `overdraft release`: the sweep of restraints, with nothing wanted.

use std::{collections::HashMap, io::Write};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout_at},
};

use super::{Error, kube};
use crate::{
    api::Duration,
    capacity,
    cluster::{Cache, Cluster, kueue::Presence, lease, restraint::Sweep},
    connection_factory, dehydration,
    runtime::logging,
};

#[derive(clap::Args)]
pub struct Args {
    /// Give up after this long, and name what remains
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: Duration,
    /// Leave the gateways of ConnectionFactories as they are
    #[arg(long)]
    skip_gateways: bool,
    /// Only wake what sleeps, beside an operator that runs without dehydration
    #[arg(long)]
    only_sleep: bool,
    #[command(flatten)]
    logging: logging::Options,
}

impl Args {
    pub async fn run(self, kube: &kube::Options) -> Result<(), Error> {
        self.logging.install();
        let deadline = Instant::now() + self.timeout.into();
        let cluster = kube.connect().await?;
        let restraints = if self.only_sleep {
            vec![dehydration::restraint::of_sleep_alone()]
        } else {
            wait_for_operator(&cluster, deadline).await?;
            capacity::restraint::of_capacities()
                .into_iter()
                .chain([dehydration::restraint::of_sleep()])
                .collect()
        };

        let mut tasks = JoinSet::new();
        let cache = Cache::start(&cluster, &mut tasks);
        cache.follow_sleep(&cluster, &mut tasks);
        if !self.only_sleep {
            cache.follow_kueue(&cluster, &mut tasks);
        }
        let filled = timeout_at(deadline, cache.filled()).await;
        filled.map_err(|_| Error::failed("cannot list what there is to release"))?;

        let mut sweep = Sweep::new(cluster.client.clone(), cache.clone(), restraints);
        let (mut released, mut failures) = (0, HashMap::new());
        let release = sweep.release(|change, result| match result {
            Ok(()) => {
                released += 1;
                // The release goes on even if nobody reads about it.
                let _ =
                    writeln!(std::io::stdout(), "released {} of {}", change.concern, change.target);
            }
            Err(error) => drop(failures.insert(change.target.clone(), error)),
        });
        if let Ok(withheld) = timeout_at(deadline, release).await {
            if !self.skip_gateways && !self.only_sleep {
                let gateways = timeout_at(deadline, connection_factory::release(&cluster)).await;
                for gateway in
                    gateways.map_err(|_| Error::failed("the pacing of gateways may remain"))??
                {
                    released += 1;
                    let _ = writeln!(std::io::stdout(), "released pacing of {gateway}");
                }
            }
            // Not a failure, or a forged note could hold up an upgrade.
            for target in &withheld {
                let why =
                    "it has no policy, and new work is refused; scale it up once that is over";
                writeln!(std::io::stdout(), "left {target} asleep: {why}")?;
            }
            let rest = if withheld.is_empty() { "nothing" } else { "nothing else" };
            return Ok(writeln!(std::io::stdout(), "{released} changes undone; {rest} remains")?);
        }
        let remaining = sweep.remaining().into_iter().map(|change| {
            let why =
                failures.get(&change.target).map_or("it was not reached in time", String::as_str);
            format!("\n  {} of {}: {why}", change.concern, change.target)
        });
        let remaining = remaining.reduce(|all, next| all + &next).unwrap_or_else(|| {
            if cache.read().queues.kueue == Presence::Unlisted {
                "\n  any of Kueue's Workloads that are held: they cannot be listed".into()
            } else {
                "\n  the EndpointSlices of woken workloads that are not ready yet".into()
            }
        });
        Err(Error::failed(format!("these remain:{remaining}")))
    }
}

/// A leader would put everything back. One that was killed holds its lease for a little longer.
async fn wait_for_operator(cluster: &Cluster, deadline: Instant) -> Result<(), Error> {
    let mut last_leader = None;
    let stopped = async {
        while let Some(leader) = lease::leader(cluster, std::time::Duration::ZERO).await? {
            if last_leader.replace(leader).is_none() {
                eprintln!("waiting for the operator to stop");
            }
            sleep(std::time::Duration::from_millis(500)).await;
        }
        Ok(())
    };
    let deadline = deadline.min(Instant::now() + std::time::Duration::from_secs(45));
    let stopped = timeout_at(deadline, stopped).await;
    stopped.unwrap_or_else(|_| {
        Err(match last_leader {
            None => Error::failed("the API server did not answer in time"),
            Some(leader) => Error::failed(format!(
                "the operator is running ({leader}), and would put everything back. Stop it with \
             `kubectl -n {} scale deployment overdraft --replicas 0`, or use `overdraft lift`",
                cluster.namespace
            )),
        })
    })
}
