# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""IPoIB, storage and middleware between two guests: on the stock drivers, and then on Ridge."""

import re

import pytest

from harness import Session

MEBIBYTE = 1 << 20
CARDS = ("connectx3", "connectx2", "sinai", "arbel", "arbel-compat", "tavor")
CONNECTX = CARDS[:2]
NUMBER = {card: number for number, card in enumerate(CARDS, 1)}
IPOIB_MTUS = {"datagram": 2044, "connected": 65520}
IPOIB_BYTES = MEBIBYTE // 2
PROTOCOLS = ("nvme", "nfs", "iser", "srp")
ROCE_CARD, ROCE_PROTOCOLS = "connectx3-pro,eth-only", PROTOCOLS[:-1]
DISK_BYTES = 4 * MEBIBYTE

MPI_OPTIONS = {
    "mpi_ucx": "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self",
    "mpi_libfabric": "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm' "
                     "--mca btl self",
}
ITERATIONS, MESSAGE_BYTES = 16, 65536
UCX_TESTS = {"tag_bw": "", "put_bw": "-x rc_verbs -d mlx4_0:1 -D zcopy"}


def boots(name, cards, steps, for_ridge=None):
    options = " ".join(f"--card {card}" for card in cards)
    prelude = ". /ridge/userspace/tests/consumers/workloads.bash; "
    return [Session(f"{name}-{software}", f"--guests 2 {options} --driver {software} --provider {software}",
                    {step: prelude + command for step, command in (steps | more).items()}, soak=True)
            for software, more in (("stock", {}), ("ridge", for_ridge or {}))]


def ipoib_steps():
    yield "names", f"ipoib_name_interfaces {len(CARDS)} {IPOIB_BYTES}"
    for mode, mtu in IPOIB_MTUS.items():
        yield mode, f"ipoib_set_mode {mode} {mtu}"
        for card, number in NUMBER.items():
            yield f"{mode}_{card}", f"ipoib_traced_transfer {number}"
        for card in CONNECTX * (mode == "datagram"):
            yield f"offloads_{card}", f"ethtool -k card{NUMBER[card]}; ethtool -K card{NUMBER[card]} rx off"
            yield f"stack_checks_{card}", f"ipoib_traced_transfer {NUMBER[card]}"


def storage_steps(protocols):
    yield "prepare", "storage_prepare"
    for protocol in protocols:
        yield f"{protocol}_serve", f"on_server {protocol}_serve"
        yield f"{protocol}_use", f"on_client measured {protocol}_use"
        yield f"{protocol}_stored", f"on_server stored {protocol}"


IPOIB = boots("ipoib", CARDS, dict(ipoib_steps()))
STORAGE = boots("storage", ["connectx3"], dict(storage_steps(PROTOCOLS)))
ROCE_STORAGE = boots("roce-storage", [ROCE_CARD], dict(storage_steps(ROCE_PROTOCOLS)), for_ridge={
    "crash": "on_client survive_a_crash", "crash_stored": "on_server stored nvme; on_server stored nfs"})
ROCE_MPI = boots("roce-mpi", [ROCE_CARD], {
    "hosts": "sed -i s/192.0.2/$NETWORK/ /etc/hosts",
    **{job: f"measured mpi_job {options}" for job, options in MPI_OPTIONS.items()}})
MIDDLEWARE = boots("middleware", ["connectx3"], {
    **{job: f"measured mpi_job {options}" for job, options in MPI_OPTIONS.items()},
    **{test: f"measured ucx_pair -t {test} {options} -s {MESSAGE_BYTES} -n {ITERATIONS} -w 1"
       for test, options in UCX_TESTS.items()},
    "fi_pingpong": "measured lab-pair 'timeout 300 fi_pingpong "
                   f"-p verbs -d mlx4_0 -e msg -c -S {MESSAGE_BYTES} -I {ITERATIONS}'",
})


def each(sessions, *choices):
    return [boot.param(*choice) for boot in sessions for choice in choices or [()]]


def checksums(*outputs):
    return dict(re.findall(r"^checksum (\w+) (\w{32})", "".join(outputs), re.M))


def assert_transferred(output):
    sums = checksums(output)
    assert sums["received"] == sums["sent"], output


def assert_went_by_verbs(output, payload_bytes):
    """The model's port counters saw the payload, and the network interface, the only other way, did not."""
    port, interface = map(int, re.search(r"^traffic port (\d+) interface (\d+)", output, re.M).groups())
    assert port >= payload_bytes and interface < payload_bytes / 10, output


def counters_of(boot, card):
    return boot.counters()[CARDS.index(card)::len(CARDS)]


