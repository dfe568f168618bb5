"""A shop that finds its best checkout: `python examples/web_app.py [FILE or URL]`, then open the address.

`make_app` returns a WSGI application. Any number of worker processes can serve it from one file, and any
number of machines from one postgresql:// URL. / is a page, and /decision gives the same choice as JSON.
docs/shop.md follows the whole experiment.
"""

import datetime
import json
import re
import secrets
import sys
import tempfile
from html import escape
from pathlib import Path
from wsgiref.simple_server import make_server

import regretless as rl

CHECKOUTS = ["old", "one page", "guest first", "express"]
PAGE = """<!doctype html><title>Shop</title><h1>Checkout: {variant}</h1>
<form method="post" action="/order"><button>Buy now</button></form>"""


def make_app(place):
    # Nobody reports that they did not buy, so a visitor with no order counts as 0 after two days.
    agent = rl.DurableAgent(
        place,
        rl.AdaptiveTest(),
        arms=CHECKOUTS,
        expire_after=datetime.timedelta(days=2),
        default_reward=0,
    )

    def verdict_page():
        """A real shop would keep this behind its staff's login."""
        if not agent.summary().rewards.any():
            return f"<!doctype html><title>Verdict</title>{escape(agent.verdict())}"
        with tempfile.TemporaryDirectory() as folder:
            return agent.save_report(Path(folder, "verdict.html"), control="old").read_text(encoding="utf-8")

    def respond(request, visitor):
        match request["REQUEST_METHOD"], request["PATH_INFO"]:
            case "GET", "/":
                decision = agent.decide(key=visitor)  # a returning visitor sees the same checkout
                return "200 OK", PAGE.format(variant=escape(decision.arm))
            case "GET", "/decision":
                # A Decision is a named tuple, which JSON would otherwise write as a list.
                return "200 OK", json.dumps(agent.decide(key=visitor)._asdict())
            case "POST", "/order":
                try:
                    agent.report(key=visitor, reward=1)  # a second order, or a double click, counts once
                except rl.InputError:
                    return "400 Bad Request", "There was no such visit."
                return "200 OK", "Thank you!"
            case "GET", "/verdict":
                return "200 OK", verdict_page()
        return "404 Not Found", "There is no such page."

    def app(request, start_response):
        cookie = re.search(r"(?:^|;\s*)visitor=([0-9a-f]{32})", request.get("HTTP_COOKIE", ""))
        visitor = cookie[1] if cookie else secrets.token_hex(16)
        status, page = respond(request, visitor)
        path = request["PATH_INFO"]
        headers = [
            ("Content-Type", "application/json" if path == "/decision" else "text/html; charset=utf-8"),
            ("Cache-Control", "no-store"),  # a cached page would give many visitors one decision
        ]
        if path in ("/", "/decision"):
            headers.append(("Set-Cookie", f"visitor={visitor}; Max-Age=7776000; HttpOnly; SameSite=Lax"))
        start_response(status, headers)
        return [page.encode()]

    return app


if __name__ == "__main__":
    with make_server("127.0.0.1", 8000, make_app(sys.argv[1] if sys.argv[1:] else "checkout.db")) as server:
        print("Serving http://127.0.0.1:8000/ and /verdict")
        server.serve_forever()
