"""scripts/check-layers, on a tree of a few lines."""

import pytest

from support.paths import ROOT

TREE = {
    "scripts/layers.txt": "# lowest first\ncommon\nshim/low\nshim/high\ndecoder/low\ndecoder/high\n",
    "common/base.c": "void base(void) {}",
    "shim/low/a.h": "void a(void);",
    "shim/low/a.c": "void base(void); void a(void) { base(); }",
    "shim/low/b.c": '#include "a.h"\nvoid b(void) { a(); }',
    "shim/high/top.h": "",
    "shim/high/arch/top.c": '#include "shim/low/a.h"\nvoid top(void) { a(); }',
    "decoder/low/a.c": "void a(void) {}",
    "decoder/high/show.c": "void a(void); void show(void) { a(); }",
}


def check(job, changes, status):
    for name, text in (TREE | changes).items():
        source = job.folder / name
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text + "\n")
    for source in job.folder.rglob("*.c"):
        built = job.folder / "build/obj" / source.relative_to(job.folder).with_suffix(".o")
        built.parent.mkdir(parents=True, exist_ok=True)
        job.run("gcc", "-I.", "-c", source, "-o", built, shim=False)
    return job.run(ROOT / "scripts/check-layers", shim=False, status=status).stdout.splitlines()[:-1]


def test_downward_uses_and_one_name_in_both_programs_pass(job):
    assert check(job, {}, 0) == []


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("shim/low/c.h", '#include "shim/high/top.h"', "must not include shim/high/top.h"),
        ("shim/low/c.h", '#include "../high/top.h"', "must not include shim/high/top.h"),
        ("decoder/high/c.h", '#include "shim/low/a.h"', "must not include shim/low/a.h"),
        ("shim/low/c.c", "void top(void); void c(void) { top(); }", "must not use top of shim/high/arch/top.c"),
        ("decoder/low/c.c", "void show(void); void c(void) { show(); }", "must not use show of decoder/high/show.c"),
        ("decoder/low/c.c", "void b(void); void c(void) { b(); }", "must not use b of shim/low/b.c"),
        ("shim/stray.h", "", "is in no layer of scripts/layers.txt"),
    ],
)
def test_a_use_against_the_list_is_named(job, file, text, fault):
    assert check(job, {file: text}, 1) == [f"{file}: {fault}"]


def test_a_cycle_inside_one_layer_of_the_shim_is_named(job):
    [fault] = check(job, {"shim/low/a.c": "void b(void); void a(void) { b(); }"}, 1)
    assert "link cycle" in fault
    assert "-> shim/low/a.c (a)" in fault
    assert "-> shim/low/b.c (b)" in fault
