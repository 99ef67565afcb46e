/*
 * The least that a monitor of four software events can do: sleep, read one group for each thread
 * or CPU, and write one line.
 *
 *   bare_loop MS PID    a process's threads, until killed
 *   bare_loop MS -a     every CPU, until killed
 *   bare_loop COMMAND   launch it, and write one line at its end
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EVENTS 4
#define SECOND 1000000000L

static const int events[EVENTS] = {
	PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CONTEXT_SWITCHES,
	PERF_COUNT_SW_CPU_MIGRATIONS, PERF_COUNT_SW_PAGE_FAULTS,
};
static int leaders[1 << 16], groups;

static void open_group(int tid, int cpu, bool from_exec)
{
	int leader = -1;

	for (int i = 0; i < EVENTS; i++) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .config = events[i],
			.inherit = tid >= 0, .disabled = from_exec, .enable_on_exec = from_exec,
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_TOTAL_TIME_RUNNING,
		};
		int fd = syscall(SYS_perf_event_open, &attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

		if (fd < 0)
			err(1, "perf_event_open");
		if (leader < 0)
			leader = fd;
	}
	leaders[groups++] = leader;
}

static void open_threads(const char *pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%s/task", pid);
	DIR *threads = opendir(path);

	if (!threads)
		err(1, "%s", path);
	for (struct dirent *entry; (entry = readdir(threads));)
		if (atoi(entry->d_name))
			open_group(atoi(entry->d_name), -1, false);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void report(long start)
{
	double time = (double)(now() - start) / SECOND;
	unsigned long long sums[EVENTS] = { 0 }, words[3 + EVENTS];

	for (int group = 0; group < groups; group++) {
		if (read(leaders[group], words, sizeof(words)) != sizeof(words))
			err(1, "read");
		for (int i = 0; i < EVENTS; i++)
			sums[i] += words[3 + i];
	}
	printf("%.9f,%llu,%llu,%llu,%llu\n", time, sums[0], sums[1], sums[2], sums[3]);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct rlimit limit;
	long start = now();

	if (argc == 2) {
		open_group(0, -1, true);
		if (!vfork()) {
			execlp(argv[1], argv[1], NULL);
			_exit(127);
		}
		wait(NULL);
		report(start);
		return 0;
	}
	if (argc != 3)
		errx(2, "usage: bare_loop MS PID | MS -a | COMMAND");
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	if (strcmp(argv[2], "-a"))
		open_threads(argv[2]);
	else
		for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
			open_group(-1, cpu, false);

	for (long due = start = now();;) {
		due += atol(argv[1]) * (SECOND / 1000);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / SECOND, due % SECOND }, NULL);
		report(start);
	}
}
