"""A cluster's own certificate authority, and the credentials that it signs."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.store.documents import read_text
from steelyard.store.files import write_secret
from steelyard.store.locks import locked

if TYPE_CHECKING:
    from distributed import Security

Party = Literal["scheduler", "client", "worker"]

PARTIES: tuple[Party, ...] = ("scheduler", "client", "worker")
_AUTHORITY, _AUTHORITY_KEY = "ca.pem", "ca-key.pem"
_LONG_DAYS = 3650


class Credentials(Struct, frozen=True):
    """As PEM. `own` holds a certificate and its key."""

    authority: str
    own: str

    def security(self) -> "Security":
        from distributed import Security

        mine = {f"tls_{party}_{part}": self.own for party in PARTIES for part in ("cert", "key")}
        return Security(require_encryption=True, tls_ca_file=self.authority, **mine)

    def __repr__(self) -> str:
        return "Credentials(...)"


def create(folder: Path) -> None:
    """The authority, and a file for each party. What is there already stays."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}. Name another.") from None
    with locked(folder / "lock"):
        if not (folder / _AUTHORITY).exists():
            certificate, key = _signed("authority", None, _LONG_DAYS)
            write_secret(folder / _AUTHORITY_KEY, certificate + key)
            for party in PARTIES:
                write_secret(
                    folder / f"{party}.pem", b"".join(_signed(party, certificate + key, _LONG_DAYS))
                )
            write_secret(folder / _AUTHORITY, certificate)


def read(folder: Path, party: Party) -> Credentials:
    return Credentials(_pem(folder / _AUTHORITY), _pem(folder / f"{party}.pem"))


def _pem(path: Path) -> str:
    way_out = "`steelyard certificates FOLDER` makes the files."
    if not path.exists():
        raise InputError(f"{path} is missing. {way_out}")
    if "-----BEGIN CERTIFICATE-----" not in (text := read_text(path)):
        raise InputError(f"{path} holds no PEM certificate. {way_out}")
    return text


def issue(folder: Path, party: Party, days: float) -> Credentials:
    own = _signed(party, (folder / _AUTHORITY_KEY).read_bytes(), days)
    return Credentials((folder / _AUTHORITY).read_text(), b"".join(own).decode())


def _signed(name: str, authority: bytes | None, days: float) -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"steelyard-{name}")])
    signer = pem.load_pem_private_key(authority, None) if authority else key
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(x509.load_pem_x509_certificate(authority).subject if authority else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(1))  # for a machine whose clock is behind
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
        .sign(signer, hashes.SHA256())
    )
    secret = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    return certificate.public_bytes(pem.Encoding.PEM), secret
