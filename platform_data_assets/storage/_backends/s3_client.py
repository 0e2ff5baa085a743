"""Builds the S3 client, and turns its failures into messages."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from platform_data_assets.config import secrets
from platform_data_assets.config._settings.storage import AwsCredentials, S3Config
from platform_data_assets.errors import ConfigError, StorageError
from platform_data_assets.storage._backends.protocol import Conflict, NotFound

_ATTEMPTS = 5
_DENIED = ("403", "AccessDenied", "ExpiredToken", "InvalidAccessKeyId", "SignatureDoesNotMatch")


def make_client(config: S3Config, credentials: AwsCredentials, connections: int) -> Any:
    options = Config(retries={"max_attempts": _ATTEMPTS, "mode": "standard"})
    try:
        options = options.merge(Config(**{"max_pool_connections": connections, **config.config_kwargs}))
    except TypeError as error:
        raise ConfigError(f"s3.config_kwargs: {error}") from None
    with translated(f"s3://{config.bucket}"):
        return boto3.session.Session(**_session_arguments(credentials)).client(
            "s3",
            region_name=config.region or None,
            endpoint_url=config.endpoint_url or None,
            use_ssl=config.s3fs.get("use_ssl", True),
            config=options,
        )


def current_keys(credentials: AwsCredentials) -> dict[str, str]:
    if not (found := boto3.session.Session(**_session_arguments(credentials)).get_credentials()):
        raise NoCredentialsError
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    keys = zip(names, found.get_frozen_credentials(), strict=False)
    return {name: secrets.remember(key) for name, key in keys if key}


def _session_arguments(credentials: AwsCredentials) -> dict[str, str | None]:
    if credentials.provider == "aws_profile":
        return {"profile_name": credentials.profile}
    if credentials.provider == "static":
        references = (credentials.access_key, credentials.secret_key, credentials.session_token)
        keys = [secrets.resolve(reference) if reference else None for reference in references]
    elif credentials.provider == "aws_secrets_manager" and (source := credentials.secrets_manager):
        names = source.key_map
        try:
            stored = json.loads(secrets.resolve(f"awssm:{source.secret_id}"))
            keys = [stored[names.access_key], stored[names.secret_key], stored.get(names.session_token)]
        except (ValueError, KeyError, TypeError):
            raise ConfigError(
                f"The AWS secret {source.secret_id} must be a JSON object with the keys "
                f"{names.access_key} and {names.secret_key}. Other names go under `key_map`."
            ) from None
    else:
        return {}
    arguments = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    return {name: key and secrets.remember(key) for name, key in zip(arguments, keys, strict=True)}


@contextmanager
def translated(address: str) -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise StorageError(
            f"No AWS credentials were found for {address}. Set `credentials` in the storage file."
        ) from None
    except (BotoCoreError, Boto3Error, ClientError) as error:
        # An upload wraps the server's answer in an error of its own.
        cause = error.__context__ if isinstance(error.__context__, ClientError) else error
        code = cause.response["Error"].get("Code") if isinstance(cause, ClientError) else None
        if code in ("404", "NoSuchKey"):
            raise NotFound(f"{address} does not exist.") from None
        if code in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise Conflict(f"Another run changed {address}.") from None
        if code == "NoSuchBucket":
            cure = "the bucket does not exist. Create it, or correct `s3.bucket` in the storage file."
        elif code in _DENIED:
            cure = (
                f"access is denied ({code}). Check the credentials, and that they allow "
                "s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject."
            )
        else:
            cure = secrets.redact(str(error))
        raise StorageError(f"Cannot use {address}: {cure}") from None
