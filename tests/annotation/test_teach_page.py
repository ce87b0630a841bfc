"""`wbd teach` as a process: over HTTP, and in headless Chromium."""

import json
import mimetypes
import re
import shutil
import subprocess
import sys
import threading
import time
import webbrowser
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import toy
import uvicorn
from playwright.sync_api import expect, sync_playwright

from wbd.annotation.background import BackgroundTrainer
from wbd.annotation.project import Project
from wbd.annotation.server import create_app, create_listener
from wbd.annotation.session import AnnotationSession
from wbd.cli.teach import _open_browser
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN

MARKUP = "<img src=x>"


def build_command(project_directory, *flags):
    return [sys.executable, "-m", "wbd", "teach", str(project_directory), "--port", "0", *map(str, flags)]


@contextmanager
def start_server_process(project_directory, *flags):
    with subprocess.Popen(
        build_command(project_directory, *flags), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            match = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\S{32,})", server.stdout.readline())
            server.address, server.port, server.token = match[0], int(match[1]), match[2]
            yield server
        finally:
            server.kill()


def send_request(server, path, content=None, **headers):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(
        "POST" if content else "GET", path, content, {"Content-Type": "application/json"} | headers
    )
    return connection.getresponse()


def call_api(server, path, body=None, **headers):
    content = None if body is None else json.dumps(body)
    response = send_request(server, f"{path}?token={server.token}", content, **headers)
    return response.status, json.loads(response.read())


