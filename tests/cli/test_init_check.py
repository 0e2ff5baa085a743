import json
from pathlib import Path

from platform_data_assets.config.settings import Settings, misspelt_variables
from platform_data_assets.sandbox.tableau_site import TableauSite
from platform_data_assets.storage.store import Store
from tests.cli.helpers import cli, files_of, signed_in


def test_a_new_project_passes_its_check_and_init_never_overwrites():
    cli("init")
    assert f"from {Path('mappings').resolve()}" in cli("check", "--offline").stdout
    assert not Path("mappings/demo").exists()
    assert {".env", "/history/", "/schedules/", "/storage/"} <= set(Path(".gitignore").read_text().split())
    Path("mappings/transformer/sign_ins.yaml").write_text("mine")
    before = files_of(".")
    Path("workspace.yaml").unlink()
    cli("init")
    assert files_of(".") == before


def test_the_variables_that_init_suggests_are_settings():
    cli("init")
    Path(".env").write_text(Path(".env").read_text().replace("# PLATFORM", "PLATFORM"))
    assert len(Settings.load().overrides) == Path(".env").read_text().count("PLATFORM_DATA_")
    assert misspelt_variables() == []


def test_check_tries_every_credential_and_writes_nothing(sandbox):
    with TableauSite() as site:
        variables = {f"PLATFORM_DATA_{name.upper()}": value for name, value in site.settings.items()}
        lines = cli("check", *signed_in(sandbox), env=variables).stdout.splitlines()
        assert not site.data_sources
    names = ["Mappings", "Store", "Cloud Manager", "Destination of platform_data_bundle"]
    assert [line.partition(":")[0] for line in lines] == [f"ok      {name}" for name in names]
    assert (sandbox.requests["download"], list(Path().iterdir())) == (0, [])


def test_check_goes_on_after_a_failure(sandbox):
    Store.local(Path("platform_data")).claim("another-tenant")
    Path("endpoints.yml").write_text("endpoints: {inbox: {type: file, path: nowhere}}")
    result = cli("check", *signed_in(sandbox), "--endpoints", "endpoints.yml", status=1)
    assert result.stdout.splitlines()[-2:] == ["FAILED  Cloud Manager", "FAILED  Endpoint inbox"]
    assert "belongs to tenant another-tenant" in result.stderr


def test_a_missing_bucket_is_not_blamed_on_cloud_manager(sandbox, s3_config):
    absent = s3_config.model_dump(exclude_none=True) | {"bucket": "absent"}
    Path("s3.yaml").write_text(json.dumps({"backend": "s3", "s3": absent}))
    lines = cli("check", *signed_in(sandbox), "--storage-config", "s3.yaml", status=1).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines[1:]] == ["FAILED  Store", "ok      Cloud Manager"]


def test_check_says_when_no_token_is_set():
    assert "--pat-secret-ref" in cli("check", status=2).stderr
