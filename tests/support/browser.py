"""Debian's Chromium, headless and offline, for the tests of the report."""

import contextlib
import json
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from support.harness import require_mark

_FLAGS = (
    "--headless=new",
    "--no-sandbox",  # the tests may run as root
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--window-size=1320,1000",
)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, file, theme="light"):
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        self.driver.get(Path(file).absolute().as_uri())
        self.settle()

    def settle(self):
        self.until(lambda: not self.all("[aria-busy]"))

    def until(self, condition):
        WebDriverWait(self.driver, 120, poll_frequency=0.1).until(lambda _: condition())

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def script(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def texts(self, selector):
        """Of the elements that are not hidden."""
        shown = "[...document.querySelectorAll(arguments[0])].filter(e => !e.closest('[hidden]'))"
        return self.script(f"return {shown}.map(e => e.textContent.trim())", selector)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    @property
    def focus(self):
        return self.driver.switch_to.active_element

    def complaints(self):
        """Since the last call: the console's errors and warnings, and requests for other files."""
        found = [entry["message"] for entry in self.driver.get_log("browser")]
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                url, page = event["params"]["request"]["url"], event["params"]["documentURL"]
                is_ours = page.startswith("file:")
                if is_ours and url != page and not url.startswith(("data:", "blob:")):
                    found.append(f"requested {url}")
        return found


def start_driver():
    require_mark("browser")
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in _FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


@contextlib.contextmanager
def chromium():
    with start_driver() as driver:
        driver.set_page_load_timeout(120)
        offline = {"offline": True, "latency": 0, "downloadThroughput": 0, "uploadThroughput": 0}
        driver.execute_cdp_cmd("Network.emulateNetworkConditions", offline)
        yield Browser(driver)
