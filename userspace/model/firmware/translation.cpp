// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/translation.hpp"

namespace ridge::model {

namespace {

using hw::Mtt;

constexpr u32 log_max_page_size = 40;
constexpr u64 max_pages = 1 << 24;
// The card's cache holds this many entries of each buffer, from the moment that it is handed over.
constexpr u64 cached_entries = 64;
constexpr u8 canary_byte = 0xc4;

std::span<u8> bytes_in(std::vector<Mtt> &entries)
{
	return {reinterpret_cast<u8 *>(entries.data()), entries.size() * sizeof(Mtt)};
}

class PagedBuffer : public Buffer {
public:
	PagedBuffer(const Platform &platform, IcmAddress first_entry, u64 pages, const PageRun &run)
		: platform_(platform), first_entry_(first_entry), run_(run),
		  pin_(platform.memory, "MTT", first_entry, pages * sizeof(Mtt)),
		  cache_(read_entries(0, pages))
	{
		for (u64 page = cached_entries; page < pages; page += cached_entries)
			read_entries(page, pages);
		platform.monitor.trace("mtt")
			.number("address", run.mtt_address)
			.number("pages", pages)
			.bytes("data", bytes_in(cache_));
	}

	PagedBuffer(const PagedBuffer &) = delete;
	PagedBuffer &operator=(const PagedBuffer &) = delete;

	// A card may use the pages up to this moment, so a driver that lets them go first has a race.
	~PagedBuffer() override
	{
		u8 byte = 0;
		if (!cache_.empty() && !run_.is_fast_registration)
			platform_.master.read(cache_.front().get(Mtt::address) + run_.first_byte, {&byte, 1},
					      Rule::mtt_present);
	}

	bool read(u64 offset, std::span<u8> into) override
	{
		return for_each_page(offset, into.size(), [&](BusAddress address, u64 done, u64 size) {
			return platform_.master.read(address, into.subspan(done, size), Rule::mtt_present);
		});
	}

	bool write(u64 offset, std::span<const u8> from) override
	{
		return for_each_page(offset, from.size(), [&](BusAddress address, u64 done, u64 size) {
			return platform_.master.write(address, from.subspan(done, size), Rule::mtt_present);
		});
	}

private:
	u64 page_size() const { return 1ULL << run_.log_page_size; }
	IcmAddress entry_address(u64 page) const { return first_entry_ + page * sizeof(Mtt); }

	bool is_usable(const Mtt &entry) const
	{
		return entry.get(Mtt::present) && raw(entry.get(Mtt::address)) % page_size() == 0;
	}

	std::vector<Mtt> read_entries(u64 page, u64 end) const
	{
		std::vector<Mtt> entries(std::min(end - page, cached_entries));
		if (!platform_.memory.read(entry_address(page), bytes_in(entries)))
			refuse(Status::icm_error, "cannot read the MTT");
		for (const Mtt &entry : entries) {
			if (!is_usable(entry))
				refuse(Rule::mtt_present, Status::bad_parameter,
				       "the MTT entry at %#llx is absent, or its page is not aligned",
				       raw(entry_address(page)));
			++page;
		}
		return entries;
	}

	std::optional<BusAddress> translate(u64 page)
	{
		Mtt entry;
		if (!platform_.memory.read(entry_address(page), writable_bytes_of(entry)))
			return std::nullopt;

		const bool stale =
			page < cache_.size() && cache_[page].get(Mtt::address) != entry.get(Mtt::address);
		if (!stale && is_usable(entry))
			return entry.get(Mtt::address);
		platform_.monitor.broken(Rule::mtt_present,
					 "the MTT entry at %#llx changed after it was handed over",
					 raw(entry_address(page)));
		return std::nullopt;
	}

	template <class Move> bool for_each_page(u64 offset, u64 size, Move move)
	{
		if (!fits_in(run_.length, offset, size))
			return false;
		for (u64 done = 0; done < size;) {
			const u64 position = run_.first_byte + offset + done;
			const u64 within = position % page_size();
			const u64 piece = std::min(size - done, page_size() - within);
			const auto page = translate(position >> run_.log_page_size);
			if (!page || !move(*page + within, done, piece))
				return false;
			done += piece;
		}
		return true;
	}

