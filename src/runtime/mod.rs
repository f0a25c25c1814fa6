//! What every long-running part needs: logs, metrics, health checks, serving and shutdown.

pub mod clock;
pub mod health;
pub mod logging;
pub mod metrics;
pub mod serve;
pub mod shutdown;

use std::{error::Error, fmt, sync::Arc};

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "kube uses ring, and one provider is enough")]
pub fn tls_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For the libraries that look for a default.
pub fn install_tls_provider() {
    // It fails only if a provider is installed already, which is as good.
    let _ = Arc::unwrap_or_clone(tls_provider()).install_default();
}

/// Shows an error with each of its causes, which is where libraries put the useful part.
pub struct Causes<'a>(pub &'a dyn Error);

impl fmt::Display for Causes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = self.0.to_string();
        for cause in std::iter::successors(self.0.source(), |cause| (*cause).source()) {
            let cause = cause.to_string();
            if !shown.contains(&cause) {
                shown.extend([": ", &cause]);
            }
        }
        f.write_str(&shown)
    }
}
