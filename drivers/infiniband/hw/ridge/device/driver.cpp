// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The PCI driver: which cards it takes, and binding to them.
#include "chips/models.hpp"
#include "device/card.hpp"

namespace ridge {
namespace {

constexpr char driver_name[] = "ib_ridge";

constexpr u16 mellanox = PCI_VENDOR_ID_MELLANOX;
constexpr u16 topspin = PCI_VENDOR_ID_TOPSPIN;

// The physical functions that can run InfiniBand.
constexpr Product products[] = {
	{mellanox, 0x6340, chips::connectx_model, abi::mlx4},  // MT25408, SDR
	{mellanox, 0x634a, chips::connectx_model, abi::mlx4},  // MT25418, DDR
	{mellanox, 0x6354, chips::connectx_model, abi::mlx4},  // MT25428, QDR
	{mellanox, 0x6732, chips::connectx_model, abi::mlx4},  // MT26418, DDR and PCIe 2.0
	{mellanox, 0x673c, chips::connectx_model, abi::mlx4},  // MT26428, QDR and PCIe 2.0
	{mellanox, 0x6746, chips::connectx_model, abi::mlx4},  // MT26438, QDR and 10GigE
	{mellanox, 0x1003, chips::connectx3_model, abi::mlx4}, // MT27500
	{mellanox, 0x1007, chips::connectx3_model, abi::mlx4}, // MT27520, ConnectX-3 Pro
	{mellanox, 0x5a44, chips::tavor_model, abi::mthca},
	{topspin, 0x5a44, chips::tavor_model, abi::mthca},
	{mellanox, 0x6278, chips::arbel_compat_model, abi::mthca},
	{topspin, 0x6278, chips::arbel_compat_model, abi::mthca},
	{mellanox, 0x6282, chips::arbel_model, abi::mthca},
	{topspin, 0x6282, chips::arbel_model, abi::mthca},
	{mellanox, 0x6274, chips::sinai_model, abi::mthca},
	{topspin, 0x6274, chips::sinai_model, abi::mthca},
	{mellanox, 0x5e8c, chips::sinai_model, abi::mthca}, // Sinai's first ID
	{topspin, 0x5e8c, chips::sinai_model, abi::mthca},
};
constexpr std::size_t product_count = std::extent_v<decltype(products)>;

// Ends with an entry of zeroes.
constexpr auto pci_ids = [] {
	std::array<pci_device_id, product_count + 1> ids{};
	constexpr auto any = static_cast<u32>(PCI_ANY_ID);
	for (std::size_t index = 0; index < product_count; ++index)
		ids[index] = {.vendor = products[index].vendor,
			      .device = products[index].device,
			      .subvendor = any,
			      .subdevice = any};
	return ids;
}();

constinit ridge_parameters parameters{};

// An administrator can offer the driver any device, through new_id or driver_override.
Result<const Product *> identify(const pci_dev &pci)
{
	for (const Product &product : products)
		if (product.vendor == pci.vendor && product.device == pci.device)
			return &product;
	return Error{ENODEV};
}

Status probe(pci_dev &pci)
{
	const Product *product = TRY(identify(pci));
	auto card = TRY(make<Card>(pci, *product));
	TRY(card->start(driver_name, parameters));
	pci_set_drvdata(&pci, card.leak());
	return {};
}

// Also at shutdown, so that the next kernel finds a card that does no DMA and that nobody owns.
void remove(pci_dev *pci)
{
	const Box<Card> card{static_cast<Card *>(pci_get_drvdata(pci))};
	pci_set_drvdata(pci, nullptr);
}

constinit pci_driver driver = [] {
	pci_driver ridge{};
	ridge.name = driver_name;
	ridge.id_table = pci_ids.data();
	ridge.probe = [](pci_dev *pci, const pci_device_id *) { return to_errno(probe(*pci)); };
	ridge.remove = remove;
	ridge.shutdown = remove;
	return ridge;
}();

} // namespace

extern "C" int ridge_register_driver(const ridge_parameters *given)
{
	parameters = *given;
	return pci_register_driver(&driver);
}

extern "C" void ridge_unregister_driver()
{
	pci_unregister_driver(&driver);
}

} // namespace ridge
