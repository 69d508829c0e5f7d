import csv
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import MODELS, ROOT, gain, load, noisy, photo, save, spawn

from denoisecli.cli import app


@pytest.fixture
def picture(cli):
    save("gt.png", photo())
    return save("a.png", noisy(photo()))


def test_the_default_says_what_it_used_and_scores_on_request(cli, picture):
    outcome = cli("a.png", "--reference", "gt.png", "--json")
    (row,) = outcome.json["images"]
    assert re.search(r"addunet-camera, no σ, (cpu|cuda|mps)", outcome.err)
    assert row["psnr"] - row["psnr_before"] == pytest.approx(
        gain(load("a_denoised.png"), load("a.png"), photo()), abs=1e-3
    )
    assert outcome.json["mean"]["psnr"] == row["psnr"] > 28


def test_sigma_picks_the_model_and_is_measured_when_left_out(cli, picture):
    assert "addunet-gauss, σ 20," in cli("--sigma", 20, "a.png").err
    assert cli("a.png", "-m", "addunet-gauss", "--json").json["images"][0]["sigma"] == pytest.approx(20, rel=0.08)
    assert "takes no σ" in cli("a.png", "-m", "addunet-camera", "--sigma", 20).err
    assert cli("a.png", "--quiet").err == ""


@pytest.mark.parametrize("name", ["雪 [é] *.PNG", "-x.png", "really a png.jpg", "no extension"])
def test_awkward_names_work_and_are_printed_as_they_are(cli, name):
    save(name, noisy(photo()), format="PNG")
    outcome = cli("--json", "--", name)
    assert name in outcome.err and load(outcome.json["images"][0]["output"]).shape == photo().shape


def test_nothing_is_lost(cli, picture):
    original = picture.read_bytes()
    os.symlink("a.png", "link.png")
    for arguments in (
        ["-o", "a.png"],
        ["-o", "link.png"],
        ["--csv", "a.png"],
        ["--reference", "gt.png", "-o", "gt.png"],
    ):
        assert "never written over" in cli("a.png", *arguments, "--overwrite", status=2).err
    assert picture.read_bytes() == original
    for name, arguments in (("a_denoised.png", []), ("t.csv", ["--csv", "t.csv"]), ("r.html", ["--report", "r.html"])):
        Path(name).write_text("mine")
        assert "--overwrite" in cli("a.png", *arguments, status=1).err and Path(name).read_text() == "mine"
        cli("a.png", *arguments, "--overwrite")
        cli("a.png", *arguments)
    Path("named.png").write_text("mine")
    cli("a.png", "-o", "named.png")
    assert load("named.png").shape == photo().shape


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("missing.png", 1, "missing.png: No such file"),
        ("empty.png", 1, "empty.png: the file is empty"),
        ("text.png", 1, "text.png: not an image"),
        (".", 2, "use denoise batch"),
        ("a.png -o b.gif", 2, "'.gif'"),
        ("a.png -o a.png/b.png", 1, "a.png"),
        ("a.png --sigma loud", 2, "sigma is 'loud'"),
        ("a.png --strength 1.5", 2, "strength"),
        ("a.png --tile 0", 2, "tile"),
        ("a.png --device gpu", 2, "device is 'gpu'"),
        ("a.png --device cuda:63", 1, "cuda:63 is not available"),
        ("a.png --precision fp16 --device cpu", 1, "fp16"),
        ("a.png --model nope", 1, "addunet-camera"),
        ("a.png --model text.png", 1, "not a readable checkpoint"),
        ("a.png --colour", 2, "--colour"),
        ("score a.png", 2, "Missing argument"),
        ("batch nowhere", 1, "nowhere: no such file or folder"),
    ],
)
def test_a_mistake_is_one_line(cli, picture, arguments, status, cause):
    Path("empty.png").touch()
    Path("text.png").write_text("hello")
    outcome = cli(*arguments.split(), status=status)
    assert cause in outcome.err and outcome.err.count("\n") == 1 and outcome.out == ""
    assert sorted(os.listdir()) == ["a.png", "empty.png", "gt.png", "text.png"]


