// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "context.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include <sys/mman.h>

#include "ridge/hw/connectx/registers.hpp"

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

constexpr u64 direct_path_capabilities = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A |
					 IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_XRC |
					 IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MANAGED_FLOW_STEERING;

// `attributes` has room for all, whatever the application was built with.
void complete(ibv_device_attr_ex &attributes, const DeviceFacts &facts, u64 lacking, bool uses_kernel_path)
{
	const u64 hidden = lacking | (uses_kernel_path ? direct_path_capabilities : 0);
	attributes.orig_attr.device_cap_flags &= ~hidden;
	attributes.device_cap_flags_ex =
		(attributes.device_cap_flags_ex | attributes.orig_attr.device_cap_flags) & ~hidden;
	attributes.rss_caps.rx_hash_fields_mask = facts.hashed_fields;
	attributes.rss_caps.rx_hash_function = facts.hash_functions;
	if (!uses_kernel_path)
		return;
	attributes.orig_attr.max_mw = 0;
	attributes.rss_caps = {};
	attributes.max_wq_type_rq = attributes.raw_packet_caps = 0;
}

// Gives nothing, and says why, for an unknown choice.
std::optional<bool> wants_kernel_path()
{
	const char *choice = std::getenv("RIDGE_DATAPATH");
	if (!choice || *choice == '\0' || std::strcmp(choice, "direct") == 0)
		return false;
	if (std::strcmp(choice, "kernel") == 0)
		return true;
	std::fprintf(stderr, "ridge: RIDGE_DATAPATH must be \"direct\" or \"kernel\", not \"%s\"\n", choice);
	return std::nullopt;
}

u16 rate_of(const ibv_port_attr &port)
{
	// By the width's bit: 1X, 4X, 8X, 12X. Up to QDR, the speed's code is its multiple of 2.5 Gb/s.
	constexpr std::array<u32, 4> lanes{1, 4, 8, 12};
	const u32 bit = std::countr_zero(port.active_width);
	return (bit < lanes.size() ? lanes[bit] : 1) * port.active_speed;
}

} // namespace

Result<ContextFacts> request_context(verbs_context &context, u32 wanted, void *answer,
				     std::size_t answer_size)
{
	Message<ibv_get_context, extension::Offer> command{
		.driver = {.magic = extension::magic, .version = extension::version, .wanted = wanted}};
	Message<ib_uverbs_get_context_resp, extension::Answer> response{};
	TRY(from_errno(ibv_cmd_get_context(&context, &command.core, sizeof(command), &response.core,
					   sizeof(response))));
	std::memcpy(answer, response.driver.stock, answer_size);
	const extension::Acceptance &acceptance = response.driver.acceptance;
	return ContextFacts{.cqe_size = hw::cqe_size,
			    .features =
				    acceptance.magic == extension::magic ? acceptance.granted & wanted : 0};
}

