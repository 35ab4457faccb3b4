"""Starts the provider and each gateway on loopback, with nothing from the caller's environment but `PATH`."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from streams import MODEL, Json

HERE = Path(__file__).resolve().parent
TOKEN = "sk-" + "t" * 32
START_SECONDS = 180

NGINX = """
daemon off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    client_max_body_size 64m;
    client_body_buffer_size 1m;
    upstream provider { server 127.0.0.1:%d; keepalive 8; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://provider;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }
    }
}
"""

# Portkey has no setting for its address, and would otherwise serve the whole network with no key.
ON_LOOPBACK = """data:text/javascript,import { Server } from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, _host, done) { return listen.call(this, port, "127.0.0.1", done); };
"""


@dataclass
class Server:
    name: str
    port: int
    folder: Path
    model: str = f"anthropic/{MODEL}"
    headers: dict[str, str] = field(default_factory=dict)
    search_fields: dict[str, Json] = field(default_factory=dict)
    """By dialect, where the gateway has a way of its own to ask for a web search."""
    translates: bool = True
    pid: int = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


Running = AbstractContextManager[Server]


def provider(search: Path | None) -> Running:
    server = prepare("provider")
    server.translates = False
    return run(server, [sys.executable, HERE / "provider.py", str(server.port), *([search] if search else [])], {})


def outboard(binary: Path, upstream: Server) -> Running:
    server = prepare("outboard")
    variables = {
        "OUTBOARD_TOKEN": TOKEN,
        "ANTHROPIC_API_KEY": TOKEN,
        "ANTHROPIC_BASE_URL": upstream.url,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return run(server, [binary, "serve", "--listen", f"127.0.0.1:{server.port}", "--store", "store.db"], variables)


def nginx(upstream: Server) -> Running:
    server = prepare("nginx")
    server.translates = False
    (server.folder / "nginx.conf").write_text(NGINX % (upstream.port, server.port))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    return run(server, [program, "-p", server.folder, "-c", "nginx.conf", "-e", "stderr"], {})


def portkey(upstream: Server) -> Running:
    server = prepare("portkey")
    server.model = MODEL
    server.headers = {"x-portkey-provider": "anthropic", "x-portkey-custom-host": f"{upstream.url}/v1"}
    server.search_fields = {"other": {"tools": [{"type": "web_search", "web_search": {"name": "web_search_20250305"}}]}}
    program = HERE / "node_modules/@portkey-ai/gateway/build/start-server.js"
    flags = ["--headless", f"--port={server.port}"]
    return run(server, ["node", "--import", ON_LOOPBACK, program, *flags], {"NODE_ENV": "production"})


def litellm(upstream: Server) -> Running:
    server = prepare("litellm")
    model = {"model": server.model, "api_base": upstream.url, "api_key": TOKEN}
    config = {
        "model_list": [{"model_name": server.model, "litellm_params": model}],
        "general_settings": {"master_key": TOKEN},
    }
    (server.folder / "config.yaml").write_text(json.dumps(config))
    tables = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    variables = {f"LITELLM_LOCAL_{table}": "True" for table in tables} | {
        "LITELLM_TELEMETRY_DISABLED": "true",
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "ERROR",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    flags = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(server.port)]
    return run(server, [Path(sys.executable).with_name("litellm"), *flags], variables)


def prepare(name: str) -> Server:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Server(name, probe.getsockname()[1], Path(tempfile.mkdtemp(prefix=f"bench-{name}-")))


@contextmanager
def run(server: Server, command: list[str | Path], variables: dict[str, str]) -> Iterator[Server]:
    """The server has a process group of its own, by which its workers are measured and ended."""
    with (server.folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command,
            cwd=server.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(server.folder)} | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    server.pid = process.pid
    try:
        wait_until_listening(server, process)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(server.folder)


def wait_until_listening(server: Server, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", server.port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit(f"{server.name} did not start:\n{(server.folder / 'log').read_text()[-2000:]}")
