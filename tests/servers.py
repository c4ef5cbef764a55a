"""Real servers on loopback, for the tests to start and kill."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def installed(program, *folders):
    """Find a program. Without it the test is skipped, except in CI."""
    if found := shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)])):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


class Service:
    def __init__(self, *words, command="serve", **options):
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name, "log")
        with self.log.open("w") as log:
            line = [sys.executable, "-m", "askance", command, *map(str, words), "--port", "0"]
            self.process = subprocess.Popen(line, stderr=log, stdout=subprocess.DEVNULL, **options)

    def __enter__(self):
        wait_for(lambda: '"url"' in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = next(line["url"] for line in self.lines() if "url" in line)
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]

    def post(self, path, body, status=200):
        response = self.client.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()


class Redis:
    def __init__(self, folder):
        installed("redis-server")
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --dir".split()
        self.process = subprocess.Popen(["redis-server", *options, self.folder], stdout=subprocess.DEVNULL)
        self.client = redis.Redis(port=self.port, host="127.0.0.1", retry=None, protocol=2)
        wait_for(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()


class Proxy:
    """nginx signs analysts in with their own passwords, and serves a service under /risk/."""

    def __init__(self, folder, upstream, token, passwords):
        program = installed("nginx", "/usr/sbin")
        self.url = f"http://127.0.0.1:{(port := free_port())}/risk"
        (folder / "passwords").write_text("".join(f"{name}:{{PLAIN}}{word}\n" for name, word in passwords.items()))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{ access_log off; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
              server {{ listen 127.0.0.1:{port};
                location /risk/ {{
                  auth_basic risk; auth_basic_user_file {folder}/passwords;
                  proxy_pass {upstream}/;
                  proxy_set_header Host $http_host;
                  proxy_set_header X-Forwarded-User $remote_user;
                  proxy_set_header Authorization "Bearer {token}";
            }} }} }}""")
        self.process = subprocess.Popen([program, "-e", folder / "errors", "-c", folder / "nginx.conf"])
        wait_for(lambda: is_listening(port))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
