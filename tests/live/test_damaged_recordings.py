"""Every reader notices a recording that is not what was written."""
import shutil

import pytest

from support.worker import build_worker

READERS = ("report", "report --format json", "report --format csv", "report --html page.html",
           "trace", "export -o a.json", "export -o a.folded", "export -o a.dat")


def largest_pages(part):
    return max(part.glob("cpu-*.pages"), key=lambda file: file.stat().st_size)


def remove_types(part):
    (part / "types-0.btf").unlink()


def cut_types(part):
    file = part / "types-0.btf"
    file.write_bytes(file.read_bytes()[:-9])


def repeat_pages(part):
    file = largest_pages(part)
    file.write_bytes(file.read_bytes() * 2)


def overwrite_a_page_with_its_neighbour(part):
    file = largest_pages(part)
    pages = file.read_bytes()
    file.write_bytes(pages[:8192] + pages[4096:8192] + pages[12288:])


def copy_to_another_cpu(part):
    shutil.copy(largest_pages(part), part / "cpu-4000.pages")


@pytest.mark.parametrize("damage, said", [
    (remove_types, "types"), (cut_types, "types"), (repeat_pages, "repeated"),
    (overwrite_a_page_with_its_neighbour, "repeated"), (copy_to_another_cpu, "count twice")])
def test_every_reader_warns(build, tool, damage, said):
    prog = build_worker(build)
    path = tool.profile(prog, "alpha n", command=[prog, 1000]).path
    whole = shutil.copytree(path, tool.directory / "whole")
    damage(path / "part-0")
    for words in (*READERS, f"diff {whole}"):
        done = tool(*words.split(), path)
        assert said in done.stdout + done.stderr, words
    row = tool.figures(path).row("alpha")
    assert (row["calls_exact"], row["times_exact"]) == (False, False)
    assert row["calls"] <= 1000 or damage is copy_to_another_cpu
