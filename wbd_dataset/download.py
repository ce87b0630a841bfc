"""Locate or download a corpus file, and verify its checksum."""

import hashlib
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from huggingface_hub import constants

from wbd.errors import WbdError, format_error
from wbd.storage.files import replace_atomically
from wbd.text.formats import read_sentences
from wbd.text.sentence import Sentence

DEFAULT_BASE_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 15


def compute_blob_id(data: bytes) -> str:
    """Return the Git blob id of `data`, as `git hash-object` prints it."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class CorpusFile:
    """A file of whitespace-separated words on GitHub. `origin` is OWNER/REPOSITORY/COMMIT."""

    origin: str
    path: str
    checksum: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def url(self) -> str:
        base_url = os.environ.get("WBD_DATA_URL") or DEFAULT_BASE_URL
        return f"{base_url.rstrip('/')}/{self.origin}/{self.path}"

    @property
    def source(self) -> str:
        """A Markdown link to the original URL, regardless of WBD_DATA_URL."""
        return f"[{self.name}]({DEFAULT_BASE_URL}/{self.origin}/{self.path})"

    def read(self) -> list[Sentence]:
        return read_sentences(self.resolve_path(), file_format="words")

    def resolve_path(self) -> Path:
        """Return the path of a verified copy: from WBD_DATA_DIR, the cache or a download, in that order."""
        data_directory = os.environ.get("WBD_DATA_DIR")
        cache_path = Path(constants.HF_ASSETS_CACHE, "wbd", self.checksum, self.name)
        try:
            if data_directory and (local_path := Path(data_directory, self.name).expanduser()).exists():
                if mismatch := self._describe_checksum_mismatch(local_path.read_bytes()):
                    raise WbdError(
                        f"{local_path} in WBD_DATA_DIR {mismatch}. Replace it with {self.url} or remove it. "
                        "To train on an edited copy, pass it as --train_file."
                    )
                return local_path
            if not cache_path.exists() or self._describe_checksum_mismatch(cache_path.read_bytes()):
                data = self._download(data_directory)
                with replace_atomically(cache_path) as temporary_path:
                    temporary_path.write_bytes(data)
        except OSError as error:
            raise WbdError(f"cannot read or cache {self.name}: {format_error(error)}") from None
        return cache_path

    def _download(self, data_directory: str | None) -> bytes:
        if constants.HF_HUB_OFFLINE:
            reason = "HF_HUB_OFFLINE is set"
        else:
            try:
                with urlopen(self.url, timeout=TIMEOUT_SECONDS) as response:
                    data = response.read()
            except (OSError, HTTPException, ValueError) as error:
                reason = str(error)
            else:
                if not (mismatch := self._describe_checksum_mismatch(data)):
                    return data
                reason = f"the response {mismatch}"
        destination = (
            f"in WBD_DATA_DIR ({data_directory})"
            if data_directory
            else "in a directory and set WBD_DATA_DIR to its path"
        )
        raise WbdError(f"cannot download {self.name} from {self.url} ({reason}). Put the file {destination}.")

    def _describe_checksum_mismatch(self, data: bytes) -> str | None:
        actual_checksum = compute_blob_id(data)
        return (
            None
            if actual_checksum == self.checksum
            else f"has checksum {actual_checksum}, not {self.checksum}"
        )
