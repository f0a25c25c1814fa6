# Producers connect to amqp://orders:5672 instead of amqp://rabbitmq:5672, and use publisher confirms.
apiVersion: overdraft.dev/v1alpha1
kind: ConnectionFactory
metadata:
  name: orders
spec:
  protocol: Amqp
  destination:
    host: rabbitmq
    port: 5672
    # With the keys username and password. It is used only to read the queue's length.
    credentialsSecretName: rabbitmq-reader
  thresholds:
    messages: {queue: orders, high: 10000, low: 2000}
  # Also slow producers while the namespace's Capacity throttles.
  class: Stream
