"""Runs a command beside a local Ray cluster: python -m tests.support.ray_cluster COMMAND...

Start it under `unshare --net --map-root-user`, where there is no network to reach.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8914, 1


def keep_ray_local(home: Path) -> None:
    """With its statistics off, a head node still reports that they are off.

    It also asks the clouds' metadata services where it runs, unless its home has this file.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ |= {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, the loopback address only
    }


def start_loopback() -> None:
    """A new network namespace has it, switched off."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))


if __name__ == "__main__":
    start_loopback()
    with tempfile.TemporaryDirectory() as home:
        keep_ray_local(Path(home))
        import ray

        cluster = ray.init(
            num_cpus=2,
            object_store_memory=100 << 20,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
        )
        status = subprocess.call([*sys.argv[1:], "--ray", cluster.address_info["gcs_address"]])
        ray.shutdown()
    sys.exit(status)
