"""Logs in to a hub, asks for a server, and prints what the browser would show."""

import sys

import requests

hub, name = sys.argv[1:]
browser = requests.Session()
browser.get(f"{hub}/login")
form = {"username": name, "password": "", "_xsrf": browser.cookies["_xsrf"]}
browser.post(f"{hub}/login", data=form, allow_redirects=False).raise_for_status()
page = browser.get(f"{hub}/spawn")
print(page.text, flush=True)
if page.ok:
    xsrf = {"_xsrf": browser.cookies["_xsrf"]}
    progress = browser.get(f"{hub}/api/users/{name}/server/progress", params=xsrf, stream=True)
    for line in progress.iter_lines(chunk_size=1, decode_unicode=True):
        print(line, flush=True)
