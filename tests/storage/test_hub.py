"""Repository visibility and failed uploads, against the loopback mock Hub."""

import re
import shlex

import pytest
from huggingface_hub import HfApi
from mock_hub import Repo

import run_wbd
from wbd import WbdError


def push_model(model, *flags):
    run_wbd.main(["--model_name_or_path", str(model), "--do_train", "false", "--push_to_hub", *flags])


@pytest.mark.parametrize(
    ("flags", "visibility"), [((), "private"), (("--hub_private_repo", "false"), "public")]
)
def test_new_repository_is_private_by_default(hub, checkpoint, capsys, flags, visibility):
    push_model(checkpoint, "--hub_model_id", "new", *flags)
    assert hub.repos["model", "me/new"].private == (visibility == "private")
    assert f"me/new ({visibility}" in capsys.readouterr().out
    assert b"predictions" not in hub.files("me/new")["wbd_manifest.json"]


def test_public_repository_must_be_named(hub, checkpoint):
    hub.repos["model", f"me/{checkpoint.name}"] = repository = Repo()
    with pytest.raises(WbdError, match="exists and is public"):
        push_model(checkpoint)
    assert not repository.files


def test_suggested_retry_keeps_revision(hub, checkpoint, monkeypatch):
    def fail_upload(*_, **__):
        raise OSError("connection lost")

    with monkeypatch.context() as patch, pytest.raises(WbdError) as error:
        patch.setattr(HfApi, "create_commit", fail_upload)
        push_model(checkpoint, "--hub_model_id", "new", "--hub_revision", "trial")
    run_wbd.main(shlex.split(re.search("run `python -m run_wbd (.*?)`", str(error.value))[1]))
    assert [path for _, path in hub.requests if "/commit/" in path] == ["/api/models/me/new/commit/trial"]
