// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/queue_pairs.hpp"

#include <algorithm>
#include <utility>

namespace ridge::model {

namespace {

using Context = hw::QpContext;

constexpr u32 smallest_mtu = 256;
constexpr u32 special_qps_per_type = 2;

} // namespace

RingShape send_shape(const Context &context, u32 log_max_entries)
{
	require_size("a send queue", context.get(Context::log_send_size), log_max_entries);
	return {context.get(Context::log_send_size),
		context.get(Context::log_send_stride) + hw::log_min_stride};
}

RingShape receive_shape(const Context &context, u32 log_max_entries)
{
	require_size("a receive queue", context.get(Context::log_receive_size), log_max_entries);
	return {context.get(Context::log_receive_size),
		context.get(Context::log_receive_stride) + hw::log_min_stride};
}

QueuePairs::Qp::Qp(ObjectTable &table, QpNumber number, const Context &given)
	: entry(table, raw(number)), context(given)
{
	entry.store(bytes_of(context));
}

QueuePairs::QueuePairs(const Platform &platform, const HcaLayout &layout, Adapter &adapter, NodeIdentity node,
		       QpFormat format)
	: monitor_(platform.monitor), layout_(layout), adapter_(adapter), node_(std::move(node)),
	  format_(std::move(format)), qps_(platform, layout.qps, layout.qps.reserved)
{
}

QpNumber QueuePairs::number_in(const Command &command) const
{
	const QpNumber number = command.modifier(hw::QpModifier::qp);
	qps_.table().require_unreserved(raw(number));
	return number;
}

QpState QueuePairs::state_of(QpNumber number) const
{
	return adapter_.query_qp(number).value_or(QpStatus{}).state;
}

// The card enters the later states by itself, so a driver cannot know that a QP has left the earlier ones.
// It also believes a program that gives a false cur_qp_state.
void QueuePairs::require_state(QpNumber number, QpState expected) const
{
	const QpState state = state_of(number);
	if (state == expected)
		return;
	if (state <= QpState::rts)
		monitor_.lapse(Rule::qp_transition, "QP %#x is in %s, not in %s", raw(number), name_of(state),
			       name_of(expected));
	refuse(Status::bad_qp_state, "QP %#x is in %s", raw(number), name_of(state));
}

bool QueuePairs::is_special(QpNumber number) const
{
	return std::ranges::any_of(first_special_, [&](const auto &block) {
		return raw(number) - block.second < special_qps_per_type;
	});
}

// Drivers leave the MTU out until RTR.
void QueuePairs::check_path(const QpAttributes &attributes, QpState state) const
{
	if (attributes.path.port < 1 || attributes.path.port > node_.ports)
		refuse(Status::bad_parameter, "there is no port %u", attributes.path.port);
	if (attributes.pkey_index >= node_.pkeys)
		refuse(Status::bad_parameter, "there is no P_Key at index %u", attributes.pkey_index);
	const bool has_mtu = state != QpState::init && attributes.service != Service::ethernet;
	if (has_mtu && (attributes.mtu < smallest_mtu || attributes.mtu > node_.max_mtu))
		refuse(Status::bad_parameter, "an MTU of %u bytes", attributes.mtu);
}

void QueuePairs::create(Command &command, const std::function<void(const QpAttributes &)> &check_queues)
{
	const QpNumber number = number_in(command);
	const Context context = command.read_mailbox<hw::QpMailbox>().get(hw::QpMailbox::context);
	require_state(number, QpState::reset);

	const QpAttributes attributes = format_.attributes(context);
	if (attributes.service == Service::mlx ? !is_special(number) && !format_.has_second_gsi
					       : is_special(number))
		refuse(Rule::special_qps, Status::bad_parameter,
		       "QP %#x: the MLX transport is for the special QPs alone", raw(number));
	layout_.require_usable(attributes.pd);
	layout_.require_usable(context.get(Context::uar));
	check_path(attributes, QpState::init);
	check_queues(attributes);

	qps_.create(number, context);
	try {
		format_.start(number, context, attributes);
	} catch (const Refusal &) {
		qps_.erase(number);
		throw;
	}
}

void QueuePairs::modify(Command &command, const QpTransition &transition)
{
	const QpNumber number = number_in(command);
	const auto mailbox = command.read_mailbox<hw::QpMailbox>();
	require_state(number, transition.from);

	Qp &qp = qps_.require(number);
	follow_migration(number, qp);
	Context context = qp.context;
	transition.apply(format_.fields, mailbox, context);
	QpAttributes attributes = format_.attributes(context);
	attributes.report_drained = command.modifier(hw::QpModifier::report_drained);
	check_path(attributes, transition.to);
	if (attributes.service == Service::mlx && !is_special(number) && transition.to == QpState::rtr &&
	    attributes.roce.version != hw::roce::Version::v2)
		refuse(Rule::special_qps, Status::bad_parameter,
		       "QP %#x: the MLX transport is for the special QPs and RoCE v2", raw(number));
	if (transition.to == QpState::rtr && format_.check_ready)
		format_.check_ready(number, attributes);

	qp.entry.verify();
	qp.context = context;
	qp.entry.store(bytes_of(context));
	adapter_.modify_qp(number, transition.to, attributes);
}

void QueuePairs::to_error(const Command &command)
{
	const QpNumber number = number_in(command);
	const Qp *qp = qps_.find(number);
	if (!qp)
		refuse(Status::bad_qp_state, "QP %#x is in reset", raw(number));
	adapter_.modify_qp(number, QpState::error, format_.attributes(qp->context));
}

void QueuePairs::to_reset(Command &command)
{
	const QpNumber number = number_in(command);
	if (!(command.opcode_modifier() & hw::from_any_state))
		require_state(number, QpState::error);
	command.return_context(bytes_of(describe(number)));

	if (const Qp *qp = qps_.find(number))
		qp->entry.verify();
	adapter_.destroy_qp(number);
	qps_.erase(number);
}

// The transport arms and migrates a QP by itself.
void QueuePairs::follow_migration(QpNumber number, Qp &qp) const
{
	const QpStatus status = adapter_.query_qp(number).value_or(QpStatus{});
	if (std::exchange(qp.migrations, status.migrations) != status.migrations)
		format_.take_alternate_path(qp.context);
	qp.context.set(Context::migration, status.migration);
}

hw::QpMailbox QueuePairs::describe(QpNumber number)
{
	Qp *qp = qps_.find(number);
	const auto status = adapter_.query_qp(number);
	if (!qp || !status)
		return {};

	follow_migration(number, *qp);
	Context context = qp->context;
	context.set(Context::state, static_cast<hw::QpState>(status->state))
		.set(Context::send_psn, status->send_psn)
		.set(Context::receive_psn, status->receive_psn);
	return hw::QpMailbox{}.set(hw::QpMailbox::context, context);
}

void QueuePairs::query(Command &command)
{
	command.reply(describe(number_in(command)));
}

void QueuePairs::set_special(SpecialQp type, u32 first, u32 alignment)
{
	if (first == 0) {
		first_special_.erase(type);
		return adapter_.set_special_qps(type, std::nullopt);
	}
	if (first % alignment != 0 || !hw::QpModifier::qp.fits(first))
		refuse(Rule::special_qps, Status::bad_parameter, "QP %#x is no multiple of %u", first,
		       alignment);
	qps_.table().require_unreserved(first);
	first_special_[type] = first;
	adapter_.set_special_qps(type, QpNumber{first});
}

} // namespace ridge::model
