"""The install scripts, with a bare PATH and a loopback server in place of the upstream releases."""

import functools
import hashlib
import http.server
import io
import platform
import shutil
import subprocess
import tarfile
import threading

import pytest

from sim.cluster.workspace import ROOT

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())
KUBERNETES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
TOOLS = "awk bash chmod curl dirname env grep gzip ln mkdir mktemp mv rm sed sha256sum tar uname".split()
ETCD = f"etcd-v3.5.16-linux-{ARCH}"


class Machine:
    """Has only the basic tools, and whatever a test adds."""

    def __init__(self, folder):
        self.bin, self.deps = folder / "bin", folder / "my deps"
        self.bin.mkdir()
        for tool in TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.env = {"PATH": str(self.bin), "TESSERA_DEPS": str(self.deps)}

    def add_program(self, name, script="true"):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, script, *arguments):
        return subprocess.run([ROOT / "scripts" / script, *arguments], env=self.env, capture_output=True,
                              text=True)

    def installed(self):
        return sorted(path.name for path in self.deps.glob("bin/*"))


def publish(folder):
    programs, etcd = folder / f"kubernetes/v1.34.3/bin/linux/{ARCH}", folder / "etcd/v3.5.16"
    programs.mkdir(parents=True)
    etcd.mkdir(parents=True)
    for name in KUBERNETES:
        (programs / name).write_text(name)
        (programs / f"{name}.sha256").write_text(hashlib.sha256(name.encode()).hexdigest())
    with tarfile.open(etcd / f"{ETCD}.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo(f"{ETCD}/etcd")
        member.size = 4
        archive.addfile(member, io.BytesIO(b"etcd"))
    digest = hashlib.sha256((etcd / f"{ETCD}.tar.gz").read_bytes()).hexdigest()
    (etcd / "SHA256SUMS").write_text(f"{'0' * 64}  etcd-v3.5.16-darwin-amd64.zip\n{digest}  {ETCD}.tar.gz\n")


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    made.releases = tmp_path / "releases"
    publish(made.releases)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=made.releases)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        made.env |= {"KUBERNETES_RELEASES": f"{url}/kubernetes", "ETCD_RELEASES": f"{url}/etcd"}
        yield made
        server.shutdown()


def test_only_the_programs_that_path_lacks_are_downloaded_and_only_once(machine):
    machine.add_program("kubectl")
    first = machine.run("install-kubernetes")
    assert first.returncode == 0 and "etcd kube-apiserver" in first.stdout
    assert machine.installed() == ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
    assert all((machine.deps / "bin" / name).read_text() == name for name in machine.installed())

    shutil.rmtree(machine.releases)
    again = machine.run("install-kubernetes")
    assert (again.returncode, again.stdout, again.stderr) == (0, "", "")


def test_a_program_that_conda_has_already_brought_is_only_linked(machine):
    kubelet = machine.deps / "conda/bin/kubelet"
    kubelet.parent.mkdir(parents=True)
    kubelet.touch(0o755)
    machine.add_program("mamba", "exit 1")
    done = machine.run("install-kubernetes", "kubelet")
    assert (done.returncode, done.stdout) == (0, "") and (machine.deps / "bin/kubelet").samefile(kubelet)


@pytest.mark.parametrize("version, enough", [("1.6.20~ds1", False), ("1.7.24~ds1", True), ("v2.0.5", True)])
def test_the_system_s_containerd_is_enough_only_if_it_has_nri(machine, version, enough):
    machine.add_program("containerd", f"echo containerd github.com/containerd/containerd {version} 1a2b3c")
    done = machine.run("install-containerd")
    assert done.returncode == 0 and ("needs containerd 1.7 or later" in done.stdout) != enough


@pytest.mark.parametrize("damaged, program", [
    ("kube-apiserver", "kube-apiserver"), ("kubectl.sha256", "kubectl"), (f"{ETCD}.tar.gz", "etcd"),
    ("SHA256SUMS", "etcd"),
])
def test_a_download_that_does_not_match_its_checksum_is_not_installed(machine, damaged, program):
    next(machine.releases.rglob(damaged)).write_text("")
    done = machine.run("install-kubernetes")
    assert done.returncode == 1 and "does not match its published checksum" in done.stderr
    assert program not in machine.installed()
    assert [path.name for path in machine.deps.iterdir()] == ["bin"]


def test_a_download_without_a_checksum_is_not_installed(machine):
    next(machine.releases.rglob("kubectl.sha256")).unlink()
    done = machine.run("install-kubernetes")
    assert done.returncode == 1 and "cannot download" in done.stderr and "kubectl" not in machine.installed()


def test_conda_forge_is_tried_first_and_its_failure_is_not_the_end(machine):
    machine.add_program("mamba", 'echo "mamba $*"; exit 1')
    done = machine.run("install-kubernetes")
    assert "--override-channels --channel conda-forge" in done.stdout
    assert done.returncode == 0 and machine.installed() == ["etcd", *KUBERNETES]


def test_without_apt_it_says_what_to_install(machine):
    machine.add_program("ninja")
    done = machine.run("install-deps", "build")
    assert done.returncode == 1 and "meson (program)" in done.stderr and "libcurl (library)" in done.stderr
    assert "ninja" not in done.stderr and "pytest" not in done.stderr


def test_with_apt_it_says_what_it_will_install_before_it_does(machine):
    machine.add_program("dpkg")
    machine.add_program("sudo", 'exec "$@"')
    machine.add_program("apt-get", 'echo "ran apt-get $*"')
    machine.add_program("clang-tidy")
    announcement, update, install = machine.run("install-deps", "lint").stdout.splitlines()
    assert "Installing" in announcement and "clang-format shellcheck" in announcement
    assert "update" in update and "clang-format shellcheck" in install and "clang-tidy" not in install
