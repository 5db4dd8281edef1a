"""Who may use the site. Passwords, tokens and sessions are kept only as hashes."""

import hashlib
import secrets
import threading
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from lesionscore.errors import NotFound, WrongUsage
from lesionscore.formats.files import composed
from lesionscore.inputs.manifests import FOLDER_NAME
from lesionscore.messages import Message
from lesionscore.repository.storage.entries import SubmissionPushed
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.site_database import has_site, now, secret, transaction

Role = Literal["team", "reviewer", "lead", "manager"]
ROLES: tuple[Role, ...] = get_args(Role)
SESSION_LASTS = timedelta(hours=8)
SHORTEST_PASSWORD = 12
# OWASP's advice for Argon2id. The default would take 64 MB for each attempt to sign in.
HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
# Each hash holds that memory while it runs, and anyone may try to sign in.
HASHING = threading.BoundedSemaphore(2)
SELECT = "SELECT name, role, team, password_hash IS NOT NULL FROM accounts"


class Account(NamedTuple):
    """Only the role `team` has a team. A closed account keeps its name, which the ledger holds."""

    name: str
    role: Role
    team: str | None
    is_open: bool = True

    @property
    def actor(self) -> str:
        """How the ledger names it."""
        return f"{self.name} (site)"


class Login(NamedTuple):
    """It is shown once, and cannot be had again."""

    name: str
    password: str
    token: str


