"""A hub that anyone may log in to, with the example's lines and no proxy in front."""

# ruff: noqa: F821
import os

from jupyterhub.proxy import Proxy


class NoProxy(Proxy):
    should_start = False

    async def add_route(self, routespec, target, data):
        pass

    async def delete_route(self, routespec):
        pass

    async def get_all_routes(self):
        return {}


c.JupyterHub.proxy_class = NoProxy
c.JupyterHub.hub_port = int(os.environ["HUB_PORT"])
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.KubeSpawner.namespace = "jupyterhub"
c.KubeSpawner.image = "localhost/busybox:1"
c.KubeSpawner.cmd = ["httpd", "-f", "-p", "8888"]
c.KubeSpawner.start_timeout = 300
c.KubeSpawner.delete_grace_period = 0

load_subconfig(os.environ["EXAMPLE"])
