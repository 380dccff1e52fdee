// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "stand_ins.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstring>

namespace ridge::test {
namespace {

FakeFirmware *current_firmware;

} // namespace

std::string last_refusal;

Dwords Dwords::of(Bytes bytes)
{
	Dwords dwords;
	for (u32 offset = 0; offset < bytes.size(); offset += sizeof(Be32)) {
		Be32 dword;
		std::memcpy(&dword, &bytes[offset], sizeof(dword));
		if (dword.value() != 0)
			dwords[offset] = dword.value();
	}
	return dwords;
}

void Dwords::write_to(std::span<std::byte> bytes) const
{
	std::ranges::fill(bytes, std::byte{});
	for (const auto &[offset, value] : *this) {
		const Be32 dword{value};
		ASSERT_LT(offset, bytes.size());
		std::memcpy(&bytes[offset], &dword, sizeof(dword));
	}
}

Dwords operator|(Dwords one, const Dwords &other)
{
	for (const auto &[offset, value] : other)
		one[offset] |= value;
	return one;
}

void PrintTo(const Dwords &dwords, std::ostream *stream)
{
	for (const auto &[offset, value] : dwords)
		*stream << "\n" << std::hex << offset << ": " << value;
}

void PrintTo(const Sent &command, std::ostream *stream)
{
	*stream << std::hex << "command " << command.opcode << '.' << command.opcode_modifier << " for "
		<< command.input_modifier << (command.has_output_mailbox ? ", with an output mailbox" : "");
	PrintTo(command.mailbox, stream);
}

FakeFirmware::FakeFirmware()
{
	current_firmware = this;
}

Sent FakeFirmware::take()
{
	const std::vector<Sent> taken = std::exchange(sent, {});
	EXPECT_EQ(taken.size(), 1U);
	return taken.empty() ? Sent{} : taken.back();
}

} // namespace ridge::test

namespace ridge {

CommandEngine::CommandEngine(Dma &dma, CommandRegister &hcr, const CommandRules &rules)
	: dma_(dma), hcr_(hcr), rules_(rules)
{
}

Result<u64> CommandEngine::execute(const Request &request, Bytes input, std::span<std::byte> output)
{
	test::FakeFirmware &fake = *test::current_firmware;
	fake.sent.push_back({raw(request.opcode), request.opcode_modifier, request.input_modifier,
			     test::Dwords::of(input), request.has_output_mailbox});
	TRY(require(fake.error == 0, fake.error));
	if (!output.empty())
		fake.answer.write_to(output);
	return 0U;
}

} // namespace ridge

// The kernel. There is one thread, and a process's memory is our own. A null buffer is a bad address.

void mutex_init(mutex *, const char *, lock_class_key *) {}
void spin_lock_init(spinlock_t *, const char *, lock_class_key *) {}
void sema_init(semaphore *, int) {}
void init_completion(completion *) {}
void xa_init_for_numbers(xarray *) {}
void xa_destroy(xarray *) {}
void ratelimit_init(ratelimit_state *) {}

void *kvzalloc(std::size_t size, gfp_t)
{
	return std::calloc(1, size);
}

void kvfree(const void *memory)
{
	std::free(const_cast<void *>(memory));
}

void log_refusal(const char *format, void *arguments)
{
	std::array<char, 512> text{};
	std::vsnprintf(text.data(), text.size(), format, *static_cast<std::va_list *>(arguments));
	ridge::test::last_refusal = text.data();
}

int ib_copy_from_udata(void *to, ib_udata *udata, std::size_t size)
{
	if (!udata->inbuf)
		return -EFAULT;
	std::memcpy(to, udata->inbuf, size);
	return 0;
}

int ib_copy_to_udata(ib_udata *udata, const void *from, std::size_t size)
{
	if (!udata->outbuf)
		return -EFAULT;
	std::memcpy(udata->outbuf, from, size);
	return 0;
}

bool ib_is_udata_cleared(ib_udata *udata, std::size_t offset, std::size_t size)
{
	const auto *start = static_cast<const char *>(udata->inbuf) + offset;
	return std::all_of(start, start + size, [](char byte) { return byte == 0; });
}
