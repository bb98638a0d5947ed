"""Usage: python_loads.py LOAD PROGRESS_FILE

Repeats some work, and keeps the count in the file. SIGUSR1 starts cProfile, and the next one ends
it and writes PROGRESS_FILE.profile.
"""

import cProfile
import difflib
import io
import json
import mmap
import os
import re
import signal
import struct
import sys
from fractions import Fraction
from itertools import permutations


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def make_json():
    def work():
        text = json.dumps({str(i): [i, fibonacci(i % 8)] for i in range(100)})
        return sorted(re.findall(r"\d+", text), key=int), json.loads(text)
    return work


def is_safe(columns):
    return all(len({column + slope * row for row, column in enumerate(columns)}) == len(columns)
               for slope in (1, -1))


def count_queens(size):
    return sum(map(is_safe, permutations(range(size))))


def sum_series(terms):
    return sum(Fraction(1, n) for n in range(1, terms))


def make_puzzles():
    def work():
        return count_queens(5), sum_series(60), difflib.SequenceMatcher(
            None, __doc__[:80], __doc__[40:120]).ratio()
    return work


urlpatterns = []


def make_django():
    """A page from a template and a table, through the whole of Django but for the socket."""
    from django import setup, urls
    from django.conf import global_settings, settings
    from django.core.handlers.wsgi import WSGIHandler
    from django.db import connection, models
    from django.http import HttpResponse
    from django.template import Context, Engine

    settings.configure(
        ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none",
        MIDDLEWARE=[*global_settings.MIDDLEWARE, "django.middleware.common.CommonMiddleware"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
    setup()

    class Book(models.Model):
        title = models.TextField()
        pages = models.IntegerField()

        class Meta:
            app_label = "library"

    with connection.schema_editor() as editor:
        editor.create_model(Book)
    Book.objects.bulk_create(Book(title=f"book {n}", pages=n) for n in range(100))
    page = Engine().from_string("{% for b in books %}{{ b.title|title }} {{ b.pages }}{% endfor %}")

    def list_books(request, least):
        return HttpResponse(page.render(Context({"books": Book.objects.filter(pages__gt=least)})))

    urlpatterns.append(urls.path("books/<int:least>", list_books))
    application = WSGIHandler()

    def work():
        response = application({"REQUEST_METHOD": "GET", "PATH_INFO": "/books/90",
                                "HTTP_HOST": "localhost", "wsgi.input": io.BytesIO(),
                                "wsgi.url_scheme": "http"}, lambda *_: None)
        assert b"Book 99" in response.content
    return work


def toggle_profile(*_, running=[]):
    if running:
        running.pop().dump_stats(sys.argv[2] + ".profile")
    else:
        running.append(cProfile.Profile())
        running[0].enable()


def main():
    work = globals()[f"make_{sys.argv[1]}"]()
    progress = mmap.mmap(os.open(sys.argv[2], os.O_RDWR), 8)
    signal.signal(signal.SIGUSR1, toggle_profile)
    print("ready", flush=True)
    for done in range(1 << 60):
        work()
        progress[:] = struct.pack("q", done)


main()
