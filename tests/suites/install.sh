# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Installing the adapter: make deb, and cargo install from a path and from a git URL.
# Each goes into this suite's folder, so the host stays as it is.

# works_on_its_own FOLDER: the adapter in it makes keys, adapts and verifies.
works_on_its_own() {
	local adapter=$1/blindfold-adapt
	cd "$(mktemp -d "$WORK/XXX")" || return
	"$adapter" keygen signer signer.pem
	"$adapter" keygen device device-private.pem --public device.pem
	env -i "$adapter" "$GUEST_ROOT/usr/bin/bash" --any-script -o adapted --sysroot "$GUEST_ROOT" \
		--key signer.pem --device device.pem
	"$adapter" verify adapted --signer signer.pub.pem
}

from_a_package() {
	local package usr=$WORK/deb/usr
	package=$(make deb | tail -n 1)
	expect_equal "$(dpkg-deb --field "$package" Package)" blindfold-adapt
	dpkg-deb --extract "$package" "$WORK/deb"
	zgrep -q '^.TH blindfold-adapt 1' "$usr/share/man/man1/blindfold-adapt.1.gz"
	expect_match "$(bash -c '. "$1"; complete -p' - "$usr"/share/bash-completion/completions/*)" ' blindfold-adapt$'
	# In the container, Cargo's home lies under build/.
	refute grep -qP "\Q$TOP/\E(?!build/cargo-home/)" "$usr/bin/blindfold-adapt"
	works_on_its_own "$usr/bin"
}

# cargo_install NAME SOURCE...: starts from a copy of make's build, to reuse the dependencies.
cargo_install() {
	[ -d "$WORK/target" ] || { mkdir "$WORK/target" && cp -a "$BUILD/cargo/release" "$WORK/target"; }
	"${cargo:-cargo}" install --quiet --locked --target-dir "$WORK/target" --root "$WORK/$1" "${@:2}"
}

from_a_path() {
	cargo_install path --path binary-adapter
	works_on_its_own "$WORK/path/bin"
}

# Cargo keeps a clone for each URL and commit, so both stay the same from run to run.
from_a_git_url() {
	local repository=$BUILD/tests/adapter.git
	rm -rf "$repository"
	"$TOP/scripts/install-packages" git
	git init --quiet --bare "$repository"
	(
		export GIT_DIR=$repository GIT_WORK_TREE=$TOP GIT_CONFIG_GLOBAL=/dev/null
		export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost,DATE=2000-01-01T00:00Z}
		git add Cargo.toml Cargo.lock binary-adapter guardian trampolines
		git commit --quiet --message 'The work tree'
	)
	cargo=$GIT_CARGO RUSTC=/usr/bin/rustc cargo_install git --git "file://$repository" blindfold-adapt
	rm -rf "$repository"
	works_on_its_own "$WORK/git/bin"
}

thorough "installing the adapter" || return 0
needs guest-root adapter
check "the package has a manual page, completions and an adapter that works" from_a_package
if long "cargo install from a path"; then check "cargo install --locked works from a path" from_a_path; fi
# Debian 12's Cargo fails on every git URL, as its libgit2 is too old for it.
# Another Cargo builds every dependency again, which takes a CPU-minute.
if [ -n "${GIT_CARGO:-}" ]; then
	check "and from a git URL" from_a_git_url
else
	echo "skipped - and from a git URL, which needs GIT_CARGO=\$(rustup which cargo)"
fi
