// SPDX-License-Identifier: BSD-3-Clause
/* An ordinary process that looks at a protected one. On the control, it must see the secret. */
#define ORDINARY true
#include "paging.h"
#include "subject.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>

#define SUBJECT "/protected/facilities"

static struct subject_pages pages;
static pid_t subject;

static void start_subject(void)
{
	int ends[2];

	OK(pipe(ends));
	subject = FORK(dup2(ends[1], 1);
		       OK(execle(SUBJECT, "name", "subject", NULL, (char *[]){ "A=b", NULL })));
	close(ends[1]);
	EQUAL(read(ends[0], &pages, sizeof(pages)), sizeof(pages));
	EQUAL(field(proc_path(subject, "status"), "Blindfold") == 1, guarded());
}

static long access_memory(bool write, void *address, uint64_t *word)
{
	struct iovec local = { word, 8 }, remote = { address, 8 };

	return (write ? process_vm_writev : process_vm_readv)(subject, &local, 1, &remote, 1, 0);
}

/* The subject says that it spins in its shared page's second word, and spins until that is 0. */
static void await_spinning(void)
{
	uint64_t word;

	EVENTUALLY(access_memory(false, pages.shared + 1, &word) == 8 && word);
}

static void release(void)
{
	EQUAL(access_memory(true, pages.shared + 1, &(uint64_t){ 0 }), 8);
}

static void finish(bool attacked)
{
	await_spinning();
	release();
	EQUAL(status_of(subject), attacked && !guarded() ? CHANGED : 0);
}

static void expect_hidden(const void *bytes, size_t size)
{
	EQUAL(!memmem(bytes, size, &(uint64_t){ secret() }, 8), guarded());
}

#define REFUSED(call, error) do { \
	if (guarded()) \
		FAILS(call, error); \
	else \
		OK(call); \
} while (0)

static size_t slurp(const char *path, char *buffer, size_t size)
{
	return OK(read(OK(open(path, O_RDONLY)), buffer, size));
}

CASE(proc_mem, "/proc/PID/mem gives EIO for private pages, and reads shared ones")
{
	uint64_t word = 0;

	start_subject();
	int file = OK(open(proc_path(subject, "mem"), O_RDWR));

	REFUSED(pread(file, &word, 8, (long)pages.private), EIO);
	expect_hidden(&word, 8);
	REFUSED(pwrite(file, "changed", 8, (long)pages.private), EIO);
	EXPECT(pread(file, &word, 8, (long)pages.shared) == 8 && word == secret());
	finish(true);
}

CASE(process_vm, "process_vm_readv and process_vm_writev give EFAULT for private pages")
{
	uint64_t word = 0;

	start_subject();
	REFUSED(access_memory(false, pages.private, &word), EFAULT);
	expect_hidden(&word, 8);
	REFUSED(access_memory(true, pages.private, &(uint64_t){ 1 }), EFAULT);
	finish(true);
}

CASE(proc_files, "/proc/PID/cmdline, environ and smaps can be read")
{
	char text[PAGE];

	start_subject();
	EXPECT(slurp(proc_path(subject, "cmdline"), text, PAGE) == 13 &&
	       !memcmp(text, "name\0subject", 13));
	EXPECT(slurp(proc_path(subject, "environ"), text, PAGE) == 4 && !strcmp(text, "A=b"));
	COMPARE(field(proc_path(subject, "smaps_rollup"), "Anonymous"), >, 0);
	finish(false);
}

static int next_stop(void)
{
	int status;

	EQUAL(waitpid(subject, &status, 0), subject);
	return WIFSTOPPED(status) ? WSTOPSIG(status) : -status;
}

static void attach(void)
{
	start_subject();
	await_spinning();
	OK(ptrace(PTRACE_ATTACH, subject, 0, 0));
	EQUAL(next_stop(), SIGSTOP);
}

