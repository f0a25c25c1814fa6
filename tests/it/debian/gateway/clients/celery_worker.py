"""Runs COUNT tasks, and prints their arguments: celery_worker.py BROKER BACKEND QUEUE COUNT."""

import sys
from queue import Queue

from celery import Celery
from celery.contrib.testing.worker import start_worker

broker, backend, queue, count = sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])
app = Celery(broker=broker, backend=backend)
ran = Queue()


@app.task(name="record")
def record(body):
    ran.put(body)


with start_worker(app, queues=[queue], perform_ping_check=False, shutdown_timeout=60):
    for _ in range(count):
        print(ran.get(timeout=60), file=sys.__stdout__)
