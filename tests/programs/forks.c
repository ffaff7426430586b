// SPDX-License-Identifier: BSD-3-Clause
/* fork, vfork, clone and exec. */
#include "cases.h"

#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#define SIZE (64 * PAGE)
#define IS_ORDINARY "! grep -q '^Blindfold:.1' /proc/$$/status"

static uint64_t data[SIZE / 8] = { 1 };
static volatile int seen;

CASE(copy_on_write, "after fork, each side sees only its own writes")
{
	uint64_t stack[SIZE / 8];
	void *areas[] = { data, stack, map(SIZE), OK(sbrk(SIZE)) };
	atomic_int *step = map_shared(PAGE);

	for (int i = 0; i < 4; i++)
		fill(areas[i], SIZE, 1 + i);
	pid_t child = FORK(expect_protected(); EVENTUALLY(*step); for (int i = 0; i < 4; i++) {
		EXPECT(holds(areas[i], SIZE, 1 + i));
		fill(areas[i], SIZE, 20 + i);
		EXPECT(holds(areas[i], SIZE, 20 + i));
	});

	fill(areas[0], SIZE, 10);
	fill(areas[2], SIZE, 12);
	*step = 1;
	EQUAL(status_of(child), 0);
	for (int i = 0; i < 4; i++)
		EXPECT(holds(areas[i], SIZE, i % 2 ? 1 + i : 10 + i));
}

CASE(untouched, "pages that were untouched, or only read, are zeros on both sides of a fork")
{
	char *memory = map(2 * SIZE);

	EXPECT(holds(memory, SIZE, 0));
	IN_CHILD(EXPECT(holds(memory, 2 * SIZE, 0)); fill(memory, 2 * SIZE, 1));
	EXPECT(holds(memory, 2 * SIZE, 0));
}

CASE(call_after_fork, "a system call that writes to a page shared by fork copies it")
{
	char *memory = map_filled(SIZE, 1);
	int zero = OK(open("/dev/zero", O_RDONLY));

	IN_CHILD(EQUAL(read(zero, memory, SIZE), SIZE); EXPECT(holds(memory, SIZE, 0)));
	EXPECT(holds(memory, SIZE, 1));
}

static void descend(char *memory, int depth)
{
	fill(memory + depth * PAGE, PAGE, depth + 1);
	if (depth < 10)
		IN_CHILD(descend(memory, depth + 1));
	for (int i = 0; i <= 10; i++)
		EXPECT(holds(memory + i * PAGE, PAGE, i <= depth ? i + 1 : 0));
}

CASE(generations, "ten generations each see their ancestors' writes")
{
	descend(map(SIZE), 0);
}

CASE(orphan, "a child keeps its pages after its parent exits")
{
	atomic_int *verdict = map_shared(PAGE);

	IN_CHILD(char *memory = map_filled(SIZE, 3); pid_t parent = getpid();
		 FORK(EVENTUALLY(getppid() != parent); poke(memory, peek(memory));
		      *verdict = 1 + holds(memory, SIZE, 3)));
	EVENTUALLY(*verdict);
	EQUAL(*verdict, 2);
}

CASE(dontfork, "MADV_DONTFORK leaves a hole in the child, until MADV_DOFORK")
{
	char *memory = map_filled(SIZE, 1);

	OK(madvise(memory + PAGE, PAGE, MADV_DONTFORK));
	DIES_OF(SIGSEGV, EXPECT(holds(memory, PAGE, 1)); peek(memory + PAGE));
	IN_CHILD(OK(mmap(memory + PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
		 EXPECT(holds(memory + PAGE, PAGE, 0)));
	OK(madvise(memory + PAGE, PAGE, MADV_DOFORK));
	IN_CHILD(EXPECT(holds(memory, SIZE, 1)));
}

CASE(wipeonfork, "MADV_WIPEONFORK gives the child zeros, until MADV_KEEPONFORK")
{
	char *memory = map_filled(SIZE, 1);

	OK(madvise(memory + PAGE, PAGE, MADV_WIPEONFORK));
	IN_CHILD(EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, PAGE, 0));
		 fill(memory, SIZE, 2); IN_CHILD(EXPECT(holds(memory + PAGE, PAGE, 0))));
	EXPECT(holds(memory, SIZE, 1));
	OK(madvise(memory + PAGE, PAGE, MADV_KEEPONFORK));
	IN_CHILD(EXPECT(holds(memory, SIZE, 1)));
}

