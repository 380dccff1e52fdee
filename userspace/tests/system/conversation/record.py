# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Turns the model's trace of one card into messages, with names in place of numbers and addresses."""

import collections
from dataclasses import dataclass, field

from . import places
from .places import Place

UNORDERED = "unordered"
PAGE = 4096
BASE_ADDRESS_REGISTERS = range(0x10, 0x28)
COMMAND_REGISTER = range(0x80680, 0x8069c)
RESET_AND_OWNERSHIP = (0xf0010, 0x8069c)
READS = ("QUERY_", "SENSE_PORT", "DIAG_RPRT")
LENT_MEMORY = ("MAP_FA", "MAP_ICM_AUX", "MAP_ICM")
FIXED_ADDRESSES = 0x1234  # the high dword of the workload's buffers
ALLOCATED_ADDRESSES = range(0x5500, 0x8000)  # and of what a process gets from the kernel
PHYSICAL = 1 << 9
GET = 1
UD, MLX = 3, 7
SEND_INVALIDATE, LSO, MASKED_COMPARE_SWAP = 0x01, 0x0e, 0x14
RDMA, ATOMIC = (0x08, 0x09, 0x10), (0x11, 0x12, MASKED_COMPARE_SWAP, 0x15)
LOCAL = {0x18: places.BIND, 0x19: places.FAST_REGISTER, 0x1b: places.LOCAL_INVALIDATE}


@dataclass
class Message:
    stream: str  # the order matters only within a stream
    step: str
    name: str
    subject: str = ""
    fields: dict = field(default_factory=dict)  # an int key is a dword's offset


def read(data, place):
    return (int.from_bytes(data[place.offset:][:place.width]) & place.mask) >> place.low


def dword(data, offset):
    return read(data, Place("", offset))


def flags_of(translations):
    return [dword(translations, at + 4) % PAGE for at in range(0, len(translations), 8)]


class Names:
    """An object is known by the step that first mentions it, and by its turn in that step."""

    def __init__(self):
        self.step = None
        self.known = {}
        self.turns = collections.Counter()

    def begin(self, step):
        """No command frees a PD, and its number may be used again. Only the first steps' PDs last."""
        self.step = step
        self.known = {key: name for key, name in self.known.items()
                      if key[0] != "pd" or name.endswith(("'probe'", "'open'"))}

    def of(self, kind, number):
        if (kind, number) not in self.known:
            self.turns[kind, self.step] += 1
            self.known[kind, number] = f"{kind} {self.turns[kind, self.step]} of '{self.step}'"
        return self.known[kind, number]

    def forget(self, kind, number):
        self.known.pop((kind, number), None)


