//! WebSockets and other upgrades, which pass unpaced once both sides have agreed.

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

pub struct Tunnel {
    pub client: OnUpgrade,
    pub destination: OnUpgrade,
}

impl Tunnel {
    pub async fn run(self) {
        if let Ok((client, destination)) = tokio::try_join!(self.client, self.destination) {
            let (mut client, mut destination) = (TokioIo::new(client), TokioIo::new(destination));
            let _ = tokio::io::copy_bidirectional(&mut client, &mut destination).await;
        }
    }
}
