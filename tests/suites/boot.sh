# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Verified boot: the firmware runs only what its owner signed, whatever root writes to the boot flash.
. "$TOP/scripts/certify.sh"

signed=$WORK/signed flash=$WORK/flash share=$WORK/share

# sign FILE [VARIABLE=VALUE...]
sign() { env MEM=256 SMP=1 BOOT="$1" "${@:2}" scripts/qemu-run --sign; }

# run FILE COMMAND [VARIABLE=VALUE...]
run() { env MEM=256 SMP=1 TIMEOUT=900 BOOT="$1" RUN="$2" "${@:3}" scripts/qemu-run; }

# refused REASON FILE [VARIABLE=VALUE...]: and Linux did not start.
refused() {
	expect_status 125 run "$2" true LOG="$WORK/console" "${@:3}" 2>"$WORK/said"
	expect_match "$(cat "$WORK/said")" "will not boot: .*$1"
	refute grep -a 'Booting Linux' "$WORK/console"
}

# changed TEXT OTHER-TEXT: the signed image, with the first of one replaced by the other.
changed() {
	FROM=$1 TO=$2 perl -0777 -pe 's/\Q$ENV{FROM}/$ENV{TO}/ or die "no such text"' "$signed" >"$WORK/changed"
}

refuses_a_change() { changed "$2" "$3" && refused "$1" "$WORK/changed"; }

# resign OUT KEY VERSION: signs the parts of the changed image again, as one who has that key would.
resign() (
	mkdir -p "$WORK/parts" && cd "$WORK/parts" || return
	fiptool unpack --force "$WORK/changed"
	parts=(--nt-fw nt-fw.bin --nt-fw-config nt-fw-config.bin --nt-fw-key-cert key.crt --nt-fw-cert content.crt)
	cert_create --{rot,trusted-world,non-trusted-world,{scp,soc,tos,nt}-fw}-key="$2" --ntfw-nvctr "$3" "${parts[@]}"
	fiptool create --align 16 "${parts[@]}" "$1"
	truncate -s 64M "$1"
)

boots_a_change_that_the_owner_signs() {
	changed 'hostname blindfold' 'hostname intrusion'
	resign "$WORK/resigned" "$BOOT_KEY" 1
	expect_equal "$(run "$WORK/resigned" hostname)" intrusion
}

refuses_a_strangers_image() {
	openssl genpkey -quiet -algorithm rsa -pkeyopt rsa_keygen_bits:3072 -out "$WORK/stranger.pem"
	changed 'hostname blindfold' 'hostname intrusion'
	resign "$WORK/resigned" "$WORK/stranger.pem" 1
	refused "not the owner's" "$WORK/resigned"
}

# The first part's offset is the word at 32. This one leads round to the secure flash.
refuses_a_wild_offset() {
	perl -0777 -pe 'substr $_, 32, 8, pack "q<", -0x4000000' "$signed" >"$WORK/changed"
	refused 'out of bounds' "$WORK/changed"
	truncate -s 0 "$WORK/changed" && truncate -s 64M "$WORK/changed"
	refused 'holds no boot image' "$WORK/changed"
}

refuses_changed_firmware() {
	local stage
	for stage in BL2 BL31; do
		STAGE=$stage perl -0777 -pe 's/$ENV{STAGE}: %s/$ENV{STAGE}! %s/g or die "no such text"' \
			"$OWNER_DIR/firmware/blindfold/qemu_fw.bios" >"$WORK/firmware"
		refused 'firmware is not as its owner signed it' "$signed" FIRMWARE="$WORK/firmware"
	done
}

# Leaves in secure RAM what a reset would, had PSCI just released core 1: an entry point, and its go.
# Only QEMU's debugger can write there.
ignores_an_earlier_release() {
	run '' nproc SMP=2 TIMEOUT=300 QEMU_ARGS="-S -gdb 'unix:$WORK/gdb,server=on,wait=off'" >"$WORK/cores" &
	until [ -S "$WORK/gdb" ]; do kill -0 $! && sleep 0.2; done
	perl -MIO::Socket::UNIX -e '$gdb = IO::Socket::UNIX->new(Peer => shift) or die; $/ = "#";
		for ("Me000000,18:" . unpack("H*", pack "Q<3", 0xe100000, 0, 1), "D") {
			printf $gdb "+\$%s#%02x", $_, unpack "%8C*";
			<$gdb> =~ /\$OK/ or die "the debugger refused $_";
		}' "$WORK/gdb"
	wait $!
	expect_equal "$(cat "$WORK/cores")" 2
}

# on_device COMMAND [VARIABLE=VALUE...]: one machine, whose two flashes last.
on_device() { run "$WORK/device" "$1" FLASH="$flash" SHARE="$share" FILES="$WORK/files" SMP=2 "${@:2}"; }

