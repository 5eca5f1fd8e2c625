"""Alerts, through Apprise. They hold no row's text, and a URL is never logged or stored."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from bertscore_udf.errors import listing, warn
from bertscore_udf.report.text import one_line

VARIABLE = "BERTSCORE_NOTIFY"
_FROM_VARIABLE = "env:"
_LONGEST_TITLE, _LONGEST_LINE, _ROOM_FOR_MARKUP = 100, 400, 16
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
        unknown = [place for place, url in enumerate(urls, 1) if not apprise.Apprise().add(url)]
    if not unknown:
        return None
    return (
        f"No alert can be sent to --notify URL {listing(unknown)} of {len(urls)}: it is empty, "
        "or Apprise does not know its form."
    )


def as_text(text: str) -> str:
    """Starts no mention, link or entity in a chat, whatever the service or Apprise unescapes."""
    return _MARKUP.sub("\\g<0>\u200b", text)


class Alert(NamedTuple):
    title: str
    lines: Sequence[str]  # the first and the last matter most
    is_bad: bool
    incident: str  # by which a pager knows the alerts that belong together
    is_for_pagers: bool = False  # if true, chats and mail get nothing


def send(given: Sequence[str], alert_for: Callable[[str], Alert | None]) -> list[str]:
    """Returns the URLs that were notified, and warns of those that could not be."""
    urls = list(_urls(given))
    due = {url: alert for url in urls if (alert := alert_for(url))}
    try:
        import apprise
    except ModuleNotFoundError:
        if due:
            warn('No alert was sent. Install the notify extra: pip install ".[notify]".')
        return []
    notified_urls = []
    with _no_logging():
        for url, alert in due.items():
            with suppress(Exception):  # its text may hold the URL
                if (service := apprise.Apprise.instantiate(url)) and _send_to(service, alert):
                    notified_urls.append(url)
    if unsent := [urls.index(url) + 1 for url in due if url not in notified_urls]:
        warn(
            f"The alert could not be sent to --notify URL {listing(unsent)} of {len(urls)}. "
            "Try it with `apprise -vv -b test URL`."
        )
    return notified_urls


def _send_to(service: Any, alert: Alert) -> bool:
    import apprise
    import requests
    from apprise.plugins import opsgenie, pagerduty

    title, key = as_text(one_line(alert.title, _LONGEST_TITLE)), f"bertscore-{alert.incident}"
    body = _fitted(alert.lines, service.body_maxlen - len(title) - _ROOM_FOR_MARKUP)
    if isinstance(service, pagerduty.NotifyPagerDuty):
        service.dedup, service.action = service.dedup or key, pagerduty.PagerDutyAction.MAP
    elif isinstance(service, opsgenie.NotifyOpsgenie):
        service.alias = service.alias or key
        if not alert.is_bad:  # Apprise closes only what the same process has opened
            home = opsgenie.OPSGENIE_API_LOOKUP[service.region_name]
            return requests.post(
                f"{home}/{quote(service.alias, safe='')}/close",
                params={"identifierType": "alias"},
                json={"note": body},
                headers={"Authorization": f"GenieKey {service.apikey}"},
                timeout=service.request_timeout,
                verify=service.verify_certificate,
            ).ok
    elif alert.is_for_pagers:
        return True
    service.overflow_mode = apprise.OverflowMode.TRUNCATE
    kind = apprise.NotifyType.FAILURE if alert.is_bad else apprise.NotifyType.SUCCESS
    return bool(apprise.Apprise(service).notify(body, title, kind, body_format="text"))


def _fitted(lines: Sequence[str], room: int) -> str:
    """If the lines do not fit into the room, those in the middle are left out first."""
    first, *middle, last = (one_line(line, _LONGEST_LINE) for line in lines)
    for shown in range(len(middle), -1, -1):
        more = [f"and {len(middle) - shown} more"] * (shown < len(middle))
        if len(body := "\n".join([first, *middle[:shown], *more, last])) <= room:
            return body
    return one_line(body, max(1, room))


def digest(*parts: str) -> str:
    """Slow and short, so that a URL's password cannot be found from it."""
    return hashlib.pbkdf2_hmac("sha256", repr(parts).encode(), b"alert", 100_000).hex()[:12]


def _urls(given: Sequence[str]) -> Iterator[str]:
    for entry in given or ([_FROM_VARIABLE + VARIABLE] if has_urls(given) else []):
        if entry.startswith(_FROM_VARIABLE):
            # An unset variable must not pass in silence, so it stands as a URL that fails.
            yield from os.environ.get(entry.removeprefix(_FROM_VARIABLE), "").split() or [""]
        else:
            yield entry


@contextmanager
def _no_logging() -> Iterator[None]:
    """Apprise and urllib3 log parts of a URL."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
