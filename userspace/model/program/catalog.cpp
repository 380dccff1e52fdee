// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/program/catalog.hpp"

#include <algorithm>
#include <stdexcept>

#include "model/connectx/models.hpp"
#include "model/firmware/settings.hpp"
#include "model/infinihost/models.hpp"

namespace ridge::model {

namespace {

struct Model {
	std::string name;
	std::unique_ptr<Card> (*make)(const Slot &, const Variants &);
	Variants variants;
};

std::vector<Model> models()
{
	const auto of_connectx = [](Variants own) {
		own.insert({"eth-only", "sense-eth", "sense-eth-1", "few-vls", "many-blueflames", "owned",
			    "flash-busy", "narrow-pcie", "a0-steering", "sfp", "wake-on-lan"});
		return own;
	};
	return {
		{"connectx3", connectx::make_connectx3,
		 of_connectx({"sdr", "ddr", "qdr", "fdr10", "fw-2.33"})},
		{"connectx3-pro", connectx::make_connectx3_pro, of_connectx({"sdr", "ddr", "qdr", "fdr10"})},
		{"connectx2", connectx::make_connectx2, of_connectx({"sdr", "ddr"})},
		{"sinai", infinihost::make_sinai, {"checksums", "sdr", "narrow-pcie"}},
		{"arbel", infinihost::make_arbel, {"checksums", "local-memory", "sdr", "narrow-pcie"}},
		{"arbel-compat", infinihost::make_arbel_compat, {"hidden-ddr", "narrow-pcie"}},
		{"tavor", infinihost::make_tavor, {"hidden-ddr"}},
	};
}

void add_to_list(std::string &list, const std::string &item)
{
	list += list.empty() ? item : ", " + item;
}

void check_variants(Model model, const Variants &chosen)
{
	model.variants.insert({lost_msix_variant, "1x", "short-port-tables"});
	const auto unknown = std::ranges::find_if(
		chosen, [&](auto &one) { return !model.variants.contains(one) && !is_setting(one); });
	if (unknown == chosen.end())
		return;

	std::string known;
	for (const std::string &variant : model.variants)
		add_to_list(known, variant);
	throw std::invalid_argument(model.name + " has no variant '" + *unknown + "'; it has " + known);
}

} // namespace

std::unique_ptr<Card> make_card(const Slot &slot, const CardChoice &choice)
{
	std::string known;
	for (const Model &model : models()) {
		if (model.name == choice.name) {
			check_variants(model, choice.variants);
			return model.make(slot, choice.variants);
		}
		add_to_list(known, model.name);
	}
	throw std::invalid_argument("unknown card '" + choice.name + "'; the cards are " + known);
}

} // namespace ridge::model
