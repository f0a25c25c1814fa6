//! The HTTP client with which the operator asks its own pods in tenants' namespaces.

use std::time::Duration;

use reqwest::redirect::Policy;

/// It follows no redirect, so a pod cannot send the operator elsewhere.
pub fn pod_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .tls_certs_only([])
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(2))
        .timeout(Duration::from_secs(10))
        .build()
}
