import json
import sys
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from platform_data_assets.config import secrets
from platform_data_assets.errors import ConfigError
from tests.config.helpers import write


@pytest.mark.parametrize(
    ("reference", "value"),
    [
        ("env:FROM_ENVIRONMENT", "value-of-the-variable"),
        ("env:FROM_DOTENV", "value-in-dotenv"),
        ("file:token.txt", "value-in-the-file"),
        ("plain:env:not-a-reference", "env:not-a-reference"),
        ("Zm9vYmFy==:bare-token", "Zm9vYmFy==:bare-token"),
    ],
)
def test_a_reference_gives_its_secret_which_is_then_masked(reference, value, monkeypatch):
    monkeypatch.setenv("FROM_ENVIRONMENT", "value-of-the-variable")
    write(".env", "FROM_DOTENV=value-in-dotenv\nFROM_ENVIRONMENT=beaten")
    write("token.txt", b"\xef\xbb\xbfvalue-in-the-file\r\n")
    assert secrets.resolve(SecretStr(reference)) == value
    assert secrets.redact(f"refused {value}.") == "refused ***."


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("env:NOT_SET_ANYWHERE", "The secret env:NOT_SET_ANYWHERE is not set"),
        ("file:nowhere.txt", "Cannot read nowhere.txt"),
        ("file:empty.txt", "is not set, or is empty"),
        ("keyring:service", "Write keyring:SERVICE/USER"),
    ],
)
def test_a_reference_that_leads_nowhere_is_named(reference, message):
    write("empty.txt", "\n")
    with pytest.raises(ConfigError, match=message):
        secrets.resolve(reference)


def test_secrets_manager(s3_endpoint, monkeypatch):
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    boto3.client("secretsmanager", endpoint_url=s3_endpoint).create_secret(
        Name="tableau/pat", SecretString=json.dumps({"token": "value-in-aws"})
    )
    assert secrets.resolve("awssm:tableau/pat#token") == "value-in-aws"
    with pytest.raises(ConfigError, match="with the key 'other'") as refusal:
        secrets.resolve("awssm:tableau/pat#other")
    assert "value-in-aws" not in str(refusal.value)
    with pytest.raises(ConfigError, match="Cannot read the secret absent"):
        secrets.resolve("awssm:absent#token")


def test_keyring(monkeypatch):
    entries = {("tabcloud", "a/b"): "value-in-keyring"}
    monkeypatch.setitem(sys.modules, "keyring", SimpleNamespace(get_password=lambda *key: entries.get(key)))
    monkeypatch.setitem(sys.modules, "keyring.errors", SimpleNamespace(KeyringError=RuntimeError))
    assert secrets.resolve("keyring:tabcloud/a/b") == "value-in-keyring"
    monkeypatch.setitem(sys.modules, "keyring", None)
    with pytest.raises(ConfigError, match="pip install keyring"):
        secrets.resolve("keyring:tabcloud/a/b")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("GET https://b.example.com/f?X-Amz-Signature=abc failed", "GET https://b.example.com/f?*** failed"),
        ("postgresql://me:p@ss@db.example.com/x", "postgresql://me:***@db.example.com/x"),
        ("https://example.com/list?page=2", "https://example.com/list?page=2"),
    ],
)
def test_signed_links_and_passwords_are_masked_unseen(text, masked):
    assert secrets.redact(text) == masked
