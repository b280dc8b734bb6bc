"""The dashboard's and the alerts' queries, in a real Prometheus that scrapes real daemons."""

import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import yaml
from commands import BUILD_ENV, CHECKERS, Word, attempt, eventually

RUNAWAY = "#define M0\n" + "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(40)) + "M40\n"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site:
    """Prometheus, a healthy daemon, and one that has no store and cannot reach its shared cache."""

    def __init__(self, install: Path, folder: Path, stack: ExitStack) -> None:
        self.install, self.folder, self.stack = install, folder, stack
        self.last: subprocess.Popen[bytes]
        self.files = install / "share/cujit/monitoring"
        (folder / "key").write_text("a secret of the fleet, of 32 bytes or more")
        (folder / "key").chmod(0o600)
        (folder / "shared").mkdir()
        self.healthy = self.start_daemon("healthy", f"--shared-cache=file://{folder}/shared")
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        (folder / "sick").mkdir(mode=0o700)
        (folder / "sick/store").write_text("a file where the store belongs")
        self.sick = self.start_daemon(
            "sick",
            f"--shared-cache=redis://127.0.0.1:{closed.getsockname()[1]}",
            "--compile-timeout=200ms",
        )
        settings = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(self.files / "alerts.yaml")],
            "scrape_configs": [
                {"job_name": "cujit", "static_configs": [{"targets": [self.healthy, self.sick]}]}
            ],
        }
        (folder / "prometheus.yaml").write_text(yaml.dump(settings))
        flags = [f"--config.file={folder}/prometheus.yaml", "--web.listen-address=127.0.0.1:0"]
        log = self.start("prometheus", CHECKERS / "bin/prometheus", *flags)
        assert eventually(lambda: "Server is ready" in log.read_text()), log.read_text()
        self.port = listening_port(self.last.pid)
        assert eventually(lambda: len(self.query("up == 1")) == 2)

    def start(self, name: str, *command: Word) -> Path:
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            self.last = subprocess.Popen(command, cwd=self.folder, env={}, stderr=output)
        self.stack.callback(self.last.wait)
        self.stack.callback(self.last.terminate)
        return log

    def start_daemon(self, name: str, *flags: str) -> str:
        fixed = [f"--toolkit={BUILD_ENV}", "--driver=none", "--metrics=127.0.0.1:0"]
        fixed += [f"--dir={self.folder / name}", f"--shared-cache-key={self.folder}/key"]
        log = self.start(name, self.install / "bin/cujitd", *fixed, *flags)
        assert eventually(lambda: "/metrics" in log.read_text()), log.read_text()
        return str(re.findall(r"http://(\S+)/metrics", log.read_text())[0])

    def compile(self, daemon: str, source: str) -> None:
        (self.folder / "k.cu").write_text(source)
        command: list[Word] = [self.install / "bin/cujit", "compile", "k.cu", "--arch=sm_90"]
        attempt(*command, cwd=self.folder, env={"CUJIT_DIR": self.folder / daemon})

    def query(self, expression: str) -> Any:
        question = urllib.parse.urlencode({"query": expression})
        with DIRECT.open(f"http://127.0.0.1:{self.port}/api/v1/query?{question}") as reply:
            return json.load(reply)["data"]["result"]

    def has_series(self, expression: str, at_least: int) -> bool:
        return len(self.query(expression)) >= at_least


def listening_port(pid: int) -> int:
    """Prometheus does not say which port it was given."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            sockets.add(str(descriptor.readlink()))
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    (address,) = (row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets)
    return int(address.split(":")[1], 16)


@pytest.fixture(scope="module")
def site(install: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    with ExitStack() as stack:
        site = Site(install, tmp_path_factory.mktemp("site"), stack)
        for _ in range(4):
            site.compile("healthy", "__global__ void k() {}")
        for number in range(3):
            site.compile("sick", f"// {number}\n{RUNAWAY}")
        yield site


def test_every_panel_has_data_and_the_hit_rate_is_right(site: Site) -> None:
    panels = json.loads((site.files / "dashboard.json").read_text())["panels"]
    queries = {
        (panel["title"], target["refId"]): re.sub(r"\$__\w+", "5m", target["expr"]).replace(
            "$instance", site.healthy
        )
        for panel in panels
        for target in panel["targets"]
    }
    for name, expression in queries.items():
        assert eventually(partial(site.has_series, expression, 1)), name

    def hit_rate() -> float:
        (rate,) = site.query(queries["Hit rate", "A"])
        return float(rate["value"][1])

    assert eventually(lambda: hit_rate() == pytest.approx(0.75, abs=0.02)), hit_rate()


def test_alerts_rise_for_the_sick_daemon_and_none_for_the_healthy_one(site: Site) -> None:
    def alerts(instance: str) -> set[str]:
        return {
            row["metric"]["alertname"] for row in site.query(f'ALERTS{{instance="{instance}"}}')
        }

    expected = {"CujitKeepsNothing", "CujitSharedCacheIsDown", "CujitCompilersFail"}
    assert eventually(lambda: alerts(site.sick) == expected), alerts(site.sick)
    assert alerts(site.healthy) == set()


def test_the_other_alerts_compare_series_that_exist(site: Site) -> None:
    for rule in yaml.safe_load((site.files / "alerts.yaml").read_text())["groups"][0]["rules"]:
        either_way = re.sub(" (>|==) ", r" \1 bool ", rule["expr"])
        assert eventually(partial(site.has_series, either_way, 2)), rule["alert"]
