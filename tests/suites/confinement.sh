# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The Guardian holds a program to its policy and its signer's ceiling. The control of each
# attempt is the same program with no policy, or one that runs inside its host.

# outcome COMMAND...: what it printed, on one line, and its status unless that is 0.
outcome() {
	local text status=0
	rm -rf made
	# The pipe stays open until the intruder, too, has ended.
	text=$(protected "$@" </suite) || status=$?
	[ ! -d made ] || text+=' made'
	[ "$status" = 0 ] || text+=" $status"
	xargs <<<"$text"
}

ends_as() { expect_equal "$(outcome "${@:2}")" "$1"; }

# is_denied ATTEMPT
is_denied() {
	local kind
	for kind in '' -dynamic; do
		ends_as EPERM "/images/confined$kind" "$1"
		ends_as 'done made' "/images/free$kind" "$1"
	done
}

# needs_the_kernel ATTEMPT CONTROL-OUTCOME
needs_the_kernel() {
	ends_as 'EPERM intact' /images/host "$1" /images/confined
	ends_as "$2" /images/host "$1" /images/free
}

# cannot_arise ATTEMPT OUTCOME CONTROL-OUTCOME: it fails with no policy, too.
cannot_arise() {
	local text status=0
	ends_as "$2 intact" /images/host "$1" /images/free
	text=$(/images/host "$1" in-process) || status=$?
	expect_equal "$(xargs <<<"$text $status")" "$3"
}

# differs ATTEMPT IMAGE OUTCOME CONTROL-IMAGE
differs() {
	ends_as "$3" "/images/$2" "$1"
	ends_as 'done' "/images/$4" "$1"
}

knows_its_entry() {
	ends_as 'done' /images/confined know_entry
	ends_as 'done' /images/bare-dynamic know_entry
}

exec_is_denied() {
	expect_equal "$(protected /images/shell -c '/images/host call' 2>&1 | grep -c 'not permitted')" 1
	refute test -d made
	protected /images/free-shell -c '/images/host call'
	rmdir made
}

with_a_policy() {
	check "a denied call gives EPERM and has no effect" is_denied call
	check "a thread is bound" is_denied in_thread
	check "a child is bound" is_denied in_child
	check "a signal handler is bound" is_denied in_handler
	check "generated code is bound" is_denied generated_code
	check "an svc with another immediate is bound" is_denied other_immediate
	check "the upper half of a call's number hides nothing" is_denied high_bits
	check "diverting calls lifts nothing" is_denied after_diverting

	check "a program that may only write can map memory before its entry point" \
		ends_as 'done' /images/bare-dynamic map_memory_early
	check "it cannot after" differs map_memory bare-dynamic EPERM free-dynamic
	check "nor can a static program" differs map_memory no-mmap EPERM free
	check "it cannot map its host's file even before" differs map_file_early bare-dynamic EPERM free-dynamic
	check "AT_ENTRY is the program's own" knows_its_entry

	check "it cannot load from its host's memory" cannot_arise load SEGV 'done intact 0'
	check "it cannot store to its host's memory" cannot_arise store SEGV 'done changed 0'
	check "it cannot probe its host's addresses" cannot_arise probe ENOMEM 'done intact 0'
	check "it cannot jump into its host" cannot_arise jump SEGV 42
	check "it cannot read its host with process_vm_readv" needs_the_kernel vm_read 'done intact'
	check "it cannot write its host with process_vm_writev" needs_the_kernel vm_write 'done changed'
	check "it cannot write its host through /proc" needs_the_kernel proc_write 'done changed'
	check "it cannot choose where its host continues" needs_the_kernel set_pc 'done 42'
	check "it cannot move its host's stack" needs_the_kernel set_sp 'done stack-moved intact'
	check "it cannot kill its host" needs_the_kernel kill_host 'done 137'
	rm -rf made
	check "Debian's bash runs confined, and cannot start another program" exec_is_denied

	check "a learning run works as any other" ends_as 'done made' /images/learning in_child
	dmesg | sed -n 's/.*blindfold: /# &/p'
	check "control: firmware with no list runs any signer's program" ends_as 'done made' /images/unlisted call
}

is_unlisted() {
	expect_status 137 /images/unlisted call
	expect_match "$(dmesg)" "its signer is not on this firmware's list"
}

with_a_list() {
	check "a signer who is not listed cannot start a program" is_unlisted
	check "a listed signer with no ceiling can make any call" ends_as 'done made' /images/trusted call
	check "a ceiling binds an image that has no policy" ends_as EPERM /images/free-dynamic call
	check "a ceiling binds an image whose policy allows more" ends_as EPERM /images/learned in_child
	check "a policy still binds under a ceiling" ends_as 'EPERM intact' /images/host vm_read /images/confined
	check "what is under the ceiling works" ends_as 'done intact' /images/host vm_read /images/free
	check "what a learning run printed is enough for its program" ends_as 'done made' /images/trusted-learned in_child
	check "and allows no more" ends_as 'EPERM intact' /images/host vm_read /images/trusted-learned
}

# adapt NAME PROGRAM [OPTION...]
adapt() { "$TOP/scripts/adapt" --quiet "$2" -o "$images/$1" --sysroot "$GUEST_ROOT" "${@:3}"; }

make_images() {
	local kind signer intruder=$PROGRAMS/intruder
	install -D "$intruder" "$images/host"
	for kind in '' -dynamic; do
		adapt "free$kind" "$intruder$kind"
		adapt "confined$kind" "$intruder$kind" --allow-syscall @basic,@process,write
	done
	adapt bare-dynamic "$intruder-dynamic" --allow-syscall write
	adapt no-mmap "$intruder" --deny-syscall mmap,@exec
	adapt learning "$intruder-dynamic" --learn-syscalls
	adapt shell "$GUEST_ROOT/usr/bin/bash" --any-script --deny-syscall @exec,@network
	adapt free-shell "$GUEST_ROOT/usr/bin/bash" --any-script
	for signer in trusted unlisted; do
		"$adapter" keygen signer "$WORK/$signer.pem" >/dev/null
		adapt "$signer" "$intruder" --key "$WORK/$signer.pem"
	done
}

learns() {
	expect_match ",$learned," ',clone,(.*,)?mkdirat,.*,write,'
	refute grep -E 'openat|ptrace' <<<"$learned"
}

if ! guarded; then
	echo "skipped - only the Guardian confines a program"
	return
fi
needs test-programs adapter keys guest-root system-blindfold
images=$WORK/files/images adapter=$BUILD/cargo/release/blindfold-adapt
make_images
boot with_a_policy FILES="$WORK/files" MEM=256 >"$WORK/first"
grep -av '^# blindfold: ' "$WORK/first"

learned=$("$adapter" learned "$WORK/first")
check "a learning run prints the program's calls, and not its interpreter's" learns
adapt learned "$PROGRAMS/intruder-dynamic" --allow-syscall "$learned"
adapt trusted-learned "$PROGRAMS/intruder-dynamic" --allow-syscall "$learned" --key "$WORK/trusted.pem"

# The list stays the same but for one key, so that TF-A is only linked again.
printf '%s\n' trusted.pub.pem "$BUILD/keys/signer.pem -mkdirat -@exec" >"$WORK/signers"
SIGNERS=$WORK/signers FIRMWARE_DIR=$BUILD/tests/listed "$TOP/scripts/build-firmware" blindfold
boot with_a_list FILES="$WORK/files" MEM=256 FIRMWARE="$BUILD/tests/listed/qemu_fw.bios"
