"""Has 300 redis-py clients push three numbers each, at once: redis_crowd.py PORT QUEUE."""

import sys
from concurrent.futures import ThreadPoolExecutor

from redis import Redis

port, queue = int(sys.argv[1]), sys.argv[2]


def push(client):
    redis = Redis("127.0.0.1", port)
    for number in range(client * 3, client * 3 + 3):
        redis.lpush(queue, f"#{number}#")


with ThreadPoolExecutor(300) as threads:
    list(threads.map(push, range(300)))
