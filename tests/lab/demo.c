/*
 * The programs of the demo, which assets/record-demo runs. Each is this file under another name.
 * They only use up CPU time: the rates of the CPU that each is bound to make them differ.
 */
#define _GNU_SOURCE
#include <libgen.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double started;

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static double age(void) { return seconds(CLOCK_MONOTONIC) - started; }

/* A nop takes the guest's time and none of the emulator's, so a minute is soon recorded. */
#define BURNER(name)								\
	static __attribute__((noipa)) void name(double ms)			\
	{									\
		double end = seconds(CLOCK_THREAD_CPUTIME_ID) + ms / 1000;	\
										\
		while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)			\
			for (int i = 0; i < 200; i++)				\
				asm volatile(".rept 500; nop; .endr");		\
	}

BURNER(hash_join_probe) BURNER(btree_search) BURNER(heap_fetch_row) BURNER(compare_keys)
BURNER(sort_run) BURNER(plan_query) BURNER(wal_append) BURNER(send_rows)
BURNER(interpret) BURNER(render_template) BURNER(parse_headers) BURNER(collect_garbage)
BURNER(longest_match) BURNER(huffman_encode) BURNER(crc32_update) BURNER(scale_image)

static void fault(size_t pages)
{
	char *memory = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t page = 0; page < pages; page++)
		memory[page * 4096] = 1;
	munmap(memory, pages * 4096);
}

/* Sleeps so that `ms` of work become this share of the time, on average. */
static void rest(double ms, double load)
{
	usleep(ms * 1000 * (1 / load - 1) * 2 * drand48());
}

/* The customers come in waves. */
static double traffic(void) { return 0.5 + 0.3 * sin(age() / 2.2) + 0.2 * sin(age() / 0.9); }

/* From the 20th second on, a report's joins take over. */
static void *query(void *name)
{
	prctl(PR_SET_NAME, name);
	for (;;) {
		int is_reporting = age() > 20;

		plan_query(1.5);
		btree_search(is_reporting ? 7 : 15);
		compare_keys(3);
		hash_join_probe(is_reporting ? 27 : 4);
		heap_fetch_row(5);
		sort_run(2);
		wal_append(1);
		send_rows(0.5);
		fault(4);
		rest(is_reporting ? 47 : 32, (is_reporting ? 0.84 : 0.5) + 0.15 * traffic());
	}
	return NULL;
}

static void database(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, query, "query-1");
	pthread_create(&thread, NULL, query, "query-2");
	pause();
}

static void web_server(void)
{
	for (;;) {
		parse_headers(2);
		interpret(9);
		render_template(4);
		collect_garbage(1);
		fault(12);
		rest(16, 0.15 + 0.45 * traffic());
	}
}

/* It works for six seconds in ten. */
static void backup(void)
{
	for (;;) {
		longest_match(26);
		huffman_encode(10);
		crc32_update(4);
		fault(30);
		rest(40, fmod(age(), 10) < 4 ? 0.1 : 0.55);
	}
}

/* Starts a brief process for each picture. */
static void uploads(void)
{
	for (;; usleep(160000 * drand48())) {
		if (!fork()) {
			prctl(PR_SET_NAME, "thumbnail");
			fault(60);
			scale_image(5);
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	const char *name = basename(argv[0]);

	started = seconds(CLOCK_MONOTONIC);
	srand48(strlen(name));
	if (!strcmp(name, "database"))
		database();
	else if (!strcmp(name, "web-server"))
		web_server();
	else if (!strcmp(name, "backup"))
		backup();
	else
		uploads();
}