def _hashed(secret: str) -> str:
    """A token is 256 random bits, so it needs no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@cache
def _hash_of_nothing() -> str:
    return HASHER.hash(secrets.token_urlsafe())


def _account(row: tuple[str, Role, str | None, int]) -> Account:
    name, role, team, has_password = row
    return Account(name, role, team, bool(has_password))


class Accounts:
    """The accounts of one clone's site."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def all(self) -> list[Account]:
        """By name."""
        if not has_site(self._root):
            return []
        with transaction(self._root) as database:
            return [_account(row) for row in database.execute(f"{SELECT} ORDER BY name")]

    def _one(self, condition: str, *values: str) -> Account | None:
        with transaction(self._root) as database:
            row = database.execute(f"{SELECT} WHERE {condition}", values).fetchone()
        return _account(row) if row else None

    def named(self, name: str) -> Account:
        """Raises `NotFound` if there is none."""
        account = self._one("name = ?", composed(name).strip())
        if account is None:
            raise NotFound(
                Message(
                    "There is no account {name!r}. `lesionscore user list` shows them.", name=name
                )
            )
        return account

    def add(self, name: str, role: str, team: str | None = None) -> Login:
        """A new account, with a random password and a token."""
        name = composed(name).strip()
        team = self._checked_team(name, role, team)
        with transaction(self._root, writes=True) as database:
            insert = "INSERT OR IGNORE INTO accounts VALUES (?, ?, ?, NULL)"
            if not database.execute(insert, (name, role, team)).rowcount:
                raise WrongUsage(
                    Message("There is already an account {name!r}. Choose another name.", name=name)
                )
        return self.reset(name)

    def change(self, name: str, role: str, team: str | None = None) -> None:
        """Give an account another role or team. It holds from the account's next request."""
        name = self.named(name).name
        values = role, self._checked_team(name, role, team), name
        with transaction(self._root, writes=True) as database:
            database.execute("UPDATE accounts SET role = ?, team = ? WHERE name = ?", values)

    def teams(self) -> list[str]:
        """Those of the accounts, and those that have pushed."""
        pushed = (entry.team for entry in Ledger.read(self._root).find(SubmissionPushed))
        return sorted({*pushed, *(each.team for each in self.all() if each.team)})

    def _checked_team(self, name: str, role: str, team: str | None) -> str | None:
        team = composed(team or "").strip() or None
        if role not in ROLES:
            raise WrongUsage(
                Message(
                    "There is no role {role!r}. Choose from {roles}.",
                    role=role,
                    roles=", ".join(ROLES),
                )
            )
        if role == "team":
            team = team or name
        elif team:
            raise WrongUsage(Message("Only the role `team` has a team. Leave the team out."))
        for text in filter(lambda text: not FOLDER_NAME.fullmatch(text), [name, team or name]):
            raise WrongUsage(
                Message(
                    "{text!r} cannot be a name. Use up to 60 letters, digits, spaces and . + - _",
                    text=text,
                )
            )
        teams = self.teams() if team else []
        alike = (
            each for each in teams if team not in teams and each.casefold() == str(team).casefold()
        )
        if other := next(alike, None):
            raise WrongUsage(
                Message(
                    "There is a team {other!r} already. Choose that one, or a name that differs in "
                    "more than its capitals.",
                    other=other,
                )
            )
        return team

    def reset(self, name: str) -> Login:
        """A new password and token, which end the old ones. It opens a closed account again."""
        account = self.named(name)
        password = secrets.token_urlsafe(SHORTEST_PASSWORD)
        self.set_password(account.name, password)
        return Login(account.name, password, self.new_token(account.name))

    def set_password(self, name: str, password: str | None) -> None:
        """It ends the account's sessions. Without a password, the account is closed."""
        if password is not None and len(password) < SHORTEST_PASSWORD:
            raise WrongUsage(
                Message(
                    "A password needs at least {shortest_password} characters.",
                    shortest_password=SHORTEST_PASSWORD,
                )
            )
        with HASHING:
            hashed = password and HASHER.hash(composed(password))
        with transaction(self._root, writes=True) as database:
            database.execute("UPDATE accounts SET password_hash = ? WHERE name = ?", (hashed, name))
            database.execute("DELETE FROM sessions WHERE account = ?", [name])

    def new_token(self, name: str) -> str:
        """It takes the place of the account's earlier one."""
        token = f"lsc_{secrets.token_hex(32)}"
        with transaction(self._root, writes=True) as database:
            database.execute("DELETE FROM tokens WHERE account = ?", [name])
            database.execute("INSERT INTO tokens VALUES (?, ?)", (_hashed(token), name))
        return token

    def revoke(self, name: str) -> None:
        """End the account's token."""
        name = self.named(name).name
        with transaction(self._root, writes=True) as database:
            database.execute("DELETE FROM tokens WHERE account = ?", [name])

    def close(self, name: str) -> None:
        """End its password, token and sessions."""
        self.set_password(self.named(name).name, None)
        self.revoke(name)

    def with_password(self, name: str, password: str) -> Account | None:
        """An unknown name takes as long as a wrong password, and so gives nothing away."""
        name = composed(name).strip()
        with transaction(self._root) as database:
            select = "SELECT password_hash FROM accounts WHERE name = ?"
            (hashed,) = database.execute(select, [name]).fetchone() or [None]
        try:
            with HASHING:
                HASHER.verify(hashed or _hash_of_nothing(), composed(password))
        except (VerificationError, InvalidHashError):
            return None
        return self.named(name)

    def with_token(self, token: str) -> Account | None:
        """The open account that holds a token."""
        condition = "password_hash NOT NULL AND name = (SELECT account FROM tokens WHERE hash = ?)"
        return self._one(condition, _hashed(token))

    def begin_session(self, name: str) -> str:
        """The secret for the browser to keep."""
        secret = secrets.token_urlsafe(32)
        expires = datetime.now(UTC) + SESSION_LASTS
        with transaction(self._root, writes=True) as database:
            database.execute("DELETE FROM sessions WHERE expires < ?", [now()])
            row = _hashed(secret), name, expires.isoformat(timespec="seconds")
            database.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)
        return secret

    def with_session(self, secret: str) -> Account | None:
        """The account of a session that has not ended."""
        condition = "name = (SELECT account FROM sessions WHERE hash = ? AND expires > ?)"
        return self._one(condition, _hashed(secret), now())

    def end_session(self, secret: str) -> None:
        """Sign out."""
        with transaction(self._root, writes=True) as database:
            database.execute("DELETE FROM sessions WHERE hash = ?", [_hashed(secret)])

    def cookie_key(self) -> str:
        """This site's own key for signing its cookies."""
        return secret(self._root, "cookies")
