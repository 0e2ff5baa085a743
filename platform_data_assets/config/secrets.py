"""Secret references, and the redaction of every secret that this process has seen."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from pydantic import SecretStr

from platform_data_assets.config.yaml_file import read_text
from platform_data_assets.errors import ConfigError

MASK = "***"
# Masking a shorter value would garble ordinary words and numbers.
_SHORTEST_MASKED = 6
_SIGNED_QUERY = re.compile(r"(https?://[^\s?'\"]*)\?[^\s'\"]*(?:signature|token|key)[^\s'\"]*", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_seen: set[str] = set()


def remember(secret: str) -> str:
    """Have `redact` mask this value from now on."""
    if len(secret) >= _SHORTEST_MASKED:
        _seen.add(secret)
    return secret


def redact(text: str) -> str:
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}@", _SIGNED_QUERY.sub(rf"\1?{MASK}", text))


def is_reference(value: str) -> bool:
    """Whether the value only points at a secret, and so may be shown."""
    return value.partition(":")[0] in _READERS


def resolve(reference: str | SecretStr) -> str:
    """Read `env:NAME`, `file:PATH`, `awssm:ID#KEY`, `keyring:SERVICE/USER`, `plain:VALUE` or a bare value."""
    if isinstance(reference, SecretStr):
        reference = reference.get_secret_value()
    if not is_reference(reference):
        return remember(reference.removeprefix("plain:"))
    scheme, _, place = reference.partition(":")
    if not (secret := _READERS[scheme](place)):
        raise ConfigError(f"The secret {reference} is not set, or is empty. Set it, or name another.")
    return remember(secret)


def dotenv() -> Mapping[str, str | None]:
    """The variables of `.env` in the working directory."""
    path = Path(".env")
    return dotenv_values(stream=io.StringIO(read_text(path))) if path.is_file() else {}


def _from_environment(name: str) -> str | None:
    return os.environ.get(name) or dotenv().get(name)


def _from_file(path: str) -> str:
    return read_text(Path(path).expanduser()).strip()


def _from_secrets_manager(place: str) -> str:
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    secret_id, _, key = place.partition("#")
    region = secret_id.split(":")[3] if secret_id.startswith("arn:") and secret_id.count(":") > 3 else None
    try:
        client = boto3.session.Session().client("secretsmanager", region_name=region)
        text: str = client.get_secret_value(SecretId=secret_id).get("SecretString", "")
    except (BotoCoreError, ClientError) as error:
        raise ConfigError(f"Cannot read the secret {secret_id} from AWS Secrets Manager: {error}") from None
    try:
        return str(json.loads(text)[key]) if key else text
    except (ValueError, KeyError, TypeError):
        raise ConfigError(f"The AWS secret {secret_id} is not a JSON object with the key '{key}'.") from None


def _from_keyring(place: str) -> str | None:
    service, _, user = place.partition("/")
    if not user:
        raise ConfigError(f"keyring:{place} names no user. Write keyring:SERVICE/USER.")
    try:
        import keyring
        from keyring.errors import KeyringError
    except ImportError:
        raise ConfigError("A keyring: secret needs the `keyring` package. Run: pip install keyring") from None
    try:
        return keyring.get_password(service, user)
    except KeyringError as error:
        raise ConfigError(f"Cannot read keyring:{place}: {error}") from None


_READERS = {
    "env": _from_environment,
    "file": _from_file,
    "awssm": _from_secrets_manager,
    "keyring": _from_keyring,
}
