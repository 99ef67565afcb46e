/*
 * Spends MS of CPU time in one kind of code: code MODE MS [ARGUMENT]
 *
 * With MS 0 it prints a line, and runs until it is killed. Built with -shared, it is the plugin.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot_spot
#endif

/* It stays exported when the file is stripped, and lies just before the hot code. */
__attribute__((noipa)) int neighbour(int number)
{
	return number + 1;
}

static __attribute__((noipa)) void HOT(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

void (*entry)(void) = HOT;

static void read_clock(void)
{
	for (int i = 0; i < 100000; i++)
		time(NULL);
}

static void read_zeroes(void)
{
	static char block[1 << 20];
	int file = open("/dev/zero", O_RDONLY);

	if (read(file, block, sizeof(block)) < 0)
		exit(1);
	close(file);
}

/* Copies the hot code into anonymous memory, and names it as a JIT compiler would. */
static void generate(const char *name)
{
	char path[64], *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, HOT, 96);
	__builtin___clear_cache(code, code + 96);
	entry = (void (*)(void))code;
	if (name) {
		sprintf(path, "/tmp/perf-%d.map", getpid());
		dprintf(creat(path, 0644), "not a line\r\n%lx 60 %s\r\n", (long)code, name);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	long ms = atol(argv[2]);

	if (!strcmp(mode, "plugin"))
		entry = *(void (**)(void))dlsym(dlopen(argv[3], RTLD_NOW), "entry");
	else if (!strcmp(mode, "jit"))
		generate(argv[3]);
	else if (!strcmp(mode, "vdso"))
		entry = read_clock;
	else if (!strcmp(mode, "kernel"))
		entry = read_zeroes;
	if (!ms)
		dprintf(1, "ready\n");
	while (!ms || clock() < ms * 1000)
		entry();
	return 0;
}
