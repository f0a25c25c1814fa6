# Producers use rediss://tasks:6380 instead of rediss://redis:6380.
apiVersion: overdraft.dev/v1alpha1
kind: ConnectionFactory
metadata:
  name: tasks
spec:
  protocol: Redis
  # A kubernetes.io/tls Secret, with a certificate for the name "tasks".
  tls: {secretName: tasks-tls}
  destination:
    host: redis
    port: 6380
    credentialsSecretName: redis-reader
    tls:
      caSecretName: redis-ca
      # Redis asks for a client's certificate unless tls-auth-clients is "no".
      clientCertSecretName: redis-client
  thresholds:
    messages: {queue: celery, high: 10000, low: 2000}
