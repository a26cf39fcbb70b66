"""The history on a phone, in Chromium."""

import time
from datetime import date, timedelta
from pathlib import Path

import pytest
from preview_support import HOSTILE, PHONE, Server
from support import free_port, wait_for

from coralseg_runtime import Line, Site
from coralseg_runtime.features.history import report, store

pytestmark = pytest.mark.one_stack

POINTS = [[0.5, 0], [0.5, 1]]


def test_today_earlier_days_and_the_csv_outlast_a_restart(page, colors):
    port, today = free_port(), int(report.midnight(date.today()))
    yesterday = int(report.midnight(date.today() - timedelta(1)))
    batch = store.Batch("default", "", [Line("door", 2, POINTS)], [HOSTILE])
    batch.sums[today, "door", True].update(went_in=700, went_out=500, watched_s=60)
    batch.sums[today, HOSTILE, False].update(arrived=3, occupied_s=60, watched_s=60)
    for minute in range(6 * 60, 9 * 60):
        sums = batch.sums[yesterday + 60 * minute, "door", True]
        sums.update(went_in=minute // 420, watched_s=60)
    store.add(Path("h.db"), [batch])
    config = {"model": colors.plain, "source": "demo", "max_fps": 2, "serve": port}
    with Site({**config, "history": "h.db", "lines": {"door": {"classes": 2, "points": POINTS}}}):
        page.open(port, size=PHONE)
        wait_for(lambda: "door, today" in page.text("#history-places"))
        shown = page.text("#history-places")
        assert " in · 5" in shown and f"{HOSTILE}, today\n3 arrived · 1 min" in shown
        assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]

        page.tap("#history summary")
        assert "120 in · 0 out · 88% blind" in page.text("#history .days button")
        page.tap("#history .days button")
        wait_for(lambda: f"door, {date.today() - timedelta(1)}" in page.text("#history-places"))
        bars = "[...document.querySelector('#history .chart').children].slice(5, 8)"
        heights = page.run(f"return {bars}.map(h => [0, 1].map(i => h.children[i].style.height))")
        assert heights == [["100%", "0%"], ["0%", "0%"], ["0%", "100%"]]  # blind, quiet and busy

        folder = {"behavior": "allow", "downloadPath": str(Path.cwd())}
        page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", folder)
        page.tap("#history-csv")
        wait_for(Path("history.csv").exists)
        hour = time.strftime("%Y-%m-%dT07:00:00", time.localtime(yesterday))
        wait_for(lambda: hour in Path("history.csv").read_text(encoding="utf-8-sig"))
        assert Server(port=port).get("/history.json?day=soon").status == 400
