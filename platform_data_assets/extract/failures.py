"""Why a request failed, and whether and when to make it again."""

import random
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception

from platform_data_assets.config.extract_settings import ExtractSettings
from platform_data_assets.errors import PlatformDataError, TransientError
from platform_data_assets.hours import as_utc

T = TypeVar("T")

_LONGEST_WAIT = 300.0
_PASSING = (408, 425, 429)


class SignInFailed(PlatformDataError):
    """Nothing can be fetched, so this ends the run."""


class Stopped(TransientError):
    """The run is ending, so a thread leaves its work."""


class Unavailable(TransientError):
    """One list or file cannot be had now. The others may be."""

    def __init__(
        self, reason: str, status: int | None = None, *, retry: bool | None = None, wait: float | None = None
    ) -> None:
        super().__init__(reason)
        self.status, self.wait = status, wait
        self.retry = (status is None or status >= 500 or status in _PASSING) if retry is None else retry


def connection_failure(error: BaseException) -> Unavailable:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Unavailable(
            "the server's certificate is not trusted (set SSL_CERT_FILE to your organisation's CA bundle)",
            retry=False,
        )
    return Unavailable(f"{type(error).__name__}: {error}".removesuffix(": "))


def retry_after(header: str | None) -> float | None:
    """The wait that a `Retry-After` header asks for, in seconds or as a date."""
    if header and header.replace(".", "", 1).isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        return max(0.0, as_utc(parsedate_to_datetime(header or "")).timestamp() - time.time())
    return None


class Patience:
    """The retry policy that all threads share."""

    def __init__(self, settings: ExtractSettings) -> None:
        self._attempts, self._wait_time = settings.retry_attempts, settings.wait_time
        self._stopped = threading.Event()
        self._down: set[Hashable] = set()

    def stop(self) -> None:
        self._stopped.set()

    def sleep(self, seconds: float) -> None:
        if self._stopped.is_set() or (seconds > 0 and self._stopped.wait(seconds)):
            raise Stopped("The run is ending.")

    def pause(self, failure: Unavailable, attempt: int) -> float:
        if failure.wait is not None:
            return failure.wait
        if failure.status == 429:
            return self._wait_time
        return min(self._wait_time, self._wait_time / 20 * 2.0 ** (attempt - 1)) * random.uniform(0.5, 1)

    def exhausted(self, failure: Unavailable, attempt: int) -> bool:
        # Throttling and an ended session are ordinary, and hit every thread at once.
        allowed = self._attempts * (2 if failure.status in (401, 429) else 1)
        return attempt >= allowed or (failure.wait or 0) > _LONGEST_WAIT

    def call(self, what: Hashable, request: Callable[[], T]) -> T:
        """Retry a request. Once `what` has used up its tries it gets one a call, until one succeeds."""

        def give_up(state: RetryCallState) -> bool:
            if what in self._down or self.exhausted(_failure(state), state.attempt_number):
                self._down.add(what)
                return True
            return False

        result = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Unavailable) and error.retry),
            wait=lambda state: self.pause(_failure(state), state.attempt_number),
            stop=give_up,
            sleep=self.sleep,
            reraise=True,
        )(request)
        self._down.discard(what)
        return result


def _failure(state: RetryCallState) -> Unavailable:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, Unavailable)
    return failure