class Record:
    def __init__(self, events, family, hide_sizes=False, names=None):
        self.family, self.hide_sizes = family, hide_sizes
        self.names = names or Names()
        self.messages = []
        self.services, self.regions, self.lent, self.tables = {}, {}, [], {}
        self.translations, self.last_records = {}, {}
        self.blueflame_end = None
        for event in events:
            if event["kind"] == "mark":
                self.names.begin(event["name"].replace("_", " "))
            elif self.names.step:
                getattr(self, event["kind"])(event, bytes.fromhex(event.get("data", "")))
        self.add_lent_memory()

    def add(self, stream, name, subject="", data=b"", where=(), **fields):
        data = bytearray(data)
        for place in where:
            if place.offset < len(data):
                fields[f"{place.offset:#04x} {place.kind}"] = self.name(place.kind, read(data, place))
                span = slice(place.offset, place.offset + place.width)
                data[span] = (int.from_bytes(data[span]) & ~place.mask).to_bytes(place.width)
        dwords = {offset: dword(data, offset) for offset in range(0, len(data), 4)}
        step = "any" if stream == UNORDERED else self.names.step
        self.messages.append(Message(stream, step, name, subject, fields | dwords))

    def name(self, kind, value):
        if kind in ("size", "count", "page size"):
            return kind
        if kind == "address":
            return "an address" if value else 0
        if kind == "record":
            return "at the top" if value >= PAGE else "at the bottom"
        if kind == "key":
            entry_key = value if self.family == "tavor" else value >> 8 | (value & 0xff) << 24
            return self.name("entry key", entry_key)
        if kind == "entry key":
            tag = value >> 24 if self.family == "connectx" else 0
            region = self.regions.get(value - (tag << 24))
            return f"{region}, tag {tag}" if region else f"fixed {value:#x}"
        # 0 is an ordinary PD, UAR or EQ on some chips, but it is also what an unused field holds.
        if value == 0 and (kind, 0) not in self.names.known:
            return 0
        return self.names.of(kind, value)

    def eqe(self, *_):
        """What the card wrote is not the driver's part of the conversation."""

    cqe = eqe

    def config_write(self, event, data):
        value = "an address" if event["offset"] in BASE_ADDRESS_REGISTERS else data.hex()
        self.add("control", "configuration", f"{event['offset']:#04x}", value=value)

    def mtt(self, event, data):
        """These belong to the command that hands the buffer over, which the trace has next."""
        is_hidden = self.hide_sizes if self.names.step == "probe" else self.pages_may_merge()
        self.translations = {"MTT pages": "size" if is_hidden else event["pages"],
                             "MTT flags": set(flags_of(data))}

    def pages_may_merge(self):
        """A process's pages count as one larger page where they happen to be neighbours."""
        return self.family == "connectx" and self.names.step != "probe"

    def mpt(self, event, data):
        """An entry that the driver has edited in place."""
        region = self.names.of("mpt", event["index"])
        self.add("control", "MPT", region, data, self.places_in("SW2HW_MPT", data))

    def record(self, event, data):
        """A doorbell record, whenever the card finds it changed."""
        kind = event["queue"].split("_")[0]
        queue = self.name(kind, event["number"])
        where = [Place(kind, 4, 31, 8)] * (self.family == "arbel")
        # The card may look before or after a poll, and the kernel posts and arms when it gets round to it.
        if self.is_kernels(queue):
            return self.add(UNORDERED, "record", f"{event['queue']} of {queue}", size=len(data))
        where += [Place("count", 0)] * (event["queue"] in ("cq", "cq_index"))
        self.add(f"{event['queue']} records of {queue}", "record", queue, data, where)
        if self.last_records.get((event["queue"], queue)) == self.messages[-1].fields:
            self.messages.pop()
        else:
            self.last_records[event["queue"], queue] = self.messages[-1].fields

    @staticmethod
    def is_kernels(queue):
        return queue.endswith("'probe'")

    def page_list(self, event, data):
        self.add("page lists", "page list", flags=flags_of(data))

    def command(self, event, _):
        name, mailbox = event["name"], bytes.fromhex(event["input_mailbox"])
        is_mailbox = {key: event[key] != 0 and event[key] % PAGE == 0 for key in ("input", "output")}
        fields = {"opcode modifier": event["opcode_modifier"], "status": event["status"],
                  "input": "a mailbox" if is_mailbox["input"] and name != "SET_ICM_SIZE" else event["input"],
                  "output": "a mailbox" if is_mailbox["output"] else event["output"]}
        if name in (*LENT_MEMORY, "UNMAP_ICM"):
            return self.note_lent_memory(event, mailbox, fields)
        if name == "WRITE_MTT":  # the entries are compared when the card uses them
            return self.add(UNORDERED, name, **fields)
        if name == "INIT_HCA":
            self.tables = {base: table for offset, table in places.TABLES.items()
                           if (base := read(mailbox, places.address(offset, low=8)) << 8)}
        if name == "SET_ICM_SIZE" and self.hide_sizes:
            fields["input"] = "size"

        subject, where = self.subject_of(event, mailbox), self.places_in(name, mailbox)
        if name.startswith(READS) or (name == "MAD_IFC" and mailbox[3] == GET):
            return self.add(UNORDERED, name, subject, mailbox, where, **fields)
        fields |= self.translations | {"token": "an event's" if event["event"] else event["token"]}
        self.translations = {}
        self.add("control", name, subject, mailbox, where, **fields)

        if name == "RST2INIT_QP":
            self.services[event["input_modifier"] & 0xffffff] = read(mailbox, Place("", 8, 19, 16))
        if name in ("2RST_QP", "HW2SW_CQ", "HW2SW_SRQ", "HW2SW_MPT"):
            self.names.forget(name.split("_")[1].lower(), event["input_modifier"])

    def places_in(self, name, mailbox):
        key = "QP" if name.endswith("_QP") and "2" in name else name
        where = [*places.MAILBOXES[self.family].get(key, [])]
        where += places.PAGE_SIZES.get(key, []) * self.pages_may_merge()
        where += places.SIZES.get(key, []) * (self.hide_sizes and self.names.step == "probe")
        if name == "SW2HW_MPT" and dword(mailbox, 0x10) in ALLOCATED_ADDRESSES:
            where.append(places.address(0x10))
        return where

    def subject_of(self, event, mailbox):
        name, modifier = event["name"], event["input_modifier"]
        kind = name.split("_")[-1].lower()
        if name == "MAD_IFC":
            attribute = f"{mailbox[16:18].hex()}.{dword(mailbox, 20)}"
            return f"{modifier:#x}, class {mailbox[1]:#04x}, attribute {attribute}"
        if name == "WRITE_MGM":
            return f"{modifier:#x}, group {mailbox[16:32].hex()}, {'un' * (dword(mailbox, 32) == 0)}used"
        if name == "CONF_SPECIAL_QP":
            block = range(modifier, modifier + (4 if self.family == "connectx" else 2)) if modifier else ()
            return f"type {event['opcode_modifier']}, {[self.names.of('qp', qp) for qp in block]}"
        if name == "SW2HW_MPT":
            self.note_region(modifier, mailbox)
        if kind not in ("qp", "cq", "srq", "eq", "mpt"):
            return f"{modifier:#x}"
        flags, number = divmod(modifier, 1 << 24)
        return self.names.of(kind, number) + f", flags {flags:#x}" * bool(flags)

    def note_region(self, index, mailbox):
        """A PD's regions for all of memory are interchangeable, so they share a name."""
        if dword(mailbox, 0) & PHYSICAL:
            pd = self.name("pd", dword(mailbox, 0x0c) & 0xffffff)
            self.names.known["mpt", index] = f"all memory in {pd}"
        key = dword(mailbox, 8)
        self.regions[key & 0xffffff if self.family == "connectx" else key] = self.names.of("mpt", index)

    def note_lent_memory(self, event, mailbox, fields):
        """How the host's pages are cut into chunks is the page allocator's choice, so chunks are added up."""
        chunks = [(read(mailbox, places.address(at, low=12)) << 12, 1 << (dword(mailbox, at + 12) & 0x3f))
                  for at in range(0, len(mailbox), 16)] or [(event["input"], event["input_modifier"])]
        self.lent += [(event["name"], address, pages, bool(self.tables)) for address, pages in chunks]
        self.add(UNORDERED, event["name"], **fields | {"input": "an address"})
        is_repeat = self.messages_in("control")[-1].name == event["name"]
        if not (event["event"] or is_repeat):
            self.add("control", event["name"])

    def messages_in(self, stream):
        return [message for message in self.messages if message.stream == stream]

    def add_lent_memory(self):
        """Later chunks follow the objects' numbers; the model checks that each object has its memory."""
        before_init = collections.Counter()
        for name, address, pages, after_init in self.lent:
            base = max((base for base in self.tables if base <= address), default=None)
            table = self.tables.get(base, "cMPT") if name.endswith("_ICM") else "firmware"
            if not after_init:
                before_init[name, table] += pages
        for (name, table), pages in before_init.items():
            self.add(UNORDERED, name, f"{table} pages before INIT_HCA",
                     pages="size" if self.hide_sizes else pages)

    def mmio_write(self, event, data):
        bar, offset = event["bar"], event["offset"]
        if bar == 4:  # Tavor's DDR: translations and address vectors are compared when the card uses them
            return
        if bar == 2:
            return self.doorbell(offset, data)
        if offset in RESET_AND_OWNERSHIP:
            return self.add("control", "register", f"{offset:#x}", data)
        if offset in COMMAND_REGISTER:
            return self.add(UNORDERED, "command register", f"{offset:#x}", size=len(data))
        self.add(UNORDERED, "EQ register", f"{offset & ~0xff:#x}", size=len(data))

    def doorbell(self, bar_offset, data):
        page, offset = divmod(bar_offset, PAGE)
        if self.family == "connectx" and page < 128 and offset >= 0x800:
            if not data[0] & 0x80:  # either driver may publish its index early, without arming
                return
            return self.add(UNORDERED, "EQ doorbell", self.name("eq", page * 4 + (offset - 0x800) // 8), data,
                            [Place("count", 0, 23)])
        if self.family == "connectx" and ("uar", page) not in self.names.known:
            return self.blueflame(page, offset, len(data))
        uar = self.name("uar", page)
        if offset == 0x28:
            return self.add(UNORDERED, "EQ doorbell", f"{data[0]}, {self.name('eq', data[3])}", uar=uar)
        if offset == 0x20:
            cq = self.name("cq", dword(data, 0) & 0xffffff)
            where = [places.number("cq", 0)]
            # How many completions the kernel finds at once depends on timing.
            if self.is_kernels(cq):
                where += [Place("count", 0, 29, 28), Place("count", 4)]
                return self.add(UNORDERED, "CQ doorbell", f"{data[0] & 0xf}, {cq}", data, where, uar=uar)
            return self.add("doorbells", "CQ doorbell", cq, data, where, uar=uar)
        is_shared = offset == 0x18 and data[3] & 0x3f == 0
        queue = Place("srq" if is_shared else "qp", len(data) - 4, 31, 8)
        subject = self.name(queue.kind, read(data, queue))
        name = "receive doorbell" if offset == 0x18 else "send doorbell"
        stream = f"{name}s of {subject}" if self.is_kernels(subject) else "doorbells"
        self.add(stream, name, subject, data, [queue], uar=uar, offset=offset)

    def blueflame(self, page, offset, size):
        """The model has checked that the copy equals the WQE. The CPU decides how wide its stores are."""
        if self.blueflame_end == (page, offset):
            self.messages_in("doorbells")[-1].fields["size"] += size
        else:
            self.add("doorbells", "BlueFlame", offset=offset, size=size)
        self.blueflame_end = (page, offset + size) if (offset + size) % 256 else None

    def send_wqe(self, event, data):
        qp, service = self.name("qp", event["qp"]), self.services[event["qp"]]
        opcode = event.get("opcode", data[3] & 0x1f)
        where, at = [], 16
        where += [Place("key", 0x0c)] * (opcode == SEND_INVALIDATE)
        where += [Place("srq", 0x08, 31, 8)] * (self.family == "connectx" and service != MLX)
        where += [Place("qp", 0x04, 31, 8)] * (self.family == "connectx")  # in a BlueFlame copy
        if service == UD:
            where += places.moved(places.TAVOR_DATAGRAM if self.family == "tavor" else places.DATAGRAM, at)
            at += 48
        if opcode in LOCAL:
            where += places.moved(LOCAL[opcode], at)
            at = len(data)
        if opcode in RDMA + ATOMIC:
            where += places.moved(places.REMOTE_ADDRESS, at) + self.kernel_address(data, at)
            at += 16 * (1 + (opcode in ATOMIC) + (opcode == MASKED_COMPARE_SWAP))
        data, entries = self.gather_list(data, at)
        self.add(f"sends of {qp}", "send WQE", f"opcode {opcode:#04x}, {qp}", data, where + entries)

    def gather_list(self, data, at):
        where = []
        while at < len(data):
            if data[at] & 0x80:
                end = at + 4 + (dword(data, at) & 0x3ff)
                at = -(-end // 16) * 16
                data = data[:end] + bytes(at - end) + data[at:]  # the card does not read the padding
            else:
                where += places.moved(places.DATA, at) + self.kernel_address(data, at + 8)
                at += 16
        return data, where

    @staticmethod
    def kernel_address(data, at):
        return [] if dword(data, at) == FIXED_ADDRESSES else [places.address(at)]

    def receive_wqe(self, event, data):
        queue = self.name(event["queue"].lower(), event["number"])
        header = 16 * (self.family != "connectx" or event["queue"] == "SRQ")
        ends = [at + 16 for at in range(header, len(data), 16) if dword(data, at + 4) == 0x100]
        data, where = self.gather_list(data[:ends[0]] if ends else data, header)
        self.add(f"receives of {queue}", "receive WQE", queue, data, where)

    def address_vector(self, event, data):
        qp = self.name("qp", event["qp"])
        self.add(f"sends of {qp}", "address vector", qp, data, places.ADDRESS_VECTOR)
