# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For the suites that use the hostile module.

# On the host: every guard, in the order of their numbers.
guard_names() { sed -nE 's/^    ([A-Z][A-Za-z0-9]*),$/\1/p' "$TOP/guardian/guards/src/list.rs"; }

# guard_numbers NAME[+NAME]: on the host. Prints the two numbers by which the module switches them off.
guard_numbers() {
	local name number numbers=()
	for name in ${1/+/ }; do
		number=$(guard_names | grep -nx -- "$name") || die "no guard is called $name"
		numbers+=("${number%:*}")
	done
	echo "${numbers[0]},${numbers[1]:-0}"
}

load_hostile_module() {
	insmod "/hostile/$GUARDIAN.ko" \
		first_call="0x$(awk '$3 == "__arm64_sys_io_setup" { print $1 }' /proc/kallsyms)"
}