/* Adds 1 to each page in turn, so at any moment they step down at most once, by 1. */
THREAD(sweep)
{
	volatile long (*pages)[PAGE / 8] = argument;

	for (long round = 0; !seen; round++)
		for (size_t i = 0; i < SIZE / PAGE; i++)
			EQUAL(pages[i][0]++, round);
	return NULL;
}

static void expect_snapshot(void *memory)
{
	volatile long (*pages)[PAGE / 8] = memory;

	for (size_t i = 1; i < SIZE / PAGE; i++)
		EXPECT(pages[i][0] <= pages[i - 1][0] && pages[i][0] >= pages[0][0] - 1);
}

CASE(under_writers, "a fork under running writers gives a snapshot, and loses no write")
{
	char *a = map_filled(SIZE, 0), *b = map_filled(SIZE, 0);
	pthread_t first = start(sweep, a), second = start(sweep, b);

	for (int i = 0; i < 30; i++)
		IN_CHILD(expect_snapshot(a); expect_snapshot(b));
	seen = 1;
	join(first);
	join(second);
	COMPARE(*(long *)a, >, 0);
}

THREAD(fork_often)
{
	for (int i = 1; i <= 10; i++) {
		char *memory = map_filled(PAGE, i);

		IN_CHILD(EXPECT(holds(memory, PAGE, i)));
		OK(munmap(memory, PAGE));
	}
	return NULL;
}

CASE(concurrent_forks, "three threads fork and map at once")
{
	pthread_t first = start(fork_often, NULL), second = start(fork_often, NULL);

	fork_often(NULL);
	join(first);
	join(second);
}

CASE(failed_fork, "a fork that Linux refuses leaves the parent whole")
{
	char *memory = map_filled(SIZE, 1);

	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, 10 }));
	OK(setuid(4321));
	FAILS(fork(), EAGAIN);
	EXPECT(holds(memory, SIZE, 1));
	fill(memory, SIZE, 2);
	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 10, 10 }));
	IN_CHILD(EXPECT(holds(memory, SIZE, 2)));
}

CASE(vfork_shares, "a vfork child writes its parent's memory")
{
	pid_t child = vfork();

	if (!child) {
		seen = 5;
		_exit(3);
	}
	EQUAL(seen, 5);
	EQUAL(status_of(child), 3);
}

static int note_argument(void *argument)
{
	seen = (long)argument;
	return 4;
}

CASE(raw_clone, "clone and clone3 store the ids and the pidfd that they are asked for")
{
	pid_t parent_tid = 0, child_tid = -1;
	pid_t child = OK(clone(note_argument, map(SIZE) + SIZE, CLONE_VM | CLONE_PARENT_SETTID |
			       CLONE_CHILD_CLEARTID | SIGCHLD, (void *)6, &parent_tid, NULL,
			       &child_tid));
	int pidfd = -1;
	siginfo_t info;

	EQUAL(status_of(child), 4);
	EXPECT(seen == 6 && parent_tid == child && child_tid == 0);
	child = OK(syscall(SYS_clone3, &(struct clone_args){
		.flags = CLONE_PIDFD | CLONE_CHILD_SETTID, .pidfd = (long)&pidfd,
		.child_tid = (long)&child_tid, .exit_signal = SIGCHLD,
	}, sizeof(struct clone_args)));
	if (!child)
		_exit(child_tid == gettid() ? 8 : 1);
	OK(waitid(P_PIDFD, pidfd, &info, WEXITED));
	EXPECT(info.si_pid == child && info.si_status == 8 && child_tid == 0);
}

/* What the cases below execute. Its status is its argument. */
CASE(probe, NULL)
{
	exit(atoi(arguments[0]));
}

HANDLER(note_signal)
{
	seen = signal;
}

