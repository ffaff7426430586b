# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154 # make_work_folder sets work.
# The Pi's device key. Adapted programs and sealed data end with it, so none is ever dropped.
#
# A key's folder has device-private.pem, and device.pem and report.pem, which are public.

readonly KEPT=$OWNER_DIR/keys/rpi4

# boot_file CARD NAME: a file of the boot partition. CARD is an image, a disk, or that partition's folder.
boot_file() {
	if [ -d "$1" ]; then cat -- "$1/$2"; else mtype -i "/dev/stdin@@${BOOT_MIB}M" "::$2" <"$1" 2>/dev/null; fi
}

has_key() { boot_file "$1" device.pem &>/dev/null; }

# holds_key CARD FOLDER
holds_key() { cmp -s <(boot_file "$1" device.pem) "$2/device.pem"; }

# read_key PEM FOLDER: fills the folder from a private key.
read_key() {
	install -d -m 700 "$2"
	# The adapter names what is wrong with a file that is no such key.
	"$ADAPTER" report-key "$1" -o "$2/report.pem" >/dev/null
	openssl pkey -in "$1" -out "$2/device-private.pem" 2>/dev/null || die "OpenSSL cannot read '$1': save it as plain PEM"
	openssl pkey -in "$2/device-private.pem" -pubout -out "$2/device.pem"
}

# recover_key CARD FOLDER: fills the folder with the key that is linked into the card's firmware.
recover_key() {
	if [ -f "$KEPT/device-private.pem" ]; then
		read_key "$KEPT/device-private.pem" "$2"
		! holds_key "$1" "$2" || return 0
		rm -r "$2"
	fi
	"$TOP/scripts/install-packages" python3-nacl
	boot_file "$1" bl31.bin >"$work/bl31.bin" || die "'$1' has no bl31.bin"
	boot_file "$1" device.pem | openssl pkey -pubin -outform DER -out "$work/public.der" ||
		die "the device.pem of '$1' is damaged"
	"$TOP/rpi4/find_key.py" "$work/bl31.bin" "$work/public.der" >"$work/private.der" ||
		die "the bl31.bin of '$1' does not hold the private half of its device.pem"
	openssl pkey -inform DER -in "$work/private.der" -out "$work/recovered.pem"
	read_key "$work/recovered.pem" "$2"
}

# choose_key FOLDER: fills it with the key that DEVICE_KEY asks for, or else the one that is in use.
choose_key() {
	if [ -n "$DEVICE_KEY" ] && [ "$DEVICE_KEY" != new ]; then
		if has_key "$DEVICE_KEY"; then
			recover_key "$DEVICE_KEY" "$1"
		elif [[ -d $DEVICE_KEY || -b $DEVICE_KEY || $DEVICE_KEY == *.img ]]; then
			die "DEVICE_KEY: '$DEVICE_KEY' is no Blindfold image, whole card or boot partition's folder"
		else
			read_key "$DEVICE_KEY" "$1"
		fi
	elif [ -z "$DEVICE_KEY" ] && [ -f "$KEPT/device-private.pem" ]; then
		read_key "$KEPT/device-private.pem" "$1"
		! has_key "$IMAGE" || holds_key "$IMAGE" "$1" ||
			die "$IMAGE has another device key than the kept one: choose with DEVICE_KEY='$IMAGE' or DEVICE_KEY='$KEPT/device-private.pem'"
	elif [ -z "$DEVICE_KEY" ] && has_key "$IMAGE"; then
		say "Taking the device key from ${IMAGE#"$TOP"/}"
		recover_key "$IMAGE" "$1"
	else
		say "Generating a device key for the Pi"
		openssl genpkey -algorithm x25519 -out "$work/new.pem"
		read_key "$work/new.pem" "$1"
	fi
}

# set_aside FOLDER: keeps a key that is going out of use, under a name that comes from its public half.
set_aside() {
	local place
	place=$KEPT/earlier/$(sha256sum <"$1/device.pem" | cut -c1-16)
	install -d -m 700 "$KEPT" "$place"
	cp -p "$1"/*.pem "$place"
	sync "$place"/*.pem
	say "The key that goes out of use is now ${place#"$TOP"/}/device-private.pem"
}

# keep_key FOLDER: makes it the kept key.
keep_key() {
	install -d -m 700 "$KEPT"
	if [ -f "$KEPT/device-private.pem" ]; then
		read_key "$KEPT/device-private.pem" "$work/kept"
		cmp -s {"$1","$work/kept"}/device-private.pem || set_aside "$work/kept"
	fi
	install -C -m 644 "$1"/{device,report}.pem "$KEPT"
	! cmp -s {"$1","$work/kept"}/device-private.pem || return 0
	install -m 600 "$1/device-private.pem" "$KEPT/new"
	sync "$KEPT/new"
	mv "$KEPT/new" "$KEPT/device-private.pem"
}
