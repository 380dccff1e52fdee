# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Waiting without starting a process, which is slow under emulation.

nap() {
	[[ -v nap_pipe ]] || exec {nap_pipe}<> <(:)
	read -rt "${1:-0.1}" -u "$nap_pipe" || true
}

# within SECONDS CONDITION...
within() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		nap 0.1
	done
}

# meet NAME: returns when every guest has come here, and fails if one has ended without coming.
meet() {
	local guest
	: >"/lab/run/$LAB_GUEST/at-$1"
	for ((guest = 0; guest < LAB_GUESTS; guest++)); do
		until [[ -e /lab/run/$guest/at-$1 ]]; do
			if [[ -e /lab/run/$guest/at-end && ! -e /lab/run/$guest/at-$1 ]]; then
				echo "lab-barrier: guest $guest has already ended" >&2
				return 1
			fi
			nap 0.1
		done
	done
}
