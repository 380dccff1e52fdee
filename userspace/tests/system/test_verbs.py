# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What only Ridge's module has, and the verbs that only a kernel consumer can reach."""

import json
import re

import pytest

import googletest
from behaviours import behaviours
from harness import RESULTS, Session

CARDS = "--card connectx3 --card sinai --card tavor"
CONNECTX = ["mlx4_0"]
DEVICES = [*CONNECTX, "mthca0", "mthca1"]
EVERY_CHIP_CASES = ["a_modified_address_is_used", "a_shared_queue_feeds_a_qp", "draining_flushes_everything",
                    "resizing_keeps_completions"]
CONNECTX_CASES = ["fast_registration_gathers_pages", "fast_registration_takes_the_longest_list",
                  "local_invalidation_closes_a_region", "remote_invalidation_closes_a_region",
                  "masked_atomics_keep_to_their_fields"]
BOTH_HALVES = {device: behaviours(card, "kernel_path", "dma_buf")
               for device, card in zip(DEVICES, ("connectx3", "sinai", "tavor"))}
SMALL_TABLES = ("num_qp=2000 num_cq=256 num_srq=128 num_mpt=512 num_mtt=1024 num_mcg=16 "
                "rdb_per_qp=2 num_udav=4")
TRACING = "/sys/kernel/tracing"


def consumer_steps(devices, cases):
    return {f"{case}-{device}": f"modprobe ridge_consumer; echo {case} {device} >/proc/ridge-consumer"
            for device in devices for case in cases}


def verbs_test(device, name):
    return f"RIDGE_TEST_DEVICE={device} ridge-verbs-test --gtest_filter={name}"


def reloaded(parameters):
    return f"pkill opensm || true; rmmod ib_ridge; modprobe ib_ridge {parameters}"


CONSUMERS = consumer_steps(CONNECTX, CONNECTX_CASES) | consumer_steps(DEVICES, EVERY_CHIP_CASES)
CONVERSATION = RESULTS / "verbs/conversation.jsonl"
VERBS = Session("verbs", f"{CARDS} --kernel debug --cpus 2 --trace {CONVERSATION}", {
    "enable": f"""
        [ -e {TRACING}/trace ] || mount -t tracefs none {TRACING}
        cd {TRACING}
        echo ridge_qp_transition ridge_completion{{,_error}} ridge_post_{{send,recv}} >set_event""",
    **{f"pair-{device}": f"RIDGE_TEST_DEVICE={device} {BOTH_HALVES[device].command}" for device in DEVICES},
    "trace": f"cat {TRACING}/trace; echo >{TRACING}/set_event",
    "log": "dmesg",
    **CONSUMERS,
    "detail": "rdma -dd resource show qp link mlx4_0/1; rdma -dd resource show cq dev mthca1",
    "statistics": "rdma statistic show link mlx4_0/1",
    "removal": f"""
        . /ridge/scripts/ridgelab/guest/waiting.bash
        for device in {' '.join(DEVICES)}; do
            echo posts_race_with_the_drivers_removal $device >/proc/ridge-consumer &
            consumers+=($!)
        done
        all_wait() {{ (($(wc -l </proc/ridge-consumer) == {len(DEVICES)})); }}
        within 120 all_wait
        rmmod ib_ridge
        for consumer in "${{consumers[@]}}"; do wait $consumer; done
        dmesg""",
})

# The cases are right if a driver that has run on the cards passes them. It has no modify_ah, and
# draining a UD QP crashes it.
STOCK_CONSUMERS = consumer_steps(CONNECTX, [*CONNECTX_CASES, "a_shared_queue_feeds_a_qp"])
STOCK = Session("verbs-stock", "--driver stock --provider stock", STOCK_CONSUMERS, soak=True)

TWICE_THE_RAM = "TranslationTable.HoldsTwiceTheRamByDefault"
FILLS_UP = "TranslationTable.OfTheSmallestSizeFillsUp"
TABLES = Session("table-sizes", f"{CARDS} --memory 512M", {
    **{f"ram-{device}": verbs_test(device, TWICE_THE_RAM) for device in DEVICES},
    "refused": f"{reloaded('num_qp=64')}; ls /sys/class/infiniband; dmesg",
    "small": f"""{reloaded(SMALL_TABLES)}
        opensm --once --timeout 2000 --log_file /tmp/opensm.log; ibv_devinfo -v""",
    **{f"full-{device}": f"dmesg -C; {verbs_test(device, FILLS_UP)}; dmesg"
       for device in DEVICES},
}, soak=True)


def on_each_device(boot):
    return pytest.mark.parametrize("boot, device", [boot.param(device) for device in DEVICES])


