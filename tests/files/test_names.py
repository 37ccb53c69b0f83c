"""Names, inlines and lines for the addresses of binaries, against binutils, elfutils and Go's own DWARF."""
import json
import os
import platform
import random
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

import debug_builds
from debug_builds import LAYOUTS, compile_inlines, run
from harness import BUILD, WORKLOADS, started, workload
from toolchains import need


def ask(program, addresses, *symfs, prefix=()):
    return subprocess.run([*prefix, BUILD / "name_addresses", program, *symfs], capture_output=True,
                          input="".join(f"{address:x}\n" for address in addresses), text=True,
                          check=True, timeout=60)


def look_up(program, addresses, *symfs, field="function", prefix=()):
    """For each address, (name, file's last component, line) of each frame, innermost first."""
    return [[(frame[field], Path(frame["file"] or "").name, frame["line"]) for frame in json.loads(line)]
            for line in ask(program, addresses, *symfs, prefix=prefix).stdout.splitlines()]


def chains(answers):
    return {tuple(frame[0] for frame in answer) for answer in answers}


def section(program, name):
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", program))
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16)) if found else range(0)


def functions(program, *options):
    rows = (line.split(None, 3) for line in run("nm", "-S", "--defined-only", *options, program).splitlines())
    return [(row[3], range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)))
            for row in rows if len(row) == 4 and row[2] in "tTwW"]


def addr2line(tool, program, addresses):
    text = run(tool, "-a", "-f", "-i", "-e", program, input="".join(f"{a:#x}\n" for a in addresses))
    answers = []
    for block in re.split(r"^0x[0-9a-f]+\n", text, flags=re.M)[1:]:
        lines = block.splitlines()
        places = (re.match(r"(.*?):(\d+)", place) for place in lines[1::2])
        answers.append([(name.split(" inlined at ")[0], Path(place[1]).name.strip("?"), int(place[2]))
                        for name, place in zip(lines[::2], places)])
    return answers


def sample_addresses(program):
    """Maps 10,000 addresses to the symbols of the function that each lies in."""
    owners = {}
    for symbol, extent in functions(program):
        for address in extent:
            owners.setdefault(address, []).append(symbol.split("@")[0])
    return {address: owners[address] for address in sorted(random.Random(1).sample(sorted(owners), 10000))}


def disputed(tool, program, owners):
    """The addresses where the tool differs. The real function may go by any of its aliases."""
    ours, theirs = look_up(program, owners, field="symbol"), addr2line(tool, program, owners)
    return {address: symbols
            for (address, symbols), mine, other in zip(owners.items(), ours, theirs, strict=True)
            if mine[-1][0].split("@")[0] not in symbols
            or (mine[:-1], mine[-1][1:]) != (other[:-1], other[-1][1:])}


@pytest.mark.slow
def test_agrees_with_elfutils_on_10000_addresses_of_the_cpp_library():
    program = Path(f"/usr/lib/{platform.machine()}-linux-gnu/debug/libstdc++.so.6")
    if not program.exists():
        pytest.skip("the debug build of libstdc++ is not installed")
    # Where several units claim one copy of an inline function, elfutils may not take the one that was linked.
    doubtful = disputed("eu-addr2line", program, sample_addresses(program))
    assert len(doubtful) < 50
    assert disputed("llvm-addr2line", program, doubtful) == {}


@pytest.mark.slow
def test_agrees_with_llvm_on_10000_addresses_of_deeply_inlined_cpp():
    """elfutils takes minutes here, and misses the calls that are inlined in lambdas."""
    program = workload("templates.cpp", ("-O2", "-g"), "g++")
    assert disputed("llvm-addr2line", program, sample_addresses(program)) == {}


