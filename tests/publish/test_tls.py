"""Publishing to a site that speaks TLS."""

from contextlib import suppress

import pytest

from platform_data_assets.sandbox.http import Response
from tests.tls import server_context


@pytest.fixture
def certificate(load, tmp_path, monkeypatch):
    context, path = server_context(tmp_path)
    converse = load.site._converse

    def over_tls(connection):
        with suppress(OSError):
            converse(context.wrap_socket(connection, server_side=True))

    monkeypatch.setattr(load.site, "_converse", over_tls)
    load.options["server_url"] = f"https://127.0.0.1:{load.site.port}"
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    return path


def test_a_private_authority_is_trusted_only_once_the_environment_names_it(load, certificate, monkeypatch):
    assert "SSL_CERT_FILE" in load.fails()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert load.succeeds().counts["publishes"] == 1


def test_the_token_does_not_follow_a_redirect_out_of_tls(load, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(
        load.site, "handle", lambda request: Response(307, headers={"Location": load.site.url})
    )
    assert "redirects to http://127.0.0.1" in load.fails()