verbs_context *Context::open(ibv_device *device, int command_fd, void *)
{
	const auto &ours = static_cast<const Device &>(*verbs_get_device(device));
	auto *opened = static_cast<OpenDevice *>(_verbs_init_and_alloc_context(
		device, command_fd, sizeof(OpenDevice), nullptr, abi_of(ours.format).driver_id));
	if (!opened)
		return nullptr;

	std::construct_at(&opened->context, opened->verbs.context, ours);
	if (const Status started = opened->context.init(opened->verbs, ours.abi_version); !started) {
		close(&opened->verbs.context);
		errno = to_errno(started);
		return nullptr;
	}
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

Status Context::init(verbs_context &verbs, u32 abi_version)
{
	namespace feature = extension::feature;
	uses_kernel_path_ = TRY(valid(wants_kernel_path()));
	const u32 wanted =
		uses_kernel_path_ ? feature::kernel_data_path : feature::liveness_page | feature::qp_buffers;
	facts_ = TRY(abi_.open(verbs, abi_version, wanted));
	if (uses_kernel_path_ && !(facts_.features & feature::kernel_data_path)) {
		std::fprintf(
			stderr,
			"ridge: %s: RIDGE_DATAPATH=kernel needs a ConnectX card and the module ib_ridge\n",
			ibv_get_device_name(verbs_.device));
		return Error{EOPNOTSUPP};
	}
	TRY(learn_limits());
	offer_common_verbs(verbs, format_);
	if (uses_kernel_path_) {
		offer_kernel_path(verbs);
		return {};
	}

	TRY(require(std::has_single_bit(facts_.qp_table_size), EPROTO));
	records_.init(format_, facts_.record_context_size);
	offer_direct_path(verbs, format_, has_ethernet_);
	return &abi_ == &mthca_abi ? private_pd_.create(&verbs_) : Status{};
}

// After a failure the next call maps what is still missing.
Status Context::map_pages()
{
	constexpr u32 uar_page = 0;
	if (has_pages_)
		return {};
	const Guard guard{mapping_mutex_};
	if (has_pages_)
		return {};

	if (!qps_.is_ready())
		TRY(qps_.init(facts_.qp_table_size));
	if (!uar_.data())
		TRY(uar_.map_device_page(verbs_, uar_page, PROT_WRITE));
	if (facts_.features & extension::feature::liveness_page)
		TRY(liveness_page_.map_device_page(verbs_, extension::liveness_page_offset, PROT_READ));
	map_optional_pages();
	has_pages_ = true;
	return {};
}

void Context::map_optional_pages()
{
	// Doorbells do the same work, so a host that cannot map BlueFlame goes without.
	constexpr u32 blueflame_page = 1;
	const u32 size = facts_.blueflame_size;
	if (size != 0 && blueflame_page_.map_device_page(verbs_, blueflame_page, PROT_WRITE)) {
		blueflame_.init(blueflame_page_.data(), size);
		const u32 count =
			std::min<u32>({facts_.blueflame_count, static_cast<u32>(page_size() / size), 31});
		taken_blueflames_ = ~0U << count | 1;
	}
	if (clock_place_ && clock_page_.map_device_page(verbs_, clock_place_->page, PROT_READ))
		clock_ = reinterpret_cast<const volatile u32 *>(clock_page_.data() +
								clock_place_->offset % page_size());
}

u32 Context::take_blueflame(BlueFlame &blueflame)
{
	u32 taken = taken_blueflames_;
	do {
		if (taken == ~0U)
			return 0;
	} while (!taken_blueflames_.compare_exchange_weak(taken, taken | (taken + 1)));

	const u32 index = std::countr_one(taken);
	blueflame.init(blueflame_page_.data() + index * facts_.blueflame_size, facts_.blueflame_size, false);
	return index;
}

Status Context::learn_limits()
{
	ibv_device_attr_ex attributes;
	clock_place_ = TRY(query_device(nullptr, attributes, sizeof(attributes))).clock;
	const ibv_device_attr &limits = attributes.orig_attr;
	qp_limits_ = {format_, static_cast<u32>(limits.max_qp_wr), static_cast<u32>(limits.max_sge)};
	port_count_ = std::min(limits.phys_port_cnt, max_ports);
	capabilities_ = limits.device_cap_flags;
	// Only a device with an Ethernet port has this flag, but a stock module gives it to any ConnectX.
	for (u8 port = 1; has(IBV_DEVICE_RAW_IP_CSUM) && port <= port_count_; ++port)
		has_ethernet_ |= TRY(port_facts(port)).is_ethernet();
	has_timestamps_ = attributes.completion_timestamp_mask != 0;
	return {};
}

Result<u64> Context::read_clock()
{
	using Clock = hw::connectx::Clock;
	TRY(require(!uses_kernel_path_, EOPNOTSUPP));
	TRY(map_pages());
	TRY(require(clock_ != nullptr, EOPNOTSUPP));
	const auto read = [this](auto half) {
		return Be32::from_stored(clock_[half.offset / sizeof(u32)]).value();
	};

	// If the low half wraps between the reads, it will not do so again for seconds.
	const u32 before = read(Clock::high);
	u32 low = read(Clock::low);
	const u32 high = read(Clock::high);
	if (high != before)
		low = read(Clock::low);
	return u64{high} << 32 | low;
}

Result<DeviceFacts> Context::query_device(const ibv_query_device_ex_input *input,
					  ibv_device_attr_ex &attributes, std::size_t size)
{
	const DeviceFacts facts = TRY(abi_.query_device(verbs_, input, attributes, size));
	const u64 version = facts.firmware_version;
	ibv_device_attr &base = attributes.orig_attr;
	std::snprintf(base.fw_ver, sizeof(base.fw_ver), "%u.%u.%0*u", static_cast<u16>(version >> 32),
		      static_cast<u16>(version >> 16), abi_.firmware_patch_digits, static_cast<u16>(version));
	ibv_device_attr_ex whole{};
	size = std::min(size, sizeof(whole));
	std::memcpy(&whole, &attributes, size);
	complete(whole, facts, abi_.hidden_capabilities, uses_kernel_path_);
	std::memcpy(&attributes, &whole, size);
	return facts;
}

Status Context::query_port(u8 port, ibv_port_attr &attributes)
{
	struct ibv_query_port command{};
	TRY(from_errno(ibv_cmd_query_port(&verbs_, port, &attributes, &command, sizeof(command))));
	if (has_port(port))
		ports_[port - 1] = {static_cast<u32>(attributes.gid_tbl_len), rate_of(attributes),
				    attributes.link_layer};
	return {};
}

Result<PortFacts> Context::port_facts(u8 port)
{
	if (ibv_port_attr attributes{}; ports_[port - 1].load().gid_count == 0)
		TRY(query_port(port, attributes));
	return ports_[port - 1].load();
}

Status Context::register_memory(ibv_pd &pd, void *start, std::size_t length, u64 address, int access,
				verbs_mr &region)
{
	Message<struct ibv_reg_mr, u64> command{};
	ib_uverbs_reg_mr_resp response{};
	return from_errno(ibv_cmd_reg_mr(&pd, start, length, address, access, &region, &command.core,
					 sizeof(command.core) + abi_.registration_size, &response,
					 sizeof(response)));
}

} // namespace ridge::provider