@pytest.mark.parametrize("flags", [(), ("-fno-reorder-blocks-and-partition", "-fno-reorder-functions")],
                         ids=["scattered", "contiguous"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_debug_data_gives_the_same_wherever_it_is_kept(folder, layout, flags):
    compiler, layout_flags, _ = LAYOUTS[layout]
    if compiler == "clang":
        flags = () if flags else ("-ffunction-sections",)
    plain = compile_inlines(folder / "plain", *flags, *set(layout_flags) - {debug_builds.SPLIT},
                            compiler=compiler)
    addresses = section(plain, ".text")
    expected = look_up(plain, addresses)
    assert ("innermost", "middle", "outer") in chains(expected)
    assert look_up(debug_builds.build(folder / "other", layout, *flags), addresses) == expected


def test_debug_file_by_build_id_under_symfs(folder):
    program = compile_inlines(folder)
    addresses = section(program, ".text")
    expected = look_up(program, addresses)
    debug_builds.by_build_id(program, folder)
    assert look_up("/inlines", addresses, folder) == expected


def test_mini_debug_info_names_functions(folder):
    program = compile_inlines(folder)
    extent = dict(functions(program))["outer"]
    debug_builds.by_mini_debug_info(program)
    assert chains(look_up(program, extent)) == {("outer",)}


def test_a_stripped_function_does_not_get_an_exported_neighbours_name(folder):
    program = compile_inlines(folder, "-rdynamic")
    symbols = functions(program)
    run("strip", program)
    for name, extent in symbols:
        exported = name in ("main", "second_unit", "_start")
        assert chains(look_up(program, extent)) == {(name,) if exported else ()}


@pytest.mark.parametrize("layout,victim", [("debuglink", "inlines.debug"), ("dwz", "common.debug"),
                                           ("split", "first.dwo"), ("package4", "inlines.dwp")])
@pytest.mark.parametrize("replacement", ["fifo", "other build"])
def test_a_wrong_debug_file_is_neither_used_nor_waited_for(folder, layout, victim, replacement):
    program = debug_builds.build(folder / "real", layout)
    addresses = section(program, ".text")
    whole = look_up(program, addresses)
    (program.parent / victim).unlink()
    without = look_up(program, addresses)
    if replacement == "fifo":
        os.mkfifo(program.parent / victim)
    else:
        other = debug_builds.build(folder / "other", layout, "-Dinnermost=impostor")
        shutil.copy(other.parent / victim, program.parent)
    assert look_up(program, addresses) == without != whole


@pytest.mark.parametrize("flag", ["-DSIBLINGS", "-DRANGES"])
def test_debug_data_that_repeats_itself_is_read_in_bounded_time_and_memory(folder, flag):
    program = folder / "looping"
    run("gcc", "-nostdlib", "-static", flag, "-o", program, WORKLOADS / "looping_dwarf.S")
    (_, addresses), = functions(program)
    assert chains(look_up(program, addresses[:1])) == {("_start",)}


def test_the_c_library_has_its_public_names():
    library = run("gcc", "-print-file-name=libc.so.6").strip()
    exported = {name.split("@")[0]: extent for name, extent in functions(library, "-D") if "@@" in name}
    wanted = ["fdatasync", "clock_nanosleep", "read", "open", "malloc", "free", "raise", "pthread_mutex_lock",
              "epoll_wait", "__libc_start_main", "fork", "lseek"]
    assert [answer[-1][0] for answer in look_up(library, [exported[name][0] for name in wanted])] == wanted


def test_the_vdsos_exported_function_names_the_one_that_it_jumps_to(folder, monkeypatch):
    library = workload("jumping_vdso.c", ("-O2", "-shared", "-fPIC"))
    symbols = dict(functions(library))
    monkeypatch.chdir(folder)
    run("strip", library, "-o", "[vdso]")
    for function in ("__vdso_clock_gettime", "internal"):
        assert chains(look_up("[vdso]", symbols[function])) == {("__vdso_clock_gettime",)}
    assert chains(look_up("[vdso]", symbols["helper"])) == {()}


CALLS = ["abort", "clock_gettime", "strtol"]


@pytest.mark.parametrize("flags", [
    "-Wl,-z,lazy", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-no-pie", "-fuse-ld=gold", "-fuse-ld=lld",
    "-fuse-ld=lld -Wl,-z,force-ibt", "-fuse-ld=lld -Wl,-z,retpolineplt", "-fuse-ld=mold",
    "-fuse-ld=mold -Wl,-z,now", "-m32", "-m32 -no-pie -fno-pie", "-m32 -fuse-ld=mold"])
def test_each_call_through_the_plt_has_its_targets_name(folder, flags):
    try:
        program = compile_inlines(folder, *flags.split(), "-Wl,--emit-relocs")
    except subprocess.CalledProcessError:
        pytest.skip(f"gcc cannot link with {flags}")
    calls = re.findall(r"call +(\w+) .*\n.*R_\w+\s+(\w+)", run("objdump", "-dr", "-j", ".text", program))
    stubs = {name: int(target, 16) for target, name in calls if name in CALLS}
    assert sorted(stubs) == CALLS
    run("strip", program)
    for name, address in stubs.items():
        assert chains(look_up(program, range(address, address + 8))) == {(f"{name}@plt",)}
    assert {(f"{name}@plt",) for name in CALLS} <= chains(look_up(program, section(program, ".plt")))


def test_a_static_programs_plt_leads_to_the_functions_that_it_picks(folder):
    program = compile_inlines(folder, "-static")
    names = chains(look_up(program, section(program, ".plt")))
    assert {("memcpy@plt",), ("strlen@plt",)} <= names and () not in names


@pytest.mark.parametrize("flags", [[], ["-buildmode=pie"], ["-buildmode=pie", "-ldflags=-linkmode=external"],
                                   ["-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-fuse-ld=lld"]],
                         ids=["plain", "pie", "external-pie", "lld-pie"])
@pytest.mark.slow
def test_stripped_go_agrees_with_its_own_dwarf(folder, flags):
    program = folder / "inlines"
    run("go", "build", "-o", program, *flags, WORKLOADS / "inlines.go")
    symbols = dict(functions(program))
    addresses = [address for name in ("main.outer", "runtime.mallocgc", "time.Now")
                 for address in symbols[name]]
    expected = addr2line("llvm-addr2line", program, addresses)
    run("strip", program)
    ours = look_up(program, addresses)
    assert ("main.innermost", "main.middle", "main.outer") in chains(ours)
    assert ours == expected


@pytest.fixture
def served(folder):
    """A stripped program, and the command prefix under which Debian's server offers its debug file."""
    program = compile_inlines(folder)
    expected = look_up(program, section(program, ".text"))
    debug_builds.move_debug_data(program, folder / "served" / "inlines.debug")
    for tool in ("debuginfod", "debuginfod-find", "ip"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    # The server cannot be told to listen on loopback alone, so it gets a network that has nothing else.
    if subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("a network namespace needs root")
    script = f"ip link set lo up && echo ready && exec debuginfod -p 8002 -d :memory: -F {folder}/served"
    with started("unshare", "-n", "sh", "-c", script, stderr=subprocess.DEVNULL) as server:
        assert server.stdout.readline() == "ready\n"
        prefix = ["nsenter", "-n", "-t", str(server.pid), "env", "no_proxy=*",
                  "DEBUGINFOD_URLS=http://127.0.0.1:8002"]
        for attempt in range(300):
            probe = [f"DEBUGINFOD_CACHE_PATH={folder}/probe{attempt}", "debuginfod-find", "debuginfo",
                     program]
            if subprocess.run(prefix + probe, capture_output=True).returncode == 0:
                break
            time.sleep(0.1)
        yield program, prefix, expected


def test_debuginfod_supplies_what_a_stripped_program_lacks(folder, served):
    program, prefix, expected = served
    addresses = section(program, ".text")
    assert chains(look_up(program, addresses)) == {()}
    assert look_up(program, addresses, prefix=[*prefix, f"DEBUGINFOD_CACHE_PATH={folder}/cache"]) == expected


def test_a_silent_debuginfod_server_is_given_up_on(folder):
    program = compile_inlines(folder)
    run("strip", program)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = ask(program, section(program, ".text"), prefix=[
            "env", f"DEBUGINFOD_URLS=http://127.0.0.1:{listener.getsockname()[1]}", "DEBUGINFOD_MAXTIME=1",
            f"DEBUGINFOD_CACHE_PATH={folder}/cache", "no_proxy=*"])
    assert "ran out of time" in done.stderr or "install libdebuginfod1" in done.stderr


@pytest.mark.parametrize("command, names", [
    ("ocamlopt -o shop shop.ml", {"Shop.price", "Stdlib.List.fold_left"}),
    ("gdc -o shop shop.d", {"shop.Cart.price", "D main"}),
    ("gfortran -g -o shop shop.f90", {"cart::price", "shop", "check_out"}),
    ("gnatmake -g shop.adb", {"shop", "shop.price"}),
    ("gnatmake shop.adb", {"shop", "shop.price"}),
    ("fpc -g shop.pas", {"SHOP.PRICE"}),
])
def test_other_languages_names_read_as_in_the_source(folder, command, names):
    need(command.split()[0])
    shutil.copy(WORKLOADS / "languages" / command.split()[-1], folder)
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    starts = [int(line.split()[0], 16) for line in run("nm", folder / "shop").splitlines() if line[17] in "tTW"]
    assert names <= {answer[-1][0] for answer in look_up(folder / "shop", starts) if answer}
