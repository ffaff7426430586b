# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Threads, fork, exec, signals, mappings and system calls behave as on Linux,
# in static and in dynamic programs.
. "$TOP/tests/harness/programs.sh"

process_model() {
	local program
	for program in /protected/*; do
		check_each "${program##*/}" "${program##*/}"
	done
	check_nothing_is_left
}

needs test-programs
programs=(calls-dynamic forks mappings signals threads-dynamic)
! long "each program linked both ways" || programs=({calls,forks,mappings,signals,threads}{,-dynamic})
boot process_model MEM=512 TIMEOUT=1200 KERNEL_ARGS=sysctl.kernel.randomize_va_space=2 \
	PROTECT="$(protect "${programs[@]}")" ADAPT_FLAGS='--pass-env GREETING'
