"""
A Flask service on pgbench's tables, for gunicorn. DATABASE says how to connect. Each request's
handler, end and length are appended to the file CLOCK.
"""

import os
import time

import flask
import psycopg2

app = flask.Flask(__name__)
database = psycopg2.connect(os.environ["DATABASE"])
database.autocommit = True
clock = open(os.environ["CLOCK"], "a", buffering=1)


def fetch(statement, *values):
    with database.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone()[0]


def find_balance(account):
    return fetch("select abalance from pgbench_accounts where aid = %s", account + 1)


@app.route("/balances")
def balances():
    start = time.time_ns()
    total = sum([find_balance(account) for account in range(100)])
    print("balances", start, time.time_ns() - start, file=clock)
    return str(total)


@app.route("/overdrawn")
def overdrawn():
    start = time.time_ns()
    count = fetch("select count(*) from pgbench_accounts where abalance < 0")
    print("overdrawn", start, time.time_ns() - start, file=clock)
    return str(count)


@app.route("/alive")
def alive():
    return "yes"
