# Clients use http://events:8080 instead of http://collector:8080.
apiVersion: overdraft.dev/v1alpha1
kind: ConnectionFactory
metadata:
  name: events
spec:
  protocol: Http
  destination: {host: collector, port: 8080}
  thresholds:
    # No metric: each gateway pod counts the requests that the collector has not finished.
    # Above 200 it paces producers, and it never has more than 300 in flight.
    messages: {high: 200, low: 50, ceiling: 300}
  # A request that would wait longer is answered 429. Keep this below the clients' timeout.
  flowControl: {maxWait: 2s}
  http:
    producerHeader: X-Client-Id
    exemptPaths: [/healthz]
  # Requests with `Prefer: respond-async` are answered at once, except every tenth.
  oneWaySend: {mode: Enabled, windowSize: 10}
  # Answer 429 while the namespace's Capacity refuses background work.
  class: Background
