//! WebSockets and other upgrades, which pass unpaced once both sides have agreed.

use hyper::{
    StatusCode,
    body::Incoming,
    header::UPGRADE,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;
use tokio_util::sync::CancellationToken;

use super::Request;
use crate::gateway::Gateway;

/// Java's client offers h2c on every first request. If that were accepted, the requests that follow
/// would pass unseen, so the offer is withdrawn and the connection stays HTTP/1.1.
pub fn asked_for(request: &mut Request) -> Option<OnUpgrade> {
    if request.headers().get(UPGRADE)?.as_bytes().eq_ignore_ascii_case(b"h2c") {
        request.headers_mut().remove(UPGRADE);
        request.headers_mut().remove("http2-settings");
        return None;
    }
    Some(upgrade::on(request))
}

pub fn join(
    gateway: &Gateway,
    client: OnUpgrade,
    response: &mut hyper::Response<Incoming>,
    ending: CancellationToken,
) {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return;
    }
    let destination = upgrade::on(response);
    let tunnel = async {
        if let Ok((client, destination)) = tokio::try_join!(client, destination) {
            let _ = tokio::io::copy_bidirectional(
                &mut TokioIo::new(client),
                &mut TokioIo::new(destination),
            )
            .await;
        }
    };
    gateway.background.spawn(ending.run_until_cancelled_owned(tunnel));
}
