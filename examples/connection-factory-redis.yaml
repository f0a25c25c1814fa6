# Celery producers use redis://tasks:6379 instead of redis://redis:6379.
apiVersion: overdraft.dev/v1alpha1
kind: ConnectionFactory
metadata:
  name: tasks
spec:
  protocol: Redis
  destination: {host: redis, port: 6379}
  thresholds:
    # The list that Celery pushes its tasks to.
    messages: {queue: celery, high: 50000, low: 10000, ceiling: 80000}
  flowControl: {maximum: 1000, minimum: 100, per: Total}
