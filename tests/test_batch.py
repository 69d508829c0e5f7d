import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import gain, load, noisy, photo, random_checkpoint, save

from denoisecli.architectures import FlatConfig


@pytest.fixture
def folder(cli):
    for seed, name in enumerate(("a.png", "sub/b.JPG", "sub/deep/c.tif")):
        save(f"in/{name}", noisy(photo(40, 48), seed=seed))
    for name in ("a.xmp", "._a.png", ".hidden/d.png"):
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_text("not for us")


def statuses(outcome):
    return {row["name"]: row["status"] for row in outcome.json["images"]}


def visible(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in paths if path.parts[0] != ".denoise")


def test_a_tree_is_mirrored_and_a_rerun_does_nothing(cli, folder):
    assert "a.png -> in_denoised/a.png" in cli("batch", "in", "--dry-run").out and not Path("in_denoised").exists()
    assert set(statuses(cli("batch", "in/", "--json")).values()) == {"done"}
    assert visible("in_denoised") == ["a.png", "sub/b.JPG", "sub/deep/c.tif"]
    assert gain(load("in_denoised/a.png"), load("in/a.png"), photo(40, 48)) > 4
    shutil.copytree("in", "copy", copy_function=shutil.copy)
    assert set(statuses(cli("batch", "copy", "-o", "in_denoised", "--json")).values()) == {"skipped"}


def test_a_stale_result_is_made_again(cli, folder):
    def redone(*arguments):
        return [name for name, status in statuses(cli("batch", "in", "--json", *arguments)).items() if status == "done"]

    redone()
    before = os.stat("in/sub/deep/c.tif")
    save("in/sub/deep/c.tif", noisy(photo(40, 48), seed=9))
    os.utime("in/sub/deep/c.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.unlink("in_denoised/a.png")
    assert redone() == ["a.png", "sub/deep/c.tif"]
    assert len(redone("--strength", 0.5)) == len(redone("--sigma", 20)) == len(redone("--sigma", 21)) == 3
    for width in (4, 5):
        assert len(redone("--model", random_checkpoint("m.safetensors", FlatConfig(width=width)))) == 3


def test_files_that_are_not_ours_are_kept(cli, folder):
    cli("batch", "in")
    Path("in_denoised/a.png").write_text("retouched")
    outcome = cli("batch", "in", "--strength", 0.5, "--json", status=1)
    assert list(statuses(outcome).values()) == ["failed", "done", "done"] and "--overwrite" in outcome.err
    assert Path("in_denoised/a.png").read_text() == "retouched"
    assert statuses(cli("batch", "in", "--strength", 0.5, "--json", "--overwrite"))["a.png"] == "done"


def test_a_record_has_a_version_and_a_newer_one_is_not_guessed_at(cli, folder):
    cli("batch", "in")
    for path in Path("in_denoised/.denoise").iterdir():
        record = json.loads(path.read_text())
        assert record["format"] == 1
        path.write_text(json.dumps(record | {"format": 2}))
    assert "newer denoise" in cli("batch", "in", status=1).err


def test_bad_files_do_not_end_the_run(cli, folder):
    Path("in/0.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    os.symlink("gone.png", "in/1.png")
    outcome = cli("batch", "in", "--json", status=1)
    assert list(statuses(outcome).values()) == ["failed"] * 2 + ["done"] * 3
    assert "0.png: the file is cut short" in outcome.err and "1.png: No such file" in outcome.err


def test_loops_end_and_outputs_are_not_read_back(cli, folder):
    os.symlink("..", "in/sub/up")
    os.symlink("../..", "in/sub/out of the tree")
    for inputs in (["in"], ["in"], ["in/**/*.png"]):
        cli("batch", *inputs, "-o", "in/clean")
        assert visible("in/clean") == ["a.png", "sub/b.JPG", "sub/deep/c.tif"]


def test_several_inputs_globs_and_conversion(cli, folder):
    save("other [1]/e.png", photo(9, 9))
    cli("batch", "in/**/*.tif", "other [1]", "in/a.png", "-o", "out", "--format", "WEBP")
    assert visible("out") == ["a.webp", "other [1]/e.webp", "sub/deep/c.webp"]


def test_clashes_are_caught_before_any_work(cli, folder):
    save("in/a.jpg", photo())
    assert "would both become" in cli("batch", "in", "--format", "png", status=2).err
    assert "holds inputs" in cli("batch", "in", "-o", "in/.", "--overwrite", status=2).err
    assert "K/N" in cli("batch", "in", "--shard", "0/4", status=2).err
    assert not Path("in_denoised").exists()


def test_a_folder_that_cannot_be_written_and_a_full_disk_are_named(cli, folder, monkeypatch):
    assert "cannot write there" in cli("batch", "in", "-o", "in/a.xmp/out", status=1).err

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert cli("batch", "in", status=1).err.count("No space left") == 3
    assert not [path for path in Path("in_denoised").rglob("*") if path.is_file()]


def test_references_score_done_and_skipped_files_alike(cli, folder):
    for name in ("a_gt.png", "sub/b.png", "sub/deep/c.png"):
        save(f"gt/{name}", photo(40, 48))
    first, second = (cli("batch", "in", "--reference", "gt", "--json").json["mean"] for _ in range(2))
    assert first == second and first["psnr"] > first["psnr_before"] + 1


def test_several_devices_share_the_files(cli, folder):
    cli("batch", "in", "--device", "cpu", "-o", "one")
    cli("batch", "in", "--device", "cpu,cpu", "-o", "two")
    np.testing.assert_array_equal(load("one/a.png"), load("two/a.png"))
    assert "cuda:63" in cli("batch", "in", "--device", "cpu,cuda:63", status=1).err
