// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "context.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace ridge::provider {

namespace {

// libibverbs allocates this, and initialises the first member.
struct OpenDevice {
	verbs_context verbs;
	Context context;
};

OpenDevice &open_device_of(ibv_context *context)
{
	return *reinterpret_cast<OpenDevice *>(verbs_get_ctx(context));
}

const Abi &abi_of(queue::Format format)
{
	return format == queue::Format::connectx ? mlx4_abi : mthca_abi;
}

// The kernel may offer these, but they need verbs or work requests that this provider lacks.
constexpr u32 unimplemented_capabilities = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A |
					   IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS |
					   IBV_DEVICE_XRC | IBV_DEVICE_UD_IP_CSUM | IBV_DEVICE_RC_IP_CSUM |
					   IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MANAGED_FLOW_STEERING;

template <class Member>
void set_if_present(ibv_device_attr_ex &attributes, std::size_t size, Member ibv_device_attr_ex::*member,
		    u32 value)
{
	if (reinterpret_cast<u8 *>(&(attributes.*member) + 1) <= reinterpret_cast<u8 *>(&attributes) + size)
		attributes.*member = value;
}

u32 rate_of(const ibv_port_attr &port)
{
	// By the width's bit: 1X, 4X, 8X, 12X. Up to QDR, the speed's code is its multiple of 2.5 Gb/s.
	constexpr std::array<u32, 4> lanes{1, 4, 8, 12};
	const u32 bit = std::countr_zero(port.active_width);
	return (bit < lanes.size() ? lanes[bit] : 1) * port.active_speed;
}

} // namespace

verbs_context *Context::open(ibv_device *device, int command_fd, void *)
{
	const auto &ours = static_cast<const Device &>(*verbs_get_device(device));
	auto *opened = static_cast<OpenDevice *>(_verbs_init_and_alloc_context(
		device, command_fd, sizeof(OpenDevice), nullptr, abi_of(ours.format).driver_id));
	if (!opened)
		return nullptr;

	std::construct_at(&opened->context, opened->verbs.context, ours);
	if (const int error = opened->context.init(opened->verbs, ours.abi_version)) {
		close(&opened->verbs.context);
		errno = error;
		return nullptr;
	}
	verbs_set_ops(&opened->verbs, &context_operations());
	return &opened->verbs;
}

// Objects that the application left behind, and the private PD, go when the kernel's context does.
void Context::close(ibv_context *context)
{
	OpenDevice &opened = open_device_of(context);
	verbs_uninit_context(&opened.verbs);
	std::destroy_at(&opened.context);
	std::free(&opened);
}

Context &Context::of(ibv_context *context)
{
	return open_device_of(context).context;
}

Context::Context(ibv_context &verbs, const Device &device)
	: verbs_(verbs), format_(device.format), abi_(abi_of(device.format))
{
}

int Context::init(verbs_context &verbs, u32 abi_version)
{
	constexpr u32 uar_page = 0, blueflame_page = 1;

	ContextFacts facts{};
	if (const int error = abi_.open(verbs, abi_version, facts))
		return error;
	if (const int error = qps_.init(facts.qp_table_size))
		return error;
	if (const int error = uar_.map_device_page(verbs_, uar_page))
		return error;
	cqe_size_ = facts.cqe_size;
	records_.init(format_, facts.record_context_size);

	// Doorbells do the same work, so a host that cannot map BlueFlame goes without.
	if (facts.blueflame_size != 0 && blueflame_page_.map_device_page(verbs_, blueflame_page) == 0)
		blueflame_.init(blueflame_page_.data(), facts.blueflame_size);

	if (const int error = learn_limits())
		return error;
	return format_ == queue::Format::connectx ? 0 : private_pd_.create(&verbs_);
}

int Context::learn_limits()
{
	ibv_device_attr_ex attributes;
	if (const int error = query_device(nullptr, attributes, sizeof(attributes)))
		return error;
	const ibv_device_attr &limits = attributes.orig_attr;
	qp_limits_ = {format_, static_cast<u32>(limits.max_qp_wr), static_cast<u32>(limits.max_sge)};
	port_count_ = std::min(limits.phys_port_cnt, max_ports);
	return 0;
}

int Context::query_device(const ibv_query_device_ex_input *input, ibv_device_attr_ex &attributes,
			  std::size_t size)
{
	ibv_device_attr &base = attributes.orig_attr;
	if (size < sizeof(base))
		return EINVAL;

	// Every extended attribute describes something that this provider lacks, so only the base is asked
	// for.
	std::memset(&attributes, 0, size);
	ib_uverbs_ex_query_device_resp response{};
	std::size_t response_size = sizeof(response);
	if (const int error = ibv_cmd_query_device_any(&verbs_, input, &attributes, sizeof(base), &response,
						       &response_size))
		return error;

	const u64 version = response.base.fw_ver;
	std::snprintf(base.fw_ver, sizeof(base.fw_ver), "%u.%u.%0*u", static_cast<u16>(version >> 32),
		      static_cast<u16>(version >> 16), abi_.firmware_patch_digits, static_cast<u16>(version));
	base.device_cap_flags &= ~unimplemented_capabilities;
	base.max_mw = 0;
	set_if_present(attributes, size, &ibv_device_attr_ex::device_cap_flags_ex, base.device_cap_flags);
	set_if_present(attributes, size, &ibv_device_attr_ex::phys_port_cnt_ex, base.phys_port_cnt);
	return 0;
}

int Context::query_port(u8 port, ibv_port_attr &attributes)
{
	struct ibv_query_port command{};
	const int error = ibv_cmd_query_port(&verbs_, port, &attributes, &command, sizeof(command));
	if (!error && has_port(port))
		ports_[port - 1] = {static_cast<u32>(attributes.gid_tbl_len), rate_of(attributes)};
	return error;
}

int Context::port_facts(u8 port, PortFacts &facts)
{
	ibv_port_attr attributes{};
	const int error = ports_[port - 1].load().gid_count != 0 ? 0 : query_port(port, attributes);
	facts = ports_[port - 1];
	return error;
}

int Context::register_memory(ibv_pd &pd, void *start, std::size_t length, u64 address, int access,
			     verbs_mr &region)
{
	Message<struct ibv_reg_mr, u64> command{};
	ib_uverbs_reg_mr_resp response{};
	return ibv_cmd_reg_mr(&pd, start, length, address, access, &region, &command.core,
			      sizeof(command.core) + abi_.registration_size, &response, sizeof(response));
}

} // namespace ridge::provider
