"""A Kubernetes cluster of one node, with its own network, mounts and processes.

Nothing in it can reach another host, and all of it ends with its first process.
"""

import json
import os
import secrets
import subprocess
from pathlib import Path

from harness import CACHE, FAKRUN, eventually, fakrun

PROGRAMS = CACHE / "kubernetes/bin"
# The address of the Service "kubernetes". The server listens there itself, so no proxy is needed.
API_HOST = "10.96.0.1"
NAMESPACE = "bench"
# The kubelet would tune this machine's kernel. So the settings are read-only, but for those of this
# network, and the three that it writes are plain files.
ISOLATION = f"""set -e
mount --make-rshared /
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory kernel/panic kernel/panic_on_oops; do
    copy=$(mktemp -p /run) && cat /proc/sys/$setting >$copy && mount --bind $copy /proc/sys/$setting
done
ip link set lo up
ip address add {API_HOST}/32 dev lo
echo ready
read -r _
"""
CONTAINERD = """version = 2
root = "{folder}/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""
BRIDGE = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True}
BRIDGE["ipam"] = {"type": "host-local", "subnet": "10.88.0.0/24"}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "volumePluginDir": "/run/volume-plugins",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "oomScoreAdj": 0,
}
CONTROLLERS = "job,serviceaccount,root-ca-cert-publisher,persistentvolume-binder,garbagecollector"


def write_kubeconfig(path, authority, token):
    context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
    server = {"server": f"https://{API_HOST}", "certificate-authority": str(authority)}
    config = {"apiVersion": "v1", "kind": "Config", "current-context": "test"}
    config["clusters"] = [{"name": "test", "cluster": server}]
    config["users"] = [{"name": "test", "user": {"token": token}}]
    config["contexts"] = [{"name": "test", "context": context}]
    path.write_text(json.dumps(config))


class Cluster:
    def __init__(self, folder):
        self.folder, self.daemons = folder, []
        self.env = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}
        self.env["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}:/usr/sbin"
        command = [
            "unshare",
            "--net",
            "--mount",
            "--pid",
            "--mount-proc",
            "--kill-child",
            "bash",
            "-c",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen([*command, ISOLATION], env=self.env, text=True, **pipes)
        assert self.holder.stdout.readline() == "ready\n"
        spaces = Path(f"/proc/{self.holder.pid}/ns")
        self.inside = ["nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt"]
        self.inside += [f"--pid={spaces}/pid_for_children"]

    def stop_pods(self):
        """A pod that is killed with the cluster would leave its control groups behind."""
        self.kubectl("delete", "pods", "--field-selector=spec.nodeName=node", "--wait=false")
        eventually(lambda: not self.call("ctr", "--namespace=k8s.io", "tasks", "list", "-q"), 30)

    def close(self):
        self.holder.communicate(timeout=60)
        for daemon in self.daemons:
            daemon.wait(60)

    def call(self, *command, **how):
        how = {"env": self.env, "capture_output": True, "text": True, "timeout": 240} | how
        done = subprocess.run([*self.inside, *map(str, command)], **how)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def kubectl(self, *words, objects=None):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        return self.call("kubectl", *words, input=json.dumps(listed) if objects else "")

    def create(self, *objects):
        self.kubectl("create", "--filename=-", objects=objects)

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json"))

    def fakrun(self, *arguments, env=None):
        command = [*self.inside[1:], FAKRUN, *arguments]
        return fakrun(*command, program="nsenter", env=self.env | (env or {}), timeout=300)

    def start(self, program, *flags):
        with (self.folder / f"{program}.log").open("w") as log:
            command = [*self.inside, program, *map(str, flags)]
            self.daemons.append(subprocess.Popen(command, env=self.env, stdout=log, stderr=log))

    def wait_until(self, *command, log):
        def tail():
            return (self.folder / f"{log}.log").read_text()[-4000:]

        def succeeds():
            assert all(daemon.poll() is None for daemon in self.daemons), tail()
            whole = [*self.inside, *command]
            return subprocess.run(whole, env=self.env, capture_output=True).returncode == 0

        assert eventually(succeeds, 180), tail()

    def start_control_plane(self):
        folder, token = self.folder, secrets.token_hex(16)
        key, self.authority = folder / "key.pem", folder / "ca.crt"
        self.call(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
            *("-addext", f"subjectAltName=IP:{API_HOST}", "-keyout", key, "-out", self.authority),
        )
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        write_kubeconfig(folder / "kubeconfig", self.authority, token)
        self.start("etcd", "--data-dir=/var/lib/etcd")
        self.start(
            "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--endpoint-reconciler-type=none"),
            *(f"--bind-address={API_HOST}", f"--advertise-address={API_HOST}", "--secure-port=443"),
            *(f"--tls-cert-file={self.authority}", f"--tls-private-key-file={key}"),
            *(f"--token-auth-file={folder}/tokens", "--authorization-mode=RBAC"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24"),
            "--kubelet-preferred-address-types=InternalIP",
        )
        self.wait_until("kubectl", "get", "--raw=/readyz", log="kube-apiserver")
        usual = [f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false", "--secure-port=0"]
        self.start("kube-scheduler", *usual)
        self.start(
            "kube-controller-manager",
            *usual,
            *(f"--controllers={CONTROLLERS}", f"--root-ca-file={self.authority}"),
            "--pvclaimbinder-sync-period=1s",
        )
        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl(
            "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted"
        )
        self.wait_until("kubectl", "get", "serviceaccount/default", log="kube-controller-manager")

    def start_node(self, images, pause):
        """`images` is an archive that holds every image, among them the one named `pause`."""
        folder = self.folder
        (folder / "cni").mkdir()
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [BRIDGE]}
        (folder / "cni/pods.conflist").write_text(json.dumps(network))
        (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder, pause=pause))
        (folder / "kubelet.json").write_text(json.dumps(KUBELET))
        self.start("containerd", f"--config={folder}/containerd.toml")
        self.wait_until("ctr", "version", log="containerd")
        self.call("ctr", "--namespace=k8s.io", "images", "import", images)
        self.start(
            "kubelet",
            *(f"--config={folder}/kubelet.json", f"--kubeconfig={folder}/kubeconfig"),
            *("--hostname-override=node", f"--node-ip={API_HOST}", f"--root-dir={folder}/kubelet"),
        )
        ready = ["node/node", "--for=condition=Ready", "--timeout=2s"]
        self.wait_until("kubectl", "wait", *ready, log="kubelet")
        # No controller of nodes runs, since it would evict pods whenever this machine is slow.
        self.kubectl("patch", "node/node", '--patch={"spec": {"taints": []}}')
