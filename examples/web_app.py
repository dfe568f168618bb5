"""A page that learns which button sells: `python examples/web_app.py`, then open the address it prints.

`make_app` returns a WSGI application. Any number of worker processes can serve it from one file.
"""

import datetime
from html import escape
from urllib.parse import parse_qs
from wsgiref.simple_server import make_server

import regretless as rl

BUTTONS = ["Buy now", "Try it free", "See the plans"]
PAGE = """<!doctype html><title>Shop</title>
<form method="post" action="/convert"><input type="hidden" name="id" value="{id}">
<button>{label}</button></form>"""


def make_app(path):
    # Nobody reports that they did not click, so a visit counts as 0 after half an hour.
    agent = rl.DurableAgent(
        path,
        rl.BetaThompson(),
        arms=BUTTONS,
        min_probability=0.02,
        expire_after=datetime.timedelta(minutes=30),
        default_reward=0,
    )

    def respond(request):
        match request["REQUEST_METHOD"], request["PATH_INFO"]:
            case "GET", "/":
                decision = agent.decide()
                return "200 OK", PAGE.format(id=decision.id, label=escape(decision.arm))
            case "POST", "/convert":
                try:
                    length = min(max(int(request.get("CONTENT_LENGTH") or 0), 0), 1024)
                    form = parse_qs(request["wsgi.input"].read(length).decode())
                    agent.report(form.get("id", [""])[0], 1)  # a double click counts once
                except ValueError:
                    return "400 Bad Request", "There was no such visit."
                return "200 OK", "Thank you!"
            case "GET", "/estimates":
                return "200 OK", agent.estimates().to_html()
        return "404 Not Found", "There is no such page."

    def app(request, start_response):
        status, page = respond(request)
        # A cached page would give many visitors one decision.
        start_response(status, [("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store")])
        return [page.encode()]

    return app


if __name__ == "__main__":
    with make_server("127.0.0.1", 8000, make_app("buttons.db")) as server:
        print("Serving http://127.0.0.1:8000/ and /estimates")
        server.serve_forever()
