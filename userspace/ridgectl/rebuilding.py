# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Puts a card's network on its new interfaces. Only what is missing is added, so a manager can go first."""

import contextlib
from collections.abc import Iterator

from . import network
from .cards import Card
from .host import Host, read
from .network import INFINIBAND, Json, Link, Network, details_of, is_member_of

Command = tuple[str, ...]

SECONDS_FOR_PORTS, SECONDS_FOR_A_MANAGER = 20, 45
# Those of a link's details that `ip link add` takes under the same name.
KINDS = {"vlan": ("protocol", "id"), "macvlan": ("mode",), "macvtap": ("mode",), "ipvlan": ("mode",),
         "ipoib": ("pkey",), "vxlan": ("id", "group", "remote", "local")}
BRIDGE_PORT = ("priority", "hairpin", "guard", "root_block", "learning", "flood", "isolated", "locked")
BRIDGE_VLAN_FLAGS = {"PVID": "pvid", "Egress Untagged": "untagged"}
# The kernel, routers' advertisements and routing daemons bring the other routes back.
OWNERS_ROUTES = {"boot", "static", "dhcp"}
ROUTE_WORDS = {"from": "from", "gateway": "via", "table": "table", "protocol": "proto", "scope": "scope",
               "prefsrc": "src", "metric": "metric", "pref": "pref", "dev": "dev", "weight": "weight"}


def words(shown: Json, names: dict[str, str]) -> list[str]:
    """As iproute2 takes them. It shows a switch as true or false."""
    def text_of(value: object) -> str:
        return ("off", "on")[value] if isinstance(value, bool) else str(value)

    return [text for key, word in names.items() if key in shown for text in (word, text_of(shown[key]))]


def creation(link: Link) -> Command | None:
    kind, details = link.shown.get("linkinfo", {}).get("info_kind"), details_of(link.shown)
    parent = network.parent_of(link.shown)
    if kind not in KINDS or not parent:
        return None
    options = words(details, {key: key for key in KINDS[kind]})
    if kind == "vxlan":
        return ("ip", "link", "add", "name", link.name, "type", kind, *options, "dev", parent,
                *words(details, {"port": "dstport"}))
    for way in ("ingress", "egress"):
        if pairs := [f"{pair['from']}:{pair['to']}" for pair in details.get(f"{way}_qos", [])]:
            options += [f"{way}-qos-map", *pairs]
    return "ip", "link", "add", "link", parent, "name", link.name, "type", kind, *options


def differing(old: Json, new: Json, *keys: str) -> Json:
    return {key: old[key] for key in keys if key in old and old[key] != new.get(key)}


def settings(old: Json, new: Json) -> Iterator[Command]:
    change = "ip", "link", "set", "dev", old["ifname"]
    is_infiniband = old["link_type"] == INFINIBAND
    if is_infiniband and (mode := differing(details_of(old), details_of(new), "mode")):
        yield *change, "type", "ipoib", "mode", mode["mode"]
    # A bond gives its members their address, and IPoIB's holds a QP's number.
    has_own_address = not is_infiniband and not is_member_of(old, "bond")
    wanted = {"mtu": "mtu", "ifalias": "alias"} | ({"address": "address"} if has_own_address else {})
    for key, word in wanted.items():
        if differing(old, new, key):
            yield *change, word, str(old[key])


def membership(old: Json, new: Json) -> Iterator[Command]:
    change = "ip", "link", "set", "dev", old["ifname"]
    if differing(old, new, "master"):
        yield *change, "down"  # or a bond refuses it
        yield *change, "master", old["master"]


def bridging(host: Host, link: Link, new: Json) -> Iterator[Command]:
    if not is_member_of(link.shown, "bridge"):
        return
    old_port, new_port = details_of(link.shown, "info_slave_data"), details_of(new, "info_slave_data")
    options = differing(old_port, new_port, *BRIDGE_PORT)
    if options:
        yield ("ip", "link", "set", "dev", link.name, "type", "bridge_slave",
               *words(options, {key: key for key in options}))
    present = network.bridge_vlans_of(host, link.name)
    for verb, these, others in (("del", present, link.bridge_vlans), ("add", link.bridge_vlans, present)):
        for vlan in (vlan for vlan in these if vlan not in others):
            numbers = "-".join(str(vlan[key]) for key in ("vlan", "vlanEnd") if key in vlan)
            flags = [word for flag, word in BRIDGE_VLAN_FLAGS.items() if flag in vlan.get("flags", [])]
            yield "bridge", "vlan", verb, "dev", link.name, "vid", numbers, *flags


def is_owners(address: Json) -> bool:
    """IPv6 makes the others again by itself."""
    is_automatic = address["scope"] == "link" or address.get("mngtmpaddr") or address.get("temporary")
    return address["family"] == "inet" or not is_automatic


