"""Shell completion and manual pages, against what the program itself says."""
import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

import harness

COMPLETIONS = harness.ROOT / "completions"
COMMANDS = re.findall(r"^  ([a-z]+)  ", harness.dwell("--help").stdout, re.M)
ENVIRONMENT = {"PATH": f"{harness.PROGRAMS}:{os.environ['PATH']}", "TERM": "dumb", "HOME": "/nonexistent"}
ZSH_SET_UP = f"""
fpath=({shlex.quote(str(COMPLETIONS))} $fpath); autoload compinit; compinit -u -d {harness.PROGRAMS}/zcompdump
zstyle ':completion:*' list-grouped no
compadd() {{
    local -a found; builtin compadd -O found "$@"
    (( $@[(I)-[ODA]] )) || print -rl -- '' '<'${{^found}}'>'
    builtin compadd "$@"
}}
finish() {{ zle complete-word; print; print END$((1 + 1)) }}; zle -N finish; bindkey '^T' finish
"""


def in_bash(line):
    words = re.findall(r"=|[^ =]+", line) + [""] * line.endswith(" ")
    script = (f". {shlex.quote(str(COMPLETIONS / 'dwell.bash'))}; COMP_LINE={shlex.quote(line)}; "
              f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; "
              '_dwell; echo "${COMPREPLY[*]}"')
    return set(subprocess.check_output(["bash", "-c", script], env=ENVIRONMENT, text=True).split())


def in_zsh(line):
    """Types the line at a terminal, and collects what the completion system is offered."""
    ours, theirs = pty.openpty()
    with harness.started("zsh", "-fi", stdin=theirs, stdout=theirs, stderr=theirs, env=ENVIRONMENT,
                         start_new_session=True), open(ours, "r+b", buffering=0) as terminal:
        os.close(theirs)
        terminal.write(f"{ZSH_SET_UP}{line}\x14".encode())
        output = b""
        while b"END2" not in output:
            assert select.select([terminal], [], [], 60)[0], output
            output += terminal.read(65536)
    return set(re.findall(r"^<(\S+)>\r?$", output.decode(), re.M))


@pytest.fixture(params=["bash", "zsh"])
def complete(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return {"bash": in_bash, "zsh": in_zsh}[request.param]


def options_of(command):
    return set(re.findall(r"\[(--[a-z-]+)", harness.dwell(command, "--usage").stdout))


def test_commands(complete):
    assert len(COMMANDS) > 10
    assert complete("dwell ") - {"--help", "--version"} == set(COMMANDS)
    assert complete("dwell re") == {"record", "report"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option(complete, command):
    assert complete(f"dwell {command} --") == options_of(command)


@pytest.mark.parametrize("command, option", [
    ("record", "--backend"), ("record", "--call-graph"), ("report", "--state"), ("report", "--view"),
    ("export", "--format"), ("diff", "--format")])
def test_values_are_those_that_the_program_lists_for_a_wrong_one(complete, command, option):
    values = complete(f"dwell {command} {option} ")
    assert values == complete(f"dwell {command} {option}=")
    refusal = harness.dwell(command, f"{option}=?", status=2).stderr
    listed = re.search(r"((?:[a-z-]+, )+[a-z-]+),? (?:or|and) ([a-z-]+)", refusal)
    assert values == {*listed[1].split(", "), listed[2]}


def test_configuration_keys_and_the_recorded_command(complete):
    assert complete("dwell config ") == set(re.findall(r"^(.*)=", harness.dwell("config").stdout, re.M))
    assert "sleep" in complete("dwell record -F 99 -- slee")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_a_manual_page_with_all_its_options(command):
    def page(name):
        return (harness.ROOT / "docs" / "man" / f"{name}.1").read_text().replace("\\-", "-")

    # A page may leave the options that commands share to a page that it refers to.
    own = page(f"dwell-{command}")
    text = own + "".join(map(page, re.findall(r"(dwell-[a-z]+) \(1\)", own)))
    options = re.findall(r"^  (?:(-.), |    )(--[a-z-]+)", harness.dwell(command, "--help").stdout, re.M)
    assert f"dwell-{command} (1)" in page("dwell")
    assert {name for short, name in options
            if name not in text and not (short and re.search(rf"\s{short}\b", text))} <= {"--help", "--usage"}
