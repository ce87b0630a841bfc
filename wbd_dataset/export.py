"""Write the corpora as a Parquet dataset with a card, and push it to the Hub."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import DatasetCard, DatasetCardData, HfApi
from huggingface_hub.errors import HTTPError

from wbd.errors import WbdError
from wbd.storage.directory import OutputDirectory
from wbd.storage.manifest import CARD_FILE
from wbd.text.sentence import Sentence
from wbd_dataset.builder import LABELS, WbdDataset
from wbd_dataset.corpora import CORPORA, Corpus, get_corpus, load_available_splits
from wbd_dataset.download import compute_blob_id

_TEMPLATE_PATH = Path(__file__).with_name("card.md.jinja")
_GENERATED_MARKER = "<!-- Written by `python -m wbd_dataset`; the next build replaces it. -->"
_DATA_FILE_PATTERN = re.compile(r"data/\w+-\w+-[0-9a-f]{12}\.parquet")

LogFunction = Callable[[str], object]


@dataclass(frozen=True)
class _BuiltCorpus:
    corpus: Corpus
    sizes: dict[str, tuple[int, int]]  # Sentence and word counts, by split.
    files: dict[str, dict[str, str]]  # Paths, by configuration and split.


def build_dataset(
    output_directory: Path, names: Sequence[str] = (), log_message: LogFunction = print
) -> None:
    """Write the available splits of `names` (default: all corpora) as a dataset in `output_directory`.

    Only the files of a previous build are replaced. If a corpus in `names` has no available split, or no
    corpus has one, raise WbdError without modifying the directory.
    """
    card_path = output_directory / CARD_FILE
    if card_path.exists() and _GENERATED_MARKER.encode() not in card_path.read_bytes():
        raise WbdError(f"{card_path} was not written by a previous build: choose another --output_dir")
    # A build without a manifest lists its data files in its card.
    previous_files = (
        _DATA_FILE_PATTERN.findall(card_path.read_text(encoding="utf-8")) if card_path.exists() else []
    )
    with (
        OutputDirectory.open(output_directory, card_path.exists(), unrecorded_files=previous_files) as output,
        output.stage_files() as staging_directory,
    ):
        _write_dataset(staging_directory, names or list(CORPORA), log_message, require_all=bool(names))


def push_dataset(
    repo_id: str,
    names: Sequence[str] = (),
    log_message: LogFunction = print,
    *,
    include_restricted: bool = False,
    private: bool | None = None,
) -> str:
    """Rebuild `names`, replace the data files of `repo_id` with them, and return the repository URL.

    `names` defaults to the redistributable corpora, or to all corpora if `include_restricted`. `private`
    defaults to `include_restricted`.
    """
    private = include_restricted if private is None else private
    allowed_names = [name for name, corpus in CORPORA.items() if corpus.redistributable or include_restricted]
    for corpus in map(get_corpus, names):
        if corpus.name not in allowed_names:
            raise WbdError(
                f"the license of {corpus.name} does not allow redistribution ({corpus.terms}). "
                "If you have its owner's consent, pass --include_restricted."
            )
    with TemporaryDirectory() as temporary_directory:
        _write_dataset(
            Path(temporary_directory), names or allowed_names, log_message, require_all=bool(names)
        )
        try:
            api = HfApi()
            repo = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True)
            # `create_repo` does not change the visibility of an existing repository.
            if private and not api.dataset_info(repo.repo_id).private:
                raise WbdError(f"{repo.repo_id} exists and is public: make it private, or pass --no-private")
            api.upload_folder(
                repo_id=repo.repo_id,
                repo_type="dataset",
                folder_path=temporary_directory,
                delete_patterns=[f"data/{config}-*.parquet" for config in WbdDataset.builder_configs],
                commit_message="Upload the word segmentation corpora",
            )
        except (HTTPError, OSError, ValueError) as error:
            raise WbdError(
                f"cannot push to {repo_id}: {error}\nA push needs a write token: hf auth login"
            ) from None
    return str(repo)


def _write_dataset(
    directory: Path, names: Sequence[str], log_message: LogFunction, *, require_all: bool
) -> None:
    built_corpora = []
    for corpus in [get_corpus(name) for name in dict.fromkeys(names)]:
        splits, skip_messages = load_available_splits(corpus.name)
        if require_all and not splits:
            raise WbdError("\n".join([f"no split of {corpus.name} is available", *skip_messages]))
        for message in skip_messages:
            log_message(message)
        if splits:
            sizes = {
                split: (len(rows), sum(len(row.words) for row in rows)) for split, rows in splits.items()
            }
            configs = [f"{corpus.name}_{scheme}" for scheme in LABELS]
            built_corpora.append(
                _BuiltCorpus(
                    corpus, sizes, {name: _write_config(directory, name, splits) for name in configs}
                )
            )
            log_message(
                f"built {corpus.name}: "
                + ", ".join(f"{split} {word_count:,} words" for split, (_, word_count) in sizes.items())
            )
    if not built_corpora:
        raise WbdError("no corpus is available")
    _create_card(built_corpora).save(directory / "README.md")


def _write_config(directory: Path, config: str, splits: dict[str, list[Sentence]]) -> dict[str, str]:
    (directory / "data").mkdir(exist_ok=True)
    files = {}
    # The caches of the builder and of `load_dataset` are keyed by name, not content. So the builder gets a
    # new cache directory, and each file name includes the file's checksum.
    with TemporaryDirectory() as cache_directory:
        builder = WbdDataset(config_name=config, cache_dir=cache_directory, sentences=splits)
        builder.download_and_prepare()
        for split in splits:
            parquet_path = directory / "data" / "next.parquet"
            builder.as_dataset(split).to_parquet(parquet_path)
            files[split] = f"data/{config}-{split}-{compute_blob_id(parquet_path.read_bytes())[:12]}.parquet"
            parquet_path.rename(directory / files[split])
    return files


def _create_card(built_corpora: list[_BuiltCorpus]) -> DatasetCard:
    metadata = DatasetCardData(
        pretty_name="Word segmentation corpora",
        language=sorted({entry.corpus.language for entry in built_corpora}),
        license="other",
        task_categories=["token-classification"],
        tags=["word-segmentation"],
        configs=[
            {
                "config_name": name,
                "data_files": [{"split": split, "path": path} for split, path in files.items()],
            }
            for entry in built_corpora
            for name, files in entry.files.items()
        ],
    )
    template = _TEMPLATE_PATH.read_text(encoding="utf-8")
    return DatasetCard.from_template(
        metadata, template_str=template, built=built_corpora, mark=_GENERATED_MARKER
    )
