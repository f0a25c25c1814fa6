image:
  # No image is published: build one with `make image` or the Dockerfile, and name it here.
  repository: localhost/overdraft
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
# For Overdraft's own pods. Gateways and wakers run in tenants' namespaces, and name a Secret there
# in podTemplate.imagePullSecrets.
imagePullSecrets: []

prometheus:
  # Required, with any path prefix: http://mimir.monitoring/prometheus
  url: ""
  # The longest wait for late samples. Keep it above twice the scrape interval.
  settle: 2m
  # Labels that every series must have, for one cluster of many: {cluster: eu-1}
  labels: {}
  # Sent with every query: {X-Scope-OrgID: platform}
  headers: {}
  # Each Secret below is in Overdraft's namespace, and may rotate without a restart.
  bearerToken:
    secretName: ""
    key: token
    # Send the operator's own service account token instead, as OpenShift's Thanos expects.
    useServiceAccount: false
  basicAuth:
    username: ""
    secretName: ""
    key: password
  tls:
    # The only CAs to trust.
    caSecretName: ""
    caKey: ca.crt
    # A kubernetes.io/tls Secret.
    clientCertSecretName: ""

# Service accounts, as namespace:name, or users, whose scaling and resizing is work in flight.
trustedScalers:
  - keda:keda-operator
  - argo-rollouts:argo-rollouts
  # It evicts a pod whose resize is refused.
  - kube-system:vpa-updater
  # GKE's HPA.
  - system:vpa-recommender
# More rows for the table of engines, as docs/engines.md describes. A row replaces any of its name.
#   - {name: prefect, runLabels: [prefect.io/flow-run-id]}
engines: []

connectionFactory:
  # False drops the controller, and its rights to Deployments, Services and ConfigMaps.
  enabled: true
  # Pins the gateways' image, so that upgrading Overdraft does not restart them. The operator's by default.
  image: ""
# Namespaces whose metrics every ConnectionFactory may use, such as a shared broker's.
sharedMetricsNamespaces: []

dehydration:
  # False drops the controller and its rights. The upgrade then wakes what sleeps.
  enabled: true
  # Pins the wakers' image, so that upgrading Overdraft does not restart them. The operator's by default.
  image: ""

webhook:
  # The firewall of a private GKE cluster lets the API server reach this port.
  port: 10250
  # For a control plane that cannot reach pods' addresses, as on EKS with an overlay network. It takes
  # another port, since 10250 is the kubelet's, and a node for each replica.
  hostNetwork: false
# The pods' port for health checks and metrics. The Service has it as 8080.
adminPort: 8080

certManager:
  # Let cert-manager issue the webhook's certificate, instead of Overdraft.
  enabled: false
  # A self-signed Issuer is made unless one is named: {kind: ClusterIssuer, name: internal}
  issuerRef: {}

# The operator's metrics tell of every Capacity, so only these namespaces may reach them, with its
# own and the one in prometheus.url. It takes a network plugin that enforces NetworkPolicies.
networkPolicy:
  enabled: true
  metricsFrom: [monitoring]

# The first two need the Prometheus Operator. `labels` are what its selectors, or Grafana's sidecar, look for.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

log:
  level: info
  # text or json
  format: text
