//! The ports that a waker listens on, which follow the routes in the policy's status.

use std::{
    collections::BTreeMap,
    net::{Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Waker, view::View};
use crate::{
    api::dehydration::Route,
    runtime::{Causes, serve},
};

/// How long a route still works after it has left the status: kube-proxy hears later.
const LINGER: Duration = Duration::from_secs(30);

/// Where the connections to one port go.
#[derive(Clone)]
pub(super) struct Listener {
    /// The workload's.
    pub uid: String,
    pub route: Route,
    /// Set once the route has left the status.
    closes: Option<Instant>,
    /// Held while connecting to a pod.
    pub turn: Arc<tokio::sync::Mutex<()>>,
}

/// By port. A port stays open when its route has gone, for the next route that is given it.
#[derive(Default)]
pub(super) struct Listeners(pub BTreeMap<u16, Listener>);

impl Listeners {
    /// Follows the routes in `view`, and returns those whose port is not open yet.
    pub fn update(&mut self, view: &View, now: Instant) -> Vec<Listener> {
        for listener in self.0.values_mut() {
            listener.closes.get_or_insert(now + LINGER);
        }
        let mut unopened = Vec::new();
        for (workload, route) in view.routes() {
            let wanted = Listener {
                uid: workload.uid.clone(),
                route: route.clone(),
                closes: None,
                turn: Arc::default(),
            };
            match self.0.get_mut(&route.waker_port) {
                Some(open) if (&open.uid, &open.route) == (&wanted.uid, route) => {
                    open.closes = None
                }
                Some(open) => *open = wanted,
                None => unopened.push(wanted),
            }
        }
        unopened
    }

    pub fn get(&self, port: u16, now: Instant) -> Option<Listener> {
        self.0.get(&port).filter(|it| it.closes.is_none_or(|time| now < time)).cloned()
    }
}

impl Waker {
    /// Listens on the port of each route until `stop`, then gives open connections `drain` to end.
    pub async fn serve(self: &Arc<Self>, stop: &CancellationToken, drain: Duration) {
        let (mut changes, mut accepting) = (self.view.subscribe(), JoinSet::new());
        loop {
            let unopened = {
                let view = self.view.borrow();
                self.demands.lock().forget_ended(&view);
                self.listeners.lock().update(&view, Instant::now())
            };
            for listener in unopened {
                let port = listener.route.waker_port;
                match serve::bind(SocketAddr::from((Ipv6Addr::UNSPECIFIED, port))).await {
                    Ok(socket) => {
                        self.listeners.lock().0.insert(port, listener);
                        let (waker, stop) = (self.clone(), stop.clone());
                        accepting.spawn(async move {
                            let admit = |stream, _| waker.clone().admit(stream, port);
                            serve::accept(socket, &stop, drain, admit).await;
                        });
                    }
                    Err(error) => tracing::warn!(error = %Causes(&error), "cannot open a route"),
                }
            }
            if stop.run_until_cancelled(timeout(LINGER, changes.changed())).await.is_none() {
                accepting.join_all().await;
                return;
            }
        }
    }
}
