// SPDX-License-Identifier: BSD-3-Clause
/*
 * Takes a secret from a remote client, and keeps it across reboots.
 *
 *   vault receive FOLDER   proves itself to the client, and seals what that sends
 *   vault use FOLDER       unseals the secret, and prints its SHA-256
 *
 * The kernel can read and change all of the folder. VERSION is the one that the
 * program is adapted with.
 */
#include <blindfold.h>
#include <err.h>
#include <errno.h>
#include <sodium.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_SECRET 4096
#define CHALLENGE_SIZE 32
#define TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES
#define FORMAT 1

/* The file "sealed". All that comes before the nonce is authenticated too. */
struct sealed {
	uint64_t format, version, generation;
	uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
	uint8_t box[MAX_SECRET + TAG_SIZE];
};

/* Its version is 0, so that every version of the program counts on the same one. */
static const struct blindfold_name generations = { BLINDFOLD_SIGNER, 0, "vault" };

static int64_t must(int64_t result, const char *what)
{
	if (result < 0)
		errx(1, "cannot %s: %s", what, strerror(-result));
	return result;
}

static void get_key(uint64_t version, uint8_t key[BLINDFOLD_KEY_SIZE])
{
	struct blindfold_name name = { BLINDFOLD_SIGNER, version, "vault" };
	int64_t result = blindfold_key(&name, key);

	if (result == -EACCES)
		errx(1, "a newer version sealed the secret");
	must(result, "get the sealing key");
}

static size_t load(const char *path, void *bytes, size_t size)
{
	FILE *file = fopen(path, "re");

	if (!file)
		err(1, "%s", path);
	size = fread(bytes, 1, size, file);
	fclose(file);
	return size;
}

/* The file appears whole, or not at all. */
static void save(const char *path, const void *bytes, size_t size)
{
	FILE *file = fopen("vault.new", "we");

	if (!file || fwrite(bytes, 1, size, file) != size || fflush(file) || fsync(fileno(file)) ||
	    fclose(file) || rename("vault.new", path))
		err(1, "%s", path);
}

/* Waits for the client to send a file, and takes it. */
static size_t take(const char *path, void *bytes, size_t size)
{
	for (int tries = 0; tries < 1200 && access(path, F_OK); tries++)
		usleep(100000);
	size = load(path, bytes, size);
	unlink(path);
	return size;
}

/*
 * The counter moves first, so no two files ever have one generation. A power
 * cut before the file is written loses the secret, and the client sends it again.
 */
static void seal(const uint8_t *secret, size_t size)
{
	struct sealed file = { .format = FORMAT, .version = VERSION };
	int64_t last = must(blindfold_counter(&generations), "read the counter");
	uint8_t key[BLINDFOLD_KEY_SIZE];

	get_key(file.version, key);
	file.generation = must(blindfold_advance(&generations, last), "advance the counter");
	randombytes_buf(file.nonce, sizeof(file.nonce));
	crypto_aead_xchacha20poly1305_ietf_encrypt(file.box, NULL, secret, size, (uint8_t *)&file,
						   offsetof(struct sealed, nonce), NULL,
						   file.nonce, key);
	save("sealed", &file, offsetof(struct sealed, box) + size + TAG_SIZE);
}

static size_t unseal(uint8_t secret[MAX_SECRET])
{
	struct sealed file;
	size_t size = load("sealed", &file, sizeof(file));
	uint8_t key[BLINDFOLD_KEY_SIZE];

	if (size < offsetof(struct sealed, box) + TAG_SIZE || file.format != FORMAT)
		errx(1, "the sealed file has an unknown format");
	size -= offsetof(struct sealed, box);
	get_key(file.version, key);
	if (crypto_aead_xchacha20poly1305_ietf_decrypt(secret, NULL, NULL, file.box, size,
						       (uint8_t *)&file,
						       offsetof(struct sealed, nonce), file.nonce, key))
		errx(1, "the sealed file was changed, or is from another device or signer");
	if (file.generation != (uint64_t)must(blindfold_counter(&generations), "read the counter"))
		errx(1, "the sealed file is an old copy");
	return size - TAG_SIZE;
}

/* The report's data is the client's challenge, and then a key that only this process has. */
static void receive(void)
{
	uint8_t data[BLINDFOLD_DATA_SIZE], report[BLINDFOLD_REPORT_SIZE];
	uint8_t *public_key = data + CHALLENGE_SIZE, private_key[crypto_box_SECRETKEYBYTES];
	uint8_t message[MAX_SECRET + crypto_box_SEALBYTES], secret[MAX_SECRET];
	size_t size;

	/* Takes the place that a later version needs to retire this one, before others fill it. */
	must(blindfold_retire_below(0), "reserve a counter for versions");
	if (take("challenge", data, CHALLENGE_SIZE) != CHALLENGE_SIZE)
		errx(1, "the challenge is too short");
	crypto_box_keypair(public_key, private_key);
	save("report", report, must(blindfold_report(data, report, sizeof(report)), "get a report"));
	size = take("message", message, sizeof(message));
	if (crypto_box_seal_open(secret, message, size, public_key, private_key))
		errx(1, "the message is not for this process");
	seal(secret, size - crypto_box_SEALBYTES);
}

/* A real program would serve requests with the secret. This one shows that it has it. */
static void use(void)
{
	uint8_t secret[MAX_SECRET], hash[crypto_hash_sha256_BYTES];
	char text[2 * sizeof(hash) + 1];

	crypto_hash_sha256(hash, secret, unseal(secret));
	puts(sodium_bin2hex(text, sizeof(text), hash, sizeof(hash)));
}

int main(int argc, char **argv)
{
	if (argc != 3 || (strcmp(argv[1], "receive") && strcmp(argv[1], "use")))
		errx(2, "usage: vault receive|use FOLDER");
	if (chdir(argv[2]))
		err(1, "%s", argv[2]);
	if (sodium_init() < 0)
		errx(1, "cannot start libsodium");
	if (!strcmp(argv[1], "receive"))
		receive();
	else
		use();
	return 0;
}
