"""Every kind of credential gets a pod bound on a real API server, and goes on working when it rotates."""

import base64
import contextlib
import json
import select
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from scene import THIRD

from sim.cluster import L40S, Api, ApiError, node, pod, wait_for
from sim.cluster.api import PODS, path_of
from sim.cluster.objects import namespace
from sim.cluster.scheduler import tessera_program
from sim.cluster.workspace import ROOT

PLUGIN = """\
import json, os, pathlib, sys, time
folder = pathlib.Path(sys.argv[1])
with open(folder / "runs", "a") as runs:
    print(json.dumps([os.environ["GREETING"], json.loads(os.environ["KUBERNETES_EXEC_INFO"])]), file=runs)
while (folder / "hang").exists():
    time.sleep(0.05)
status = json.loads((folder / "status").read_text())
if life := status.pop("life", None):
    status["expirationTimestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + life))
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                  "status": status}))
"""


class Plugin:
    def __init__(self, folder):
        self.folder = folder
        (folder / "plugin").write_text(f"#!{sys.executable}\n{PLUGIN}")
        (folder / "plugin").chmod(0o755)
        (folder / "runs").touch()
        self.user = {"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": [str(folder)],
            "env": [{"name": "GREETING", "value": "hello"}], "provideClusterInfo": True}}

    def give(self, **status):
        replace_file(self.folder / "status", json.dumps(status))

    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().split("\n")[:-1]]


def replace_file(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


@pytest.fixture
def kubeconfig(cluster, scene, tmp_path):
    """Writes one in tmp_path from a user entry and changes to the cluster entry, where None removes."""
    scene.add(node("n", [L40S] * 2))
    (tmp_path / "ca.crt").write_text(cluster.authority.certificate.read_text())

    def write(user=None, **changes):
        entry = {"server": cluster.url, "certificate-authority": "ca.crt"}
        entry |= {key.replace("_", "-"): value for key, value in changes.items()}
        (tmp_path / "config").write_text(yaml.safe_dump({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {key: value for key, value in entry.items() if value}}],
            "users": [{"name": "c", "user": user or {"token": cluster.tokens["admin"]}}]}))
        return tmp_path / "config"
    return write


@pytest.fixture
def gate(cluster, proxy):
    """Makes the proxy an authenticating one, which lets in only the Authorization headers in this set."""
    allowed = set()

    def check(exchange, _):
        if exchange.headers["Authorization"] not in allowed:
            return exchange.refuse(401)
        exchange.headers.replace_header("Authorization", f"Bearer {cluster.tokens['admin']}")
        exchange.relay(exchange.forward())

    proxy.inject("", check, times=None)
    return allowed


