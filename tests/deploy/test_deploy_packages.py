"""Each package, installed in a Debian that has neither the checkout nor its toolchain, does its job."""

import json
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, require
from debian_machine import GPUS, JOB, TOOLS, booted
from test_completion import flags_of, verbs

SIMULATE = "govern --simulate --for 60s --json | tail -n 1"
CLIENT = """
cmake_minimum_required(VERSION 3.16)
project({name} C)
find_package(flyball 0.1 REQUIRED)
add_executable({name} {name}.c)
target_link_libraries({name} flyball::{target})
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory, packages):
    with booted(tmp_path_factory.mktemp("packages-machine"), packages) as made:
        made.run("mkdir '/opt/a place'; tar -C '/opt/a place' --strip-components 1 -xf /packages/*.tar.gz")
        made.install()
        yield made


@pytest.fixture(params=["/usr", "/opt/a place"], ids=["deb", "tarball"])
def prefix(request):
    return f"'{request.param}'"


def saves_energy(summary):
    return sum(gpu["saved_joules"] for gpu in json.loads(summary)["gpus"]) > 0


def test_an_installed_tree_can_be_moved_and_loads_nothing_from_the_checkout(host, packages):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", host.dir / "first"], check=True, capture_output=True)
    tree = (host.dir / "first").rename(host.dir / "second")
    programs = [*tree.glob("bin/*"), *tree.glob("lib/*.so*")]
    assert {"flyball", "libflyball.so.1", "libflyball_probe.so"} <= {program.name for program in programs}
    for program in programs:
        search = subprocess.run(["ldd", program], env={"LD_DEBUG": "libs"}, capture_output=True, text=True)
        assert search.returncode == 0 and "not found" not in search.stdout
        assert not any(str(folder) in search.stderr for folder in (ROOT, TOOLS.parent))
    assert saves_energy(subprocess.check_output(f"{tree}/bin/flyball {SIMULATE}", shell=True))


def test_the_debian_package_says_what_it_needs(packages):
    require(shutil.which("dpkg-deb"), "dpkg")
    (package,) = packages.glob("flyball_*.deb")
    assert "libc6 (>= " in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)


def test_it_governs(machine, prefix):
    assert saves_energy(machine.run(f"{prefix}/bin/flyball {SIMULATE}"))


def test_it_finds_its_probe_even_through_a_link(machine, prefix):
    shown = machine.run(f"ln -sf {prefix}/bin/flyball link; ./link run --report -- {JOB} steps 20 2 exit 0")
    assert "relu" in shown


def test_top_finds_the_systems_terminals(machine, prefix):
    machine.run(f'tmux new -d -x 120 "{prefix}/bin/flyball top"')
    machine.wait_for("tmux capture-pane -p | grep 'q quit'")
    machine.run("tmux send q; while tmux has 2>/dev/null; do sleep 0.1; done")


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_a_c_program_builds_and_traces_a_job(machine, prefix, tool):
    machine.run("rm -rf client")
    machine.write("client/client.c", (ROOT / "tests/tracer/c_client.c").read_text())
    machine.write("client/CMakeLists.txt", CLIENT.format(name="client", target="flyball"))
    build = {
        "pkg-config": f'eval "cc client.c -o client $(PKG_CONFIG_PATH={prefix}/lib/pkgconfig '
        f'pkg-config --cflags --libs flyball)"; export LD_LIBRARY_PATH={prefix}/lib',
        "cmake": f"cmake . -DCMAKE_PREFIX_PATH={prefix}; make",
    }[tool]
    shown = machine.run(f"""cd client; {build}
        export CUDA_INJECTION64_PATH={prefix}/lib/libflyball_probe.so
        coproc exec {JOB} forever 5 say ready
        read -ru ${{COPROC[0]}}
        ./client $COPROC_PID
        kill $COPROC_PID""")
    assert re.search(r"relu \d+ ns", shown)


@pytest.mark.parametrize("version", [17, 18])
def test_the_extensions_package_has_its_files_where_the_server_looks(packages, version):
    require(shutil.which("dpkg-deb") and (BUILD / "bin/flyball-scan").exists(), "dpkg, and a build with Arrow")
    (package,), (scan,) = packages.glob(f"flyball-postgresql-{version}_*.deb"), packages.glob("flyball-scan_*.deb")
    listed = "".join(subprocess.check_output(["dpkg-deb", "--contents", path], text=True) for path in (package, scan))
    assert f"./usr/lib/postgresql/{version}/lib/flyball.so" in listed and "./usr/bin/flyball-scan-worker" in listed
    assert f"./usr/share/postgresql/{version}/extension/flyball.control" in listed


def test_it_scans(machine, prefix):
    require((BUILD / "bin/flyball-scan").exists(), "a build with Arrow")
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"id": range(100)}), machine.gpus.dir / "t.parquet", compression="zstd")
    scan = f"{prefix}/bin/flyball scan {GPUS}/t.parquet --where 'id >= 90' --count"
    if prefix == "'/usr'":
        assert "Install the flyball-scan package" in machine.run(scan, status=1)
        machine.run("dpkg -i /packages/flyball-scan_*.deb")
    assert machine.run(scan) == "10\n"
    machine.write(
        "scanner/scanner.c",
        "#include <flyball/scan.h>\nint main(int argc, const char** argv) {\n"
        "  flyball_scan* scan;\n  return flyball_scan_open(argv + 1, argc - 1, 0, &scan);\n}\n",
    )
    machine.write("scanner/CMakeLists.txt", CLIENT.format(name="scanner", target="scan"))
    machine.run(f"cd scanner; cmake . --fresh -DCMAKE_PREFIX_PATH={prefix}; make; ./scanner {GPUS}/t.parquet")
    assert "-lflyball_scan" in machine.run(f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --libs flyball-scan")


def test_every_verb_has_a_man_page_with_all_its_flags(machine):
    assert all(f"flyball-{verb}(1)" in machine.run("man flyball") for verb in verbs())
    for verb in verbs():
        assert machine.run(f"man --warnings flyball-{verb} >/dev/null") == ""
        assert flags_of(verb) <= set(re.findall(r"--[\w-]+", machine.run(f"man flyball-{verb}")))


def test_fish_completes(machine):
    def offers(line):
        return set(machine.run(f"cd /packages; HOME=/root fish -c 'complete -C \"flyball {line}\"' | cut -f1").split())

    assert offers("") == set(verbs())
    assert all(offers(f"{verb} --") == flags_of(verb) for verb in verbs())
    assert offers("govern --probes ") == {"on", "off"}
    assert offers("report ") == set(machine.run("ls /packages").split())


def test_zsh_completes(machine):
    machine.run("tmux -L zsh new -d -x 200 -y 100 'zsh -f'; tmux -L zsh send 'autoload compinit; compinit -D' Enter")
    lines = {"gov": "govern", "govern --probes of": "off", "report /etc/os-rel": "/etc/os-release"}
    lines |= {"run -- dirnam": "dirname", **{f"{verb} --hel": "--help" for verb in verbs()}}
    for line, word in lines.items():
        machine.run(f"tmux -L zsh send C-u C-l 'flyball {line}' Tab")
        completed = " ".join(["flyball", *line.split()[:-1], word])
        machine.wait_for(f"tmux -L zsh capture-pane -p | grep -e '{completed}$'")


def test_the_scripts_pass_shellcheck():
    require((TOOLS / "conda").exists(), "what ./dev tools installs")
    scripts = [path for path in ROOT.glob("deploy/*/*") if path.is_file() and path.read_text().startswith("#!")]
    assert len(scripts) >= 4
    subprocess.run([TOOLS / "conda/bin/shellcheck", *scripts], check=True)
