// SPDX-License-Identifier: BSD-3-Clause
/* What an application sees of its root, of scratch, of public paths and of itself. */
#include <grp.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "rooted.h"

CASE(signed_files, "the image's files, links and folders are as they were adapted")
{
	struct stat file, link, twin;
	char target[32] = "";

	EXPECT(contains("/data/note", "signed\n"));
	EXPECT(contains("/data/../data/./link", "signed\n"));
	EQUAL(readlink("/data/link", target, sizeof(target)), 4);
	EXPECT(!strcmp(target, "note"));
	OK(stat("/data/note", &file));
	OK(lstat("/data/link", &link));
	OK(stat("/data/twin", &twin));
	EQUAL(file.st_mode, S_IFREG | 0640);
	EQUAL(file.st_mtime, 1000000000);
	EQUAL(file.st_nlink, 2);
	EQUAL(file.st_ino, twin.st_ino);
	COMPARE(file.st_ino, !=, link.st_ino);
	EQUAL(entries_in("/data"), 2 + 4);
	FAILS(open("/data/absent", O_RDONLY), ENOENT);
	FAILS(open("/data/note/below", O_RDONLY), ENOTDIR);
}

CASE(read_only, "nothing in the image can change")
{
	FAILS(open("/data/note", O_WRONLY), EROFS);
	FAILS(open("/data/new", O_WRONLY | O_CREAT, 0600), EROFS);
	FAILS(truncate("/data/note", 0), EROFS);
	FAILS(mkdir("/data/new", 0700), EROFS);
	FAILS(mkdir("/data", 0700), EEXIST);
	FAILS(unlink("/data/note"), EROFS);
	FAILS(rename("/data/note", "/data/other"), EROFS);
	FAILS(rename("/data/note", "/tmp/note"), EXDEV);
	FAILS(chmod("/data/note", 0777), EROFS);
	FAILS(access("/data/note", W_OK), EROFS);
}

CASE(mapped_image, "a file of the image can be mapped, and nothing shows past its end")
{
	int file = OK(open("/data/note", O_RDONLY));
	char *shared = OK(mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, file, 0));
	char *own = OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, file, 0));

	own[0] = 'S';
	EXPECT(!strcmp(shared, "signed\n"));
	COMPARE(status_of(FORK(peek(shared + PAGE))), >, 128);
	FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0), EACCES);
}

CASE(seeded_scratch, "a scratch folder starts as the image has it, at each start")
{
	EXPECT(contains("/state/seed/first", "seed\n"));
	put_text("/state/seed/first", "changed");
	OK(rename("/state/seed", "/state/grown"));
	IN_CHILD(EXPECT(contains("/state/grown/first", "changed")));
}

CASE(shared_scratch, "members share a scratch file's bytes, its position and its mappings")
{
	int file = OK(open("/dev/shm/shared", O_RDWR | O_CREAT, 0600));
	char *memory, text[8] = "";

	IN_CHILD(EQUAL(write(file, "abc", 3), 3));
	EQUAL(lseek(file, 0, SEEK_CUR), 3);
	memory = OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0));
	EQUAL(status_of(spawn("write_mapping")), 0);
	EXPECT(!strcmp(memory, "aXc"));
	OK(msync(memory, PAGE, MS_SYNC));
	OK(unlink("/dev/shm/shared"));
	EQUAL(pwrite(file, "Y", 1, 2), 1);
	EQUAL(pread(file, text, sizeof(text), 0), 3);
	EXPECT(!strcmp(text, "aXY"));
	close(file);
	EXPECT(!strcmp(memory, "aXY"));
}

CASE(write_mapping, NULL)
{
	poke((char *)OK(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, OK(open("/dev/shm/shared", O_RDWR)), 0)) + 1, 'X');
}

CASE(private_copy, "a private mapping of a scratch file keeps the file's bytes, even if it is discarded")
{
	char *copy;

	put_text("/tmp/file", "text");
	copy = OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, OK(open("/tmp/file", O_RDONLY)), 0));
	madvise(copy, PAGE, MADV_DONTNEED);
	EXPECT(!strcmp(copy, "text"));
	copy[0] = 'n';
	EXPECT(contains("/tmp/file", "text"));
	OK(munmap(copy, PAGE));
	OK(madvise(OK(mmap(copy, PAGE, READ_WRITE, ANONYMOUS, -1, 0)), PAGE, MADV_DONTNEED));
}

CASE(scratch_memory, "the memory of a deleted scratch file goes back to the kernel")
{
	int file = OK(open("/tmp/large", O_RDWR | O_CREAT, 0600));
	char *block = map_filled(MIB, 1);
	long before = field("/proc/meminfo", "Shmem");

	for (int i = 0; i < 16; i++)
		EQUAL(write(file, block, MIB), MIB);
	memset(block, 0, MIB);
	EQUAL(pread(file, block, MIB, 15 * MIB), MIB);
	EXPECT(holds(block, MIB, 1));
	COMPARE(field("/proc/meminfo", "Shmem") - before, >, 15 << 10);
	close(file);
	OK(unlink("/tmp/large"));
	COMPARE(field("/proc/meminfo", "Shmem") - before, <, 2 << 10);
}