@pytest.fixture
def account(scene, api):
    """A ServiceAccount with exactly the permissions that deploy/ gives the scheduler."""
    scene.add_once(namespace("tessera"))
    roles = [each for each in yaml.safe_load_all((ROOT / "deploy/accounts.yaml").read_text())
             if each["kind"].endswith("Role") and each["metadata"]["name"] == "tessera-scheduler"]
    for role in roles:
        role["metadata"]["name"] = "sa"
    made = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "sa", "namespace": "tessera"}}
    bindings = [{"apiVersion": role["apiVersion"], "kind": f"{role['kind']}Binding",
                 "metadata": role["metadata"], "subjects": [{"kind": "ServiceAccount", **made["metadata"]}],
                 "roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]}} for role in roles]
    scene.add(made, *roles, *bindings)
    yield made
    for resource in (made, *roles, *bindings):
        api.delete(path_of(resource))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_for_log(process, text):
    wait_for(lambda: text in process.log(), f"{text!r} in the log", timeout=30)


def test_a_client_certificate_can_be_embedded(scene, cluster, kubeconfig, start_scheduler):
    start_scheduler(kubeconfig=kubeconfig(cluster.certificate_user()))
    scene.place(pod("p", THIRD))


def test_certificate_files_are_found_beside_the_kubeconfig_and_reread_after_a_401(
        scene, cluster, kubeconfig, start_scheduler, tmp_path):
    def install(pair):
        replace_file(tmp_path / "user.crt", pair.certificate.read_text())
        replace_file(tmp_path / "user.key", pair.key.read_text())

    install(type(cluster.authority)(tmp_path / "stranger").issue("admin", "system:masters"))
    scheduler = start_scheduler(
        kubeconfig=kubeconfig({"client-certificate": "user.crt", "client-key": "user.key"}), wait=False)
    wait_for_log(scheduler.process, "HTTP 401")
    install(cluster.authority.issue("admin", "system:masters"))
    scene.place(pod("p", THIRD))


def test_a_token_file_is_reread_after_a_401_and_no_token_is_logged(
        scene, proxy, gate, kubeconfig, start_scheduler, tmp_path):
    gate.add("Bearer old-secret")
    replace_file(tmp_path / "token", "old-secret\n")
    scheduler = start_scheduler(
        "--log-level=debug", kubeconfig=kubeconfig({"tokenFile": "token"}, server=proxy.url))
    scene.place(pod("before", THIRD))
    gate.add("Bearer new-secret")
    replace_file(tmp_path / "token", "new-secret\r\n")
    gate.remove("Bearer old-secret")
    scene.place(pod("after", THIRD))
    assert scheduler.metrics()['tessera_bindings_total{result="unknown"}'] == 0
    assert "secret" not in scheduler.process.log()


def test_a_password_is_sent_as_basic_authentication(scene, proxy, gate, kubeconfig, start_scheduler):
    gate.add("Basic " + base64.b64encode("ann:pä:ss".encode()).decode())
    start_scheduler(kubeconfig=kubeconfig({"username": "ann", "password": "pä:ss"}, server=proxy.url))
    scene.place(pod("p", THIRD))


def test_impersonation_has_the_rights_of_those_named(scene, cluster, kubeconfig, start_scheduler):
    user = {"token": cluster.tokens["admin"], "as": "ann", "as-uid": "7", "as-user-extra": {"a.b/c d": ["e"]}}
    powerless = start_scheduler(kubeconfig=kubeconfig(user), wait=False)
    wait_for_log(powerless.process, r"User \"ann\" cannot list")
    start_scheduler(kubeconfig=kubeconfig(user | {"as-groups": ["team", "system:masters"]}))
    scene.place(pod("p", THIRD))


def test_an_exec_plugin_is_told_about_the_cluster_and_its_token_is_kept(
        scene, cluster, kubeconfig, plugin, start_scheduler):
    plugin.give(token=cluster.tokens["admin"])
    start_scheduler(kubeconfig=kubeconfig(plugin.user))
    scene.place(pod("p", THIRD))
    [(greeting, info)] = plugin.runs()
    assert (greeting, info["spec"]["interactive"]) == ("hello", False)
    assert info["spec"]["cluster"]["server"] == cluster.url
    assert base64.b64decode(info["spec"]["cluster"]["certificate-authority-data"]) == \
        cluster.authority.certificate.read_bytes()


def test_an_exec_plugins_certificate_is_replaced_when_it_expires(
        scene, cluster, kubeconfig, plugin, start_scheduler):
    def give(group):
        pair = cluster.authority.issue("ann", group)
        plugin.give(clientCertificateData=pair.certificate.read_text(), clientKeyData=pair.key.read_text(),
                    life=2)

    give("nobody")
    scheduler = start_scheduler(kubeconfig=kubeconfig(plugin.user), wait=False)
    wait_for_log(scheduler.process, "HTTP 403")
    give("system:masters")
    scene.place(pod("p", THIRD))


def test_an_exec_plugin_runs_again_after_a_401(scene, proxy, gate, kubeconfig, plugin, start_scheduler):
    gate.add("Bearer old")
    plugin.give(token="old", life=3600)
    start_scheduler(kubeconfig=kubeconfig(plugin.user, server=proxy.url))
    plugin.give(token="new", life=3600)
    gate.add("Bearer new")
    gate.remove("Bearer old")
    scene.place(pod("p", THIRD))
    assert len(plugin.runs()) == 2


def test_an_exec_plugin_that_fails_is_reported_and_tried_again(
        scene, cluster, kubeconfig, plugin, start_scheduler):
    scheduler = start_scheduler(kubeconfig=kubeconfig(plugin.user), wait=False)
    wait_for_log(scheduler.process, "plugin: exited with status 1")
    plugin.give(token=cluster.tokens["admin"])
    scene.place(pod("p", THIRD))


def test_an_exec_plugin_that_hangs_holds_up_neither_probes_nor_the_exit(kubeconfig, plugin, start_scheduler):
    (plugin.folder / "hang").touch()
    scheduler = start_scheduler(kubeconfig=kubeconfig(plugin.user), wait=False)
    wait_for(plugin.runs, "the plugin")
    pid = scheduler.process.pid
    [child] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert (scheduler.get("/healthz")[0], scheduler.get("/readyz")[0]) == (200, 503)
    assert scheduler.process.stop() == 0
    wait_for(lambda: not is_running(child), "the plugin to end")


@pytest.mark.parametrize("changes", [{"certificate_authority": None}, {"tls_server_name": "other.invalid"}],
                         ids=["unknown authority", "wrong name"])
def test_a_server_that_cannot_prove_its_name_is_sent_nothing(proxy, kubeconfig, start_scheduler, changes):
    scheduler = start_scheduler(kubeconfig=kubeconfig(server=proxy.url, **changes), wait=False)
    wait_for_log(scheduler.process, "certificate")
    assert proxy.requests == []


@pytest.mark.parametrize("changes", [{"certificate_authority": None, "insecure_skip_tls_verify": True},
                                     {"tls_server_name": "localhost"}], ids=["insecure", "server name"])
def test_verification_can_be_changed(scene, kubeconfig, start_scheduler, changes):
    start_scheduler(kubeconfig=kubeconfig(**changes))
    scene.place(pod("p", THIRD))


def test_proxy_url_reaches_a_server_whose_name_only_the_proxy_knows(
        scene, cluster, kubeconfig, start_scheduler):
    targets = set()

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            targets.add(self.request.recv(65536).split()[1])
            with socket.create_connection(("127.0.0.1", cluster.port)) as far, contextlib.suppress(OSError):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: far, far: self.request}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as tunnel:
        tunnel.daemon_threads = True
        threading.Thread(target=tunnel.serve_forever, args=(0.05,), daemon=True).start()
        start_scheduler(kubeconfig=kubeconfig(server="https://api.invalid:6443", tls_server_name="localhost",
                                              proxy_url=f"http://127.0.0.1:{tunnel.server_address[1]}"))
        scene.place(pod("p", THIRD))
        tunnel.shutdown()
    assert targets == {b"api.invalid:6443"}


def is_rejected(cluster, token):
    try:
        Api(cluster.port, cluster.authority.certificate, token).get(PODS)
    except ApiError as error:
        return error.status == 401
    return False


def test_in_a_pod_it_uses_the_service_account_as_it_rotates_and_needs_only_the_documented_rights(
        scene, api, cluster, account, tmp_path):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private_mounts, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    folder = tmp_path / "secrets/kubernetes.io/serviceaccount"
    folder.mkdir(parents=True)
    (folder / "token").write_text(first_token := cluster.service_account_token("tessera", "sa"))
    (folder / "ca.crt").write_text(cluster.authority.certificate.read_text())
    (folder / "namespace").write_text("tessera")
    scene.add(node("n", [L40S]))
    process = cluster.workspace.spawn(
        [*private_mounts, "sh", "-c", 'mount -n --bind "$0" /var/run && exec "$1" scheduler', str(tmp_path),
         str(tessera_program())],
        {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port),
         "KUBECONFIG": "", "HOME": str(tmp_path)})
    try:
        scene.events(scene.place(pod("before", THIRD)), "Scheduled")
        assert "0/1 nodes" in scene.refuse(pod("large", gpus=2))
        assert api.get("/apis/coordination.k8s.io/v1/namespaces/tessera/leases/tessera-scheduler")

        api.delete(path_of(account))
        api.create(account)
        replace_file(folder / "token", cluster.service_account_token("tessera", "sa"))
        wait_for(lambda: is_rejected(cluster, first_token), "the first token to be void")
        scene.place(pod("after", THIRD))
        assert process.stop() == 0
    finally:
        process.kill()
        print(process.log())
