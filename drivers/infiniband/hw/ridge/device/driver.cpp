// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The PCI driver: which cards it takes, and binding to them.
#include "chips/models.hpp"
#include "core/qp.hpp"
#include "device/card.hpp"
#include "ridge/hw/products.hpp"
#include "runtime/slab.hpp"

namespace ridge {
namespace {

constexpr char driver_name[] = "ib_ridge";

using hw::products;
constexpr std::size_t product_count = std::extent_v<decltype(products)>;

// The first entry matches a function whose driver_override names this driver, and the last is zeroes.
constexpr auto pci_ids = [] {
	constexpr auto any = static_cast<u32>(PCI_ANY_ID);
	constexpr pci_device_id any_function{
		.vendor = any, .device = any, .subvendor = any, .subdevice = any};
	std::array<pci_device_id, 1 + product_count + 1> ids{any_function};
	ids[0].override_only = true;
	for (std::size_t index = 0; index < product_count; ++index) {
		pci_device_id &id = ids[1 + index] = any_function;
		id.vendor = products[index].vendor;
		id.device = products[index].device;
	}
	return ids;
}();

constinit const ridge_parameters *parameters = nullptr;

// An administrator can offer the driver any device, through new_id or driver_override.
Result<Product> identify(const pci_dev &pci)
{
	// By ChipKind.
	constexpr std::array models{&chips::connectx_model,	&chips::connectx3_model, &chips::tavor_model,
				    &chips::arbel_compat_model, &chips::arbel_model,	 &chips::sinai_model};
	for (const hw::Product &product : products)
		if (product.vendor == pci.vendor && product.device == pci.device)
			return Product{*models[raw(product.kind)],
				       product.is_connectx() ? abi::mlx4() : abi::mthca()};
	return Error{ENODEV};
}

Status probe(pci_dev &pci, const pci_device_id &match)
{
	TRY(require(match.override_only || !__atomic_load_n(&parameters->only_chosen, __ATOMIC_RELAXED),
		    ENODEV));
	if (pci_num_vf(&pci) > 0) {
		dev_info(&pci.dev, "leaving the card to mlx4_core: it has virtual functions\n");
		return Error{ENODEV};
	}
	auto card = TRY(make<Card>(pci, TRY(identify(pci)), *parameters));
	TRY(card->start(driver_name));
	pci_set_drvdata(&pci, card.leak());
	return {};
}

// Also at shutdown, so that the next kernel finds a card that does no DMA and that nobody owns.
void remove(pci_dev *pci)
{
	const Box<Card> card{static_cast<Card *>(pci_get_drvdata(pci))};
	pci_set_drvdata(pci, nullptr);
}

// There is none after a shutdown.
template <class Action> void with_card(device *function, Action action)
{
	if (auto *card = static_cast<Card *>(dev_get_drvdata(function)))
		action(*card);
}

// Any uncorrected error may have lost a doorbell or a completion, so even a non-fatal one means a restart.
constinit const pci_error_handlers error_handlers = [] {
	pci_error_handlers handlers{};
	handlers.error_detected = [](pci_dev *pci, pci_channel_state_t state) -> pci_ers_result_t {
		const Fault fault{"PCI error", state == pci_channel_io_normal ? "non-fatal" : "fatal"};
		with_card(&pci->dev, [&](Card &card) { card.pause(&fault); });
		return state == pci_channel_io_perm_failure ? PCI_ERS_RESULT_DISCONNECT
							    : PCI_ERS_RESULT_NEED_RESET;
	};
	// The restart puts the configuration back.
	handlers.slot_reset = [](pci_dev *) -> pci_ers_result_t { return PCI_ERS_RESULT_RECOVERED; };
	handlers.resume = [](pci_dev *pci) { with_card(&pci->dev, [](Card &card) { card.resume(); }); };
	// Around a reset that an administrator asks for, of the function or of its bus.
	handlers.reset_prepare = [](pci_dev *pci) { with_card(&pci->dev, [](Card &card) { card.pause(); }); };
	handlers.reset_done = handlers.resume;
	return handlers;
}();

// The firmware cannot save its state, so a sleep is a removal and a new start.
constinit const dev_pm_ops power_operations = [] {
	dev_pm_ops ops{};
	ops.suspend = ops.freeze = ops.poweroff = [](device *function) {
		with_card(function, [](Card &card) { card.pause(); });
		return 0;
	};
	ops.resume = ops.thaw = ops.restore = [](device *function) {
		with_card(function, [](Card &card) { card.resume(); });
		return 0;
	};
	return ops;
}();

constinit pci_driver driver = [] {
	pci_driver ridge{};
	ridge.name = driver_name;
	ridge.id_table = pci_ids.data();
	ridge.probe = [](pci_dev *pci, const pci_device_id *match) { return to_errno(probe(*pci, *match)); };
	ridge.remove = remove;
	ridge.shutdown = remove;
	ridge.err_handler = &error_handlers;
	ridge.driver.pm = &power_operations;
	return ridge;
}();

int register_client_and_driver()
{
	if (const int error = ib_register_client(&rdma::trap_client))
		return error;
	const int error = pci_register_driver(&driver);
	if (error)
		ib_unregister_client(&rdma::trap_client);
	return error;
}

} // namespace

extern "C" int ridge_register_driver(const ridge_parameters *given)
{
	parameters = given;
	if (const Status started = Slab<core::Qp>::start("ridge_qp"); !started)
		return to_errno(started);
	const int error = register_client_and_driver();
	if (error)
		Slab<core::Qp>::stop();
	return error;
}

extern "C" void ridge_unregister_driver()
{
	pci_unregister_driver(&driver);
	ib_unregister_client(&rdma::trap_client);
	Slab<core::Qp>::stop();
}

} // namespace ridge
