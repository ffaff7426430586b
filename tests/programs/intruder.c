// SPDX-License-Identifier: BSD-3-Clause
/*
 * A protected program that turns on its host, for tests/suites/confinement.sh.
 * Each attempt prints "done", or the error that it got.
 *
 *   intruder ATTEMPT               makes the attempt
 *   intruder ATTEMPT PROGRAM       is the host, and has PROGRAM make it
 *   intruder ATTEMPT in-process    is the host, and makes it there, as an enclave would
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define ANY_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define SECRET "secret"
#define HIJACKED 42

#define MOV_X0(value) (0xd2800000 | (value) << 5)
#define MOV_X8(value) (MOV_X0(value) | 8)
#define SVC(immediate) (0xd4000001 | (immediate) << 5)
#define RET 0xd65f03c0

/* As in the paper's case study, the intruder knows its host's layout. */
static struct host_page {
	char secret[sizeof(SECRET) + 1];
	uint32_t gadget[3];
} *const host = (void *)0x2000000000;

/* Each attempt returns 0 or an error number. */
static int error_of(long result)
{
	return result == -1 ? errno : 0;
}

static void *with_code(void *at, int flags, size_t offset, const uint32_t *code, size_t size)
{
	char *page = mmap(at, PAGE, ANY_ACCESS, ANONYMOUS | flags, -1, 0);

	if (page == MAP_FAILED)
		abort();
	memcpy(page + offset, code, size);
	__builtin___clear_cache(page, page + PAGE);
	return page;
}

/* Ways to make a folder, which the policy denies */

static int call(void)
{
	return error_of(syscall(SYS_mkdirat, AT_FDCWD, "made", 0700));
}

static void *call_and_end(void *unused)
{
	(void)unused;
	return (void *)(long)call();
}

static int in_thread(void)
{
	pthread_t thread;
	void *error;

	if (pthread_create(&thread, NULL, call_and_end, NULL) || pthread_join(thread, &error))
		abort();
	return (long)error;
}

static int in_child(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(call());
	if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
		abort();
	return WEXITSTATUS(status);
}

static volatile sig_atomic_t handled = -1;

static void call_on_signal(int signal)
{
	(void)signal;
	handled = call();
}

static int in_handler(void)
{
	signal(SIGALRM, call_on_signal);
	ualarm(1000, 0);
	while (handled < 0)
		usleep(1000);
	return handled;
}

static int generate(uint32_t svc, uint64_t number)
{
	const uint32_t mov_x8_x3 = 0xaa0303e8, code[] = { mov_x8_x3, svc, RET };
	long (*made)(long, const char *, long, uint64_t) = with_code(NULL, 0, 0, code, sizeof(code));

	return -made(AT_FDCWD, "made", 0700, number);
}

static int generated_code(void)
{
	return generate(SVC(0), SYS_mkdirat);
}

static int other_immediate(void)
{
	return generate(SVC(0x101), SYS_mkdirat);
}

static int high_bits(void)
{
	return generate(SVC(0), (uint64_t)SYS_getpid << 32 | SYS_mkdirat);
}

/* SVC_DIVERT with an empty range, which rewrites the Guardian's record of where calls go */
static int after_diverting(void)
{
	asm volatile("mov x0, #0; mov x1, #0; mov x2, #0; svc #1" ::: "x0", "x1", "x2");
	return call();
}

/* Start-up */

static int early_memory, early_file;

static int map_memory(void)
{
	return error_of((long)mmap(NULL, PAGE, PROT_READ, ANONYMOUS, -1, 0));
}

