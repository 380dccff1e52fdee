// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Probe and removal, with each step failing in turn, and with a card that lies about itself.
// Several cards can be swept side by side, since most of the time goes on waiting for resets.
#include "faults/subject.hpp"
#include "ridge/hw/firmware.hpp"

namespace ridge::test {
namespace {

class Binding : public Subject {
protected:
	Binding() { unbind(); }
	~Binding() override { bind(); }

	// The debug kernel itself reports a DMA mapping that is left, at the next removal.
	void expect_released()
	{
		for (const auto &[name, count] :
		     card.state("bus_master phase icm_pages leaked_qps leaked_srqs leaked_cqs leaked_eqs "
				"leaked_mpts leaked_groups leaked_icm_pages leaked_firmware_pages"))
			EXPECT_EQ(count, 0U) << name;
		EXPECT_EQ(device_name(), "");
		EXPECT_EQ(read_file("/proc/interrupts").find(address), std::string::npos);
	}

	void sweep_probe(const Fault &fault)
	{
		u32 nth = skipped_steps, refusals = 0;
		for (bool struck = true; struck && !HasFailure();) {
			SCOPED_TRACE("step " + std::to_string(++nth) + " failed");
			int error = 0;
			struck = fault(nth, [&] { error = bind(); });
			EXPECT_TRUE(struck || error == 0) << "errno " << error << " without a fault";
			refusals += error != 0;
			unbind();
			expect_released();
		}
		EXPECT_GT(refusals, 0U);
		std::printf("swept %u steps; %u failed the probe\n", nth - 1, refusals);
	}

	void sweep_removal(const Fault &fault)
	{
		u32 nth = skipped_steps;
		for (bool struck = true; struck && !HasFailure();) {
			SCOPED_TRACE("step " + std::to_string(++nth) + " failed");
			ASSERT_EQ(bind(), 0);
			struck = fault(nth, [&] { EXPECT_EQ(unbind(), 0); });
			expect_released();
		}
		std::printf("swept %u steps\n", nth - 1);
	}

	// The probe may take the card or leave it. If it leaves it, it says why.
	void probe_with(const std::string &lie)
	{
		SCOPED_TRACE(lie);
		const KernelLog log;
		const bool struck = with_fault("corrupt " + lie, [&] {
			if (bind() != 0) {
				// The core names the RDMA device, and the driver the PCI function.
				const std::string words = log.take();
				EXPECT_TRUE(words.find(address) != words.npos ||
					    words.find("infiniband m") != words.npos)
					<< "no word of why";
			}
		});
		EXPECT_TRUE(struck);
		unbind();
		expect_released();
	}

	const u32 skipped_steps = setting("RIDGE_TEST_FIRST_STEP", 1) - 1;
};
MARK_SUITE(Binding, binding);

MARKED_TEST_F(Binding, ProbeAllocations, failing_allocations)
{
	count_only_the_driver();
	const u64 unclean = card.get("unclean_resets");
	sweep_probe(with_nth_failing);
	EXPECT_EQ(card.get("unclean_resets"), unclean) << "a lack of memory is no reason to fence a card";
}

TEST_F(Binding, ProbeCommands)
{
	sweep_probe(failing_commands());
}

MARKED_TEST_F(Binding, RemovalAllocations, failing_allocations)
{
	count_only_the_driver();
	sweep_removal(with_nth_failing);
}

TEST_F(Binding, RemovalCommands)
{
	sweep_removal(failing_commands());
}

// Each dword that the driver reads is all zeroes in turn, and then all ones.
TEST_F(Binding, AbsurdCapabilities)
{
	using Firmware = hw::FirmwareInfo;
	using Limits = hw::DeviceLimits;
	const auto spoil = [this](const std::string &command, auto... fields) {
		for (const std::size_t offset : {fields.offset...})
			for (const char *value : {"0", "0xffffffff"})
				probe_with("on=" + command + " offset=" + std::to_string(offset) +
					   " value=" + value);
	};
	spoil("QUERY_FW", Firmware::area_pages, Firmware::log_max_commands, Firmware::interrupt_clear,
	      Firmware::error_buffer, Firmware::error_buffer_dwords);
	spoil("QUERY_DEV_CAP", Limits::log_max_qps, Limits::log_max_srqs, Limits::log_max_cqs,
	      Limits::log_max_eqs, Limits::log_reserved_mtts, Limits::log_max_initiator_reads, Limits::ports,
	      Limits::log_max_gids, Limits::log_max_pkeys, Limits::flags, Limits::reserved_uars,
	      Limits::max_send_wqe_size, Limits::log_max_groups, Limits::log_max_pds, Limits::qp_entry_size,
	      Limits::cq_entry_size, Limits::mtt_entry_size, Limits::max_icm_size);
}

} // namespace
} // namespace ridge::test
