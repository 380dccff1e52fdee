// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// lab-check-provider ridge|stock [DEVICE...]: fails unless that provider serves those devices, or all.
// libibverbs falls back to another provider without an error, so a test must ask.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string_view>

#include <dlfcn.h>
#include <infiniband/verbs.h>

namespace {

bool is_served_by(ibv_device *device, const char *wanted)
{
	ibv_context *context = ibv_open_device(device);
	if (!context) {
		std::printf("cannot open %s: %m\n", ibv_get_device_name(device));
		return false;
	}
	Dl_info library{};
	const bool found = dladdr(reinterpret_cast<void *>(context->ops.post_send), &library) != 0;
	const char *actual = found && std::strstr(library.dli_fname, "/libridge") ? "ridge" : "stock";
	const bool right = std::strcmp(actual, wanted) == 0;
	if (!right)
		std::printf("%s is served by the %s provider, not by %s\n", ibv_get_device_name(device),
			    actual, wanted);
	return ibv_close_device(context) == 0 && right;
}

} // namespace

int main(int argc, char **argv)
{
	if (argc < 2) {
		std::puts("usage: lab-check-provider ridge|stock [DEVICE...]");
		return 2;
	}
	int count = 0;
	ibv_device **devices = ibv_get_device_list(&count);
	if (!devices || count == 0) {
		std::puts("libibverbs finds no device");
		return 1;
	}
	bool right = true;
	for (int i = 0; i < count; i++) {
		const std::string_view name = ibv_get_device_name(devices[i]);
		if (argc == 2 || std::count(argv + 2, argv + argc, name) > 0)
			right = is_served_by(devices[i], argv[1]) && right;
	}
	ibv_free_device_list(devices);
	return right ? 0 : 1;
}
