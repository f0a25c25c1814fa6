"""Empties a RabbitMQ queue once it has COUNT messages: take.py PORT QUEUE COUNT.

Prints the start of each body. After a minute it takes what there is.
"""

import itertools
import sys
import time

import pika

port, queue, count = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", port)).channel()


def length():
    return channel.queue_declare(queue, passive=True).method.message_count


deadline = time.monotonic() + 60
while length() < count and time.monotonic() < deadline:
    time.sleep(0.1)
for _, _, body in itertools.islice(channel.consume(queue, auto_ack=True), length()):
    print(body[:20].decode())
channel.queue_delete(queue)
