// SPDX-License-Identifier: GPL-2.0
/*
 * An image's header has a permit for one device, and a sorted list after its pages has one for
 * each. The Guardian sees only the header, and checks the permit there, so nothing here is trusted.
 * guardian/abi/src/devices.rs has the format.
 */
#include "internal.h"

#include <linux/fs.h>

#define KEY_SIZE	32

struct manifest {
	u8 magic[8];
	__le32 version, cipher;
	u8 signer[32], root[32];
	__le64 pages_offset;
	__le32 pages, startup_pages, scratch_pages, entry, signal_return, devices;
};

struct permit {
	u8 device[KEY_SIZE];
	u8 rest[G_PERMIT_SIZE - KEY_SIZE];
};

struct permit_list {
	__le64 magic;
	__le32 version, count;
	struct permit signers_permit;
};

static_assert(sizeof(struct manifest) == G_MANIFEST_SIZE);
static_assert(sizeof(struct permit_list) == G_LIST_HEAD_SIZE);

static u64 device[KEY_SIZE / sizeof(u64)];

void blindfold_read_device_key(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(device); i++)
		device[i] = guardian(G_DEVICE_KEY, i, 0, 0, 0, 0).value;
}

static bool read_at(struct file *file, void *buffer, size_t size, loff_t offset)
{
	return kernel_read(file, buffer, size, &offset) == size;
}

/* Searches the list at @offset, if there is one. */
static bool find_permit(struct file *file, loff_t offset, struct permit *found)
{
	struct permit_list list;
	u64 low = 0, high;

	if (!read_at(file, &list, sizeof(list), offset) ||
	    le64_to_cpu(list.magic) != G_LIST_MAGIC || le32_to_cpu(list.version) != G_LIST_VERSION)
		return false;
	offset += sizeof(list);
	high = le32_to_cpu(list.count);
	while (low < high) {
		u64 middle = (low + high) / 2;
		int order;

		if (!read_at(file, found, sizeof(*found), offset + middle * sizeof(*found)))
			return false;
		order = memcmp(found->device, device, KEY_SIZE);
		if (!order)
			return true;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

/* Puts this device's permit in @header. If @file has none, the Guardian will say so. */
void blindfold_choose_permit(struct file *file, void *header, size_t length)
{
	const struct manifest *manifest = header;
	size_t place = sizeof(*manifest);
	struct permit permit;
	u64 list;

	if (length < place || le32_to_cpu(manifest->devices) != 1)
		return;
	/* Format 1 has no policy. */
	if (le32_to_cpu(manifest->version) != 1)
		place += G_POLICY_SIZE;
	if (length < place + sizeof(permit))
		return;

	if (!memcmp(header + place, device, KEY_SIZE))
		return;
	list = le64_to_cpu(manifest->pages_offset) + le32_to_cpu(manifest->pages) * PAGE_SIZE;
	if (find_permit(file, list, &permit))
		memcpy(header + place, &permit, sizeof(permit));
}
