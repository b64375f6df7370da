"""Simulated visitors, who read the shop's page and act on what it says."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

BROWSER = build_opener(ProxyHandler({}))
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
# By the text of the button: the share who buy, and the share of those who want their money back.
HABITS = {
    "Go to the checkout": (0.20, 0.10),
    "Pay on this page": (0.36, 0.03),
    "Buy with one click": (0.36, 0.60),
}


def visit(url):
    cookies = HTTPCookieProcessor()
    headers = {"x-country": random.choice(["DE", "DE", "AT", "FR"]), "user-agent": FIREFOX}

    def open_page(path, **form):
        data = urlencode(form).encode() if form else None
        request = Request(url + path, data, headers)
        cookies.http_request(request)
        with BROWSER.open(request) as reply:
            cookies.http_response(request, reply)
            return reply.read().decode()

    buying, refunding = HABITS[re.search(r'id="buy">(.*?)<', open_page("/"))[1]]
    if random.random() > buying:
        return
    if random.random() < 0.5:
        open_page("/login", user=f"customer{random.getrandbits(48)}")
    order = f"order-{random.getrandbits(48)}"
    open_page("/buy", order=order)
    if random.random() < refunding:
        open_page("/refund", order=order)


def send_visitors(url, count):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(visit, [url] * count))
