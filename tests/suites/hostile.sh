# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Each attack of tests/hostile/cases against the shipped firmware, and then where
# it must succeed. CASES='pattern ...' picks attacks by name.
. "$TOP/tests/hostile/application.sh"
. "$TOP/tests/hostile/attestation.sh"
. "$TOP/tests/hostile/blurring.sh"
. "$TOP/tests/hostile/module.sh"

# The status behind a reason in the kernel's log
name_reason() {
	case $1 in
	'its header is malformed') echo BadImage ;;
	'its signature does not match its manifest') echo BadSignature ;;
	"it was not adapted for this device's key") echo WrongDevice ;;
	'a page of its image was changed') echo AlteredImage ;;
	'one of its pages was changed or replaced') echo WrongPage ;;
	'a system call gave an impossible result') echo BadResult ;;
	'its version has been retired') echo Retired ;;
	"its signer is not on this firmware's list") echo UnlistedSigner ;;
	'it was interrupted more often than it allows') echo Stepped ;;
	*) echo "$1" ;;
	esac
}

# These two attacks need no module: the kernel simply starts the program so.
forge_environment() { LD_PRELOAD=/hostile/forged-libm.so borrower; }

forge_library() {
	mount --bind /hostile/forged-libm.so /usr/lib/aarch64-linux-gnu/libm.so.6
	borrower
	umount /usr/lib/aarch64-linux-gnu/libm.so.6
}

# outcome GUARD-NUMBERS ATTACK SCENE...
outcome() {
	local account='' status=0 ending='' lines=() part text=''
	if [ "$(type -t "$2")" = function ]; then
		echo "switch_off $1" >/proc/hostile
		"$2" >printed || status=$?
		account=$(cat /proc/hostile)
	elif [ "$3" = member ]; then
		echo "$2 $1" >/proc/hostile
		play_member /protected/member "${@:4}" >printed || status=$?
		account=$(sed -f /hostile/statuses /proc/hostile)
	else
		echo "$2 $1" >/proc/hostile
		(cd /hostile/forgeries && exec /protected/victim "${@:3}") >printed || status=$?
		account=$(sed -f /hostile/statuses /proc/hostile)
	fi
	[ "$status" = 0 ] || ending="status $status"
	part=$(dmesg -c)
	if [[ $part =~ blindfold:\ .*\ stopped:\ ([^$'\n']*) ]]; then
		ending="stopped $(name_reason "${BASH_REMATCH[1]}")"
		# The kernel logs no more than ten of these in five seconds.
		sleep 0.5
	fi
	mapfile -t lines <printed
	for part in "$account" "${lines[*]}" "$ending"; do
		[ -z "$part" ] || text+=${text:+; }$part
	done
	echo "$text"
}

# ends_as EXPECTED GUARD-NUMBERS ATTACK SCENE...
ends_as() { expect_equal "$(outcome "${@:2}")" "$1"; }

# They would switch a guard off, panic, and overflow a stack.
lacks_test_calls() {
	local call
	for call in 'c70001ff 1' 'c70001fe 0' 'c70001fd 64'; do
		echo "call $call" >/proc/hostile
		expect_equal "$(cat /proc/hostile)" 0xffffffffffffffff # NOT_SUPPORTED
	done
}

# Linux passes plan=, which it does not know, to the guest's environment.
# shellcheck disable=SC2154
attacks() {
	local title expected words
	load_hostile_module || return
	[ "$plan" != shipped ] || check "the shipped firmware has none of the test firmware's calls" lacks_test_calls
	while IFS='|' read -r title expected words; do
		# shellcheck disable=SC2086 # The words are separate arguments.
		check "$title" ends_as "$expected" $words
	done <"/hostile/$plan.plan"
}

# Sorts the cases into a plan for each boot: TITLE|EXPECTED|GUARD-NUMBERS ATTACK SCENE...
make_plans() {
	local first rest invariant attack words aim boot numbers title pattern patterns wanted
	read -ra patterns <<<"${CASES:-*}"
	while read -r first rest; do
		case $first in
		'' | '#'*) continue ;;
		I[1-9] | I1[0-2])
			invariant=$first words=${rest%%:*} attack=${rest%% *} aim=${rest#*: } wanted=false
			for pattern in "${patterns[@]}"; do
				# shellcheck disable=SC2053 # It is a pattern.
				[[ $attack != $pattern ]] || wanted=true
			done
			continue
			;;
		shipped:) boot=shipped numbers=0,0 title="$invariant: the kernel cannot $aim" ;;
		stock:) boot=stock numbers=0,0 title="control: on stock Linux it can $aim" ;;
		*)
			boot=unguarded title="control: with ${first%:} off it can $aim"
			numbers=$(guard_numbers "${first%:}")
			;;
		esac
		[[ $attack != cpu_on_* ]] || boot+=-spare-core
		[[ $words != *_on_max ]] || boot+=-max
		[[ $words != *' unlisted'* ]] || boot+=-listed
		! $wanted || echo "$title ($words)|$rest|$numbers $words" >>"$files/hostile/$boot.plan"
	done <"$TOP/tests/hostile/cases"
}

