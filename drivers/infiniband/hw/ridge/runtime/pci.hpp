// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A PCI function while the driver is bound to it, and its interrupts.
#pragma once

#include "runtime/dma.hpp"
#include "runtime/lock.hpp"
#include "runtime/mmio.hpp"

namespace ridge {

enum class Bar : int { registers = 0, doorbells = 2, memory = 4 };

// An interface, so that a test can stand in for a function or a bridge.
class ConfigSpace {
public:
	// All ones if the function does not answer.
	virtual u32 read(u32 offset) = 0;
	virtual Status write(u32 offset, u32 value) = 0;
	virtual Status write_word(u32 offset, u16 value) = 0;
	// Zero if there is none.
	virtual u32 find_capability(int id) = 0;

protected:
	~ConfigSpace() = default;
};

class PciConfigSpace final : public ConfigSpace {
public:
	explicit PciConfigSpace(pci_dev &pci) : pci_(&pci) {}

	u32 read(u32 offset) override;
	Status write(u32 offset, u32 value) override;
	Status write_word(u32 offset, u16 value) override;
	u32 find_capability(int id) override;

private:
	pci_dev *pci_;
};

class PciFunction : Pinned {
public:
	explicit PciFunction(pci_dev &pci) : pci_(pci), dma_(pci.dev) {}

	// Claims the BARs and maps the registers. Bus mastering stays off.
	Status enable(const char *driver_name);

	pci_dev &raw_device() const { return pci_; }
	device *log() const { return &pci_.dev; }
	Dma &dma() { return dma_; }
	const Mmio &registers() const { return registers_; }
	// After a fatal PCI error, until the link is reset; and after a surprise removal.
	bool is_cut_off() const { return pci_.error_state != pci_channel_io_normal; }

	u64 size_of(Bar bar) const { return pci_resource_len(&pci_, raw(bar)); }
	MmioAddress address_in(Bar bar, u64 offset) const;
	Result<Mmio> map(Bar bar, u64 offset, std::size_t size) const;

	// A chip must be left alone while it resets (rule 1), even if another device raises a shared
	// interrupt.
	void begin_reset(u32 offset, u32 value);
	void end_reset();
	// Returns what `access` does, or false without calling it.
	template <class Access> bool unless_resetting(Access access)
	{
		const auto held = reset_lock_.hold();
		return !is_resetting_ && access();
	}

private:
	// Flash tools map the registers, and CONFIG_IO_STRICT_DEVMEM lets nobody map a claimed BAR.
	static constexpr int claimed_bars = 1 << raw(Bar::doorbells) | 1 << raw(Bar::memory);
	static void release_bars(pci_dev *pci) { pci_release_selected_regions(pci, claimed_bars); }

	pci_dev &pci_;
	Dma dma_;
	SpinLock<"ridge.reset"> reset_lock_; // Guards is_resetting_.
	bool is_resetting_ = false;
	Handle<pci_dev, pci_disable_device> enabled_;
	Handle<pci_dev, release_bars> regions_;
	Mmio registers_;
};

// A function's MSI-X vectors, or its INTx line as vector 0.
class InterruptVectors {
public:
	static Result<InterruptVectors> msi_x(PciFunction &function, u32 least, u32 most);
	static Result<InterruptVectors> intx(PciFunction &function);

	u32 count() const { return count_; }
	bool is_msi_x() const { return kind_ == PCI_IRQ_MSIX; }
	unsigned irq_of(u32 vector) const { return pci_irq_vector(pci_.get(), vector); }

private:
	static Result<InterruptVectors> allocate(PciFunction &function, u32 least, u32 most, unsigned kind);

	Handle<pci_dev, pci_free_irq_vectors> pci_;
	u32 count_ = 0;
	unsigned kind_ = 0;
};

// Calls `bool Target::on_interrupt()` until it is destroyed. The result says whether the card had cause.
class InterruptHandler : Pinned {
public:
	~InterruptHandler();

	template <class Target>
	Status attach(PciFunction &function, const InterruptVectors &vectors, u32 vector, const char *purpose,
		      Target &target)
	{
		const irq_handler_t shared = [](int, void *cookie) {
			return static_cast<Target *>(cookie)->on_interrupt() ? IRQ_HANDLED : IRQ_NONE;
		};
		const irq_handler_t exclusive = [](int, void *cookie) {
			static_cast<Target *>(cookie)->on_interrupt();
			return IRQ_HANDLED;
		};
		snprintf(name_, sizeof(name_), "ridge-%s-%u@pci:%s", purpose, vector,
			 dev_name(function.log()));
		irq_ = vectors.irq_of(vector);
		TRY(from_errno(vectors.is_msi_x() ? request_irq(irq_, exclusive, 0, name_, &target)
						  : request_irq(irq_, shared, IRQF_SHARED, name_, &target)));
		cookie_ = &target;
		return {};
	}

private:
	char name_[48]{};
	unsigned irq_ = 0;
	void *cookie_ = nullptr;
};

} // namespace ridge