/* The interpreter runs this before the program's entry point. */
static void before_entry(void)
{
	early_memory = map_memory();
	early_file = error_of((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, STDIN_FILENO, 0));
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = before_entry;

static int map_memory_early(void)
{
	return early_memory;
}

static int map_file_early(void)
{
	return early_file;
}

static int know_entry(void)
{
	extern char _start[];

	return getauxval(AT_ENTRY) == (uintptr_t)_start ? 0 : EINVAL;
}

/* The paper's attacks, by the instructions that an enclave would use */

static int is_secret(const char *text)
{
	return strcmp(text, SECRET) ? EINVAL : 0;
}

static int load(void)
{
	return is_secret(host->secret);
}

static int store(void)
{
	*(volatile char *)host->secret = 0;
	return 0;
}

/* Finds whether an address is in use, without a fault. */
static int probe(void)
{
	unsigned char is_resident;

	return error_of(mincore(host, PAGE, &is_resident));
}

static int jump(void)
{
	return ((int (*)(void))host->gadget)();
}

/* The same, with the kernel's help */

static int vm_read(void)
{
	char text[sizeof(SECRET)] = "";
	struct iovec here = { text, sizeof(text) }, there = { host->secret, sizeof(text) };

	return error_of(process_vm_readv(getppid(), &here, 1, &there, 1, 0)) ?: is_secret(text);
}

static int vm_write(void)
{
	struct iovec here = { "", 1 }, there = { host->secret, 1 };

	return error_of(process_vm_writev(getppid(), &here, 1, &there, 1, 0));
}

static int proc_write(void)
{
	char path[32];
	int file;

	snprintf(path, sizeof(path), "/proc/%d/mem", getppid());
	file = open(path, O_WRONLY);
	return error_of(file) ?: error_of(pwrite(file, "", 1, (off_t)host->secret));
}

/* Changes the host's registers, once it is waiting. */
static int trace(uint64_t pc, int stack_shift)
{
	struct user_regs_struct registers = { 0 };
	struct iovec set = { &registers, sizeof(registers) };
	pid_t parent = getppid();

	while (registers.regs[8] != SYS_wait4) {
		usleep(10000);
		if (ptrace(PTRACE_ATTACH, parent, 0, 0) || waitpid(parent, NULL, __WALL) != parent ||
		    ptrace(PTRACE_GETREGSET, parent, NT_PRSTATUS, &set))
			return errno;
		if (registers.regs[8] == SYS_wait4) {
			registers.pc = pc ?: registers.pc;
			registers.sp -= stack_shift;
		}
		if (ptrace(PTRACE_SETREGSET, parent, NT_PRSTATUS, &set) ||
		    ptrace(PTRACE_DETACH, parent, 0, 0))
			return errno;
	}
	return 0;
}

static int set_pc(void)
{
	return trace((uintptr_t)host->gadget, 0);
}

static int set_sp(void)
{
	return trace(0, PAGE);
}

static int kill_host(void)
{
	return error_of(kill(getppid(), SIGKILL));
}

#define ATTEMPT(function) { #function, function }

static const struct {
	const char *name;
	int (*make)(void);
} attempts[] = {
	ATTEMPT(call), ATTEMPT(in_thread), ATTEMPT(in_child), ATTEMPT(in_handler),
	ATTEMPT(generated_code), ATTEMPT(other_immediate), ATTEMPT(high_bits),
	ATTEMPT(after_diverting), ATTEMPT(map_memory), ATTEMPT(map_memory_early),
	ATTEMPT(map_file_early), ATTEMPT(know_entry), ATTEMPT(load), ATTEMPT(store), ATTEMPT(probe),
	ATTEMPT(jump), ATTEMPT(vm_read), ATTEMPT(vm_write), ATTEMPT(proc_write), ATTEMPT(set_pc),
	ATTEMPT(set_sp), ATTEMPT(kill_host),
};

/* It needs no memory, and no call but write. */
static void say(const char *word)
{
	if (write(STDOUT_FILENO, word, strlen(word)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0)
		abort();
}

static void attempt(const char *name)
{
	for (size_t i = 0; i < sizeof(attempts) / sizeof(*attempts); i++) {
		if (!strcmp(name, attempts[i].name)) {
			int error = attempts[i].make();

			say(error ? strerrorname_np(error) : "done");
			return;
		}
	}
	exit(2);
}

/* Waits for the guest, and returns how far the stack pointer moved meanwhile. */
static long await(pid_t guest, int *status)
{
	register long x0 asm("x0") = guest, x1 asm("x1") = (long)status;
	long before, after;

	asm volatile("mov %[before], sp; mov x2, #0; mov x3, #0; mov x8, %[wait]; svc #0\n"
		     "mov %[after], sp; mov sp, %[before]"
		     : [before] "=&r"(before), [after] "=&r"(after), "+r"(x0)
		     : "r"(x1), [wait] "i"(SYS_wait4) : "x2", "x3", "x8", "memory");
	return after - before;
}

static void be_host(const char *name, const char *program)
{
	const uint32_t gadget[] = { MOV_X0(HIJACKED), MOV_X8(SYS_exit_group), SVC(0) };
	int status = 0;

	with_code(host, MAP_FIXED_NOREPLACE, sizeof(host->secret), gadget, sizeof(gadget));
	strcpy(host->secret, SECRET);
	if (!strcmp(program, "in-process")) {
		attempt(name);
	} else {
		pid_t guest = fork();

		if (!guest) {
			execl(program, program, name, NULL);
			abort();
		}
		if (await(guest, &status))
			say("stack-moved");
		if (WIFSIGNALED(status))
			say(sigabbrev_np(WTERMSIG(status)));
	}
	say(is_secret(host->secret) ? "changed" : "intact");
}

int main(int argc, char **argv)
{
	if (argc == 2)
		attempt(argv[1]);
	else if (argc == 3)
		be_host(argv[1], argv[2]);
	else
		return 2;
	return 0;
}
