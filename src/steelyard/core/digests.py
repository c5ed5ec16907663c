"""Content digests: the identity of everything that is published or cached."""

import hashlib
import json
import re

DIGEST = re.compile("[0-9a-f]{64}")


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_json(*parts: object) -> str:
    """Digest of JSON values. The order of an object's keys makes no difference."""
    return digest_bytes(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode())
