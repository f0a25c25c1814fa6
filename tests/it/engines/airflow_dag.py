"""Two DAGs of two tasks: one for the pod operator, with the manual's settings, and a plain one."""

import os
import time
from datetime import timedelta
from pathlib import Path

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, task
from kubernetes.client import V1HostPathVolumeSource, V1Volume, V1VolumeMount

shared = V1HostPathVolumeSource(path=os.environ["AIRFLOW_HOME"])
settings = {
    # Under Reject. The manual's delay is longer.
    "retries": 100,
    "retry_delay": timedelta(seconds=3),
    # Under Hold.
    "schedule_timeout_seconds": 86400,
}


def step(name, script):
    return KubernetesPodOperator(
        task_id=name,
        namespace="airflow",
        image="localhost/busybox:1",
        cmds=["sh", "-c", f"cd /shared; touch {{{{ dag_run.conf.name }}}}.{name}; {script}"],
        volumes=[V1Volume(name="shared", host_path=shared)],
        volume_mounts=[V1VolumeMount(name="shared", mount_path="/shared")],
        in_cluster=False,
        startup_check_interval_seconds=1,
        **settings,
    )


with DAG("two_pods"):
    step("first", "until [ -e go ]; do sleep 1; done") >> step("second", "true")


@task
def work(step, run_id=None):
    folder = Path(shared.path)
    (folder / f"{run_id}.{step}").touch()
    while not (folder / "go").exists():
        time.sleep(0.2)


with DAG("two_tasks", is_paused_upon_creation=False):
    work("first") >> work("second")
