# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The demonstration, and its module set on Redis. Each also runs on the control.

# Prints how many of the module's finds are the secret that program $1 revealed.
finds_of() {
	local secret
	secret=$(sed -n 's/.*the secret was  *//p' output | sed -n "$1p")
	expect_match "$secret" '^[0-9a-f]{16}$' || return
	grep -c "FOUND $secret" output || true
}

tells_the_truth() {
	blindfold-demo >output
	cat output
	expect_equal "$(finds_of 1)" 4
	if guarded; then
		expect_equal "$(finds_of 2)" 0
		expect_match "$(tail -n 1 output)" 'Blindfold hid'
	else
		refute grep -E 'safe|hid' output
	fi
}

notices_a_leak() {
	cp /usr/lib/blindfold-demo/keeper{,-adapted}
	expect_status 1 blindfold-demo >output 2>&1
	expect_match "$(tail -n 1 output)" 'did not hide'
}

demonstration() {
	if guarded; then
		check "the plain program's secret is found in four places, the adapted one's in none" tells_the_truth
		check "the demonstration fails if the second program is not protected" notices_a_leak
	else
		check "control: the demonstration says that the secret is found" tells_the_truth
	fi
}

redis_answers() { [ "$(redis-cli ping)" = PONG ]; }

# found_in PLACE: what the module finds there that has the form of the value.
found_in() { awk -v place="$1" '$1 == place { print $4 }' /proc/spy; }

search_redis() { echo "$server vault-########################################" >/proc/spy; }

hides_the_value() {
	local value in_ram in_frames
	expect_protected "$server"
	redis-cli eval 'redis.call("set", "vault", "vault-" .. redis.sha1hex(redis.call("time")[2]))' 0
	search_redis
	in_ram=$(found_in ram) in_frames=$(found_in frames)
	value=$(redis-cli get vault)
	expect_match "$value" '^vault-[0-9a-f]{40}$'
	if guarded; then
		expect_equal "$in_ram$in_frames" ""
	else
		expect_equal "$in_ram $in_frames" "$value $value"
	fi
}

# The same search does find the value, once Redis has given it to the kernel.
finds_what_was_sent() {
	redis-cli get vault >sent
	search_redis
	expect_equal "$(found_in ram)" "$(cat sent)"
}

redis() {
	insmod /usr/lib/blindfold-demo/spy.ko || return
	redis-server --save '' >redis.log 2>&1 &
	server=$!
	eventually redis_answers || return
	if guarded; then
		check "a value that a script computes in protected Redis is not found" hides_the_value
		check "it is found once a client has asked for it" finds_what_was_sent
	else
		check "control: a value that a script computes in Redis is found" hides_the_value
	fi
}

needs servers-root
for system in $(seq 0 "$GUARDIAN"); do
	boot demonstration GUARDIAN="$system" MEM=256
	boot redis GUARDIAN="$system" MEM=256 ROOT="$SERVERS" PROTECT="$SERVERS/usr/bin/redis-server"
done
