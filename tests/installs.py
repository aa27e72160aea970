"""`make installs`: a wheel and a git URL, each installed and run by the lab's account, outside the checkout."""

import os
import subprocess
import sys

from tests.support import ROOT
from tests.support.driving.tmux import Pane
from tests.support.sites.lab import Cluster, own_lab
from tests.support.texts import logs

with own_lab(18900) as work:
    cluster = Cluster(work / "lab", "alpha", "asyncssh")
    home = cluster.folder
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=ROOT, check=True)
    subprocess.run(["git", "clone", "-q", "--bare", "--no-hardlinks", ROOT, home / "source.git"], check=True)
    subprocess.run(["chown", "-R", "rllab", home], check=True)
    cluster.submit("learning", prints=logs.skyrl([0.1, 0.2, 0.3]))
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("PIP_") or "_proxy" in name]
    variables = [f"HOME={home}", f"SLURM_CONF={work}/lab/alpha/slurm.conf", "PATH=/usr/bin:/bin", "LANG=C.UTF-8"]
    as_user = ["setpriv", "--reuid=rllab", "--regid=rllab", "--clear-groups", "env", "-i", "-C", home, "TERM=screen"]
    as_user += [*variables, *kept]
    for name, source in (("wheel", next(home.glob("*.whl"))), ("git", f"git+file://{home}/source.git")):
        subprocess.run([*as_user, "python3", "-m", "venv", name], check=True)
        subprocess.run([*as_user, f"{name}/bin/pip", "install", "-qq", source], check=True)
        for words, texts in ((["demo"], ("rl__swe_32b", "verified")), ([], ("learning", "RUNNING", "verified"))):
            with Pane([*as_user, f"{name}/bin/rlconsole", *words]) as pane:
                pane.see(*texts)
                pane.press("q")
                pane.see("exited 0")
        print(f"{name}: installed without root, and ran the demo and a real cluster", flush=True)
