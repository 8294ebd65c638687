"""`make install`, with the manual page and the completions."""

import os
import pty
import re
import select
import subprocess
import sys

import pytest

from support.commands import commands_and_options

# Gives the command its own copy of the folders that a system-wide install changes.
PRIVATE_SYSTEM = """
    mount -t tmpfs none "$0" || exit
    for folder in /etc /usr/local /var/cache; do
        mkdir -p "$0/upper$folder" "$0/work$folder"
        mount -t overlay none -o "lowerdir=$folder,upperdir=$0/upper$folder,workdir=$0/work$folder" $folder || exit
    done
    "$@" && cd / && LD_PRELOAD=libgpushim.so grep -o "/.*libgpushim.so" /proc/self/maps
"""


@pytest.fixture(scope="module")
def share(make, tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make("install", f"DESTDIR={stage}")
    return stage / "usr/local/share"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_prefix_and_destdir_are_honoured_and_uninstall_undoes_it(make, try_out, tmp_path):
    settings = [f"DESTDIR={tmp_path}/stage area", "PREFIX=/opt/tools"]
    make("install", *settings)
    prefix = tmp_path / "stage area/opt/tools"
    assert files_in(tmp_path / "stage area") == files_in(prefix)
    moved = prefix.rename(tmp_path / "moved")
    try_out(moved, sys.executable)
    moved.rename(prefix)
    make("uninstall", *settings)
    assert files_in(prefix) == []


def test_an_install_in_a_home_says_what_to_export(make, tmp_path):
    advice = make("install", "PREFIX=~/.local", "LDCONFIG=true", HOME=str(tmp_path))
    exports = "; ".join(re.findall(r"export .*", advice))
    script = f"{exports}; command -v gpushim; LD_PRELOAD=libgpushim.so grep -m 1 -o '/.*libgpushim.so' /proc/self/maps"
    found = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert found == [f"{tmp_path}/.local/bin/gpushim", f"{tmp_path}/.local/lib/libgpushim.so"]


def test_after_a_system_install_the_bare_name_is_preloaded(make, tmp_path):
    private = ["unshare", "--mount", "--propagation", "private", "sh", "-c"]
    probe = PRIVATE_SYSTEM.replace('"$@" &&', "exit 0;")
    if subprocess.run([*private, probe, tmp_path], capture_output=True, check=False).returncode != 0:
        pytest.skip("a private copy of /etc and /usr/local needs root, a mount namespace and overlayfs")
    output = make("install", through=[*private, PRIVATE_SYSTEM, tmp_path])
    assert output.splitlines()[-1] == "/usr/local/lib/libgpushim.so"
    assert "export" not in output


def test_the_manual_page_is_clean_and_has_every_command_and_option(share):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbu", "-rLL=200n", share / "man/man1/gpushim.1"]
    page = subprocess.run(command, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   gpushim (\w+)(.*?)(?=^ {0,3}\S)", page.stdout, re.MULTILINE | re.DOTALL))
    expected = commands_and_options()
    assert sections.keys() == expected.keys() > {"run", "explain"}
    assert [option for name in expected for option in expected[name] - {"--help"} if option not in sections[name]] == []


def test_bash_completes_commands_options_and_the_job(share):
    def offered(line):
        words = line.split(" ")
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpushim; echo "${COMPREPLY[*]}"'
        command = ["bash", "-c", script, share / "bash-completion/completions/gpushim", *words]
        return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())

    assert offered("gpushim ex") == {"explain", "export"}
    for name, options in commands_and_options().items():
        assert offered(f"gpushim {name} --") == options
    assert "unshare" in offered("gpushim run --keep failed -- unsha") & offered("gpushim run unsha")
    assert offered("gpushim run -- python --") == offered("gpushim explain ") == set()


def test_zsh_completes_commands_options_and_the_job(share, tmp_path):
    (tmp_path / "job.gpushim").touch()
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({share}/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        show() {{ print -r -- "<<$BUFFER>>"; BUFFER= }}
        zle -N show && bindkey '^X' show && print ready
    """)
    terminal, its_other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_other_end)
    env = {**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "dumb"}
    shell = subprocess.Popen(["zsh", "-d", "-i"], cwd=tmp_path, env=env, start_new_session=True, **streams)

    def read_until(pattern):
        seen = ""
        while not (found := re.search(pattern, seen)):
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096).decode(errors="replace")
        return found

    def completed(line):
        os.write(terminal, f"{line}\t\x18".encode())
        return read_until("<<(.*)>>")[1].strip()

    try:
        read_until("ready[^%#]*[%#]")
        assert completed("gpushim expl") == "gpushim explain"
        assert completed("gpushim explain --mark") == "gpushim explain --markdown"
        assert completed("gpushim pack --last 5 jo") == "gpushim pack --last 5 job.gpushim"
        assert completed("gpushim run -- unshar") == "gpushim run -- unshare"
        assert completed("gpushim run --keep failed unshar") == "gpushim run --keep failed unshare"
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(its_other_end)
