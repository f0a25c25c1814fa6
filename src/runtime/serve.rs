//! Accepting connections, serving HTTP on them, and draining them at the end.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::AsFd,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{StatusCode, body::Incoming, header::CONTENT_TYPE, http::HeaderValue};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub type Request = hyper::Request<Incoming>;
pub type Response = hyper::Response<Full<Bytes>>;

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}")]
pub struct BindError {
    address: SocketAddr,
    source: io::Error,
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener, BindError> {
    // `[::]` takes both families, but does not exist where the kernel has no IPv6.
    let ipv4 = (address.ip() == Ipv6Addr::UNSPECIFIED)
        .then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let candidates: Vec<SocketAddr> = [address].into_iter().chain(ipv4).collect();
    TcpListener::bind(&candidates[..]).await.map_err(|source| BindError { address, source })
}

/// Bounds the kernel's buffers, and ends an idle connection within a minute of its peer vanishing.
/// Connections inherit this from their listener.
pub fn tune_for_relay(socket: &impl AsFd) -> io::Result<()> {
    let socket = SockRef::from(socket);
    // A sender is pushed back early. Otherwise each connection may come to hold megabytes, which
    // count as the pod's memory.
    socket.set_recv_buffer_size(64 << 10)?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(16 << 10)?;
    let keepalive = TcpKeepalive::new()
        .with_time(Duration::from_secs(30))
        .with_interval(Duration::from_secs(10))
        .with_retries(3);
    socket.set_tcp_keepalive(&keepalive)
}

/// Each takes two sockets, and some container runtimes allow only 1024 unless asked for more.
pub fn allow_connections(count: usize) -> io::Result<()> {
    rlimit::increase_nofile_limit((count as u64).saturating_mul(4)).map(drop)
}

/// Runs `handle` on each connection until `stop`, then gives those that are open `drain` to end.
pub async fn accept<F>(
    listener: TcpListener,
    stop: &CancellationToken,
    drain: Duration,
    mut handle: impl FnMut(TcpStream, SocketAddr) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted.and_then(|(stream, peer)| stream.set_nodelay(true).map(|()| (stream, peer)))
        {
            Ok((stream, peer)) => drop(connections.spawn(handle(stream, peer))),
            Err(error) => {
                // Most likely out of file descriptors, which trying again at once would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if tokio::time::timeout(drain, connections.wait()).await.is_err() {
        tracing::warn!(open = connections.len(), "closing connections that did not drain");
    }
}

/// Answers HTTP/1.1 or HTTP/2 on one connection. After `stop`, it finishes the requests in hand.
pub async fn http<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    stop: CancellationToken,
    answer: impl Fn(Request) -> F,
) where
    F: Future<Output = Response> + Send + 'static,
{
    let service = hyper::service::service_fn(|request| {
        let response = answer(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Longer than the 90 s that Go clients keep an idle connection, so that they close it first.
    builder.http1().timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(120));
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let result = match stop.run_until_cancelled(connection.as_mut()).await {
        Some(result) => result,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = result {
        tracing::debug!(%error, "a connection ended badly");
    }
}

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    respond(status, "text/plain; charset=utf-8", body)
}
