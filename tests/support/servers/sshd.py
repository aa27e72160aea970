"""A real sshd on loopback, for whoever runs the tests."""

import getpass
import socket
import subprocess

from tests.support import program, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def make_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


def sign(key, authority, principal, *flags):
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "test", "-n", principal, *flags, key], check=True)
    return key.with_name(f"{key.name}-cert.pub")


class Sshd:
    def __init__(self, folder, passphrase="", settings="", host_ca=None):
        folder.mkdir()
        self.folder, self.port, self.log = folder, free_port(), folder / "log"
        self.key, host_key = make_key(folder / "id", passphrase), make_key(folder / "host")
        if host_ca:
            sign(host_key, host_ca, "127.0.0.1", "-h")
            settings += f"\nHostCertificate {host_key}-cert.pub"
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {host_key}\nAuthorizedKeysFile {self.key}.pub\n"
            f"PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n{settings}\n"
        )
        self.process = subprocess.Popen([program("sshd"), "-D", "-f", folder / "sshd_config", "-E", self.log])
        until(lambda: self.log.exists() and "listening" in self.log.read_text())

    def host_entry(self, alias, *more):
        lines = ["HostName 127.0.0.1", f"Port {self.port}", f"User {getpass.getuser()}", f"IdentityFile {self.key}"]
        return "\n  ".join([f"Host {alias}", *lines, f"UserKnownHostsFile {self.known_hosts}", *more]) + "\n"

    def logins(self):
        return self.log.read_text().count("Accepted ")

    def refusals(self):
        return self.log.read_text().count("[preauth]")

    def stop(self):
        self.process.terminate()
        self.process.wait()
