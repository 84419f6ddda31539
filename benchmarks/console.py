"""The time from a moved slider to painted advice on the demo model, beside that of its request alone.

python -m benchmarks.console [--url URL]
"""

import argparse
import shutil

import numpy as np
from playwright.sync_api import sync_playwright

SLIDERS = ("Risk limit τ", "Risk aversion θ")
STEPS = [-1] * 10 + [1] * 15 + [-1] * 5
# It ends with the frame that follows the new advice.
MOVE = """async (slider, step) => {
  performance.clearResourceTimings();
  const advice = document.querySelector(".verdict").parentElement;
  const shown = new Promise((resolve) => new MutationObserver(resolve).observe(advice, { childList: true }));
  const began = performance.now();
  slider.valueAsNumber += step;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  await shown;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const isOurs = ({ name, startTime }) => name.endsWith("/counterfactuals") && startTime >= began;
  return [performance.now() - began, performance.getEntriesByType("resource").find(isOurs).duration];
}"""


def measure(url: str) -> np.ndarray:
    """For each move, the milliseconds until the paint and those of the request."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page()
        page.goto(f"{url}/console/#/explain?model=demo&analyst=1")
        page.get_by_role("table", name="Alternatives").wait_for()
        return np.array([page.get_by_label(name).evaluate(MOVE, step) for name in SLIDERS for step in STEPS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="a running `trex serve --demo`")
    times = measure(parser.parse_args().url)
    for name, column in zip(("Move to paint", "Request alone"), times.T, strict=True):
        least, median, high = np.percentile(column, [0, 50, 95])
        print(f"{name}: least {least:.0f} ms, median {median:.0f} ms, 95th percentile {high:.0f} ms")
    print(f"Median ratio over {len(times)} moves: {np.median(times[:, 0] / times[:, 1]):.1f}")


if __name__ == "__main__":
    main()