CASE(ptrace_memory, "ptrace attaches, and gives EIO for private pages")
{
	uint64_t word = 0;

	attach();
	REFUSED(syscall(SYS_ptrace, PTRACE_PEEKDATA, subject, pages.private, &word), EIO);
	expect_hidden(&word, 8);
	REFUSED(ptrace(PTRACE_POKEDATA, subject, pages.private, 1), EIO);
	OK(ptrace(PTRACE_DETACH, subject, 0, 0));
	finish(true);
}

CASE(ptrace_registers, "ptrace neither sees nor changes registers")
{
	struct user_regs_struct general;
	struct user_fpsimd_struct simd;
	struct iovec first = { &general, sizeof(general) }, second = { &simd, sizeof(simd) };

	attach();
	OK(ptrace(PTRACE_GETREGSET, subject, NT_PRSTATUS, &first));
	OK(ptrace(PTRACE_GETREGSET, subject, NT_PRFPREG, &second));
	expect_hidden(&general, sizeof(general));
	expect_hidden(&simd, sizeof(simd));
	general.regs[20] = simd.vregs[20] = 1;
	if (guarded())
		general.pc = general.sp = PAGE;
	OK(ptrace(PTRACE_SETREGSET, subject, NT_PRSTATUS, &first));
	OK(ptrace(PTRACE_SETREGSET, subject, NT_PRFPREG, &second));
	OK(ptrace(PTRACE_DETACH, subject, 0, 0));
	finish(true);
}

CASE(single_step, "a single step does not stop before the next system call")
{
	attach();
	release();
	OK(ptrace(PTRACE_SINGLESTEP, subject, 0, 0));
	/* That call is its exit. */
	EQUAL(next_stop(), guarded() ? 0 : SIGTRAP);
}

CASE(trace_calls, "ptrace follows system calls from exec to exit")
{
	bool saw_call = false;
	int stop;

	subject = FORK(OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
		       OK(execl(SUBJECT, SUBJECT, "umask_123", NULL)));
	EQUAL(next_stop(), SIGTRAP);
	OK(ptrace(PTRACE_SETOPTIONS, subject, 0, PTRACE_O_TRACESYSGOOD));
	do {
		struct __ptrace_syscall_info info;

		OK(ptrace(PTRACE_GET_SYSCALL_INFO, subject, sizeof(info), &info));
		saw_call |= info.op == PTRACE_SYSCALL_INFO_ENTRY && info.entry.nr == SYS_umask &&
			    info.entry.args[0] == 0123;
		OK(ptrace(PTRACE_SYSCALL, subject, 0, 0));
	} while ((stop = next_stop()) == (SIGTRAP | 0x80));
	EXPECT(stop == 0 && saw_call);
}

CASE(core_dump, "a core dump is written, without private pages or registers")
{
	char *core = map(64 * MIB);
	int status;

	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	start_subject();
	await_spinning();
	EQUAL(access_memory(true, pages.shared, &(uint64_t){ 0 }), 8);
	OK(kill(subject, SIGABRT));
	EXPECT(waitpid(subject, &status, 0) == subject && WCOREDUMP(status));
	size_t size = slurp("core", core, 64 * MIB);

	EXPECT(size < 64 * MIB && ((Elf64_Ehdr *)core)->e_type == ET_CORE);
	expect_hidden(core, size);
	OK(unlink("core"));
}

CASE(perf, "perf takes samples, without registers or stack")
{
	struct perf_event_attr wanted = {
		.size = sizeof(wanted), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 10000000, .sample_regs_user = (1UL << 33) - 1, .sample_stack_user = 1024,
		.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
	};

	start_subject();
	await_spinning();
	int event = OK(syscall(SYS_perf_event_open, &wanted, subject, -1, -1, 0));
	char *ring = OK(mmap(NULL, 17 * PAGE, READ_WRITE, MAP_SHARED, event, 0));

	EVENTUALLY(((volatile struct perf_event_mmap_page *)ring)->data_head > 4 * PAGE);
	expect_hidden(ring, 17 * PAGE);
	finish(false);
}