def vouched_for(server_output):
    return int(re.search(r"^vouched for (\d+)", server_output, re.M)[1])


@pytest.mark.parametrize("boot, mode, card",
                         each(IPOIB, *((mode, card) for mode in IPOIB_MTUS for card in CARDS)))
def test_ipoib(boot, mode, card):
    boot.outputs(mode)
    assert_transferred(boot.output(f"{mode}_{card}"))
    server, client = counters_of(boot, card)
    assert min(server["bytes_received"], client["bytes_sent"]) >= len(IPOIB_MTUS) * IPOIB_BYTES


@pytest.mark.parametrize("boot, card", each(IPOIB, *zip(CONNECTX)))
def test_ipoib_offloads(boot, card):
    for feature in ("rx-checksumming", "tx-checksum-ipv4", "tx-tcp-segmentation"):
        assert f"{feature}: on" in boot.outputs(f"offloads_{card}")[1]
    assert vouched_for(boot.outputs(f"datagram_{card}")[0]) >= IPOIB_BYTES // IPOIB_MTUS["datagram"]
    server, client = counters_of(boot, card)
    assert client["segmented_sends"] and client["checksums_inserted"] and server["checksums_verified"]

    # With the receiver's offload off, its stack checks the sums that the sender's card has put in.
    assert vouched_for(boot.outputs(f"stack_checks_{card}")[0]) == 0
    assert_transferred(boot.output(f"stack_checks_{card}"))


@pytest.mark.parametrize("boot, protocol",
                         each(STORAGE, *zip(PROTOCOLS)) + each(ROCE_STORAGE, *zip(ROCE_PROTOCOLS)))
def test_storage(boot, protocol):
    outputs = [boot.output(f"{protocol}_{stage}") for stage in ("serve", "use", "stored")]
    sums = checksums(*outputs)
    assert sums["read"] == sums["offered"] != sums["written"] == sums["stored"]
    assert protocol == "srp" or "transport rdma" in outputs[1]
    assert_went_by_verbs(outputs[1], 2 * DISK_BYTES)


@pytest.mark.parametrize("boot", each(STORAGE))
def test_the_storage_server_moves_the_data_by_rdma(boot):
    server, client = boot.counters()
    assert min(server["rdma_reads"], server["rdma_writes"]) >= len(PROTOCOLS) * DISK_BYTES // MEBIBYTE
    assert client["fast_registrations"] and client["local_invalidations"] and client["remote_invalidations"]


@pytest.mark.parametrize("boot", each(ROCE_STORAGE[1:]))
def test_nvme_and_nfs_over_roce_outlive_a_crash(boot):
    assert re.search(r"state healthy error 1 recover 1", boot.output("crash"))
    written = checksums(boot.output("crash"))["written"]
    assert re.findall(r"stored (\w{32})", boot.output("crash_stored")) == [written] * 2


@pytest.mark.parametrize("boot, job", each(MIDDLEWARE + ROCE_MPI, *zip(MPI_OPTIONS)))
def test_open_mpi(boot, job):
    output = boot.outputs(job)[0]
    sums = {host: sums for host, *sums in re.findall(r"^(guest\d) sent (\w+) received (\w+)", output, re.M)}
    assert sums["guest0"] == sums["guest1"][::-1] != sums["guest1"]
    assert_went_by_verbs(output, 2 * MEBIBYTE)


@pytest.mark.parametrize("boot, test", each(MIDDLEWARE, *zip(UCX_TESTS)))
def test_ucx_perftest(boot, test):
    output = boot.outputs(test)[1]
    assert re.search(rf"^Final: +{ITERATIONS} ", output, re.M) and "ERROR" not in output, output
    assert_went_by_verbs(output, ITERATIONS * MESSAGE_BYTES)


@pytest.mark.parametrize("boot", each(MIDDLEWARE))
def test_fi_pingpong(boot):
    output = boot.outputs("fi_pingpong")[1]
    assert re.search(rf"^64k +{ITERATIONS} +={ITERATIONS} ", output, re.M), output
    assert_went_by_verbs(output, 2 * ITERATIONS * MESSAGE_BYTES)


@pytest.mark.parametrize("boot", each(MIDDLEWARE))
def test_middleware_moves_large_messages_by_rdma(boot):
    """A receiver fetches a large tagged message, and only MPI sends any to guest 1."""
    server, client = boot.counters()
    assert server["rdma_reads"] >= ITERATIONS and client["rdma_writes"] >= ITERATIONS
    assert client["rdma_reads"] >= len(MPI_OPTIONS)


@pytest.mark.parametrize("boot", each(IPOIB + STORAGE + MIDDLEWARE + ROCE_STORAGE + ROCE_MPI))
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
