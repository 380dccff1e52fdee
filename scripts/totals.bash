# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Adds up the lines `N passed, N failed` with which the tests and the linters end.
passed=0 failed=0

# add_totals LOG STATUS
add_totals() {
	local passes failures
	read -r passes _ failures _ < <(grep -E '^[0-9]+ passed, [0-9]+ failed$' "$1" | tail -n 1)
	# A step that broke before it could count is a failure too.
	(($2 == 0 || ${failures:-0} > 0)) || failures=1
	passed=$((passed + ${passes:-0})) failed=$((failed + ${failures:-0}))
}

show_totals() {
	echo "$passed passed, $failed failed"
	((failed == 0))
}