# What root does to install one.
install_command() { echo "dd if=/mnt/share/$1 of=/dev/mtdblock0 bs=256k count=80 conv=fsync 2>/dev/null"; }

# is_measured REPORT IMAGE
is_measured() {
	"$ADAPTER" verify-report "$share/$1" --report-key "$BUILD/keys/report.pem" \
		--signer "$BUILD/keys/signer.pem" --boot "$(cat "$share/$2.sha256")"
}

takes_an_update() {
	local attest='attester key signer 0 a && grep -o "release=[a-z]*" /proc/cmdline && attester report'
	sign "$share/old" SMP=2 FLASH="$flash" KERNEL_ARGS=release=old
	cp "$share/old" "$WORK/device"
	on_device "$attest /mnt/share/before" >"$WORK/before"
	make -o system-blindfold boot-image BOOT="$share/new" MEM=256 FLASH="$flash" KERNEL_ARGS=release=new
	on_device "$(install_command new)"
	on_device "$attest /mnt/share/after && $(install_command old)" >"$WORK/after"
	expect_equal "$(tail -qn 1 "$WORK"/{before,after} | xargs)" 'release=old release=new'
}

keeps_its_keys() {
	expect_match "$(head -n 1 "$WORK/before")" '^[0-9a-f]{64}$'
	expect_equal "$(head -n 1 "$WORK/after")" "$(head -n 1 "$WORK/before")"
}

reports_each_image() {
	is_measured before old
	is_measured after new
	refute is_measured after old
}

refuses_the_old_version() {
	refused 'older than one that has booted' "$WORK/device" FLASH="$flash" SMP=2
	expect_match "$(on_device 'cat /proc/cmdline' FLASH="$WORK/other-flash")" release=old
}

# A torn update, or root's use of the next version's certificates, must not retire what works.
retires_nothing_until_all_is_verified() {
	sign "$signed"
	changed 'hostname blindfold' 'hostname intrusion'
	refused 'has been changed' "$WORK/changed" FLASH="$flash"
	run '' true FLASH="$flash"
	run "$share/new" true FLASH="$flash" SMP=2
}

# complains TEXT COMMAND...
complains() {
	expect_status 2 "${@:2}" 2>"$WORK/said"
	grep -F -- "$1" "$WORK/said"
}

checks_its_variables() {
	echo precious >"$WORK/precious"
	complains 'not a boot image' sign "$WORK/precious"
	complains 'not a boot image' run "$WORK/precious" true
	expect_equal "$(cat "$WORK/precious")" precious
	complains 'is a secure flash' sign "$flash"
	complains 'name the file' sign ''
	complains 'must be a number' sign "$WORK/unsigned" BOOT_VERSION=2147483648
	complains 'which are signed' run "$signed" true KERNEL_ARGS=quiet
	complains 'verifies nothing' run "$signed" true GUARDIAN=0
}

guarded || { echo 'skipped - verified boot' && exit; }
needs system-blindfold attestation-parts
mkdir -p "$share" "$WORK/files/protected"
"$TOP/scripts/adapt" --quiet "$PROGRAMS/attester" -o "$WORK/files/protected/attester" --attest
sign "$signed" 2>/dev/null

check "a changed kernel does not boot" refuses_a_change 'kernel or the initramfs' 'Linux version' 'Linux variant'
check "nor does a changed initramfs" refuses_a_change 'kernel or the initramfs' 'hostname blindfold' 'hostname intrusion'
check "nor a changed command line" refuses_a_change 'command line' 'panic=-1 nohugeiomap' 'rdinit=/bin/sh      '
check "nor a changed device tree" refuses_a_change 'device tree' 'arm,smmu-v3' 'arm,smmu-v0'
check "nor a change that a stranger has signed" refuses_a_strangers_image
check "control: the same change boots once the owner has signed it" boots_a_change_that_the_owner_signs
check "nor an image that is empty, or points outside its flash" refuses_a_wild_offset
check "nor one that was signed for more memory" refused 'another size of memory' "$signed" MEM=192
check "nor a changed BL2 or BL31" refuses_changed_firmware
check "a core that was being started as the machine was reset waits for the new boot" ignores_an_earlier_release
thorough "updates, and the variables of make boot-image" || return 0
check "root installs an update that one command has signed, and it boots" takes_an_update
check "sealing keys are the same after it" keeps_its_keys
check "a report has the measurement of the image that booted" reports_each_image
check "the old image, which root has put back, boots only on a machine that never had the update" refuses_the_old_version
check "an image that fails, or one for a single run, retires no version" retires_nothing_until_all_is_verified
check "bad variables are refused, and no other file is overwritten" checks_its_variables