	Platform platform_;
	IcmAddress first_entry_;
	PageRun run_;
	ContextMemory::Pin pin_;
	std::vector<Mtt> cache_;
};

} // namespace

TranslationTable::TranslationTable(const Platform &platform, const HcaLayout &layout, Format format)
	: platform_(platform), reserved_(layout.reserved_mtts), room_(layout.mtt_room()), format_(format),
	  pin_(platform.memory, "reserved MTT", reserved_.base, reserved_.size())
{
	platform.memory.write(reserved_.base, canary());
}

std::vector<u8> TranslationTable::canary() const
{
	std::vector<u8> bytes(reserved_.size(), canary_byte);
	return bytes;
}

void TranslationTable::verify_reserved() const
{
	std::vector<u8> found(reserved_.size());
	if (platform_.memory.read(reserved_.base, found) && found != canary())
		platform_.monitor.broken(Rule::reserved_objects,
					 "the firmware's MTT entries were overwritten");
}

IcmAddress TranslationTable::locate(u64 mtt_address, u64 entries) const
{
	const u64 offset =
		format_.relative_addresses ? mtt_address : IcmAddress{mtt_address} - reserved_.base;
	if (offset % sizeof(Mtt) != 0 || !fits_in(room_, offset, entries * sizeof(Mtt)))
		refuse(Status::bad_index, "%llu entries at %#llx are outside the MTT", entries, mtt_address);
	if (offset < reserved_.size())
		refuse(Rule::reserved_objects, Status::bad_resource,
		       "the MTT entry at %#llx belongs to the firmware", mtt_address);
	return reserved_.base + offset;
}

u64 TranslationTable::pages_in(const PageRun &run) const
{
	if (run.log_page_size < format_.log_min_page_size || run.log_page_size > log_max_page_size)
		refuse(Status::bad_parameter, "pages of 2^%u bytes", run.log_page_size);
	const u64 page_size = 1ULL << run.log_page_size;
	if (run.length / page_size >= max_pages)
		refuse(Status::exceeds_limit, "a buffer of %#llx bytes", run.length);
	return run.length ? (run.first_byte % page_size + run.length + page_size - 1) / page_size : 0;
}

std::unique_ptr<Buffer> TranslationTable::open(const PageRun &run) const
{
	const u64 pages = pages_in(run);
	if (run.mtt_address % format_.run_alignment != 0)
		refuse(Status::bad_parameter, "the MTT entry at %#llx starts no segment", run.mtt_address);

	PageRun checked = run;
	checked.first_byte %= 1ULL << run.log_page_size;
	const IcmAddress first_entry = pages ? locate(run.mtt_address, pages) : reserved_.base;
	return std::make_unique<PagedBuffer>(platform_, first_entry, pages, checked);
}

std::unique_ptr<ContextMemory::Pin> TranslationTable::reserve(u64 mtt_address, u64 entries) const
{
	if (entries > max_pages)
		refuse(Status::exceeds_limit, "room for %llu pages", entries);
	return std::make_unique<ContextMemory::Pin>(platform_.memory, "MTT", locate(mtt_address, entries),
						    entries * sizeof(Mtt));
}

void TranslationTable::store(u64 mtt_address, std::span<const u8> entries) const
{
	const u64 count = entries.size() / sizeof(Mtt);
	const auto pin = reserve(mtt_address, count);
	platform_.memory.write(locate(mtt_address, count), entries);
}

void TranslationTable::write_entries(Command &command) const
{
	using Header = hw::WriteMttHeader;
	const u64 mtt_address = command.read_mailbox<Header>().get(Header::mtt_address);
	auto entries = command.read_list<Mtt>(command.modifier(), sizeof(Header));
	if (!format_.relative_addresses && entries.size() % 2 != 0)
		refuse(Status::bad_parameter, "an odd number of entries");
	store(mtt_address, bytes_in(entries));
}

} // namespace ridge::model
