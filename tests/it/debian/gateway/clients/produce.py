"""A producer with its library's defaults: produce.py CLIENT HOST PORT QUEUE.

Each line of input is an order, as producer.rs describes it.
"""

import asyncio
import itertools
import json
import signal
import sys
import time
from functools import partial

client, host, port, queue = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]

# Each function connects, and returns one function that sends a batch and one that closes.
# It imports only its own library, because hundreds of producers are started.


def one_by_one(send):
    return lambda bodies: [send(body) for body in bodies]


def with_celery(scheme, **options):
    from celery import Celery
    from kombu import pools

    app = Celery(broker=f"{scheme}://{host}:{port}", broker_transport_options=options)
    return one_by_one(lambda body: app.send_task("record", [body], queue=queue)), pools.reset


def with_redis(push):
    from redis import Redis

    redis = Redis(host, port)
    return partial(push, redis), redis.close


def push_each(redis, bodies):
    for body in bodies:
        redis.lpush(queue, body)


def push_pipeline(redis, bodies):
    pipeline = redis.pipeline()
    push_each(pipeline, bodies)
    return pipeline.execute()


def push_if_exists(redis, bodies):
    for body in bodies:
        redis.lpushx(queue, body) or redis.lpush(queue, body)


def push_like_sidekiq(redis, bodies):
    """The commands of Sidekiq's push_bulk."""
    redis.pipeline(transaction=False).sadd("queues", queue).lpush(queue, *bodies).execute()


def with_redis_asyncio():
    from redis.asyncio import Redis

    redis, run = Redis(host=host, port=port), asyncio.Runner().run
    return lambda bodies: run(push_pipeline(redis, bodies)), lambda: run(redis.aclose())


def with_arq():
    from arq.connections import RedisSettings, create_pool

    run = asyncio.Runner().run
    arq = run(create_pool(RedisSettings(host, port), default_queue_name=queue))

    def send(body):
        run(arq.enqueue_job("record", body, _job_id=body))

    return one_by_one(send), lambda: run(arq.aclose())


def with_pika(confirms=False, transactions=False):
    import pika

    connection = pika.BlockingConnection(pika.ConnectionParameters(host, port))
    channel = connection.channel()
    channel.queue_declare(queue, durable=True)
    if confirms:
        channel.confirm_delivery()
    if transactions:
        channel.tx_select()

    def send(bodies):
        for body in bodies:
            channel.basic_publish("", queue, body)
        if transactions:
            channel.tx_commit()

    return send, connection.close


def with_grpcio():
    import grpc

    channel = grpc.insecure_channel(f"{host}:{port}")
    call = channel.unary_unary("/Test/Record", request_serializer=str.encode)
    return one_by_one(call), channel.close


def with_requests():
    import requests

    session = requests.Session()

    def send(body):
        session.post(f"http://{host}:{port}/", body).raise_for_status()

    return one_by_one(send), session.close


CLIENTS = {
    "celery-redis": partial(with_celery, "redis"),
    "celery-amqp": partial(with_celery, "amqp"),
    "celery-amqp-confirms": partial(with_celery, "amqp", confirm_publish=True),
    "redis-py": partial(with_redis, push_each),
    "redis-py-pipeline": partial(with_redis, push_pipeline),
    "redis-py-lpushx": partial(with_redis, push_if_exists),
    "redis-py-like-sidekiq": partial(with_redis, push_like_sidekiq),
    "redis-py-asyncio": with_redis_asyncio,
    "arq": with_arq,
    "pika": with_pika,
    "pika-confirms": partial(with_pika, confirms=True),
    "pika-transactions": partial(with_pika, transactions=True),
    "grpcio": with_grpcio,
    "requests": with_requests,
}

signal.alarm(180)  # Fail rather than hang.
send, close = CLIENTS[client]()
numbers = itertools.count()
for order in map(json.loads, sys.stdin):
    started, times = time.monotonic(), []
    for _ in range(order["batches"]):
        send([f"#{next(numbers)}#".ljust(order["bytes"], "x") for _ in range(order["batch"])])
        times.append(time.monotonic() - started)
        time.sleep(order["pause"])
    print(json.dumps(times), flush=True)
    if order["then"] == "Close":
        close()
    if order["then"] != "Live":
        break
