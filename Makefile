.PHONY: demo test image bench generate test-clients test-engines test-metering test-oldest test-packages test-upgrade soak

# A burst, the stages, a refusal and the pay-down, on a real API server. No root, no Docker.
demo:
	cargo build --locked --bin overdraft --example demo
	cargo run --locked --quiet --example demo

# Every check and every test. `hack/test PART` runs one part.
test:
	hack/test

image:
	hack/image

# Every benchmark, beside its peer.
bench:
	hack/bench

# The CRDs and the reference, from the types in src/api.
generate:
	cargo run --locked --quiet --example generate

# Every client library through the gateway, at every limit and with every ending. Needs root.
test-clients:
	hack/debian-packages rabbitmq-server redis-server
	EVERY_CASE=1 cargo test --locked --test it -- --test-threads 2 debian::gateway::clients::

# The real JupyterHub, Airflow and Dagster, on the real node. Needs root.
test-engines:
	for engine in airflow dagster jupyterhub; do hack/engine $$engine >/dev/null || exit; done
	PROFILE=dev hack/image
	cargo test --locked --test it --no-run
	hack/with-node cargo test --offline --test it -- --test-threads 2 engines::

# The meters on a current Prometheus and on VictoriaMetrics, as three charts scrape. Needs root.
test-metering:
	hack/test-metering

# The API-server tests on the oldest Kubernetes and Helm that are claimed.
test-oldest:
	KUBERNETES_VERSION=1.31.4 HELM_VERSION=3.19.0 hack/test control-plane

# `cargo install` and `helm package`, outside the checkout.
test-packages:
	hack/test-packages

# From the last release to the checkout and back, on the real node.
test-upgrade:
	hack/test-upgrade

# 30 minutes of churn, killed replicas and restarts of Prometheus.
soak:
	cargo build --locked --release --bin overdraft --example soak
	cargo run --locked --release --quiet --example soak
