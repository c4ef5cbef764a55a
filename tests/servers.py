"""Real servers on loopback, for the tests to start and kill."""

import json
import os
import re
import shutil
import signal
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


class Postgres:
    """A server with the user `risk`, who needs a password. It refuses to run as root, so root runs it as `postgres`."""

    PASSWORD = "s3cret-Word"

    def __init__(self):
        folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]
        self.programs = Path(installed("initdb", *folders)).resolve().parent
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        (self.folder / "password").write_text(self.PASSWORD)
        user = {"user": "postgres"} if os.geteuid() == 0 else {}
        for path in [self.folder, self.folder / "password"] if user else ():
            shutil.chown(path, **user)
        setup = "-D data -U risk --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [self.programs / "initdb", *setup.split()], cwd=self.folder, check=True, capture_output=True, **user
        )
        options = f"-D data -F -h 127.0.0.1 -p {self.port} -k {self.folder} -c timezone=Asia/Tokyo".split()
        self.process = subprocess.Popen(
            [self.programs / "postgres", *options], cwd=self.folder, stderr=subprocess.DEVNULL, **user
        )
        self.url = f"postgresql://risk:{self.PASSWORD}@127.0.0.1:{self.port}/postgres"
        wait_for(lambda: not self._psql("SELECT 1").returncode)

    def _psql(self, statement, rows=None):
        line = [self.programs / "psql", self.url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement]
        return subprocess.run(line, input=rows, capture_output=True, text=True)

    def run(self, statement, rows=None):
        done = self._psql(statement, rows)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)


class S3:
    """moto's S3 server, with the bucket `risk`."""

    SECRET = "the-secret-of-the-tests"

    def __init__(self):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        line = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        self.process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: is_listening(port))
        self.client = httpx.Client(base_url=self.url, trust_env=False)
        self.client.put("/risk").raise_for_status()
        self.environment = {"AWS_ENDPOINT_URL": self.url, "AWS_REGION": "us-east-1", "NO_PROXY": "127.0.0.1"}
        self.environment |= {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": self.SECRET}

    def put(self, key, content):
        self.client.put(
            f"/risk/{key}", content=content, headers={"Content-Type": "binary/octet-stream"}
        ).raise_for_status()

    def keys(self, prefix):
        return re.findall("<Key>(.*?)</Key>", self.client.get("/risk", params={"prefix": prefix}).text)

    def stop(self):
        self.process.kill()
        self.process.wait()
