"""Start the service and a shop, and play its experiments through in some seconds.

With --stay, both keep running, so that you can use the shop and the dashboard yourself.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import contextmanager, suppress

import httpx
from shop import Shop
from visitors import send_visitors

TOKENS = {role: secrets.token_urlsafe(16) for role in ("admin", "server", "client")}
QUICK = {"goal": "even", "period_seconds": 1, "window_seconds": 2, "hold_seconds": 4}
METRICS = [
    {"event": "purchase"},
    {"name": "revenue", "event": ["purchase", "refund"], "max_value": 500},
    {"event": "refund", "guardrail": True},
]
CHECKOUT = {
    "key": "checkout",
    "name": "A shorter checkout",
    "arms": [
        {"name": "three steps", "payload": "Go to the checkout"},
        {"name": "one page", "payload": "Pay on this page"},
        {"name": "one click", "payload": "Buy with one click"},
    ],
    "control": "three steps",
    "metrics": METRICS,
    "layer": "buying",
    "traffic": "5%",
}
SHIPPING = {
    "key": "shipping",
    "arms": ["quiet", {"name": "loud", "payload": "Free shiping!"}],
    "weights": {"quiet": 3, "loud": 1},
    "metrics": METRICS,
    "layer": "buying",
    "traffic": "20%",
    "when": {"country": ["DE", "AT"]},
}
HEADLINE = {
    "key": "headline",
    "arms": ["plain", {"name": "warm", "payload": "A pot for every tea"}],
    "goal": "earn",
    "metrics": [{"event": "details"}],
}


def play(admin, shop):
    def change(route, **body):
        admin.post(f"/api/experiments{route}", json=body).raise_for_status()

    def edit(key, **body):
        admin.patch(f"/api/experiments/{key}", json=body).raise_for_status()

    for plan in (CHECKOUT, SHIPPING):
        change("", **QUICK, **plan, webhook=f"{shop.url}/hook")
    change("", **HEADLINE)
    say("The new checkouts start at 5% of the traffic, beside a test of a shipping note.")
    send_visitors(shop.url, 300)

    say("The note has a typo. It is rolled back, mended and resumed.")
    change("/shipping/rollback")
    edit("shipping", arms={"loud": {"payload": "Free shipping!"}})
    change("/shipping/resume")

    say("The checkouts go up to 70%. The last tenth of the layer is a holdout.")
    edit("checkout", traffic="70%")
    for _ in range(20):
        send_visitors(shop.url, 400)
        while shop.news:
            say(f"The webhook says: {shop.news.pop(0)}")
        if any(entry["kind"] == "verdict" for entry in history_of(admin)):
            break
    shop.experiments.flush()
    time.sleep(1.5)
    while shop.news:
        say(f"The webhook says: {shop.news.pop(0)}")

    shop.experiments.assign("checkout", "user-ann")
    shop.experiments.track("user-ann", "purchase", 40)
    shop.experiments.flush()
    erased = admin.delete("/api/units/user-ann").raise_for_status().json()
    say(f"A customer asks to be forgotten, and is: {erased}")

    analysis = admin.get("/api/experiments/checkout").json()["analysis"]
    change("/checkout/finish", arm=analysis["verdict"]["recommended"] or "three steps")
    say("The history of the checkout test:")
    for entry in history_of(admin):
        if entry["kind"] != "webhook":
            print(f"  {entry['time'][11:19]}  {textwrap.shorten(entry['text'], 86)}")


def history_of(admin):
    return admin.get("/api/experiments/checkout/history").json()["history"]


def say(text):
    print(f"\n{textwrap.fill(text, 100)}", flush=True)


@contextmanager
def service(port, origin):
    """Yield the admin's connection to a service with a database that is thrown away."""
    command = [sys.executable, "-m", "bestarm", "serve", "--port", str(port), "--keep-days", "90"]
    command += ["--allow-origin", origin, "--allow-private-webhooks"]
    variables = {f"BESTARM_{role.upper()}_TOKEN": token for role, token in TOKENS.items()}
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "--database", "shop.db"], cwd=folder, env=os.environ | variables
        ) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
        ) as admin,
    ):
        try:
            while not is_up(admin):
                if process.poll() is not None:
                    sys.exit("The service did not start.")
                time.sleep(0.1)
            yield admin
        finally:
            process.terminate()


def is_up(admin):
    with suppress(httpx.TransportError):
        return admin.get("/health").is_success


def main():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shop = Shop(f"http://127.0.0.1:{port}", TOKENS["server"], TOKENS["client"])
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    with service(port, shop.url) as admin, shop.experiments:
        play(admin, shop)
        if "--stay" in sys.argv:
            say(f"The shop is at {shop.url}. The dashboard's token is {TOKENS['admin']}")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


if __name__ == "__main__":
    main()
