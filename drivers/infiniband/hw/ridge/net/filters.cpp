// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/filters.hpp"

#include "ridge/hw/connectx/ethernet/steering.hpp"

namespace ridge::net {

using eth::MulticastFilter;

Status Filters::start(QpNumber qp, Mac own)
{
	qp_ = qp;
	TRY(port_.addresses().set_filter({&own, 1}));
	return has_groups_ ? Status{} : port_.set_only_qp(qp, false);
}

// Or the next QP with this number would get the port's frames (rule 51).
Filters::~Filters()
{
	if (!set_default(true, false) || !set_default(false, false))
		nic_.adapter.firmware.fence({"teardown refused", "promiscuous mode"});
	leave_unwanted();
	(void)port_.addresses().set_filter({});

	EthernetPort *other = nic_.port(max_ports + 1 - port_.number());
	if (other && !nic_.adapter.capabilities.ethernet.reassigns_macs)
		other->addresses().restore_macs();
}

Filters::Wishes Filters::read_wishes(Mac own)
{
	const std::size_t unicast_room = has_groups_ ? unicast_.size() - 1 : 0;
	const std::size_t unicasts = netdev_copy_addresses(&netdev_, false, &unicast_[1], unicast_room);
	const std::size_t multicasts = netdev_copy_addresses(&netdev_, true, &multicast_[1], max_multicast);
	unicast_[0] = own;
	multicast_[0] = broadcast;

	// The port's table must not have an address twice.
	std::size_t count = 1;
	for (const Mac mac : std::span{unicast_}.subspan(1, min(unicasts, unicast_room)))
		if (mac != own)
			unicast_[count++] = mac;

	const bool is_promiscuous = (netdev_.flags & IFF_PROMISC) || unicasts > unicast_room;
	const bool takes_all = is_promiscuous || (netdev_.flags & IFF_ALLMULTI) || multicasts > max_multicast;
	std::size_t groups = 1 + min(multicasts, max_multicast);
	if (takes_all)
		groups += nic_.controller.copy_groups(
			port_.number(),
			std::span{multicast_}.subspan(groups).first<Controller::max_groups>());
	return {std::span{unicast_}.first(count), std::span{multicast_}.first(groups), is_promiscuous,
		takes_all};
}

Status Filters::update(Mac own)
{
	const Wishes wishes = read_wishes(own);
	return has_groups_ ? update_groups(wishes) : update_only_qp(wishes);
}

// The groups filter already, so the port's own multicast filter stays open and a change costs few commands.
Status Filters::update_groups(Wishes wishes)
{
	if (!has_opened_filter_)
		TRY(port_.filter_multicast(MulticastFilter::disable));
	has_opened_filter_ = true;

	for (const auto &macs : {wishes.unicast, wishes.multicast})
		for (const Mac mac : macs)
			if (Group *group = groups_.find(mac))
				group->is_wanted = true;
	leave_unwanted();
	wishes.is_promiscuous |= !TRY(port_.addresses().set_filter(wishes.unicast));

	// The port's own address and broadcast come first, and must fit.
	TRY(join(wishes.unicast.first(1)));
	TRY(join(wishes.multicast.first(1)));
	wishes.is_promiscuous |= !join(wishes.unicast);
	wishes.takes_all_multicast |= !join(wishes.multicast) || wishes.is_promiscuous;
	TRY(set_default(true, wishes.is_promiscuous));
	// The rule for all that is left covers multicast too.
	return set_default(false, wishes.takes_all_multicast && !default_rules_[true].plain);
}

Status Filters::update_only_qp(const Wishes &wishes)
{
	TRY(port_.addresses().set_filter(wishes.unicast));
	if (wishes.is_promiscuous != is_promiscuous_)
		TRY(port_.set_only_qp(qp_, wishes.is_promiscuous));
	is_promiscuous_ = wishes.is_promiscuous;

	return write_multicast_filter(wishes.takes_all_multicast ? std::span<const Mac>{} : wishes.multicast);
}

// The filter lets all through while it is written, so a list that it holds already is left alone.
Status Filters::write_multicast_filter(std::span<const Mac> macs)
{
	if (written_count_ == macs.size() &&
	    (macs.empty() || __builtin_memcmp(written_.data(), macs.data(), macs.size_bytes()) == 0))
		return {};

	written_count_.reset();
	TRY(port_.filter_multicast(MulticastFilter::disable));
	for (std::size_t index = 0; index < macs.size(); ++index) {
		const Mac mac = written_[index] = macs[index];
		TRY(port_.filter_multicast(MulticastFilter::add,
					   index ? mac : mac | eth::clear_multicast_filter));
	}
	if (!macs.empty())
		TRY(port_.filter_multicast(MulticastFilter::enable));
	written_count_ = macs.size();
	return {};
}

Match Filters::match_for(Mac mac) const
{
	using eth::GroupKey;
	const auto key = GroupKey{}
				 .set(GroupKey::port, port_.number())
				 .set(GroupKey::unicast, !is_multicast(mac))
				 .set(GroupKey::mac, mac);
	return {.group = std::bit_cast<hw::ib::Gid>(key), .is_ethernet = true, .port = port_.number()};
}

Status Filters::join(std::span<const Mac> macs)
{
	for (const Mac mac : macs) {
		if (groups_.find(mac))
			continue;
		TRY(groups_.insert(mac, TRY(make<Group>(Group{qp_}))));
		if (const Status attached = nic_.adapter.steering().attach(match_for(mac), qp_); !attached) {
			groups_.erase(mac);
			return attached;
		}
	}
	return {};
}

// It also takes the marks off the others.
void Filters::leave_unwanted()
{
	for (unsigned long mac = 0; Group *group = groups_.find_from(mac, broadcast); ++mac) {
		if (std::exchange(group->is_wanted, false))
			continue;
		(void)nic_.adapter.steering().detach(match_for(mac), group->qp);
		groups_.erase(mac);
	}
}

Status Filters::set_default(bool for_unicast, bool takes_all)
{
	const auto wanted = takes_all ? std::optional{qp_} : std::nullopt;
	const bool has_lost_rule = nic_.adapter.rules() && wanted && !default_rules_[for_unicast].plain;
	if (defaults_[for_unicast] == wanted && !has_lost_rule)
		return {};

	if (Rules *rules = nic_.adapter.rules()) {
		using enum Flow::Kind;
		// A port has only ever been given one such rule at a time.
		default_rules_[for_unicast] = {};
		const Flow rest{.kind = for_unicast ? unmatched : unmatched_multicast,
				.port = port_.number()};
		if (wanted)
			default_rules_[for_unicast] = TRY(rules->add(rest, *wanted));
	} else {
		TRY(port_.set_default_qp(for_unicast, wanted));
	}
	defaults_[for_unicast] = wanted;
	return {};
}

Status Filters::move_to(QpNumber qp)
{
	const QpNumber old_qp = qp_;
	const Status moved = steer_all_to(qp);
	if (!moved && !steer_all_to(old_qp))
		nic_.adapter.firmware.fence({"teardown refused", "steering"});
	return moved;
}

Status Filters::steer_all_to(QpNumber qp)
{
	qp_ = qp;
	if (!has_groups_)
		return port_.set_only_qp(qp, is_promiscuous_);
	for (unsigned long mac = 0; Group *group = groups_.find_from(mac, broadcast); ++mac) {
		if (group->qp != qp)
			TRY(nic_.adapter.steering().replace(match_for(mac), group->qp, qp));
		group->qp = qp;
	}
	TRY(set_default(true, defaults_[true].has_value()));
	return set_default(false, defaults_[false].has_value());
}

} // namespace ridge::net
