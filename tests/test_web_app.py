"""The example web app, served on loopback."""

import contextlib
import http.client
import re
import runpy
import threading
from wsgiref.simple_server import make_server

from support import EXAMPLES

from regretless.live.durable import read_decisions


def test_visits_and_conversions_reach_the_file(tmp_path):
    app = runpy.run_path(str(EXAMPLES / "web_app.py"))["make_app"](tmp_path / "buttons.db")

    def fetch(method, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read().decode()

    with make_server("127.0.0.1", 0, app) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            visits = [re.search(r'value="(.*)">\s*<button>(.*?)<', fetch("GET", "/")[1]) for _ in range(6)]
            for visit in visits[:2] * 2:
                assert fetch("POST", "/convert", f"id={visit[1]}")[0] == 200
            assert [fetch("POST", "/convert", body)[0] for body in ("id=7", "", b"\xff")] == [400] * 3
            assert fetch("GET", "/favicon.ico")[0] == 404
            assert "Try it free" in fetch("GET", "/estimates")[1]
        finally:
            server.shutdown()

    decisions = read_decisions(tmp_path / "buttons.db", pending=0)
    assert decisions[["id", "arm"]].to_numpy().tolist() == [list(visit.groups()) for visit in visits]
    assert decisions.reward.tolist() == [1, 1, 0, 0, 0, 0]
    assert decisions.every_arm_had_a_chance.all()
