// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/adapter.hpp"

namespace ridge {

Adapter::Adapter(PciFunction &function, Firmware &commands, Chip &running)
	: pci(function), firmware(commands), chip(running), capabilities(running.capabilities()),
	  regions(firmware, chip, pci.log()), rings(pci.dma(), regions, capabilities.queues_are_regions),
	  multicast(firmware, capabilities.multicast, pci.log()), events(firmware, pci.log())
{
}

Status Adapter::start(const ridge_parameters &parameters)
{
	TRY(start_tables());
	if (capabilities.queues_are_regions)
		kernel_pd_ = TRY(pds.take());
	kernel_page_ = TRY(take_doorbell_page());
	kernel_doorbells_ = TRY(pci.map(Bar::doorbells, kernel_page_.bar_offset(), page_size));
	kernel_records_ = TRY(chip.kernel_records(kernel_page_.uar));

	TRY(start_interrupts(parameters.msi_x));
	if (parameters.poll_commands)
		interrupts_->poll_for_commands();

	special_qps_ = TRY(chip.prepare_ports());
	return {};
}

Status Adapter::start_tables()
{
	pds.start(pci.log(), "protection domain", capabilities.pds);
	cqs.start(pci.log(), "CQ", capabilities.cqs);
	srqs.start(pci.log(), "SRQ", capabilities.srqs);
	qps.start(pci.log(), "QP", capabilities.qps, Reuse::late);
	xrcds.start(pci.log(), "XRC domain", capabilities.xrc.domains);
	eqs_.start(pci.log(), "EQ", capabilities.eqs);
	doorbell_pages_.start(pci.log(), "doorbell page", capabilities.doorbell_pages);
	return regions.start(capabilities.mpts, capabilities.mtts);
}

Result<DoorbellPage> Adapter::take_doorbell_page()
{
	DoorbellPage page;
	page.number = TRY(doorbell_pages_.take());
	page.uar = UarIndex{*page.number << capabilities.uar.log_uars_per_page};
	return page;
}

// Some platforms grant MSI-X and then never deliver it.
Status Adapter::start_interrupts(bool try_msi_x)
{
	if (try_msi_x) {
		const auto wanted = chip.eq_count();
		if (auto vectors = InterruptVectors::msi_x(pci, wanted.least, wanted.most)) {
			const Status started = start_interrupts(vectors.take());
			if (started.error().number != ETIMEDOUT || firmware.is_fenced())
				return started;
			dev_warn(pci.log(), "MSI-X interrupts do not arrive; trying INTx\n");
		}
	}

	const Status started = start_interrupts(TRY(InterruptVectors::intx(pci)));
	if (started.error().number == ETIMEDOUT)
		dev_err(pci.log(), "INTx interrupts do not arrive; check the platform's interrupt routing\n");
	return started;
}

Status Adapter::start_interrupts(InterruptVectors vectors)
{
	const Interrupts::Parts parts{pci,   firmware,	  chip,		events,		  eqs_,
				      rings, kernel_pd(), kernel_uar(), kernel_doorbells_};
	interrupts_ = TRY(make_started<Interrupts>(parts, std::move(vectors), capabilities.max_commands));
	return {};
}

} // namespace ridge
