// SPDX-License-Identifier: GPL-2.0
/*
 * Writing an entry of a page table. Only the Guardian writes a table that is linked, and stores to
 * one may wait in a batch, so that they share an entry to the Guardian.
 */
#include "internal.h"

#include <linux/percpu.h>
#include <linux/uaccess.h>
#include <linux/userfaultfd_k.h>

#include <asm/sections.h>

/* The lock of these tables keeps the task on its core, and everyone else from writing them. */
struct batch {
	unsigned long tables[2];
	/* Otherwise its stores need no entry, and do not wait. */
	bool is_linked;
	unsigned long count;
	struct g_store stores[G_MAX_BATCH];
};

static DEFINE_PER_CPU(struct batch, batches);

static unsigned long table_of(const void *entry)
{
	return (unsigned long)entry & PAGE_MASK;
}

/* Fails if another core has just turned the frame into a table. */
static __always_inline bool try_set_entry(u64 *entry, u64 new, u64 expected, bool compare, u64 *old)
{
	int done = 0, retry;

	pagefault_disable();
	asm volatile("0:	ldxr	%[old], %[entry]\n"
		     "	cbz	%w[compare], 1f\n"
		     "	cmp	%[old], %x[expected]\n"
		     "	b.ne	2f\n"
		     "1:	stxr	%w[retry], %[new], %[entry]\n"
		     "	cbnz	%w[retry], 0b\n"
		     "2:	mov	%w[done], #1\n"
		     "3:\n"
		     _ASM_EXTABLE_KACCESS_ERR(1b, 3b, wzr)
		     : [old] "=&r" (*old), [retry] "=&r" (retry), [done] "+r" (done),
		       [entry] "+Q" (*entry)
		     : [new] "r" (new), [expected] "rZ" (expected), [compare] "rZ" ((int)compare)
		     : "cc");
	pagefault_enable();
	return done;
}

static noinline u64 entry_refused(u64 *entry, u64 new, u64 expected, bool compare, u64 status)
{
	pr_warn_ratelimited("%s: table entry %#llx refused (%#llx)\n", current->comm, new, status);
	return compare ? expected : READ_ONCE(*entry);
}

/* The frame has just changed hands, the entry lies outside the linear map, or it is in use. */
static noinline u64 set_slowly(u64 *entry, u64 new, u64 expected, bool compare)
{
	struct g_result result;
	u64 old;

	/* A scratch entry on the stack */
	if (!__is_lm_address(entry) && ((char *)entry < _text || (char *)entry >= _end))
		return compare ? cmpxchg_relaxed(entry, expected, new) : xchg_relaxed(entry, new);

	do {
		result = blindfold_insist(G_SET_PT, __pa_nodebug(entry), new, expected, compare);
		if (result.status == G_OK)
			return result.value;
		if (result.status != G_NOT_A_TABLE)
			return entry_refused(entry, new, expected, compare, result.status);
	} while (!try_set_entry(entry, new, expected, compare, &old));
	return old;
}

/* Returns the entry's old value. A table that is not linked is the kernel's to write. */
static __always_inline u64 set_now(u64 *entry, u64 new, u64 expected, bool compare)
{
	phys_addr_t slot = __lm_to_phys((u64)entry);
	struct g_result result;
	u64 old;

	if (unlikely(!__is_lm_address(entry)))
		return set_slowly(entry, new, expected, compare);
	if (frame_kind(PHYS_PFN(slot)) == G_TABLE) {
		result = guardian(G_SET_PT, slot, new, expected, compare, 0);
		if (likely(result.status == G_OK))
			return result.value;
		if (result.status != G_NOT_A_TABLE && result.status != G_RETRY)
			return entry_refused(entry, new, expected, compare, result.status);
	} else if (likely(try_set_entry(entry, new, expected, compare, &old))) {
		return old;
	}
	return set_slowly(entry, new, expected, compare);
}

static void send(struct batch *batch)
{
	struct g_store *next = batch->stores, *end = next + batch->count;

	batch->count = 0;
	while (next < end) {
		if (end - next > 1)
			next += guardian(G_SET_PTS, (u64)next, end - next, 0, 0, 0).value;
		if (next < end) {
			set_now(phys_to_virt(next->slot), next->value, 0, false);
			next++;
		}
	}
}

/* Keeping @old here leaves the usual path with no registers to save. */
static noinline u64 send_and_return(struct batch *batch, u64 old)
{
	send(batch);
	return old;
}

/* The same as set_now(), but the store waits if its table has a batch. */
static __always_inline u64 set_entry(u64 *entry, u64 new, u64 expected, bool compare)
{
	struct batch *batch = raw_cpu_ptr(&batches);
	u64 old;

	if (table_of(entry) != batch->tables[0] && table_of(entry) != batch->tables[1])
		return set_now(entry, new, expected, compare);
	if (!batch->is_linked)
		return likely(try_set_entry(entry, new, expected, compare, &old)) ?
			old : set_slowly(entry, new, expected, compare);

	/* The hardware updates no entry, and the Guardian only opens one, so this can be read now. */
	old = READ_ONCE(*entry);
	if (compare && old != expected)
		return old;
	batch->stores[batch->count++] = (struct g_store){ __lm_to_phys((u64)entry), new };
	/* Linux looks again at a swap entry that it has cleared. */
	if (unlikely(batch->count == G_MAX_BATCH || !((old | new) & PTE_VALID)))
		return send_and_return(batch, old);
	return old;
}

u64 blindfold_xchg_entry(u64 *entry, u64 new)
{
	return set_entry(entry, new, 0, false);
}
EXPORT_SYMBOL_GPL(blindfold_xchg_entry);

u64 blindfold_cmpxchg_entry(u64 *entry, u64 expected, u64 new)
{
	return set_entry(entry, new, expected, true);
}
EXPORT_SYMBOL_GPL(blindfold_cmpxchg_entry);

/* Until the batch ends, the tables of these two entries may still show what they held. */
void blindfold_begin_batch(struct vm_area_struct *vma, pte_t *entry, pte_t *other)
{
	struct batch *batch = this_cpu_ptr(&batches);

	/* Its write protection reads entries back. */
	if (userfaultfd_armed(vma))
		return;
	batch->tables[0] = table_of(entry);
	batch->tables[1] = table_of(other);
	batch->is_linked = frame_kind(PHYS_PFN(__lm_to_phys((u64)entry))) == G_TABLE;
}

void blindfold_end_batch(void)
{
	struct batch *batch = this_cpu_ptr(&batches);

	batch->tables[0] = 0;
	batch->tables[1] = 0;
	if (batch->count)
		send(batch);
}
