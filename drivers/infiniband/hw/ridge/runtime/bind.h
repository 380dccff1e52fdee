/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a C file tells scripts/bindgen.py what C++ may see. */
#ifndef RIDGE_BIND_H
#define RIDGE_BIND_H

#define BIND_PASTE_(a, b) a##b
#define BIND_PASTE(a, b) BIND_PASTE_(a, b)

#define TYPE(type) type BIND_PASTE(bind_type_, __COUNTER__)
#define FUNCTION(name) __typeof__(name) *bind_function_##name
#define CONSTANT(name)                         \
	__typeof__(name) bind_constant_##name; \
	enum { bind_enumerator_##name = (long long)(name) } bind_value_##name

#endif