CASE(spawn, "posix_spawn starts both kinds of program, and keeps its caller's handlers")
{
	pid_t child;

	handle(SIGUSR1, note_signal, 0);
	EQUAL(posix_spawn(&child, self, NULL, NULL, (char *[]){ self, "probe", "5", NULL }, NULL), 0);
	EQUAL(status_of(child), 5);
	EQUAL(posix_spawnp(&child, "sh", NULL, NULL, (char *[]){ "sh", "-c", IS_ORDINARY, NULL },
			   environ), 0);
	EQUAL(status_of(child), 0);
	EQUAL(posix_spawn(&child, "/absent", NULL, NULL, (char *[]){ "absent", NULL }, NULL), ENOENT);
	raise(SIGUSR1);
	EQUAL(seen, SIGUSR1);
}

CASE(shell, "system and popen run a shell")
{
	FILE *output = popen("echo $((6 * 7))", "r");
	int answer;

	EXPECT(output && fscanf(output, "%d", &answer) == 1 && answer == 42);
	EQUAL(pclose(output), 0);
	EQUAL(system("exit 3"), 3 << 8);
}

CASE(exec_both_ways, "one process execs an ordinary program, and then a sensitive one")
{
	EQUAL(status_of(FORK(OK(execlp("sh", "sh", "-c", IS_ORDINARY " && exec $0 probe 6", self,
				       NULL)))), 6);
}

CASE(exec_self, "a sensitive program execs itself, by /proc/self/exe and by descriptor")
{
	char *words[] = { self, "probe", "7", NULL };

	EQUAL(status_of(FORK(OK(execv("/proc/self/exe", words)))), 7);
	EQUAL(status_of(FORK(OK(fexecve(open(self, O_RDONLY | O_CLOEXEC), words, environ)))), 7);
}

THREAD(exec_probe)
{
	OK(execl(self, self, "probe", "8", NULL));
	return NULL;
}

CASE(exec_from_thread, "a second thread execs while the first runs")
{
	EQUAL(status_of(FORK(start(exec_probe, NULL); sweep(map(SIZE)))), 8);
}

CASE(failed_exec, "a failed exec returns its error")
{
	char *memory = map_filled(MIB, 1), *huge = memset(map(MIB), 'x', MIB - 1);

	FAILS(execl("/absent", "absent", NULL), ENOENT);
	FAILS(execl("/etc/passwd", "passwd", NULL), EACCES);
	FAILS(execl(self, self, huge, NULL), E2BIG);
	EXPECT(holds(memory, MIB, 1));
}

#define WORDS 20000
#define LONG_WORD 100000

CASE(count_words, NULL)
{
	for (int i = 0; i < WORDS; i++)
		EQUAL(atoi(arguments[i]), i);
	EQUAL(strspn(arguments[WORDS], "x"), LONG_WORD);
	EXPECT(!arguments[WORDS + 1] && !strcmp(getenv("GREETING"), "hello"));
}

CASE(long_arguments, "exec passes 20,000 arguments, one of 100,000 bytes, and the environment")
{
	static char *words[WORDS + 4];

	words[0] = self;
	words[1] = "count_words";
	for (int i = 0; i < WORDS; i++)
		OK(asprintf(&words[2 + i], "%d", i));
	words[WORDS + 2] = memset(map(MIB), 'x', LONG_WORD);
	OK(execve(self, words, (char *[]){ "GREETING=hello", NULL }));
}

CASE(inherited, NULL)
{
	sigset_t mask;

	OK(sigprocmask(SIG_BLOCK, NULL, &mask));
	EXPECT(sigismember(&mask, SIGHUP) && !sigismember(&mask, SIGUSR1));
	EXPECT(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
}

CASE(exec_signals, "exec keeps the mask and ignored signals, and resets handlers")
{
	sigset_t mask = {};

	sigaddset(&mask, SIGHUP);
	OK(sigprocmask(SIG_BLOCK, &mask, NULL));
	handle(SIGUSR1, note_signal, 0);
	signal(SIGUSR2, SIG_IGN);
	OK(execl(self, self, "inherited", NULL));
}

CASE(compare_random, NULL)
{
	EXPECT(*(uint64_t *)getauxval(AT_RANDOM) != strtoull(arguments[0], NULL, 16));
}

CASE(at_random, "each exec gets its own AT_RANDOM")
{
	char mine[20];

	sprintf(mine, "%lx", *(uint64_t *)getauxval(AT_RANDOM));
	OK(execl(self, self, "compare_random", mine, NULL));
}