# stage SYSTEM: completes the guest's files.
stage() {
	local program
	cp -r "$files" "$files-$1"
	for program in victim borrower; do
		if [ "$1" = stock ]; then
			cp "$parts/$program" "$files-$1/protected"
		else
			adapt "$program" "$files-$1/protected/$program"
		fi
	done
}

adapt() { "$TOP/scripts/adapt" --quiet "$parts/$1" -o "$2" --sysroot "$GUEST_ROOT" "${@:3}" >/dev/null; }

# play PLAN SYSTEM [VARIABLE=VALUE...]
play() {
	local system=GUARDIAN=1 cores=2
	[ -e "$files/hostile/$1.plan" ] || return 0
	if [ "$2" = stock ]; then system=GUARDIAN=0; elif ! guarded; then return 0; fi
	[[ $1 != *-spare-core ]] || cores=1
	# On a later core the control would run at EL2, and have no stub there.
	boot attacks $system FILES="$files-$2" MEM=256 TIMEOUT=900 \
		KERNEL_ARGS="plan=$1 maxcpus=$cores id_aa64mmfr1.vh=0" "${@:3}"
}

every_case_has_a_control() {
	awk '/^I[0-9]+ / { cases++; want = "shipped"; next }
		/^\t/ { if (($1 == "shipped:") != (want == "shipped")) bad = 1; lines++; want = "" }
		END { exit bad || lines != 2 * cases || cases < 60 }' "$TOP/tests/hostile/cases"
}

# The host model shows races inside the Guardian, what QEMU's TLB cannot do, and lockdown's own
# checks. The firmware suite shows a panic.
every_guard_is_attacked() {
	local guard
	for guard in "${guards[@]}"; do
		case $guard in
		FrameLock | TreeLock | KernelWalk | LoneShutdown | PanicWipe | CodeForgotten | CodeOutdated) ;;
		BreakBeforeMake | OneRootPerAsid | SecondBroadcast | CheckedModel | KnownFeature) ;;
		*) grep -qP "^\t(\w+\+)?${guard}[+:]" "$TOP/tests/hostile/cases" || fail "no case removes $guard" ;;
		esac
	done
}

parts=$BUILD/tests/hostile files=$WORK/files
mapfile -t guards < <(guard_names)
needs system-stock system-blindfold hostile-parts hostile-firmware blur-parts
check "there are at least 60 cases, each with a control" every_case_has_a_control
check "every guard has a case" every_guard_is_attacked

mkdir -p "$files"/{protected,hostile/forgeries}
cp "$("$TOP/scripts/linux-dir")/tests/hostile/$CONTROL_KERNEL/hostile.ko" "$files/hostile/0.ko"
cp "$("$TOP/scripts/linux-dir")/tests/hostile/blindfold/hostile.ko" "$files/hostile/1.ko"
cp "$parts/forged-libm.so" "$files/hostile"
sed -nE 's/^ *([A-Za-z]+) = 0x0*([0-9a-f]+),.*/s,0x\2\\b,\1,g/p' "$TOP/guardian/abi/src/status.rs" \
	>"$files/hostile/statuses"
make_plans
stage stock
stage blindfold
stage_attesters "$files-blindfold/protected"
stage_blurred "$files-blindfold"
stage_member "$files-stock" "$files-blindfold"
adapt victim "$WORK/other-build" --cipher aes
"$TOP/tests/hostile/forge-images" "$files-blindfold/protected/victim" "$WORK/other-build" \
	"$parts/victim" "$files-blindfold/hostile/forgeries"

play shipped blindfold FLASH="$WORK/shipped.flash"
play shipped-spare-core blindfold
play shipped-max blindfold CPU=max
play shipped-listed blindfold FIRMWARE="$parts/shipped-listed.bios"
thorough "the control of each attack" || return 0
play stock stock
play stock-spare-core stock
play unguarded blindfold FLASH="$WORK/unguarded.flash" FIRMWARE="$parts/unguarded.bios"
play unguarded-spare-core blindfold FIRMWARE="$parts/unguarded.bios"
play unguarded-max blindfold CPU=max FIRMWARE="$parts/unguarded.bios"
play unguarded-listed blindfold FIRMWARE="$parts/unguarded-listed.bios"
