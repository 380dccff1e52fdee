# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash

_ridgectl_cards() {
	local function vendor
	for function in /sys/bus/pci/devices/*; do
		read -r vendor 2>/dev/null <"$function/vendor" || continue
		[[ $vendor != 0x15b3 && $vendor != 0x1867 ]] || echo "${function##*/}"
	done
	ls /sys/class/infiniband 2>/dev/null
}

_ridgectl() {
	# Bash splits words at colons, which PCI addresses have.
	local line=${COMP_LINE:0:COMP_POINT} words word choices
	local current=${line##* }
	read -ra words <<<"${line%"$current"}"
	choices="status enable disable selftest boot refresh forget --version"
	for word in "${words[@]:1}"; do
		case $word in
		status) choices="--check --report --unmasked $(_ridgectl_cards)" ;;
		enable | disable) choices="--once --force $(_ridgectl_cards)" ;;
		selftest) choices="--listen --peer --port --tcp-port --report --unmasked $(_ridgectl_cards)" ;;
		forget) choices=--keep-list ;;
		boot) choices=--guarded ;;
		refresh) choices=--withdraw ;;
		esac
	done
	case ${words[-1]} in
	--port) choices="1 2" ;;
	--peer | --tcp-port) choices= ;;
	--report)
		mapfile -t COMPREPLY < <(compgen -f -- "$current")
		return
		;;
	*) choices+=" --json --help" ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
	[[ $current != *:* || $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${current%:*}:"}")
}

complete -F _ridgectl ridgectl
