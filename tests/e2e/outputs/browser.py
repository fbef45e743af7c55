"""The page in headless Chromium. Any script error or network request fails the call."""
import json
import os
import shutil
import subprocess
from pathlib import Path

from .made import node_modules

ROW_HEIGHT = 20


class Browser:
    def __init__(self):
        node_modules()
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        assert chromium, "install chromium, or set CHROMIUM to its path"
        self._driver = subprocess.Popen(["node", Path(__file__).with_suffix(".mjs"), chromium],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def close(self):
        self._driver.communicate()

    def __call__(self, method, *arguments):
        """Calls a method of Playwright's Page, such as "fill" or "mouse.move"."""
        print(json.dumps([method, *arguments]), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        assert not answer["faults"], answer["faults"]
        return answer["value"]

    def open(self, path, **options):
        self("open", path.as_uri(), {"viewport": {"width": 1200, "height": 800}, **options})
        return self

    def press(self, *keys):
        for key in keys:
            self("keyboard.press", key)

    def text(self, selector):
        return self("textContent", selector)

    def texts(self, selector):
        return self("evaluate", f"[...document.querySelectorAll({json.dumps(selector)})]"
                                ".map((one) => one.textContent)")

    def methods(self):
        """Each row of the table as (name, self, total)."""
        return list(zip(*map(self.texts, ("td.name", "td.self span", "td.total span"))))

    def point(self, selector, across, down):
        """The place at a share of an element's width, and `down` pixels below its top."""
        box = self("evaluate", f"document.querySelector('{selector}')"
                               ".getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] * across, box["y"] + down

    def frame_point(self, row, across):
        return self.point("#graph", across, (row + 0.5) * ROW_HEIGHT)

    def frame(self, row, across):
        """The name in the tooltip at that place in the graph, or None."""
        self("mouse.move", *self.frame_point(row, across))
        return self.text("#tooltip .name") if self("isVisible", "#tooltip") else None

    def color(self, row, across):
        """The graph's pixel, above the row's text, as #rrggbbaa."""
        pixel = self("evaluate", f"""[...graph.getContext("2d").getImageData(
            graph.width * {across}, {row * ROW_HEIGHT + 2} * devicePixelRatio, 1, 1).data]""")
        return "#" + bytes(pixel).hex()

    def variable(self, name):
        return self("evaluate", f"getComputedStyle(document.body).getPropertyValue('--{name}')")

    def drag_strip(self, start, end):
        self("mouse.move", *self.point("#strip", start, 20))
        self("mouse.down")
        self("mouse.move", *self.point("#strip", end, 20), {"steps": 3})
        self("mouse.up")
