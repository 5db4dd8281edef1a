"""How often, and how much."""

import math
import time

from limits import RateLimitItem, RateLimitItemPerHour, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from lesionscore.errors import Failure
from lesionscore.messages import Message

LARGEST_FORM = 16 * 2**20  # bytes of any request that is not a file of an upload
SIGN_INS_BY_NAME = RateLimitItemPerMinute(5, 5)  # from one address
SIGN_INS_BY_ADDRESS = RateLimitItemPerMinute(60, 5)
SIGN_INS_FROM_ANYWHERE = RateLimitItemPerHour(100)  # for one name
UPLOADS = RateLimitItemPerHour(30)
READINGS = RateLimitItemPerHour(120)


class TooOften(Failure):
    """A limit on the rate was reached."""


class Limiter:
    """The counts of one running site."""

    def __init__(self) -> None:
        self._windows = MovingWindowRateLimiter(MemoryStorage())

    def _hit(self, limit: RateLimitItem, message: str, *key: str) -> None:
        if not self._windows.hit(limit, *key):
            raise TooOften(message)

    def sign_in(self, address: str, name: str) -> None:
        """Count an attempt before the password is looked at, so that a burst gains nothing."""
        message = Message("Too many attempts to sign in. Wait five minutes.")
        name = name.strip().casefold()
        self._hit(SIGN_INS_BY_ADDRESS, message, "address", address)
        self._hit(SIGN_INS_BY_NAME, message, "name", address, name)
        self._hit(
            SIGN_INS_FROM_ANYWHERE, Message("Too many attempts to sign in. Wait an hour."), name
        )

    def signed_in(self, address: str, name: str) -> None:
        """A right password clears the name's counts."""
        self._windows.clear(SIGN_INS_BY_NAME, "name", address, name.strip().casefold())
        self._windows.clear(SIGN_INS_FROM_ANYWHERE, name.strip().casefold())

    def _per_hour(self, limit: RateLimitItem, kind: str, account: str) -> None:
        seconds = self._windows.get_window_stats(limit, kind, account).reset_time - time.time()
        message = Message(
            "An account may do this {amount} times an hour. Try again in {minutes} minutes.",
            amount=limit.amount,
            minutes=math.ceil(seconds / 60),
        )
        self._hit(limit, message, kind, account)

    def upload(self, account: str) -> None:
        """Count an upload."""
        self._per_hour(UPLOADS, "upload", account)

    def reading(self, account: str) -> None:
        """Count a further reading of an upload."""
        self._per_hour(READINGS, "reading", account)
