//! A trial connection, which shows whether TLS to the destination works and whether it has HTTP/2.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{
    fault::Fault,
    socket::Stream,
    tls::{HTTP1, HTTP2, HandshakeError},
    transport::Transport,
};
use crate::api::connection_factory::{ConnectionFactorySpec, Protocol};

/// Between two checks, however many connections fail.
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// In TLS 1.3, a server refuses a client's certificate after the client's handshake has ended.
const WAIT_FOR_REFUSAL: Duration = Duration::from_millis(500);
const WAIT_FOR_SETTINGS: Duration = Duration::from_secs(5);
/// What an HTTP/2 client begins with: the preface, and an empty SETTINGS frame.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const SETTINGS: u8 = 4;

/// Says whether the destination speaks HTTP/2. Without any TLS, nothing needs to be known.
pub async fn run(transport: &Transport, spec: &ConnectionFactorySpec) -> Result<bool, Fault> {
    let is_http = spec.protocol == Protocol::Http;
    if spec.destination.tls.is_some() {
        let protocols: &[&[u8]] = if is_http { &[HTTP2, HTTP1] } else { &[] };
        let mut stream = transport.connect_offering(protocols).await?;
        if let Ok(Err(error)) = timeout(WAIT_FOR_REFUSAL, stream.read_u8()).await
            && let refusal @ HandshakeError::Refused(_) = error.into()
        {
            return Err(Fault::DestinationTls(refusal));
        }
        let _ = stream.shutdown().await;
        Ok(stream.protocol() == Some(HTTP2))
    } else if is_http && spec.tls.is_some() {
        let asking = answers_preface(transport.connect().await?);
        Ok(timeout(WAIT_FOR_SETTINGS, asking).await.unwrap_or(false))
    } else {
        Ok(false)
    }
}

pub fn pause_after(checked: &Result<bool, Fault>) -> Duration {
    Duration::from_secs(if checked.is_ok() { 30 } else { 2 })
}

async fn answers_preface(mut stream: Stream) -> bool {
    let mut length_and_type = [0; 4];
    stream.write_all(PREFACE).await.is_ok()
        && stream.read_exact(&mut length_and_type).await.is_ok()
        && length_and_type[3] == SETTINGS
}