@contextmanager
def serve_in_thread(project, token, port=0):
    """Serve a project that has no model, without importing it in a new process."""
    app = create_app(AnnotationSession(project, BackgroundTrainer(project.directory), has_model=False), token)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with create_listener(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield SimpleNamespace(app=app, port=listener.getsockname()[1], token=token)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", "model", None, [], [], ["甲乙\u200b丙丁\ufeff戊己"])
    project.save()
    return project


def test_every_api_route_needs_the_token(project):
    with serve_in_thread(project, "secret") as server:
        routes = [route for route in server.app.routes if route.path.startswith("/api/")]
        assert len(routes) == 4
        for route in routes:
            content = "{}" if "POST" in route.methods else None
            for query in ("", "?token=", "?token=secre", "?token=secrets", "?token=%E7%94%B2%FF"):
                assert send_request(server, route.path + query, content).status == 403
        assert send_request(server, "/%61pi/status").status == 403
        assert send_request(server, "/api/status", Host="127.0.0.1:1/app.js?").status == 403
        assert call_api(server, "/api/status")[0] == 200
        assert not send_request(server, "/?token=secret").getheader("Set-Cookie")


def test_malformed_requests_are_client_errors(project):
    bodies = [
        *(b"[" * depth + b"]" * depth for depth in (500, 2_000, 30_000)),
        b'{"question_token": ' + b'{"a":' * 5_000 + b"1" + b"}" * 5_001,
        b"[" * 60_000,
        b'{"question_token": NaN}',
        b'{"question_token": "\\ud800", "action": "cut", "marks": {"\\ud800": 1}}',
        b'{"question_token": ' + b"9" * 5_000 + b"}",
        b"\xff\xfe\xfd",
    ]
    with serve_in_thread(project, "secret") as server:
        for body in bodies:
            for media_type in ("application/json", "text/plain", "\xff;;="):
                response = send_request(
                    server, "/api/answer?token=secret", body, **{"Content-Type": media_type}
                )
                assert 400 <= response.status < 500, body[:20]
        for length in ("x", "-1", "\xb2", "9" * 5_000):
            response = send_request(server, "/api/answer?token=secret", b"{}", **{"Content-Length": length})
            assert 400 <= response.status < 500, length[:20]
        for path in ("/%00", "/api/status/", "/../server.py", "/" + "a" * 5_000):
            assert call_api(server, path, Host="localhost:[")[0] == 404


def test_media_types_ignore_the_system_registry(project, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    with serve_in_thread(project, "secret") as server:
        for path, expected in (
            ("/app.js", "text/javascript"),
            ("/style.css", "text/css"),
            ("/", "text/html"),
        ):
            assert send_request(server, path).headers.get_content_type() == expected


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_browser_opens_via_private_redirect_and_reports_restart(project, monkeypatch):
    opened_urls = []
    monkeypatch.setattr(webbrowser, "open", opened_urls.append)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with serve_in_thread(project, "secret") as server:
            _open_browser(f"http://127.0.0.1:{server.port}/?token=secret", project.directory)
            assert "secret" not in opened_urls[0]
            assert not Path.from_uri(opened_urls[0]).stat().st_mode & 0o077
            page.goto(opened_urls[0])
            expect(page.locator(".gap.asked")).to_have_count(1, timeout=60_000)
            page.reload()
            expect(page.locator(".unit.blank")).to_have_count(2, timeout=60_000)
        with serve_in_thread(project, "another", server.port):
            expect(page.locator("#notice")).to_contain_text("token changes at each start", timeout=60_000)


@pytest.fixture
def unlabeled_file(tmp_path):
    (tmp_path / "raw.txt").write_text(
        "\n".join(text + MARKUP for text in toy.generate_texts(200, 4)), encoding="utf-8"
    )
    return tmp_path / "raw.txt"


def test_server_rejects_invalid_requests_and_persists_answers_on_kill(encoder, unlabeled_file, tmp_path):
    project_directory, flags = tmp_path / "project", ["--raw", unlabeled_file, "--model", encoder]
    with start_server_process(project_directory, *flags) as server:
        view = call_api(server, "/api/question")[1]
        answer_body = {"question_token": view["question_token"], "action": "cut"}
        assert call_api(server, "/api/question", Host="elsewhere.example")[0] == 403
        assert call_api(server, "/api/answer", answer_body, Origin="http://elsewhere.example")[0] == 403
        assert call_api(server, "/api/answer", answer_body, Origin="http://127.0.0.1:1")[0] == 403
        assert call_api(server, "/api/answer", answer_body | {"extra": "x" * 70_000})[0] == 413
        assert call_api(server, "/api/answer", answer_body | {"marks": {"999": True}})[0] == 400
        assert (
            "another `wbd teach`"
            in subprocess.run(build_command(project_directory), capture_output=True, text=True).stderr
        )
        listening_addresses = [
            c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
        ]
        assert listening_addresses == ["127.0.0.1"]
        assert [call_api(server, "/api/answer", answer_body)[0] for _ in range(2)] == [200, 409]

        acknowledged_count, view, training_processes = 1, call_api(server, "/api/question")[1], []
        with suppress(OSError, HTTPException):
            while True:
                view = call_api(
                    server, "/api/answer", {"question_token": view["question_token"], "action": "join"}
                )[1]
                if (acknowledged_count := acknowledged_count + 1) == 110:
                    children = psutil.Process(server.pid).children()
                    training_processes = [
                        child for child in children if "wbd.cli.training_round" in child.cmdline()
                    ]
                    threading.Timer(0.02, server.kill).start()
    assert len(training_processes) == 1
    previous_token = server.token
    with start_server_process(project_directory, *flags) as server:
        assert server.token != previous_token
        assert 0 <= call_api(server, "/api/status")[1]["answers"] - acknowledged_count <= 1
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 30
        while training_processes[0].status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the training process did not exit with the server"
            time.sleep(0.1)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_page_supports_annotation_undo_and_retraining(checkpoint, unlabeled_file, tmp_path):
    project_directory = tmp_path / "project"
    with (
        start_server_process(project_directory, "--raw", unlabeled_file, "--model", checkpoint) as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, browser_errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: browser_errors.append(error))
        page.on("console", lambda message: browser_errors.append(message.text))
        page.goto(server.address)
        expect(page.locator(".gap.asked")).to_have_count(1, timeout=120_000)
        first_sentence = page.locator("#sentence").text_content()
        assert first_sentence.endswith(MARKUP)
        assert page.locator("img").count() == 0

        def press_key(key):
            with page.expect_response("**/api/answer?*"):
                page.keyboard.press(key)
            page.wait_for_timeout(100)
            active_answers = Project.open(project_directory).load_answers().active
            return active_answers[-1] if active_answers else None

        other_gap = page.locator(".gap.cut:not(.asked)").first
        gap_index = int(other_gap.get_attribute("data-gap"))
        other_gap.click()
        answer = press_key("c")
        assert (answer.labels.gaps[answer.question.gap], answer.labels.gaps[gap_index]) == (
            BOUNDARY,
            NON_BOUNDARY,
        )
        expect(page.locator("#answers")).to_have_text("1")
        assert press_key("u") is None
        expect(page.locator("#sentence")).to_have_text(first_sentence)
        answer = press_key("j")
        assert answer.labels.gaps[answer.question.gap] == NON_BOUNDARY
        answer = press_key("s")
        assert answer.labels.gaps[answer.question.gap] == UNKNOWN
        assert not press_key("Enter").labels.is_partial

        press_key("h")
        expect(page.locator("#prompt")).to_contain_text("Held out")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Space")
        answer = press_key("Enter")
        assert answer.labels.gaps[0] != answer.question.prediction.gaps[0]
        expect(page.locator("#plot circle")).to_have_count(1)

        page.keyboard.press("r")
        expect(page.locator("#training")).to_contain_text("training")
        press_key("c")
        expect(page.locator("#plot circle")).to_have_count(2, timeout=120_000)
        colors = set()
        for _ in range(2):
            page.keyboard.press("d")
            colors.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colors) == 2
        assert not browser_errors
        assert (project_directory / "model" / "config.json").exists()
        assert not [
            path for path in (project_directory, *project_directory.rglob("*")) if path.stat().st_mode & 0o077
        ]
        assert all(url.startswith(f"http://127.0.0.1:{server.port}/") for url in requests)
