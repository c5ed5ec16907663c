"""A saved login: a server's address and a token, in a file that only its user can read."""

import ipaddress
import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.store.documents import converted, lowered, read_document
from steelyard.store.files import write_secret


class Login(Struct, frozen=True, omit_defaults=True):
    url: str
    token: str
    authority: str | None = None
    """The certificate, as PEM, of a private authority that signed the server's."""

    def save(self, path: Path) -> None:
        try:
            write_secret(path, msgspec.json.format(msgspec.json.encode(self)) + b"\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Name another.") from None

    def __repr__(self) -> str:
        return f"Login({self.url!r})"


def login_for(url: str, token: str, authority: str | None = None) -> Login:
    """The address may be copied from a browser, and the token from a header or a login file."""
    url = re.split("[?#]", url.strip())[0].rstrip("/").removesuffix("/login")
    token = re.sub(r"(?i)^bearer +", "", token.strip().strip("\"'"))
    try:
        if "://" not in url:
            url = (
                f"{'http' if is_loopback(urlsplit(f'//{url}').hostname or '') else 'https'}://{url}"
            )
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0 and parts.scheme in ("http", "https")
    except ValueError:
        usable = False
    if not usable or not url.isprintable():
        raise InputError(f"{url!r} is no server's address. Give one such as https://HOST:PORT.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise InputError(f"Over {url}, your token would cross the network in the clear. Use https.")
    if not (token.isascii() and token.isprintable() and token):
        raise InputError(
            "That is not a token. An administrator makes one with `steelyard token create`."
        )
    return Login(url, token, authority)


def read_login(path: Path) -> Login:
    saved = converted(path, lowered(read_document(path)), Login)
    return login_for(saved.url, saved.token, saved.authority)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
