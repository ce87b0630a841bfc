import json
from pathlib import Path

import pytest
import toy
from huggingface_hub import HfApi, constants
from hypothesis import HealthCheck, settings
from mock_hub import start_mock_hub

import run_wbd
from wbd import Segmenter
from wbd.data.splits import DatasetSplits
from wbd.distillation.distiller import distill_model, open_student_directory
from wbd.export.exporter import export_model
from wbd.models.loading import load_model

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return toy.save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return toy.write_corpus(
        tmp_path_factory.mktemp("corpus") / "toy.txt", toy.generate_sentences(400, seed=0)
    )


@pytest.fixture(scope="session")
def train(encoder, corpus):
    """Return a function that runs run_wbd.py in-process and returns its metrics. Later flags override."""

    def run_script(output, *flags, data=("--train_file", corpus)):
        argv = ["--model_name_or_path", encoder, "--output_dir", output, *data, *toy.QUICK_FLAGS, *flags]
        run_wbd.main(list(map(str, argv)))
        return json.loads(Path(output, "all_results.json").read_text())

    return run_script


@pytest.fixture(scope="session")
def checkpoint(train, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("checkpoint")
    train(output_directory)
    return output_directory


@pytest.fixture(scope="session")
def exported(checkpoint, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("exported")
    export_model(str(checkpoint), output_directory)
    return output_directory


@pytest.fixture(scope="session")
def small(exported, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("small")
    teacher = load_model(exported)
    with open_student_directory(output_directory, teacher) as output:
        distill_model(teacher, DatasetSplits(unlabeled=toy.generate_texts(600, 11)), output)
    return output_directory


@pytest.fixture(scope="session", params=["checkpoint", "exported", "small"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def segmenter(model):
    return Segmenter.from_pretrained(model)


@pytest.fixture
def hub(monkeypatch):
    """A loopback mock of the Hub, which this process's client is configured to use."""
    with start_mock_hub() as hub:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_TOKEN", hub.env["HF_TOKEN"])
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        assert HfApi().endpoint == hub.url
        yield hub
