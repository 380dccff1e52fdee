# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A machine in a folder: sysfs, and as much of the kernel's driver core and of modprobe as ridgectl meets."""

import errno
import json
import os
import shutil

from ridgectl.host import Host, Ran, read

RELEASE = "6.12.0-test"
FIRST, SECOND = "0000:01:00.0", "0000:02:00.0"
DRIVER_OF = {"ib_ridge": "ib_ridge", "mlx4_ib": "mlx4_core", "ib_mthca": "ib_mthca"}
VERBS_MAJOR, FIRST_VERBS_MINOR = 231, 192


class FakeHost(Host):
    def __init__(self, root):
        super().__init__(root, root / "usr/lib/ridge")
        self.devices, self.drivers = root / "sys/bus/pci/devices", root / "sys/bus/pci/drivers"
        self.root_user, self.is_built, self.rdma_core = True, True, "56.1"
        self.load_error, self.module_options, self.signer = "", "", "DKMS module signing key"
        self.refusing = set()  # (driver, address)
        self.cards, self.log, self.probes, self.commands, self.qps = {}, [], [], [], []
        self.contexts, self.nodes, self.elsewhere, self.answers = [], {}, set(), {}
        self.is_blacklisted, self.trace, self.stock_plan = False, "command QUERY_FW", ""
        self.reporters = {"fw_fatal": {"fault": "none"}, "hardware": {}}
        self.counts = {"state": "healthy", "error": 0, "recover": 0}
        self.datacheck = Ran(0, "ok   RC")
        self.routes, self.deaf = [], set()  # the drivers under which no gateway answers
        self.put("proc/sys/kernel/osrelease", RELEASE)
        self.put("proc/1/comm", "init")
        self.put("lib/modules/ib_ridge.ko", "")
        self.put("etc/libibverbs.d/mlx4.driver", "driver mlx4")
        self.put("etc/libibverbs.d/mthca.driver", "driver mthca")
        self.put("usr/lib/ridge/rdma-core-56.1/libridge-rdmav34.so", "")
        (root / "sys/kernel/tracing/instances").mkdir(parents=True)

    def put(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")

    def snapshot(self, *folders):
        return {path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
                for folder in folders or [""] for path in (self.root / folder).rglob("*")}

    def add_card(self, address=FIRST, product="1003", ports=("ACTIVE", "DOWN"), ethernet=(), bound=True):
        stock = {"1003": "mlx4_ib", "6274": "ib_mthca"}.get(product)
        self.cards[address] = {"stock": stock, "ports": ports, "ethernet": ethernet}
        files = {"vendor": "0x15b3", "device": f"0x{product}", "class": "0x028000",
                 "driver_override": "(null)", "current_link_width": 8, "max_link_width": 8,
                 "current_link_speed": "8.0 GT/s PCIe", "max_link_speed": "8.0 GT/s PCIe"}
        for name, text in files.items():
            self.put(self.devices / address / name, text)
        if stock and bound:
            self.insert(stock)
            if not self.driver_of(address):
                self.probe(DRIVER_OF[stock], address)

    def driver_of(self, address=FIRST):
        link = self.devices / address / "driver"
        return link.readlink().name if link.is_symlink() else None

    def override_of(self, address=FIRST):
        return read(self.devices / address / "driver_override")

    def matches(self, driver, address):
        stock = self.cards[address]["stock"]
        if self.override_of(address) != "(null)":
            return self.override_of(address) == driver
        return bool(stock) and driver in ("ib_ridge", DRIVER_OF[stock])

    def probe(self, driver, address):
        if driver == "ib_ridge" and self.is_set("only_chosen") and self.override_of(address) != driver:
            return False
        self.probes.append((driver, address))
        if (driver, address) in self.refusing:
            self.log.append(f"[{len(self.log)}] {driver} {address}: the firmware does not answer")
            return False
        card, folder, number = self.cards[address], self.devices / address, list(self.cards).index(address)
        (folder / "driver").symlink_to(self.drivers / driver)
        device = folder / "infiniband" / f"{'mlx4_' if card['stock'] == 'mlx4_ib' else 'mthca'}{number}"
        self.put(device / "fw_ver", "2.42.5000")
        self.put(device / "board_id", "MT_1090120019")
        for node, minor in (("infiniband_verbs/uverbs", FIRST_VERBS_MINOR), ("infiniband_mad/umad", 0)):
            self.put(folder / f"{node}{number}/dev", f"{VERBS_MAJOR}:{minor + number}")
        for port, state in enumerate(card["ports"], 1):
            is_ethernet = port in card["ethernet"] and not (driver == "ib_ridge" and self.is_set("force_ib"))
            if is_ethernet:
                for name, text in {"type": 1, "dev_port": port - 1, "operstate": "down", "speed": -1}.items():
                    self.put(folder / f"net/eth{port}" / name, text)
            if driver != "ib_mthca":
                self.put(folder / f"mlx4_port{port}", f"auto ({'eth' if is_ethernet else 'ib'})")
            if driver == "mlx4_core":
                self.put(folder / f"mlx4_port{port}_mtu", 4096)
            files = {"state": f"4: {state}", "phys_state": "2: Polling" if state == "DOWN" else "5: LinkUp",
                     "link_layer": "Ethernet" if is_ethernet else "InfiniBand", "rate": "56 Gb/sec (4X FDR)",
                     "lid": "0x1a"}
            for name, text in files.items():
                self.put(device / f"ports/{port}" / name, text)
        return True

    def is_set(self, parameter):
        return read(self.root / "sys/module/ib_ridge/parameters" / parameter) == "Y"

    def probe_again(self, address):
        """As drivers_probe or a rescan does, if Ridge is asked first."""
        self.unbind(address)
        for driver in ("ib_ridge", DRIVER_OF[self.cards[address]["stock"]]):
            if self.matches(driver, address) and self.probe(driver, address):
                return

    def open_node(self, path="/dev/infiniband/uverbs0", minor=FIRST_VERBS_MINOR, thread=42):
        self.put("proc/42/comm", "opensm")
        for folder in {42, thread}:
            (self.root / f"proc/42/task/{folder}/fd").mkdir(parents=True)
        (self.root / f"proc/42/task/{thread}/fd/3").symlink_to(path)
        self.nodes[path] = os.makedev(VERBS_MAJOR, minor)

    def add_link(self, name, index, parent=None, up=False, visible=True):
        """An IPoIB interface of the first card."""
        self.qps.append({"type": "UD", "comm": "ib_ipoib"})
        folder = self.root / "sys/devices/virtual/net" if parent else self.devices / FIRST / "net"
        files = {"type": 32, "ifindex": index, "iflink": parent or index, "flags": hex(0x1002 | up)}
        for file, text in files.items() if visible else ():
            self.put(folder / name / file, text)

    def unbind(self, address):
        for file in (self.devices / address).glob("mlx4_port*"):
            file.unlink()
        (self.devices / address / "driver").unlink()
        for name in ("infiniband", "infiniband_verbs", "infiniband_mad", "net"):
            shutil.rmtree(self.devices / address / name, ignore_errors=True)

    def insert(self, module, *options):
        driver = DRIVER_OF[module]
        if (self.drivers / driver).exists():
            return
        (self.drivers / driver).mkdir(parents=True)
        self.put(f"sys/module/{module}/parameters/force_ib", "NY"["force_ib=1" in self.module_options])
        self.put(f"sys/module/{module}/parameters/only_chosen", "NY"["only_chosen=1" in options])
        for address in self.cards:
            if not self.driver_of(address) and self.matches(driver, address):
                self.probe(driver, address)

    def power_cycle(self):
        for address in self.cards:
            if self.driver_of(address):
                self.unbind(address)
            self.put(self.devices / address / "driver_override", "(null)")
        for folder in (self.drivers, self.root / "sys/module", self.root / "run"):
            shutil.rmtree(folder, ignore_errors=True)

    def load_stock(self):
        """As udev does, in the initramfs or later."""
        for module in ("mlx4_ib", "ib_mthca"):
            self.insert(module)

    def links(self):
        return [{"ifname": folder.name, "ifindex": 2, "link_type": "ether", "flags": [], "addr_info": []}
                for folder in self.devices.glob("*/net/eth*")]

    def wait_until(self, is_so, seconds):
        return is_so()

    def is_root(self):
        return self.root_user

    def character_device(self, file):
        return self.nodes.get(str(file.readlink()))

    def hides_entries(self, folder):
        return folder.name in self.elsewhere

    def limits(self, device):
        return {"max_qp": 262076}, {1: {"gid_tbl_len": 128}}

    def helper(self, name):
        return name

    def libibverbs(self):
        return f"/usr/lib/libibverbs.so.1.14.{self.rdma_core}"

    def providers(self):
        offered = f"rdma-core-{self.rdma_core}/libridge" in read(self.root / "etc/libibverbs.d/mlx4.driver")
        return {device.name: "/lib/libridge-rdmav34.so" if offered and self.driver_of(address) == "ib_ridge"
                else "/lib/libmlx4.so.1"
                for address in self.cards for device in (self.devices / address).glob("infiniband/*")}

    def control(self, file, text):
        if file.name == "driver_override":
            self.put(file, text or "(null)")
        elif file.name == "only_chosen":
            file.write_text("NY"[int(text)] + "\n")
        elif file.name.startswith("mlx4_port"):
            if (file.name, text) in self.refusing:
                raise OSError(errno.EINVAL, "Invalid argument")
            self.put(file, text)
        elif file.name == "unbind":
            assert self.driver_of(text) == file.parent.name
            self.unbind(text)
        elif file.name == "bind":
            assert file.parent.exists() and not self.driver_of(text) and self.matches(file.parent.name, text)
            if not self.probe(file.parent.name, text):
                raise OSError(errno.ETIMEDOUT, "Connection timed out")
        elif file.name == "enable":
            if not (self.root / "sys/module/ib_ridge").exists():
                raise FileNotFoundError(errno.ENOENT, "No such file or directory")
            self.put(file.parents[2] / "trace", self.trace)

    def run(self, *command, timeout=None):
        self.commands.append(command)
        match command:
            case (program, *_) if program in self.answers:
                return self.answers[program]
            case ("modinfo", "-n", _):
                return Ran(0, "/lib/modules/ib_ridge.ko") if self.is_built else Ran(1, "not found")
            case ("modinfo", "-F", "signer", _):
                return Ran(0, self.signer)
            case ("modprobe", "--show-depends", _):
                return Ran(0, f"insmod ib_ridge.ko {self.module_options}")
            case ("modprobe", "--show-depends", "--all", *_):
                return Ran(0, f"{self.stock_plan}\ninsmod /updates/ib_ridge.ko.xz {self.module_options}")
            case ("modprobe", "--use-blacklist", "--show-depends", _):
                return Ran(0, "" if self.is_blacklisted else "insmod ib_ridge.ko")
            case ("modprobe", "ib_ridge", *_) if self.load_error:
                return Ran(1, f"modprobe: ERROR: could not insert 'ib_ridge': {self.load_error}")
            case ("modprobe", module, *options) if module in DRIVER_OF:
                self.insert(module, *options)
            case ("rmmod", module):
                assert all(self.driver_of(address) != module for address in self.cards)
                shutil.rmtree(self.root / "sys/module" / module)
                (self.drivers / module).rmdir()
            case ("ip", "-j", *_):
                routes = self.routes if "-4" in command else []
                return Ran(0, json.dumps(self.links() if "address" in command else routes))
            case ("ping", *_):
                return Ran(int(self.driver_of() in self.deaf), "")
            case ("dmesg",):
                return Ran(0, "\n".join(self.log))
            case ("rdma", *_):
                return Ran(0, json.dumps(self.qps if "qp" in command else self.contexts))
            case ("devlink", "-j", "health", "show", card, "reporter", name):
                return Ran(0, json.dumps({"health": {card: [{"reporter": name, **self.counts}]}}))
            case ("devlink", "-j", "health", "diagnose", _, "reporter", name):
                return Ran(0, json.dumps(self.reporters[name]))
            case ("check-kernel", _):
                return Ran(1, "Ridge's module cannot be built: g++-14 is missing.")
            case ("ridge-datacheck", *_):
                return self.datacheck
        return Ran(0, "")
