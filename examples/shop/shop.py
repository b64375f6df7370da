"""A small shop, and all that it takes to run experiments in it. `run.py` starts it."""

import json
import secrets
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import bestarm as ba

PRICE = 40
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Teapots</title><link rel="icon" href="data:,">
<script>window.bestarm ||= [];</script>
<script async src="{service}/bestarm.js" data-token="{token}" data-unit="{unit}"></script>
<h1>Teapots</h1>
<p>One teapot: €{price}. <span id="shipping">{shipping}</span></p>
<p><button id="more" onclick="bestarm.push(ab => ab.track('details'))">Details</button></p>
<form method="post" action="/buy"><button id="buy">{checkout}</button></form>
<form method="post" action="/login"><input name="user" required> <button>Log in</button></form>
<form method="post" action="/logout"><button>Log out</button></form>
<script>
bestarm.push(async ab => {{
  const {{payload}} = await ab.assign("headline", {{fallback: "plain"}});
  document.querySelector("h1").textContent = payload ?? "Teapots";
}});
</script>
"""


class Shop(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, service, server_token, client_token):
        super().__init__(("127.0.0.1", 0), Pages)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service, self.client_token = service, client_token
        self.experiments = ba.Client(service, server_token, timeout=1, cache_seconds=1)
        self.news = []


class Pages(BaseHTTPRequestHandler):
    """A real shop would check passwords, and the webhook's signature."""

    def do_GET(self):
        shop, unit = self.server, self.unit()
        about = {"attributes": {"country": self.headers.get("x-country", "DE")}}
        about["user_agent"] = self.headers.get("user-agent")
        checkout = shop.experiments.assign("checkout", unit, "three steps", **about)
        shipping = shop.experiments.assign("shipping", unit, "quiet", **about)
        page = PAGE.format(
            service=shop.service,
            token=shop.client_token,
            unit=escape(unit),
            price=PRICE,
            checkout=escape(checkout.payload or "Go to the checkout"),
            shipping=escape(shipping.payload or ""),
        )
        self.reply(unit, page)

    def do_POST(self):
        experiments, unit = self.server.experiments, self.unit()
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        form, path = dict(parse_qsl(body)), urlsplit(self.path).path
        order = form.get("order") or secrets.token_hex(6)
        if path == "/buy":
            experiments.track(unit, "purchase", PRICE, event_id=order)
        elif path == "/refund":
            experiments.track(unit, "refund", -PRICE, event_id=order)
        elif path == "/login":
            account = "user-" + form["user"].encode().hex()
            if unit.startswith("anonymous-"):
                experiments.alias(account, same_as=unit)
            unit = account
        elif path == "/logout":
            unit = new_visitor()
        elif path == "/hook":
            self.server.news.append(json.loads(body)["text"])
        self.reply(unit, f'<p>Done. Order: <b>{escape(order)}</b>. <a href="/">Back</a></p>')

    def unit(self):
        cookie = SimpleCookie(self.headers.get("cookie", ""))
        return cookie["visitor"].value if "visitor" in cookie else new_visitor()

    def reply(self, unit, page):
        self.send_response(200)
        self.send_header("content-type", "text/html; charset=utf-8")
        self.send_header("set-cookie", SimpleCookie({"visitor": unit})["visitor"].OutputString())
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, *_):
        pass


def new_visitor():
    return f"anonymous-{secrets.token_hex(8)}"