def handed_over(command):
    """The dwords of each such command's mailbox, on the ConnectX."""
    VERBS.assert_clean()
    lines = [json.loads(line) for line in CONVERSATION.read_text().splitlines() if command in line]
    return [[int(dword, 16) for dword in re.findall(".{8}", line["input_mailbox"].ljust(512, "0"))]
            for line in lines if line["card"] == 0 and line.get("name") == command]


@pytest.mark.parametrize("boot, step", [*map(VERBS.param, CONSUMERS), *map(STOCK.param, STOCK_CONSUMERS)])
def test_kernel_consumer(boot, step):
    boot.output(step)


@on_each_device(VERBS)
def test_what_needs_both_halves(boot, device):
    BOTH_HALVES[device].assert_passed(boot.output(f"pair-{device}"))


@pytest.mark.parametrize("boot", [VERBS.param(), STOCK.param(), TABLES.param()])
def test_no_rule_is_broken(boot):
    boot.assert_clean()


def test_removal_under_kernel_consumers_loses_no_request():
    assert not re.search("not completed|an entry for no request", VERBS.output("removal"))


def test_relayed_qps_have_no_privileges_and_no_region_is_physical():
    contexts = [mailbox[2:] for mailbox in handed_over("RST2INIT_QP")]
    # A QP with QP0's doorbell page is a kernel consumer's or a relayed one.
    uar = 3
    reserved_lkey_and_fast_registration = {(qp[2] >> 4 & 1, qp[28] >> 11 & 1)
                                           for qp in contexts if qp[uar] == contexts[0][uar]}
    assert reserved_lkey_and_fast_registration == {(0, 0), (1, 1)}

    physical = 1 << 9
    regions = handed_over("SW2HW_MPT")
    assert regions and not any(region[0] & physical for region in regions)


ERROR_IN_WORDS = r"local protection error \(vendor syndrome 0x[0-9a-f]+\): a local key does not cover"


def test_an_error_completion_is_explained():
    assert re.search(rf"mlx4_0: QP 0x\w+: {ERROR_IN_WORDS}", VERBS.output("log"))
    assert re.search(rf"ridge_completion_error: mlx4_0 qp=0x\w+ {ERROR_IN_WORDS}", VERBS.output("trace"))


def test_relayed_requests_and_transitions_are_traced():
    trace = VERBS.output("trace")
    qp = re.search(r"ridge_post_send: mlx4_0 qp=(\w+) id=42 send flags=0x2 entries=1", trace)[1]
    assert re.search(rf"ridge_qp_transition: mlx4_0 qp={qp} RTR -> RTS mask=\w+ result=0", trace)
    assert f"ridge_completion: mlx4_0 qp={qp} id=43 write status=0" in trace
    assert re.search(r"ridge_post_recv: mlx4_0 qp=\w+ id=41 entries=1", trace)
    assert re.search(r"ridge_completion: mlx4_0 qp=\w+ id=41 recv status=0 bytes=100", trace)


def test_the_rdma_tool_shows_detail_and_counters():
    assert re.search(r"type GSI .*\s+(drv_)?datapath kernel .*sq_stride \d+", VERBS.output("detail"))
    assert re.search(r"cqe_size 32", VERBS.output("detail"))
    assert re.search(r"sq_num_rae [1-9]", VERBS.output("statistics"))


@pytest.mark.parametrize("boot", [TABLES.param()])
def test_parameters_size_the_tables(boot):
    reported = {name: list(map(int, re.findall(rf"^\t{name}:\s+(\d+)$", boot.output("small"), re.M)))
                for name in ("max_qp", "max_cq", "max_srq", "max_mr", "max_mcast_grp", "max_qp_rd_atom")}
    # Less what the firmware keeps, and the QP numbers that are set aside for special QPs which do not exist.
    assert reported == {"max_qp": [1980, 1022, 1024], "max_cq": [128] * 3, "max_srq": [64] * 3,
                        "max_mr": [256, 496, 496], "max_mcast_grp": [16] * 3, "max_qp_rd_atom": [2] * 3}


@on_each_device(TABLES)
def test_twice_the_ram_can_be_registered(boot, device):
    googletest.assert_passed(boot.output(f"ram-{device}"), TWICE_THE_RAM)


@on_each_device(TABLES)
def test_a_full_table_is_named(boot, device):
    googletest.assert_passed(boot.output(f"full-{device}"), FILLS_UP)
    assert "the memory translation table is full" in boot.output(f"full-{device}")


@pytest.mark.parametrize("boot", [TABLES.param()])
def test_a_size_out_of_range_is_refused(boot):
    assert boot.output("refused").count("num_qp=64 is out of range: this card takes") == 3
    assert not re.search(r"^(mlx4_|mthca)\d$", boot.output("refused"), re.M)