CASE(full_scratch, "scratch fills up before the machine does, and loses nothing")
{
	int file = OK(open("/tmp/large", O_RDWR | O_CREAT, 0600));
	char *block = map_filled(MIB, 1);
	struct statvfs room;

	while (write(file, block, MIB) > 0)
		;
	EQUAL(errno, ENOSPC);
	OK(fstatvfs(file, &room));
	EQUAL(room.f_bavail, 0);
	EQUAL(pread(file, memset(block, 0, MIB), MIB, 0), MIB);
	EXPECT(holds(block, MIB, 1));
	OK(ftruncate(file, MIB));
	put_text("/tmp/small", "fits");
}

CASE(changing_list, "a folder's list gives each entry once while entries come and go")
{
	char name[32];
	int seen = 0;
	DIR *folder;

	OK(mkdir("/tmp/list", 0700));
	OK(chdir("/tmp/list"));
	for (int i = 0; i < 3000; i++) {
		sprintf(name, "%d", i);
		put_text(name, "");
	}
	folder = opendir(".");
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && ++seen)
			OK(unlink(entry->d_name));
	EQUAL(seen, 3000);
	OK(rmdir("/tmp/list"));
	EXPECT(!getcwd(name, sizeof(name)));
}

CASE(public_paths, "a public folder is the kernel's, and leads back to the root by ..")
{
	int from = OK(open("/data/note", O_RDONLY)), to;
	char path[32];

	OK(chdir("/mnt/share"));
	to = OK(open("copy", O_RDWR | O_CREAT | O_TRUNC, 0600));
	EQUAL(sendfile(to, from, NULL, 100), 7);
	EXPECT(contains("/mnt/share/copy", "signed\n"));
	EXPECT(contains("../../data/note", "signed\n"));
	EXPECT(!strcmp(getcwd(path, sizeof(path)), "/mnt/share"));
	FAILS(rename("copy", "/tmp/copy"), EXDEV);
}

CASE(public_links, "a link of the kernel's never leads to a private file")
{
	struct stat status;
	char target[32];

	if (!guarded())
		return;
	OK(symlink("/data/note", "/mnt/share/trap"));
	FAILS(open("/mnt/share/trap", O_RDONLY), ENOENT);
	FAILS(lstat("/mnt/share/trap", &status), ENOENT);
	FAILS(readlink("/mnt/share/trap", target, sizeof(target)), ENOENT);
	OK(unlink("/mnt/share/trap"));
}

CASE(devices, "null, zero, full and urandom work")
{
	char bytes[2][64] = { "x" };
	int random = OK(open("/dev/urandom", O_RDONLY));

	EQUAL(read(OK(open("/dev/null", O_RDONLY)), bytes[0], 64), 0);
	EQUAL(write(OK(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0666)), "x", 1), 1);
	FAILS(write(OK(open("/dev/full", O_WRONLY)), "x", 1), ENOSPC);
	EQUAL(read(OK(open("/dev/zero", O_RDONLY)), bytes[0], 64), 64);
	EXPECT(!memcmp(bytes[0], bytes[1], 64));
	EQUAL(read(random, bytes[0], 64), 64);
	EQUAL(read(random, bytes[1], 64), 64);
	EXPECT(memcmp(bytes[0], bytes[1], 64));
}

static bool leads_to(const char *link, const char *expected)
{
	char target[64] = "";

	return readlink(link, target, sizeof(target)) > 0 && !strcmp(target, expected);
}

CASE(own_proc, "/proc describes a member as the application knows it")
{
	int file = OK(open("/data/link", O_RDONLY));
	char path[32];

	OK(chdir("/data"));
	EXPECT(leads_to("/proc/self/exe", self));
	EXPECT(leads_to(proc_path(getpid(), "cwd"), "/data"));
	sprintf(path, "/dev/fd/%d", file);
	EXPECT(leads_to(path, "/data/note"));
	EXPECT(contains(path, "signed\n"));
	EXPECT(contains("/proc/self/root/data/note", "signed\n"));
	EXPECT(contains("/proc/self/cmdline", self));
	EXPECT(contains("/proc/self/exe", "\177ELF\2\1\1\3") || contains("/proc/self/exe", "\177ELF\2\1\1"));
	EQUAL(entries_in("/proc/self/fd"), 2 + 5);
}

