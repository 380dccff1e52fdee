// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Address handles. A datagram server may make one for each answer, so they are cheap.
#include <limits>

#include "context.hpp"

namespace ridge::provider {

namespace {

// It may have to wait for the neighbour's answer. The card finds the source MAC and the version by itself.
[[gnu::noinline]] Result<queue::EthernetRoute> route_of(Context &context, const ibv_ah_attr &given)
{
	ibv_ah_attr address = given;
	u8 mac[hw::roce::mac_size];
	u16 vlan = 0;
	TRY(require(address.is_global));
	if (const int error = ibv_resolve_eth_l2_from_gid(&context.verbs(), &address, mac, &vlan))
		return Error{error == -EHOSTUNREACH ? EHOSTUNREACH : EINVAL};
	return queue::EthernetRoute{hw::roce::mac_at(mac),
				    vlan <= hw::roce::vlan_mask ? std::optional{vlan} : std::nullopt};
}

// The address, and what the port adds to it, are checked and translated.
Status translate(Context &context, PdNumber pd, const ibv_ah_attr &address, queue::AddressHandle &handle)
{
	const u8 port = address.port_num;
	TRY(require(context.has_port(port)));
	const u8 rate_code = TRY(context.abi().encode_rate(context, port, address.static_rate));
	const u32 gids = address.is_global ? TRY(context.port_facts(port)).gid_count : 0;
	std::optional<queue::EthernetRoute> ethernet;
	if (context.has_ethernet() && TRY(context.port_facts(port)).is_ethernet())
		ethernet = TRY(route_of(context, address));
	queue::Path path{.pd = pd,
			 .port = port,
			 .dlid = address.dlid,
			 .source_path_bits = address.src_path_bits,
			 .service_level = address.sl,
			 .rate_code = rate_code,
			 .has_grh = address.is_global != 0,
			 .gid_index = address.grh.sgid_index,
			 .gids_per_port = gids,
			 .hop_limit = address.grh.hop_limit,
			 .traffic_class = address.grh.traffic_class,
			 .flow_label = address.grh.flow_label,
			 .dgid = std::bit_cast<hw::ib::Gid>(address.grh.dgid),
			 .ethernet = ethernet};
	TRY(require(queue::check_and_trim(path)));
	handle.vector = queue::encode_address_vector(context.format(), path);
	handle.link = queue::encode_link(path);
	return {};
}

Status fill(Ah &ah, Context &context, Pd &domain, const ibv_ah_attr &address)
{
	TRY(translate(context, domain.number, address, ah.address));
	if (!context.traits().fetches_address_vectors)
		return {};

	TRY(domain.address_vectors.take(ah.tavor_vector, std::numeric_limits<u32>::max(), false, &domain));
	queue::put(ah.tavor_vector.data(), ah.address.vector);
	ah.address.key = ah.tavor_vector.key();
	ah.address.address = ah.tavor_vector.address();
	return {};
}

void discard(Ah &ah, Context &context)
{
	std::destroy_at(&ah);
	context.address_handles().give_back(&ah);
}

} // namespace

[[gnu::flatten]] ibv_ah *create_ah(ibv_pd *pd, ibv_ah_attr *address)
{
	Context &context = Context::of(pd->context);
	void *const room = context.address_handles().take();
	if (!room)
		return nullptr;
	Ah &ah = *std::construct_at(static_cast<Ah *>(room));
	const Status filled = fill(ah, context, as<Pd>(pd).protection(), *address);
	if (filled)
		return &ah;
	discard(ah, context);
	errno = to_errno(filled);
	return nullptr;
}

int destroy_ah(ibv_ah *ah)
{
	discard(as<Ah>(ah), Context::of(ah->context));
	return 0;
}

} // namespace ridge::provider
