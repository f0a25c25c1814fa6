# Shows a refused user Overdraft's own sentence, in place of "500: Internal Server Error".
# With the Zero to JupyterHub chart, put these lines under `hub.extraConfig`.
import json

from kubernetes_asyncio.client import ApiException
from kubespawner import KubeSpawner
from tornado.web import HTTPError


class ExplainingSpawner(KubeSpawner):
    async def start(self):
        try:
            return await super().start()
        except ApiException as error:
            if "CapacityLimitExceeded" not in str(error.body):
                raise
            sentence = json.loads(error.body)["message"].partition("exceeded quota: ")[2]
            refusal = HTTPError(403)
            refusal.jupyterhub_message = f"Your server was not started: {sentence}"
            raise refusal from error


c.JupyterHub.spawner_class = ExplainingSpawner  # noqa: F821
