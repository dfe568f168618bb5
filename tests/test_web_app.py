"""The example web app, served on loopback."""

import contextlib
import http.client
import json
import re
import runpy
import threading
from wsgiref.simple_server import make_server

from stores import stopped_clock
from support import EXAMPLES

from regretless.live.durable import read_decisions


def test_visits_and_orders_reach_the_file_and_the_verdict(tmp_path, monkeypatch):
    clock = stopped_clock(monkeypatch)
    app = runpy.run_path(str(EXAMPLES / "web_app.py"))["make_app"](tmp_path / "checkout.db")

    def fetch(method, path, cookie=""):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
            connection.request(method, path, headers={"Cookie": cookie})
            response = connection.getresponse()
            return (
                response.status,
                response.read().decode(),
                response.getheader("Set-Cookie", "").split(";")[0],
            )

    with make_server("127.0.0.1", 0, app) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            visits = [fetch("GET", "/") for _ in range(6)]
            assert [fetch("GET", "/", f"other=1; {visit[2]}") for visit in visits] == visits
            as_json = json.loads(fetch("GET", "/decision", visits[0][2])[1])
            for visit in visits[1:3] * 2:
                assert fetch("POST", "/order", visit[2])[0] == 200
            assert [fetch("POST", "/order", cookie)[0] for cookie in ("visitor=7", "", "\xff")] == [400] * 3
            assert fetch("GET", "/favicon.ico")[0] == 404
            assert "Not counted yet: 6 decisions" in fetch("GET", "/verdict")[1]
            clock.now += 2 * 86400
            assert "Too early to tell, after 6 rewards" in fetch("GET", "/verdict")[1]
        finally:
            server.shutdown()

    decisions = read_decisions(tmp_path / "checkout.db")
    assert decisions.arm.tolist() == [re.search("Checkout: (.*?)<", visit[1])[1] for visit in visits]
    assert as_json == decisions.loc[0, ["id", "arm", "probability"]].to_dict()
    assert decisions.reward.tolist() == [0, 1, 1, 0, 0, 0]
