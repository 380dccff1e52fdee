# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The commands of a network driver. Its queues are alike, so each is known by its role, and counts once."""

from . import places
from .record import MLX, UNORDERED, Names, Record, dword

CONTEXT = 8  # in a QP's mailbox
IS_RSS = 1 << 13
RSS_NUMBERS = [places.number("qp", CONTEXT + offset) for offset in (0x3c, 0x40, 0x70)]
ETHERNET_FORM = 1
ETHERNET_LINK = 1
DOORBELLS = ("BlueFlame", "send doorbell", "CQ doorbell")


def role_of(mailbox):
    if dword(mailbox, CONTEXT) & IS_RSS:
        return "RSS"
    return "receive" if mailbox[CONTEXT + 9] else "send"


class Roles(Names):
    def of(self, kind, number):
        return self.known.get((kind, number), kind)

    def forget(self, kind, number):
        """A group may name a QP that has just been reset."""


class EthernetRecord(Record):
    def __init__(self, events):
        self.events = [event for event in events if event["kind"] in ("mark", "command")
                       and not event["name"].endswith("MAP_ICM")]
        super().__init__(self.events, "connectx", names=Roles())
        self.messages = list({repr(message): message for message in self.messages}.values())

    def command(self, event, data):
        if event["name"] == "RST2INIT_QP":
            self.names.known["qp", event["input_modifier"]] = f"{role_of(self.mailbox_of(event))} QP"
        if event["name"] == "SW2HW_CQ":
            self.names.known["cq", event["input_modifier"]] = f"{role_of(self.first_user_of(event))} CQ"
        super().command(event, data)
        if event["name"] in ("READ_MGM", "MGID_HASH", "DUMP_ETH_STATS"):
            self.messages[-1].stream, self.messages[-1].step = UNORDERED, "any"

    @staticmethod
    def mailbox_of(event):
        return bytes.fromhex(event["input_mailbox"])

    def first_user_of(self, cq):
        contexts = (self.mailbox_of(event) for event in self.events[self.events.index(cq):]
                    if event["name"] == "RST2INIT_QP")
        return next(mailbox for mailbox in contexts if dword(mailbox, CONTEXT + 0x7c) == cq["input_modifier"])

    def name(self, kind, value):
        return kind if kind in ("pd", "uar", "eq") else super().name(kind, value)

    def places_in(self, name, mailbox):
        if name == "SET_PORT" and len(mailbox) == 28:  # A0 steering's QPs
            return [places.number("qp", offset) for offset in (0x00, 0x14, 0x18)]
        is_rss = name.endswith("_QP") and mailbox and role_of(mailbox) == "RSS"
        return super().places_in(name, mailbox) + RSS_NUMBERS * bool(is_rss)

    def subject_of(self, event, mailbox):
        name, modifier = event["name"], event["input_modifier"]
        if name == "SET_PORT" and event["opcode_modifier"] == ETHERNET_FORM and modifier >> 8 == 0:
            return f"general {dword(mailbox, 0):#x}"
        if name == "SET_MCAST_FLTR":
            return f"{event['opcode_modifier']} {event['input']:#x}"
        if name == "WRITE_MGM" and event["opcode_modifier"]:
            return f"default {modifier:#x}"
        if name == "WRITE_MGM":
            return f"group {mailbox[26:32].hex()}, {'un' * (dword(mailbox, 4) % (1 << 24) == 0)}used"
        if name == "MGID_HASH":
            return f"group {mailbox[10:16].hex()}"
        return super().subject_of(event, mailbox)


class RoceRecord(Record):
    """Leaves out what the interface does, which includes ringing doorbells, and all before its address."""

    def __init__(self, events):
        self.interface = set()
        super().__init__([event for event in events if not self.is_interfaces(event)], "connectx")
        self.messages = list(filter(self.is_for_verbs, self.messages))

    @staticmethod
    def is_for_verbs(message):
        if message.step in ("address", "no address"):
            return message.name == "SET_PORT"
        return message.step not in ("probe", "end") and message.name not in DOORBELLS

    def is_interfaces(self, event):
        if event["kind"] == "command" and event["name"] == "RST2INIT_QP":
            mailbox = EthernetRecord.mailbox_of(event)
            if mailbox[CONTEXT + 1] & 0xf == MLX and mailbox[CONTEXT + 0x20] & 0x7 == ETHERNET_LINK:
                self.interface |= {("qp", event["input_modifier"]), ("cq", dword(mailbox, CONTEXT + 0x7c))}
        queue = event.get("queue", "qp").split("_")[0].lower(), event.get("number", event.get("qp"))
        return queue in self.interface or event.get("name") == "DUMP_ETH_STATS"

    def add(self, stream, *arguments, **fields):
        if self.names.step not in ("probe", "end") or stream != UNORDERED:
            super().add(stream, *arguments, **fields)
