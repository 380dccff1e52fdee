# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# A guest's part of `make mutants`. The working folder has the model's log.

# trial LOG COMMAND: the log also gets what the kernel and the model said meanwhile.
trial() {
	local log=$1 start status
	start=$(stat -c %s model.log)
	dmesg --clear
	(eval "$2") >"$log" 2>&1
	status=$?
	{
		dmesg
		tail -c "+$((start + 1))" model.log
		echo "trial ended with status $status"
	} >>"$log"
}

with_module() {
	local file=$1 needs status
	shift
	IFS=, read -ra needs < <(modinfo -F depends "$file")
	((${#needs[@]} == 0)) || modprobe -a "${needs[@]}"
	insmod "$file" || return
	"$@"
	status=$?
	rmmod "$file" && return $status
}

on_active_ports() {
	modprobe ib_umad && opensm --once --timeout 2000 --log_file /tmp/opensm.log >/dev/null && "$@"
}

kunit_results() { cat /sys/kernel/debug/kunit/*/results; }

kunit_case() {
	modprobe kunit && echo -n "*.$2" >/sys/module/kunit/parameters/filter_glob && with_module "$1" kunit_results
}
