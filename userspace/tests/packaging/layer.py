# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs Debian's own tools natively, as root, on a layer over the lab's tree that is then thrown away."""

import subprocess

PROLOGUE = """
    mount -t tmpfs tmpfs /mnt; mount -t tmpfs tmpfs /run
    for folder in /boot /etc /usr /var/cache /var/lib /var/log; do
        mkdir -p /mnt$folder /mnt/work$folder
        mount -t overlay overlay $folder \\
            -o userxattr,lowerdir=$folder,upperdir=/mnt$folder,workdir=/mnt/work$folder
    done
    echo 'do_symlinks = no' >/etc/kernel-img.conf
    export DEBIAN_FRONTEND=noninteractive"""


def on_a_layer(*steps):
    command = ["unshare", "--map-root-user", "--mount", "bash", "-euc", "\n".join([PROLOGUE, *steps])]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                         text=True)
    assert ran.returncode == 0, ran.stdout
    return ran.stdout
