"""Real programs' times against their own clocks, and whether proftop keeps up with them."""

from pytest import approx

from test_real_programs import (trace_all_of_python, trace_all_of_redis, trace_slow_commands,
                                under_load)


def test_a_busy_rediss_slow_commands_are_caught_and_timed_within_a_tenth(lab, redis):
    redis.ask("debug", "populate", 1_000_000)
    under_load(redis, "-t", "get")
    sleep, keys = trace_slow_commands(lab, redis)
    assert sleep["wait_ns"] > 0.9 * sleep["duration_ns"]
    assert keys["duration_ns"] == approx(redis.statistics("keys")["usec"] * 1000, rel=0.1)
    assert keys["cpu_ns"] > 0.3 * keys["duration_ns"]


def test_no_event_is_lost_with_every_function_of_python_traced(lab):
    assert trace_all_of_python(lab).data["lost_events"] == 0


def test_no_event_is_lost_with_every_function_of_redis_traced(lab):
    assert trace_all_of_redis(lab, requests=200).data["lost_events"] == 0
