"""The storage mechanism, without models."""

import json
import os
import signal
import subprocess
import sys

import pytest
from file_tree import read_tree, write_tree

from wbd import WbdError
from wbd.storage.directory import OutputDirectory, recover_directory
from wbd.storage.files import InputFiles, replace_atomically
from wbd.storage.manifest import MANIFEST_FILE, Manifest

OLD_FILES = {"config.json": b"old", "weights": b"old", "adapter/weights": b"old"}
NEW_FILES = {"config.json": b"new", "weights": b"new"}


def commit_files(directory, files, **options):
    with OutputDirectory.open(directory, **options) as output, output.stage_files() as staging_directory:
        write_tree(staging_directory, files)


def read_content(directory):
    return {name: content for name, content in read_tree(directory).items() if name != MANIFEST_FILE}


def test_overwrite_deletes_only_recorded_files(tmp_path):
    commit_files(tmp_path, OLD_FILES)
    user_files = {"adapter/notes.md": b"mine", ".staging/draft": b"mine"}
    write_tree(tmp_path, user_files)
    commit_files(tmp_path, NEW_FILES, overwrite=True)
    assert read_content(tmp_path) == NEW_FILES | user_files


def test_recorded_input_is_not_deleted(tmp_path):
    commit_files(tmp_path, OLD_FILES)
    commit_files(tmp_path, NEW_FILES, overwrite=True, inputs=InputFiles([tmp_path / "adapter/weights"]))
    assert read_content(tmp_path) == OLD_FILES | NEW_FILES


def test_conflict_at_commit_keeps_both_versions(tmp_path):
    write_tree(tmp_path, {"config.json": b"mine"})
    with pytest.raises(WbdError, match=r"output is in .*wbd-output.*config\.json"):
        commit_files(tmp_path, NEW_FILES)
    assert (tmp_path / "config.json").read_bytes() == b"mine"
    assert read_content(tmp_path / "wbd-output") == NEW_FILES


def test_file_created_meanwhile_is_kept(tmp_path):
    path = tmp_path / "words.txt"
    with (
        pytest.raises(WbdError, match=r"words\.txt-2"),
        replace_atomically(path, overwrite=False) as new_file,
    ):
        new_file.write_text("new")
        path.write_text("mine")
    assert read_tree(tmp_path) == {"words.txt": b"mine", "words.txt-2": b"new"}


def test_second_writer_is_refused_and_empty_directories_are_removed(tmp_path):
    with OutputDirectory.open(tmp_path / "a" / "b"), pytest.raises(WbdError, match="another wbd process"):
        commit_files(tmp_path / "a" / "b", NEW_FILES, overwrite=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["../outside", "/outside", "link/outside"])
def test_manifest_cannot_delete_outside_its_directory(tmp_path, name):
    directory = tmp_path / "model"
    name = str(tmp_path / "outside") if name.startswith("/") else name
    manifest = json.dumps({"format_version": 1, "private_files": [name]}).encode()
    write_tree(tmp_path, {"outside": b"mine", f"model/{MANIFEST_FILE}": manifest})
    (directory / "link").symlink_to(tmp_path)
    if name.startswith("link"):
        commit_files(directory, NEW_FILES, overwrite=True)
    else:
        with pytest.raises(WbdError, match="outside the directory"):
            commit_files(directory, NEW_FILES, overwrite=True)
    assert (tmp_path / "outside").read_bytes() == b"mine"


KILL_SCRIPT = """
import os, pathlib, signal, sys
from wbd.storage.directory import OutputDirectory
remaining = int(sys.argv[2])
def count_operation(event, _):
    global remaining
    if event in ("os.rename", "os.remove") and (remaining := remaining - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
with OutputDirectory.open(pathlib.Path(sys.argv[1]), True) as output, output.stage_files() as staging:
    for name in "config.json", "weights":
        (staging / name).write_text("new")
    sys.addaudithook(count_operation)
"""


def test_kill_at_any_step_leaves_one_complete_version(tmp_path):
    versions = []
    for operation_count in range(30):
        directory = tmp_path / str(operation_count)
        commit_files(directory, OLD_FILES)
        status = subprocess.run(
            [sys.executable, "-c", KILL_SCRIPT, directory, str(operation_count)]
        ).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        if (directory / "config.json").exists():
            assert (directory / "config.json").read_bytes() == (directory / "weights").read_bytes()
        recover_directory(directory)
        assert (directory / "config.json").exists()
        with OutputDirectory.open(directory) as output:
            output.manifest.verify_checksums(directory)
        versions.append(read_content(directory))
    assert all(version in (OLD_FILES, NEW_FILES) for version in versions)
    assert (versions[0], versions[-1]) == (OLD_FILES, NEW_FILES)


def test_checksum_ignores_card_edits_and_json_line_ends(tmp_path):
    commit_files(tmp_path, {"config.json": b"{\n}", "README.md": b"card", "weights": b"\n"})
    write_tree(tmp_path, {"config.json": b"{\r\n}", "README.md": b"edited"})
    manifest = Manifest.read(tmp_path)
    manifest.verify_checksums(tmp_path)
    write_tree(tmp_path, {"weights": b"\r\n"})
    with pytest.raises(WbdError, match="weights is damaged"):
        manifest.verify_checksums(tmp_path)


def test_non_utf8_directory_is_refused(tmp_path):
    with pytest.raises(WbdError, match=r"\\xc4.* is not valid UTF-8"):
        commit_files(tmp_path / os.fsdecode("模型".encode("gbk") + b"\xc4"), NEW_FILES)
    assert not list(tmp_path.iterdir())