def addressing(old: Json, new: Json) -> Iterator[Command]:
    present = {(address["local"], address["prefixlen"]) for address in new["addr_info"]}
    for address in filter(is_owners, old["addr_info"]):
        if (address["local"], address["prefixlen"]) in present:
            continue
        ends = [address["local"], *["peer", address.get("address", "")] * ("address" in address)]
        names = {"broadcast": "broadcast", "scope": "scope", "label": "label", "metric": "metric",
                 "valid_life_time": "valid_lft", "preferred_life_time": "preferred_lft"}
        # It has been found to be unique already, and a route cannot start from an address that is on trial.
        flags = ["nodad"] * (address["family"] == "inet6") + ["noprefixroute"] * ("noprefixroute" in address)
        yield ("ip", "address", "add", *ends[:-1], f"{ends[-1]}/{address['prefixlen']}", "dev", old["ifname"],
               *words(address, names), *flags)


def hop(shown: Json) -> list[str]:
    other_family = ["via", shown["via"]["family"], shown["via"]["host"]] if "via" in shown else []
    return [*words(shown, ROUTE_WORDS), *other_family, *["onlink"] * ("onlink" in shown.get("flags", []))]


def route_of(name: str, route: Json) -> Command:
    metrics = [text for metric in route.get("metrics", [])
               for text in words(metric, {key: key for key in metric})]
    hops = [word for one in route.get("nexthops", []) for word in ("nexthop", *hop(one))]
    return ("ip", route["family"], "route", "append", route.get("type", "unicast"), route["dst"], *hop(route),
            *metrics, *(hops or ["dev", name]))


def origin_of(route: Json) -> str:
    """ifupdown2 marks its gateways as the kernel's, which makes none itself."""
    protocol: str = route.get("protocol", "boot")
    return "static" if protocol == "kernel" and "gateway" in route else protocol


def routing(host: Host, link: Link) -> list[Command]:
    """A gateway must be reachable first. A new lease has brought its own routes."""
    routes = network.routes_of(host, link.name)
    present = {route_of(link.name, route) for route in routes}
    protocols = OWNERS_ROUTES - ({"dhcp"} & {route.get("protocol") for route in routes})
    wanted = sorted((route for route in link.routes if origin_of(route) in protocols),
                    key=lambda route: route.get("scope") != "link")
    return [command for route in wanted if (command := route_of(link.name, route)) not in present]


def tune(host: Host, link: Link) -> None:
    for file, text in link.tunables.items():
        if read(file) != text:
            with contextlib.suppress(OSError):  # some only show a state
                host.control(file, text)


def commands_for(host: Host, link: Link) -> Iterator[Command]:
    """Each is run before the next is worked out."""
    def look() -> Json:
        return network.all_links(host).get(link.name, {})

    new = look()
    if not new and (command := creation(link)):
        yield command
        new = look()
    if not new:
        return
    yield from settings(link.shown, new)
    if link.flow_control:
        present = network.flow_control_of(host, link.name)
        yield from (command for command in link.flow_control if command not in present)
    tune(host, link)
    yield from membership(link.shown, new)
    yield from bridging(host, link, look())
    if "UP" in link.shown["flags"]:
        yield "ip", "link", "set", "dev", link.name, "up"
    yield from addressing(link.shown, look())


def renaming(card: Card, before: Network) -> Iterator[Command]:
    """By way of another name, since two may have swapped theirs."""
    moves = [(name, before.ports[place]) for place, name in network.ports_of(card).items()
             if before.ports.get(place, name) != name]
    for number, (name, _) in enumerate(moves):
        yield "ip", "link", "set", "dev", name, "down"
        yield "ip", "link", "set", "dev", name, "name", f"ridge-new{number}"
    for number, (_, name) in enumerate(moves):
        yield "ip", "link", "set", "dev", f"ridge-new{number}", "name", name


def let_managers_act(host: Host, before: Network) -> None:
    managed = {link.name: (link.shown, link.manager.calls) for link in before.passing if link.manager}

    def is_done(old: Json, new: Json | None) -> bool:
        if not new or ("UP" in old["flags"] and "UP" not in new["flags"]):
            return False
        return not any(membership(old, new)) and not any(addressing(old, new))

    def are_done() -> bool:
        now = network.all_links(host)
        return all(is_done(old, now.get(name)) for name, (old, _) in managed.items())

    for _, calls in managed.values():
        for call in calls:
            host.run(*call, timeout=SECONDS_FOR_A_MANAGER)
    if managed:
        host.wait_until(are_done, SECONDS_FOR_A_MANAGER)


def all_commands(host: Host, card: Card, before: Network) -> Iterator[Command]:
    host.wait_until(lambda: before.ports.keys() <= network.ports_of(card).keys(), SECONDS_FOR_PORTS)
    host.wait_for_udev()
    yield from renaming(card, before)
    let_managers_act(host, before)
    for link in before.passing:
        yield from commands_for(host, link)
    # A bond or bridge may have taken its address and MTU from the first member that came back.
    now = network.all_links(host)
    for old in before.staying:
        yield from settings(old, now.get(old["ifname"], old))
    for link in before.passing:
        if link.name in now:
            yield from routing(host, link)


def put_back(host: Host, card: Card, before: Network) -> list[str]:
    """Returns a line for each thing that did not come back. Raises Unanswered if iproute2 does not say."""
    if not before.passing:
        return []
    refusals = [f"`{' '.join(command)}` failed: {ran.output}" for command in all_commands(host, card, before)
                if (ran := host.run(*command)).status and "exists" not in ran.output]
    now = network.all_links(host)
    return refusals + [f"{link.name} has not come back." for link in before.passing if link.name not in now]
