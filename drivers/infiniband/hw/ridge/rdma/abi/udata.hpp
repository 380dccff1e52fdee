// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Moving a provider's own part of a request and of its answer.
#pragma once

#include "runtime/arithmetic.hpp"
#include "runtime/rdma.hpp"
#include "runtime/result.hpp"

namespace ridge::abi {

inline bool is_zero_from(ib_udata &udata, std::size_t offset)
{
	return udata.inlen <= offset || ib_is_udata_cleared(&udata, offset, udata.inlen - offset);
}

// A longer request comes from a newer provider. It is good as long as it asks for nothing new.
inline Status require_zeroes_from(ib_udata &udata, std::size_t offset)
{
	return require(is_zero_from(udata, offset), EOPNOTSUPP,
		       "the provider's request of %zu bytes asks for something after byte %zu", udata.inlen,
		       offset);
}

// What follows the first `needed` bytes is zero if the provider leaves it out.
template <class Request> Result<Request> read_request(ib_udata &udata, std::size_t needed = sizeof(Request))
{
	TRY(require(udata.inlen >= needed, EINVAL, "the provider's request has %zu bytes of %zu", udata.inlen,
		    needed));
	TRY(require_zeroes_from(udata, sizeof(Request)));
	Request request{};
	TRY(from_errno(ib_copy_from_udata(&request, &udata, min(udata.inlen, sizeof(request)))));
	return request;
}

// Writes as much as the provider has room for, which must be at least `needed` bytes.
template <class Answer>
Status write_answer(ib_udata &udata, const Answer &answer, std::size_t needed = sizeof(Answer))
{
	TRY(require(udata.outlen >= needed, EINVAL, "the provider has room for %zu bytes of an answer of %zu",
		    udata.outlen, needed));
	return from_errno(ib_copy_to_udata(&udata, &answer, min(udata.outlen, sizeof(answer))));
}

} // namespace ridge::abi
