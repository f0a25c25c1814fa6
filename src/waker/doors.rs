//! The ports that a waker listens on, which follow the routes in the policy's status.

use std::{
    net::{Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Waker;
use crate::{
    api::dehydration::Route,
    runtime::{Causes, serve},
};

/// How long a route still works after it has left the status: kube-proxy hears later.
const LINGER: Duration = Duration::from_secs(30);

/// Where one port leads.
#[derive(Clone)]
pub(super) struct Door {
    pub uid: String,
    pub route: Route,
    closes: Option<Instant>,
    pub turn: Arc<tokio::sync::Mutex<()>>,
}

impl Waker {
    /// Listens on the port of each route until `stop`, then gives open connections `drain` to end.
    pub async fn serve(self: &Arc<Self>, stop: &CancellationToken, drain: Duration) {
        let (mut changes, mut listeners) = (self.view.subscribe(), JoinSet::new());
        loop {
            for (port, door) in self.update_doors() {
                match serve::bind(SocketAddr::from((Ipv6Addr::UNSPECIFIED, port))).await {
                    Ok(listener) => {
                        self.doors.lock().insert(port, door);
                        let (waker, stop) = (self.clone(), stop.clone());
                        listeners.spawn(async move {
                            let admit = |stream, _| waker.clone().admit(stream, port);
                            serve::accept(listener, &stop, drain, admit).await;
                        });
                    }
                    Err(error) => tracing::warn!(error = %Causes(&error), "cannot open a route"),
                }
            }
            if stop.run_until_cancelled(timeout(LINGER, changes.changed())).await.is_none() {
                listeners.join_all().await;
                return;
            }
        }
    }

    /// Returns those that nothing listens for yet. A port, once open, stays so for its next route.
    fn update_doors(&self) -> Vec<(u16, Door)> {
        let (view, mut doors) = (self.view.borrow(), self.doors.lock());
        for door in doors.values_mut() {
            door.closes.get_or_insert(Instant::now() + LINGER);
        }
        let mut new = Vec::new();
        for (workload, route) in view.routes() {
            let door = Door {
                uid: workload.uid.clone(),
                route: route.clone(),
                closes: None,
                turn: Arc::default(),
            };
            match doors.get_mut(&route.waker_port) {
                Some(open) if (&open.uid, &open.route) == (&door.uid, route) => open.closes = None,
                Some(open) => *open = door,
                None => new.push((route.waker_port, door)),
            }
        }
        self.demands.lock().retain(|uid, demand| {
            let sleep = view.workload(uid).and_then(|workload| workload.sleep());
            sleep.is_some_and(|sleep| sleep.generation == demand.generation)
        });
        new
    }

    pub(super) fn door(&self, port: u16) -> Option<Door> {
        let door = self.doors.lock().get(&port).cloned();
        door.filter(|door| door.closes.is_none_or(|time| Instant::now() < time))
    }
}
