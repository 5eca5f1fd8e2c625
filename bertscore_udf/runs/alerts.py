"""Alerts, through Apprise. They hold no row's text, and a URL is never logged or stored."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bertscore_udf.errors import InputError, RunError, listing, warn
from bertscore_udf.report.text import one_line

VARIABLE = "BERTSCORE_NOTIFY"
_FROM_VARIABLE = "env:"
_MARKUP = re.compile(r"[<@]|&(?=#?\w+;)|\](?=\()")


def has_urls(given: Sequence[str]) -> bool:
    return bool(given or os.environ.get(VARIABLE, "").strip())


def url_faults(given: Sequence[str]) -> str | None:
    """As far as can be known without sending anything."""
    if not (urls := list(_urls(given))):
        return None
    try:
        import apprise
    except ModuleNotFoundError:
        return 'No alert can be sent. Install the notify extra: pip install ".[notify]".'
    with _no_logging():
        unknown = [n for n, url in enumerate(urls, start=1) if not apprise.Apprise().add(url)]
    if not unknown:
        return None
    return (
        f"No alert can be sent to --notify URL {listing(unknown)} of {len(urls)}: it is empty, "
        "or Apprise does not know its form."
    )


def as_text(text: str) -> str:
    """Starts no mention, link or entity in a chat, whatever the service or Apprise unescapes."""
    return _MARKUP.sub("\\g<0>\u200b", text)


def send(given: Sequence[str], title: str, lines: Sequence[str], is_bad: bool) -> bool:
    """Whether it reached every URL. What does not is a warning."""
    urls = list(_urls(given))
    try:
        import apprise
    except ModuleNotFoundError:
        if urls:
            warn('No alert was sent. Install the notify extra: pip install ".[notify]".')
        return False
    body, kind = (
        "\n".join(one_line(line, 400) for line in lines),
        "failure" if is_bad else "success",
    )
    unsent = []
    with _no_logging():
        for number, url in enumerate(urls, start=1):
            try:
                service = apprise.Apprise()
                is_sent = service.add(url) and service.notify(
                    body, as_text(one_line(title)), kind, body_format="text"
                )
            except Exception:  # its text may hold the URL
                is_sent = False
            if not is_sent:
                unsent.append(str(number))
    if unsent:
        warn(
            f"The alert could not be sent to --notify URL {', '.join(unsent)} of {len(urls)}. "
            "Try it with `apprise -vv -b test URL`."
        )
    return bool(urls) and not unsent


def alert_error(given: Sequence[str], name: str, error: BaseException) -> None:
    # Only our own RunError is known to quote no row.
    cause = str(error) if isinstance(error, RunError) else "The job's log has the cause."
    what = (
        "was refused: bad input or settings"
        if isinstance(error, InputError)
        else "ended in an error"
    )
    if has_urls(given):
        send(
            given,
            f"BERTScore: no verdict for {name}",
            [f"The run {what}.", as_text(cause)],
            is_bad=True,
        )


@contextmanager
def alerting_errors(given: Sequence[str], name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        alert_error(given, name, error)
        raise


def _urls(given: Sequence[str]) -> Iterator[str]:
    for each in given or ([_FROM_VARIABLE + VARIABLE] if has_urls(given) else []):
        if each.startswith(_FROM_VARIABLE):
            # An unset variable must not pass in silence, so it stands as a URL that fails.
            yield from os.environ.get(each.removeprefix(_FROM_VARIABLE), "").split() or [""]
        else:
            yield each


@contextmanager
def _no_logging() -> Iterator[None]:
    """Apprise and urllib3 log parts of a URL."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
