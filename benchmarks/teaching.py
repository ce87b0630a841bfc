"""Measure the latency of the annotation page, with 100,000 unlabeled sentences."""

import argparse
import json
import random
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks.common import WBD, print_hardware, print_table
from wbd.data.sampling import sample_words
from wbd_dataset.corpora import load_split

SENTENCE_COUNT, ANSWER_COUNT = 100_000, 1000


class ApiClient:
    def __init__(self, url: str) -> None:
        self.url = urlsplit(url)

    def send_request(self, path: str, body: dict[str, Any] | None = None) -> Any:
        connection = HTTPConnection(self.url.netloc)
        content = None if body is None else json.dumps(body)
        connection.request(
            "POST" if content else "GET",
            f"/api/{path}?{self.url.query}",
            content,
            {"Content-Type": "application/json"},
        )
        return json.loads(connection.getresponse().read())

    def wait_for_rounds(self) -> float:
        """Wait until training ends. Return the last round's duration in seconds, from its process start."""
        status, start = self.send_request("status"), time.perf_counter()
        while status["training"]:
            time.sleep(0.2)
            round_count, status = status["rounds"], self.send_request("status")
            if status["training"] and status["rounds"] > round_count:
                start = time.perf_counter()
        if status["error"]:
            raise RuntimeError(status["error"])
        return time.perf_counter() - start

    def submit_answers(self, answer_count: int) -> list[float]:
        """Confirm predictions until there are `answer_count` answers. Return each latency in seconds."""
        view, latencies = self.send_request("question"), []
        while self.send_request("status")["answers"] < answer_count:
            gap = view["question"]["gap"]
            action = "accept" if gap is None else "cut" if view["question"]["cuts"][gap] else "join"
            start = time.perf_counter()
            view = self.send_request("answer", {"question_token": view["question_token"], "action": action})
            latencies.append(time.perf_counter() - start)
        return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the checkpoint to start from")
    model, corpus, generator = parser.parse_args().model, load_split("weibo", "train"), random.Random(0)
    print_hardware()
    with TemporaryDirectory() as work_directory:
        unlabeled_path, seed_path = Path(work_directory, "raw.txt"), Path(work_directory, "seed.txt")
        unlabeled_path.write_text(
            "\n".join(
                "".join(s.text[:25] for s in generator.sample(corpus, 2)) for _ in range(SENTENCE_COUNT)
            ),
            "utf-8",
        )
        seed_path.write_text("\n".join(" ".join(s.words) for s in sample_words(corpus, 1000, 0)), "utf-8")
        flags: list[str | Path] = [
            "--raw",
            unlabeled_path,
            "--seed-file",
            seed_path,
            "--model",
            model,
            "--port",
            "0",
        ]
        start = time.perf_counter()
        with subprocess.Popen(
            [WBD, "teach", Path(work_directory, "project"), *flags], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout
                client = ApiClient(server.stdout.readline().split()[-1])
                startup_seconds, first_round_seconds = time.perf_counter() - start, client.wait_for_rounds()
                latencies = 1000 * np.array(client.submit_answers(ANSWER_COUNT))
                last_round_seconds = client.wait_for_rounds()
            finally:
                server.terminate()
    rows = [
        ["Start to page", f"{startup_seconds:.1f} s"],
        ["First round, from 1,000 words", f"{first_round_seconds:.0f} s"],
        [
            "Answer to next question while a round trains: median, worst",
            f"{np.median(latencies):.0f} ms, {latencies.max():.0f} ms",
        ],
        [f"A round from 1,000 words and {ANSWER_COUNT:,} answers", f"{last_round_seconds:.0f} s"],
    ]
    print_table(["Step", "Time"], rows)


if __name__ == "__main__":
    main()
