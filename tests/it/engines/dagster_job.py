"""A job whose two steps each run in a Job of their own, and leave a file when they begin."""

import os
import time
from pathlib import Path

from dagster import In, Nothing, Out, job, op
from dagster_k8s import k8s_job_executor

SHARED = Path(os.environ["DAGSTER_HOME"])


def note(context, step):
    (SHARED / f"{context.run.tags['name']}.{step}").write_text("done")


@op(out=Out(Nothing))
def first(context):
    note(context, "first")
    while not (SHARED / "go").exists():
        time.sleep(0.2)


@op(ins={"after": In(Nothing)})
def second(context):
    note(context, "second")


@job(executor_def=k8s_job_executor)
def two_steps():
    second(first())
