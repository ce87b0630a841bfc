"""Publishing files on the Hugging Face Hub."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from wbd.errors import WbdError, wrap_errors
from wbd.storage.manifest import CONFIG_FILE, MANIFEST_FILE, Manifest, compute_checksum

_ADVICE = "check the network, and that `hf auth login` has a token with write access"


@dataclass(frozen=True)
class HubRepository:
    api: HfApi
    repo_id: str
    revision: str | None
    private: bool

    @classmethod
    def create(
        cls,
        name: str,
        private: bool | None = None,
        revision: str | None = None,
        token: str | None = None,
        is_default_name: bool = False,
    ) -> Self:
        """Create the repository if needed. A new one is private unless `private` is False.

        A name that the user did not choose is refused if that repository is public or holds a model.
        """
        api = HfApi(token=token)
        with wrap_errors(f"cannot create {name} on the Hub; {_ADVICE}"):
            repo_id = api.create_repo(name, private=private is not False, exist_ok=True).repo_id
            is_private = bool(api.model_info(repo_id).private)
            if private and not is_private:
                raise WbdError(f"a private repository was requested, but {repo_id} exists and is public")
            if is_default_name and CONFIG_FILE in api.list_repo_files(repo_id):
                raise WbdError(f"{repo_id} already holds a model: name it, or another, with --hub_model_id")
            if is_default_name and not is_private and private is None:
                raise WbdError(f"{repo_id} exists and is public: name it, or another, with --hub_model_id")
            if revision:
                api.create_branch(repo_id, branch=revision, exist_ok=True)
        return cls(api, repo_id, revision, is_private)

    def upload_files(self, directory: Path, names: Collection[str], reserved_names: Collection[str]) -> str:
        """Upload `names` and their manifest in one commit, and return the repository's URL.

        The commit deletes an earlier model's other files: those in its manifest or in `reserved_names`.
        """
        manifest = Manifest({name: compute_checksum(directory / name) for name in names})
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            CommitOperationAdd(MANIFEST_FILE, manifest.to_json().encode()),
            *(CommitOperationAdd(name, directory / name) for name in names),
        ]
        with wrap_errors(f"the upload to {self.repo_id} failed; {_ADVICE}"):
            remote_files = set(self.api.list_repo_files(self.repo_id, revision=self.revision))
            earlier_files = set(reserved_names)
            if MANIFEST_FILE in remote_files:
                manifest_path = self.api.hf_hub_download(self.repo_id, MANIFEST_FILE, revision=self.revision)
                earlier_files |= (Manifest.read(Path(manifest_path).parent) or Manifest()).files
            obsolete_files = (remote_files & earlier_files) - {MANIFEST_FILE, *names}
            operations += map(CommitOperationDelete, sorted(obsolete_files))
            self.api.create_commit(
                self.repo_id, operations, revision=self.revision, commit_message="Upload a wbd word segmenter"
            )
        return f"{self.api.endpoint}/{self.repo_id}"