def test_eval_follows_the_papers_protocol(cli):
    save("clean/a.png", photo())
    first = cli("eval", "clean", "--sigma", "15,50", "--json").json
    assert first == cli("eval", "clean", "--sigma", "15,50", "--json").json
    for row in first["sigmas"]:
        assert row["psnr_before"] == pytest.approx(20 * np.log10(255 / row["sigma"]), abs=0.1)
        assert row["psnr"] > row["psnr_before"] + 6


def test_names_stay_text_in_csv(cli):
    save("in/=1+1.png", photo())
    cli("score", "in", "in", "--csv", "out.csv")
    assert next(csv.DictReader(Path("out.csv").read_text().splitlines()))["name"] == "'=1+1.png"


def test_models_are_listed_and_have_cards(cli):
    assert [model["name"] for model in cli("models", "--json").json["models"]] == MODELS
    for name in MODELS:
        assert name in cli("models").out and "## Limits" in cli("models", "show", name).out


def loaded_by(*arguments):
    code = "import sys; from denoisecli.cli import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split())


def test_light_commands_stay_light(cli, picture):
    assert not {"numpy", "torch"} & (loaded_by("--help") | loaded_by("models"))
    assert not {"torch", "openvino"} & loaded_by("score", "a.png", "gt.png")


def test_a_second_run_needs_no_torch_and_never_loads_telemetry(cli, picture):
    pytest.importorskip("denoisecli.engines.graph")
    first, second = (loaded_by("a.png", "--sigma", "20", "--device", "cpu") for _ in range(2))
    assert "openvino" in second and "torch" not in second
    assert not [name for name in first | second if re.match("openvino.*(telemetry|ovc)", name)]


def test_a_damaged_or_unwritable_cache_does_no_harm(cli, picture, monkeypatch):
    arguments = ("a.png", "-m", "addunet-flat", "--device", "cpu", "-o")
    monkeypatch.setenv("DENOISE_CACHE", "cache")
    cli(*arguments, "first.png")
    kept = {path: path.read_bytes() for path in Path("cache").glob("graphs/*")}
    for path, content in kept.items():
        path.write_bytes(content[:-999] + bytes(999))
    cli(*arguments, "second.png")
    assert all(path.read_bytes()[-999:] != bytes(999) for path in kept)
    monkeypatch.setenv("DENOISE_CACHE", "a.png/not a folder")
    cli(*arguments, "third.png")
    assert Path("first.png").read_bytes() == Path("second.png").read_bytes() == Path("third.png").read_bytes()


def test_the_installed_command_reports_its_status(tmp_path):
    assert spawn("--version").stdout.startswith("denoise ") and spawn(tmp_path / "no.png").returncode == 1


def test_the_command_reference_is_current(cli):
    """UPDATE_DOCS=1 pytest -k command_reference writes it anew."""
    import typer

    def pages(command, words):
        context = typer.Context(command, info_name=words, terminal_width=110, help_option_names=["-h", "--help"])
        yield f"## {words}\n\n```text\n{command.get_help(context)}\n```\n"
        for name, child in getattr(command, "commands", {}).items():
            yield from pages(child, f"{words} {name}")

    intro = "# Command reference\n\nGenerated from `--help` by `UPDATE_DOCS=1 pytest -k command_reference`.\n"
    text, path = "\n".join([intro, *pages(typer.main.get_command(app), "denoise")]), ROOT / "docs" / "commands.md"
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(text, "utf-8")
    assert path.read_text("utf-8") == text


def test_int8_on_plain_avx2_is_as_clean_as_float32(cli, picture):
    result = spawn("a.png", "--sigma", 20, "--device", "cpu", env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    cli("a.png", "--sigma", 20, "--precision", "fp32", "-o", "float.png")
    assert "int8" in result.stderr or platform.machine() not in ("x86_64", "AMD64")
    assert gain(load("a_denoised.png"), load("float.png"), photo()) > -0.05


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_private_input_gets_a_private_output(cli, picture):
    picture.chmod(0o400)
    cli("a.png")
    assert Path("a_denoised.png").stat().st_mode & 0o777 == 0o600
