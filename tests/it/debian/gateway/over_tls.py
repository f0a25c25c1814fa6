"""Clients that speak TLS if they are given an authority: over_tls.py COMMAND HOST PORT CA ARG…"""

import itertools
import json
import os
import signal
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pika
import redis
from celery import Celery

command, gateway, ca, *arguments = sys.argv[1], (sys.argv[2], int(sys.argv[3])), *sys.argv[4:]
QUEUE = "celery"


class Redis:
    def __init__(self, host, port, ca=None):
        self.client = redis.Redis(host, port, ssl=bool(ca), ssl_ca_certs=ca)

    def put(self, body):
        self.client.rpush(QUEUE, body)

    def take(self):
        """The next body, if there is one, and how many are left."""
        return self.client.pipeline().lpop(QUEUE).llen(QUEUE).execute()


class Amqp:
    def __init__(self, host, port, ca=None):
        tls = pika.SSLOptions(ssl.create_default_context(cafile=ca)) if ca else None
        parameters = pika.ConnectionParameters(host, port, ssl_options=tls)
        self.channel = pika.BlockingConnection(parameters).channel()
        self.channel.queue_declare(QUEUE, durable=True)
        self.channel.confirm_delivery()

    def put(self, body):
        self.channel.basic_publish("", QUEUE, body)

    def take(self):
        method, _, body = self.channel.basic_get(QUEUE, auto_ack=True)
        return body, method.message_count if method else 0


BROKERS = {"Redis": Redis, "Amqp": Amqp}


def drain(client):
    return list(iter(lambda: client.take()[0], None))


def round_trip(protocol):
    """Sends bodies of up to 8 MiB, takes them back, and prints whether they are the same."""
    client, bodies = BROKERS[protocol](*gateway, ca), [os.urandom(1 << bits) for bits in range(24)]
    for body in bodies:
        client.put(body)
    print(drain(client) == bodies)


def write_and_exit(count):
    """Pushes to Redis without ever reading, and ends without close_notify."""
    context = ssl.create_default_context(cafile=ca)
    stream = context.wrap_socket(socket.create_connection(gateway), server_hostname=gateway[0])
    push = f"RPUSH {QUEUE} {'x' * 1000}\r\n"
    stream.sendall(("CLIENT REPLY OFF\r\n" + push * int(count)).encode())
    os._exit(0)


def overload(protocol, direct_port):
    """Offers 800 messages a second to a consumer of 100, until its input ends."""
    stop, consumer = threading.Event(), BROKERS[protocol]("127.0.0.1", int(direct_port))
    threading.Thread(target=lambda: (sys.stdin.read(), stop.set()), daemon=True).start()

    def produce(name):
        client = BROKERS[protocol](*gateway, ca)
        for number in itertools.count():
            if stop.wait(0.02):
                return number
            client.put(json.dumps([name, number]))

    with ThreadPoolExecutor(16) as pool:
        counts, taken = pool.map(produce, range(16)), []
        while not stop.wait(0.01):
            taken.append(consumer.take())
        sent = [list(range(count)) for count in counts]
    arrived = [[] for _ in sent]
    for body in [body for body, _ in taken if body] + drain(consumer):
        name, number = json.loads(body)
        arrived[name].append(number)
    print(json.dumps({"peak": max(left for _, left in taken), "onceAndInOrder": arrived == sent}))


def celery(count):
    """Sends numbered tasks to RabbitMQ with Celery's defaults, so without confirms."""
    tls = {"ca_certs": ca, "cert_reqs": ssl.CERT_REQUIRED}
    app = Celery(broker="amqp://{}:{}".format(*gateway), broker_use_ssl=tls)
    for number in range(int(count)):
        app.send_task("record", [number])


def tasks(count):
    """Takes that many of Celery's tasks, and prints whether they are the numbers in order."""
    client, bodies = Amqp(*gateway), []
    while len(bodies) < int(count):
        bodies += drain(client)
        time.sleep(0.1)
    print([json.loads(body)[0][0] for body in bodies] == list(range(int(count))))


signal.alarm(240)  # Fail rather than hang.
globals()[command](*arguments)