CASE(bad_pointers, "a bad pointer gives EFAULT, and the program goes on")
{
	char *volatile nowhere = (char *)16, *edge = map(2 * PAGE) + PAGE;
	int file = OK(open("/tmp/file", O_RDWR | O_CREAT, 0600));

	OK(munmap(edge, PAGE));
	FAILS(open(nowhere, O_RDONLY), EFAULT);
	FAILS(write(file, nowhere, 1), EFAULT);
	FAILS(fstat(file, (struct stat *)edge), EFAULT);
	FAILS(read(OK(open("/data/note", O_RDONLY)), edge, 1), EFAULT);
	EXPECT(contains("/data/note", "signed\n"));
}

CASE(unreadable_memory, "a call reads untouched memory that is only writable, or only executable")
{
	int file = OK(open("/tmp/file", O_RDWR | O_CREAT, 0600));

	EQUAL(write(file, OK(mmap(NULL, PAGE, PROT_WRITE, ANONYMOUS, -1, 0)), 8), 8);
	EQUAL(write(file, OK(mmap(NULL, PAGE, PROT_EXEC, ANONYMOUS, -1, 0)), 8), 8);
}

CASE(scripts, "a script in the image runs by its interpreter, with its arguments and variables")
{
	IN_CHILD(execle("/data/script", "ignored", "given", NULL, (char *[]){ "NAME=value", NULL }); _exit(1));
}

CASE(interpret, NULL)
{
	EXPECT(!strcmp(arguments[0], "/data/script") && !strcmp(arguments[1], "given"));
	EXPECT(!strcmp(getenv("NAME"), "value"));
	EXPECT(!strcmp((char *)getauxval(AT_EXECFN), "/data/script"));
}

CASE(foreign_programs, "an exec of anything outside the image fails")
{
	static const char *const copies[] = { "/tmp/program", "/mnt/share/program" };

	FAILS(execl("/data/note", "note", NULL), EACCES);
	FAILS(execl("/data/absent", "absent", NULL), ENOENT);
	for (size_t i = 0; guarded() && i < COUNT(copies); i++) {
		int copy = OK(open(copies[i], O_WRONLY | O_CREAT | O_TRUNC, 0755));

		OK(sendfile(copy, OK(open(self, O_RDONLY)), NULL, 16 * MIB));
		close(copy);
		FAILS(execl(copies[i], "program", NULL), EACCES);
	}
}

CASE(across_exec, "an exec keeps the folder, the user, locks and the descriptors that do not close")
{
	EQUAL(open("/data/note", O_RDONLY), 3);
	EQUAL(open("/data/note", O_RDONLY | O_CLOEXEC), 4);
	EQUAL(lseek(3, 4, SEEK_SET), 4);
	OK(flock(3, LOCK_EX));
	OK(chdir("/data"));
	OK(setgroups(0, NULL));
	OK(setgid(7));
	OK(setuid(7));
	OK(execl(self, self, "after_exec", NULL));
}

CASE(after_exec, NULL)
{
	char text[8] = "";

	EQUAL(read(3, text, sizeof(text)), 3);
	FAILS(fcntl(4, F_GETFD), EBADF);
	EQUAL(getuid(), 7);
	EQUAL(getauxval(AT_EUID), 7);
	FAILS(open("note", O_RDONLY), EACCES);
	FAILS(setuid(0), EPERM);
}

CASE(dead_holder, "a lock comes free when its holder is killed, and not before")
{
	struct flock lock = { .l_type = F_WRLCK };
	int file = OK(open("/tmp/locked", O_RDWR | O_CREAT, 0600));
	pid_t holder = FORK(OK(fcntl(file, F_SETLK, &lock)); pause());

	EVENTUALLY(!fcntl(file, F_GETLK, memcpy(&lock, &(struct flock){ .l_type = F_WRLCK }, sizeof(lock))) &&
		   lock.l_pid == holder);
	FAILS(fcntl(file, F_SETLK, &lock), EAGAIN);
	FORK(usleep(100000); kill(holder, SIGKILL));
	OK(fcntl(file, F_SETLKW, &lock));
	EQUAL(status_of(holder), 128 + SIGKILL);
}

THREAD(churn)
{
	for (char name[32];;) {
		sprintf(name, "/tmp/churn-%ld", random() % 8);
		put_text(name, "some text");
		unlink(name);
	}
	return NULL;
}

CASE(killed_midway, "members that are killed, stopped or ended in the middle of calls leave the files whole")
{
	for (int round = 0; round < 30; round++) {
		pid_t child = FORK(start(churn, NULL); start(churn, NULL);
				   usleep(round * 500);
				   if (round % 3 == 0)
					_exit(0);
				   churn(NULL));

		usleep(round * 700);
		if (round % 3 == 1) {
			OK(kill(child, SIGSTOP));
			put_text("/tmp/meanwhile", "still free");
		}
		if (round % 3)
			OK(kill(child, SIGKILL));
		EQUAL(status_of(child), round % 3 ? 128 + SIGKILL : 0);
		COMPARE(entries_in("/tmp"), <=, 2 + 9);
	}
}
