# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Small, plausible bugs, each with the test that must catch it.

A module's or provider's header takes minutes to build again, so plant their bugs in .cpp files.
"""

from pathlib import Path

from kinds import KUnit, Module, Mutant, Native, Provider, Queue, broken_rule


def part(prefix, folder):
    return lambda name, file, *rest: Mutant(f"{prefix}-{name}", Path(folder, file), *rest)


queue = part("queue", "include/ridge/queue")
module = part("module", "drivers/infiniband/hw/ridge")
provider = part("provider", "userspace/provider")

WRITES = "Env::Order::writes_before_writes();"
READS = "Env::Order::reads_before_reads();"
UNMAPPED = broken_rule(15, "not mapped for the card")
ON_CONNECTX = "/2"  # of the tests that every format takes

BARRIERS = [
    queue("no-barrier-before-owner-bit", "connectx/sender.hpp", WRITES, "",
          Queue("ConnectxSend.OpensEachBlockLast")),
    queue("no-barrier-before-block", "payload.hpp", WRITES, ";", Queue("ConnectxSend.OpensEachBlockLast")),
    queue("no-barrier-before-blueflame", "connectx/blueflame.hpp", "Env::Order::writes_before_blueflame();",
          "", Queue("ConnectxSend.BlueFlameWithoutALockHasItsOwnBarrier")),
    queue("no-barrier-before-send-link", "infinihost/sender.hpp", WRITES, "",
          Queue("Tavor.GivesALinkItsSizeLast")),
    queue("no-barrier-before-receive-link", "infinihost/tavor_receiver.hpp", WRITES, "",
          Queue("Tavor.CompletesAReceivesLinkLast")),
    queue("no-barrier-after-owner-bit", "connectx/reader.hpp", READS, "",
          Queue("ConnectxCompletion.ReadsTheBodyAfterTheOwnerBit")),
    queue("no-barrier-before-error-entry", "poll.hpp", READS, "",
          Queue("ConnectxCompletion.ReadsAnErrorAfterTheOwnerBit")),
    queue("no-barrier-before-purge", "upkeep.hpp", READS, "",
          Queue("ConnectxCompletion.APurgeReadsEachEntryAfterItsOwnerBit")),
    queue("no-barrier-after-purge", "upkeep.hpp", WRITES, "",
          Queue("ConnectxCompletion.APurgeMovesEntriesBeforeItFreesTheirPlaces")),
    module("no-barrier-before-event", "core/events/router.cpp", "barrier::load_then_load();", "",
           Native("Barriers.AnEventIsReadAfterItsOwnerBit")),
    module("no-barrier-after-event", "core/events/router.cpp", "barrier::load_then_store();", "",
           Native("Barriers.AnEventIsReadBeforeItIsHandedBack")),
    module("no-barrier-before-valid-region", "core/memory/regions.cpp", "barrier::store_then_store();", "",
           Native("Barriers.AChangedRegionIsWholeBeforeItIsValid")),
    module("no-barrier-before-register", "runtime/mmio.hpp", "barrier::store_then_register();", "",
           Native("Barriers.ARegisterIsWrittenAfterEarlierStoresAndReadBeforeLaterLoads")),
]

ORDER = [
    queue("receive-record-early", "receive.hpp", "if (!write_terminated_scatter(",
          "finish({space.next + 1, space.end}); if (!write_terminated_scatter(",
          Queue("ConnectxCompletion.TheRecordCountsOnlyWholeReceives")),
    queue("send-record-early", "infinihost/sender.hpp", "link(draft, address);",
          "if constexpr (has_record) { publish_head<Env>(queue_); } link(draft, address);",
          Queue("Arbel.WritesWqeThenRecordThenDoorbell")),
    queue("arm-record-late", "connectx/reader.hpp",
          "publish(cq.index_record + Record::arm_index.offset,",
          "ring_arm(cq, request, index); publish(cq.index_record + Record::arm_index.offset,",
          Queue("ConnectxCompletion.ArmsWithARecordAndASequenceNumber")),
    module("region-unpinned-early", "rdma/mr.cpp", "Mr &self = of(mr);",
           "Mr &self = of(mr); self.pages_.memory = {};",
           Module("Protection.RemoteKeyOfAFreedRegion", UNMAPPED, machine="--iommu")),
    module("moved-region-unpinned-early", "rdma/mr.cpp", "fresh = TRY(pin(address, spec));",
           "{ pages_.memory = {}; fresh = TRY(pin(address, spec)); }",
           Module("Reregistration.MovesARegion", UNMAPPED, machine="--iommu")),
    module("qp-unpinned-early", "core/qp.cpp", "subscription_ = {};",
           "subscription_ = {}; if (!spec_.is_kernel) { ring_ = {}; }",
           Module("Object.QpReportsWhatWasSet", UNMAPPED, machine="--iommu")),
    module("resized-cq-unpinned-early", "rdma/cq.cpp", "TRY(data_path() ? move_under_polls(",
           "cq_.replace({}); TRY(data_path() ? move_under_polls(",
           Module("Resize.KeepsUnreadCompletionsInOrder", UNMAPPED, machine="--iommu")),
    module("no-sync-tpt", "core/memory/regions.cpp", "TRY(firmware_.run(command::SyncTpt{}));", "",
           Module("Reregistration.MovesARegion")),
    # The model only takes this for a breach under --strict, since iPXE does the same.
    module("reset-without-semaphore", "core/reset/reset.cpp", "TRY(take_reset_semaphore());", "{}",
           Module("Object.QpReportsWhatWasSet", broken_rule(2))),
    module("number-reused-before-its-events", "core/events/router.cpp",
           "sources.drain(); __atomic_sub_fetch(", "(void)sources; __atomic_sub_fetch(",
           KUnit("the_next_user_of_a_number_gets_none_of_its_old_events")),
    provider("destroyed-qp-not-purged", "qp.cpp", "data_path.discard_requests();", "",
             Provider("Reset.ReturnsPurgedEntriesToTheSrq")),
    provider("batch-entries-not-copied", "batch.cpp",
             "std::copy_n(entries, count, batch.newest->request.sg_list);",
             "batch.newest->request.sg_list = const_cast<ibv_sge *>(entries);",
             Provider("Batch.CarriesEveryOperationAndKindOfData")),
]

LATER_LAPS = [
    queue("send-owner-bit-on-third-lap", "connectx/sender.hpp", "counter & queue_.geometry.depth",
          "counter >= queue_.geometry.depth",
          Queue("ConnectxSend.KeepsThePrefetchWindowStampedAndFlipsOwnersEachLap")),
    queue("cq-owner-bit-on-third-lap", "completion_ring.hpp", "counter & geometry.depth ?",
          "counter >= geometry.depth ?", Queue(f"AnyFormat.CountersWrap{ON_CONNECTX}")),
    queue("purged-entry-keeps-its-lap", "upkeep.hpp", "to.lap_of(target)", "from.lap_of(source)",
          Queue(f"AnyFormat.ResetPurgesOneQpAcrossTheEndOfTheRing{ON_CONNECTX}")),
    queue("third-block-not-stamped-again", "connectx/sender.hpp", "stamp(old, 2 * block,",
          "stamp(old, 3 * block,",
          Queue("ConnectxSend.KeepsThePrefetchWindowStampedAndFlipsOwnersEachLap")),
    queue("link-of-an-earlier-lap", "infinihost/sender.hpp", "put(draft.wqe, Be64{0});", ";",
          Queue("Tavor.EmptiesALinkOfAnEarlierLap")),
    module("eq-owner-bit-on-third-lap", "core/events/router.cpp", "(consumed_ & depth_) != 0",
           "consumed_ >= depth_", KUnit("long_bursts_over_many_laps_lose_nothing")),
    module("token-of-an-earlier-command", "core/command/engine.cpp", "slot.token += max_slots;", "",
           KUnit("a_stale_token_completes_nothing")),
    provider("extended-poll-keeps-its-entries", "extended_poll.cpp",
             "Hardware::Reader::publish_index(ring, ring.consumed);", "(void)ring;",
             Provider("Reuse.AnExtendedPollFreesItsEntries")),
    provider("record-of-an-earlier-queue", "slots.cpp", "std::memset(slot.data_, 0, slot_size_);", "",
             Provider("Reuse.ANewCqAndSrqOweNothingToEarlierOnes")),
]

LARGE = [
    queue("counters-do-not-wrap", "work_queue.hpp", "static_cast<int>(counter - other) < 0",
          "counter < other", Queue(f"AnyFormat.CountersWrap{ON_CONNECTX}")),
    queue("256-sends-in-a-doorbell", "infinihost/sender.hpp", "count_ == Doorbell::arbel_max_count",
          "count_ > Doorbell::arbel_max_count", Queue("Arbel.RingsForEvery255Sends")),
    queue("257-receives-in-a-doorbell", "infinihost/tavor_receiver.hpp", "count_ == Doorbell::max_count",
          "count_ > Doorbell::max_count", Queue("Tavor.RingsForEvery256Receives")),
    queue("entry-of-2-gib", "payload.hpp", "length != 0 && length < max_entry_length",
          "length != 0 && length <= max_entry_length", Queue("ConnectxSend.AnEntryOf2GiBHasACountOfZero")),
    module("mtt-offset-of-32-bits", "chips/connectx/contexts.cpp", "u64{index} * sizeof(hw::Mtt)",
           "index * u32{sizeof(hw::Mtt)}", Native("ConnectX.KeysAreRotatedAndTranslationsAreOffsets")),
    module("only-first-chunk-mapped", "core/memory/icm.cpp", "(first_entry + count) * plan_.entry_size",
           "(first_entry + 1) * plan_.entry_size",
           KUnit("reserved_entries_are_mapped_for_the_life_of_the_table")),
    module("only-first-chunk-freed", "core/memory/icm.cpp", "index < chunks.end;",
           "index < min(chunks.end, chunks.first + 1);", KUnit("a_failed_mapping_undoes_the_whole_pin")),
    module("qp-table-ends-with-its-first-chunk", "chips/connectx/start.cpp", "can.cqs = supply_from(",
           "can.qps.tables.back() = nullptr; can.cqs = supply_from(",
           Module("Thousands.OfQps", broken_rule(10))),
    module("cq-table-ends-with-its-first-chunk", "chips/connectx/start.cpp", ", cq_cmpt});",
           "}); (void)cq_cmpt;", Module("Thousands.OfCqs", broken_rule(10))),
    module("arbel-table-ends-with-its-first-chunk", "chips/infinihost/arbel.cpp",
           "can.cqs.tables = {TRY(memory_.add(chip_.tables.cq, IcmTable::small_chunk_size))};",
           "TRY(memory_.add(chip_.tables.cq, IcmTable::small_chunk_size));",
           Module("Thousands.OfCqs", broken_rule(10), card="sinai")),
    module("write-across-chunks-overlaps", "core/memory/regions.cpp", "<Mtt>(first + done)", "<Mtt>(first)",
           Module("Thousands.OfPagesInARegion", broken_rule(15, "SW2HW_MPT"))),
    module("eq-index-published-late", "core/events/router.cpp", "handled < hw::spare_eqes && is_ready(",
           "handled < depth_ && is_ready(", KUnit("long_bursts_over_many_laps_lose_nothing")),
    module("colliding-group-not-chained", "core/multicast.cpp", "TRY(link(last, **index, entry));",
           "(void)last;", Module("MulticastTable.KeepsCollidingGroupsApart")),
    provider("records-beyond-the-first-page", "slots.cpp",
             "page_->ordinal * pool_->slots_per_page() + position_", "position_",
             Provider("Limit.ManyQueuesAndAddresses", "create a CQ: .*", card="sinai")),
    provider("full-batch-refused", "batch.cpp", "batch.count > batch.capacity",
             "batch.count >= batch.capacity", Provider("Batch.PostsAllOrNothing")),
]

VALUES = [
    queue("purge-keeps-an-srqs-wqes", "upkeep.hpp", "qp.shared && !Reader::is_send(cqe)",
          "qp.shared && Reader::is_send(cqe)",
          Queue(f"AnyFormat.AnSrqReusesWqesInTheOrderFreedAndKeepsATail{ON_CONNECTX}")),
    module("process-gets-the-reserved-key", "chips/connectx/contexts.cpp",
           "reserved_lkey_enable, spec.is_kernel", "reserved_lkey_enable, true",
           Native("ConnectX.AnRcQpConnects")),
    module("alternate-path-on-the-same-port", "chips/connectx/contexts.cpp", "path.port, path.service_level",
           "change.port, path.service_level", Native("ConnectX.AnRcQpConnects")),
    module("record-just-beyond-its-context", "rdma/abi/mthca.cpp", "index < records", "index <= records",
           Native("Mthca.ARecordLiesInItsContextAndItsPageIsAligned")),
    module("misaligned-ring", "rdma/abi/mlx4.cpp", "address % page_size == 0", "address % hw::cqe_size == 0",
           Native("Mlx4.MisalignedAddressesAreRefused")),
    module("read-only-pages-made-writable", "rdma/mr.cpp",
           "moves || (ib_access_writable(spec.access) && !pages_.memory.is_writable())", "moves",
           Module("Reregistration.CannotMakeReadOnlyPagesWritable")),
    provider("headroom-reported-as-room", "qp.cpp", ".max_send_wr = geometry.send.capacity",
             ".max_send_wr = geometry.send.depth", Provider("Post.FillsAQueueExactly")),
    provider("srqs-tail-reported-as-room", "srq.cpp", "attr.max_wr = geometry.capacity",
             "attr.max_wr = geometry.depth", Provider("Post.FillsAnSrqExactly")),
    provider("atomic-operands-swapped", "batch.cpp", "{address, compare, swap, key}",
             "{address, swap, compare, key}", Provider("Batch.CarriesEveryOperationAndKindOfData")),
    provider("timestamp-of-the-next-entry", "extended_poll.cpp", "ring.consumed - 1", "ring.consumed",
             Provider("Timestamp.LiesBetweenTwoReadingsOfTheClock")),
    provider("window-keeps-its-key", "pd.cpp", "ibv_inc_rkey(rkey)", "rkey",
             Provider("Reuse.AWindowsOldKeyOpensNothing")),
    provider("moved-region-is-zero-based", "pd.cpp", "length, reinterpret_cast<u64>(start),",
             "length, reinterpret_cast<u64>(start) % page_size(),", Provider("Reregistration.MovesARegion")),
]

MUTANTS = [*BARRIERS, *ORDER, *LATER_LAPS, *LARGE, *VALUES]
