"""The rates and quantiles that Prometheus computes, and the metrics of a function in bursts."""

import time

from pytest import approx

from support import wait_until
from test_serving import Served, load_redis, scrape_redis


def test_prometheuss_rate_is_within_5_percent_and_its_quantiles_within_30(lab, redis):
    served, prometheus, calls = scrape_redis(lab, redis)
    query = prometheus.query

    def wait_for_scrapes(after):
        wait_until(lambda: (query("timestamp(up)") or 0) > after, "a scrape")

    # The load has quiet around it, so that no scrape's timing decides what is in the window.
    start = query("timestamp(up)") - 0.01
    wait_for_scrapes(time.time())
    load_redis(redis, served, sets=20000)
    wait_for_scrapes(time.time() + 0.25)
    end = query("timestamp(up)")
    window = f"[{round((end - start) * 1000)}ms]"
    rate = query(f"rate({calls}{window})", time=end)
    assert rate == approx(redis.statistics("set")["calls"] / (end - start), rel=0.05)
    report = served.proftop.stop()
    for name in ("setCommand", "debugCommand"):
        buckets = f'rate(proftop_call_duration_seconds_bucket{{function="{name}"}}{window})'
        for percent in (50, 99):
            found = query(f"histogram_quantile(0.{percent}, {buckets})", time=end) * 1e9
            # The first bucket is all that is under a microsecond.
            assert found == approx(report[name][f"p{percent}_ns"], rel=0.3, abs=1000)


def test_a_hot_functions_calls_are_estimated_under_their_own_name(lab, redis):
    redis.benchmark("-t", "set", "-P", 16, "-c", 4, "-l")
    served = Served(lab, redis.pid, "-f", "setCommand", "-d", "200ms")
    key = ("proftop_estimated_calls_total", "setCommand", None)
    first = wait_until(lambda: served.metrics().get(key), "an estimate")
    wait_until(lambda: served.metrics()[key] > first, "a later one")
    assert ("proftop_calls_total", "setCommand", None) not in served.metrics()
    served.lint()
