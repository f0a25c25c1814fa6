//! One connection: held, unread, until a pod accepts it, and then passed on byte for byte.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    io::copy_bidirectional_with_sizes,
    net::TcpStream,
    time::{Instant, timeout},
};

use super::{Waker, listeners::Listener};
use crate::runtime::serve::tune_for_relay;

/// Connections that wait for a pod. A further connection still wakes its workload, but is closed.
pub const MAX_HELD: usize = 1000;
/// Connections that wait for a pod, or are joined to one.
pub const MAX_CONNECTIONS: usize = 4000;
const BUFFER_BYTES: usize = 8 << 10;
/// A pod whose backlog is full drops the SYN, and the kernel would wait a second to repeat it.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_millis(25);
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A pod without a readiness probe is ready before it listens.
const RETRY_REFUSED: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Dropped {
    #[error("no workload is behind this port")]
    NoRoute,
    #[error("too many connections are held or open")]
    OverLimit,
    #[error("no pod accepted it within wakeTimeout")]
    TimedOut,
}

impl Waker {
    pub(super) async fn admit(self: Arc<Self>, client: TcpStream, port: u16) {
        if let Err(closed) = self.join(client, port).await {
            tracing::debug!(port, why = %closed, "closed a connection");
            self.count(closed.into());
        }
    }

    async fn join(self: &Arc<Self>, mut client: TcpStream, port: u16) -> Result<(), Dropped> {
        let listener = self.listeners.lock().get(port, Instant::now()).ok_or(Dropped::NoRoute)?;
        self.demand(&listener.uid);
        let _open = self.open.try_acquire().map_err(|_| Dropped::OverLimit)?;
        let mut pod = self.hold(&listener).await?;
        self.count("joined");
        let passed = async {
            tune_for_relay(&client)?;
            copy_bidirectional_with_sizes(&mut client, &mut pod, BUFFER_BYTES, BUFFER_BYTES).await
        };
        if let Err(error) = passed.await {
            tracing::debug!(port, %error, "a connection ended badly");
        }
        Ok(())
    }

    async fn hold(self: &Arc<Self>, listener: &Listener) -> Result<TcpStream, Dropped> {
        let _held = self.held.try_acquire().map_err(|_| Dropped::OverLimit)?;
        let patience = self.view.borrow().wake_timeout();
        let gauge = self.metrics.held.with_label_values::<&str>(&[]);
        gauge.inc();
        let pod = timeout(patience, self.reach(listener)).await;
        gauge.dec();
        pod.map_err(|_| Dropped::TimedOut)
    }

    async fn reach(self: &Arc<Self>, listener: &Listener) -> TcpStream {
        // One handshake at a time. Were all that are held let go at once, they would overflow a
        // small listen backlog, and the pod would reset those that it had half accepted.
        let _turn = listener.turn.lock().await;
        let (mut changes, mut patience) = (self.view.subscribe(), FIRST_CONNECT_TIMEOUT);
        loop {
            let backend = changes.borrow_and_update().backend(&listener.route);
            // Again, because the connection may have come before the news of the sleep.
            self.demand(&listener.uid);
            let Some(backend) = backend else {
                // The sender is `self`'s, so it cannot have gone.
                let _ = changes.changed().await;
                continue;
            };
            match connect(backend, patience).await {
                Ok(pod) => return pod,
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    patience = CONNECT_TIMEOUT.min(patience * 2);
                }
                Err(_) => tokio::time::sleep(RETRY_REFUSED).await,
            }
        }
    }

    fn count(&self, result: &str) {
        self.metrics.connections.with_label_values(&[result]).inc();
    }
}

pub(super) async fn connect(pod: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let stream = timeout(patience, TcpStream::connect(pod)).await??;
    stream.set_nodelay(true)?;
    tune_for_relay(&stream)?;
    Ok(stream)
}
