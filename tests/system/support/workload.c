/*
 * Known amounts of work for the tests to count: workload [-d] MODE [ARGUMENT...]
 *
 * The modes are in the table at the end. One that is meant to be attached to prints its PID once
 * it is ready, and some then wait for SIGUSR1. With -d it moves to the background at that point
 * and prints the rest to stderr, so that a script can say: pid=$(workload -d spin)
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static bool in_background;
static char **arguments;
static long amount;
static sigset_t go_signal;
static pthread_barrier_t barrier;

static void must(bool worked, const char *what)
{
	if (!worked) {
		perror(what);
		exit(1);
	}
}

static void report(long number)
{
	dprintf(1, "%ld\n", number);
}

static void ready(void)
{
	report(getpid());
	if (in_background)
		dup2(2, 1);
}

static void wait_for_go(void)
{
	while (sigwaitinfo(&go_signal, NULL) < 0)
		;
}

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static pthread_t spawn(void *(*body)(void *), long argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	errno = pthread_create(&thread, &attributes, body, (void *)argument);
	must(!errno, "pthread_create");
	return thread;
}

/* One page fault for each page. */
static __attribute__((noipa)) void *touch(void *pages)
{
	long size = getpagesize();
	volatile char *page = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(page != MAP_FAILED, "mmap");
	for (long i = 0; i < (long)pages; i++) {
		*page = 1;
		madvise((void *)page, size, MADV_DONTNEED);
	}
	munmap((void *)page, size);
	return NULL;
}

static void burn(long ms)
{
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * MS; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

/* Defines a function that burns CPU time in its own body, for a profile to find. */
#define BURNER(name)									\
	static __attribute__((noipa)) void name(long us)				\
	{										\
		static __thread long overshoot;						\
		long end = now(CLOCK_THREAD_CPUTIME_ID) + us * 1000 - overshoot;	\
											\
		while ((overshoot = now(CLOCK_THREAD_CPUTIME_ID) - end) < 0)		\
			for (volatile int i = 0; i < 100000; i++)			\
				;							\
	}

BURNER(sixty) BURNER(thirty) BURNER(ten)

static void share_out(long ms)
{
	sixty(ms * 600);
	thirty(ms * 300);
	ten(ms * 100);
}

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void *tick_forever(void *unused)
{
	for (;;) {
		touch((void *)10);
		usleep(10000);
	}
	return NULL;
}

static long faults_of(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

static void *touch_later(void *pages)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return touch(pages);
}

static pid_t fork_toucher(bool waits)
{
	pid_t child = fork();

	must(child >= 0, "fork");
	if (child)
		return child;
	if (waits)
		wait_for_go();
	touch((void *)10000);
	_exit(0);
}

static void mode_faults(void)
{
	pid_t old_child = fork_toucher(true);
	pthread_t old_threads[4];

	pthread_barrier_init(&barrier, NULL, COUNT(old_threads) + 1);
	for (size_t i = 0; i < COUNT(old_threads); i++)
		old_threads[i] = spawn(touch_later, 5000);
	pthread_barrier_wait(&barrier);
	ready();
	wait_for_go();

	long before = faults_of(RUSAGE_SELF);

	pthread_barrier_wait(&barrier);
	kill(old_child, SIGUSR1);
	for (int i = 0; i < 200; i++)
		pthread_join(spawn(touch, 50), NULL);
	for (size_t i = 0; i < COUNT(old_threads); i++)
		pthread_join(old_threads[i], NULL);
	fork_toucher(false);
	while (wait(NULL) > 0)
		;
	report(faults_of(RUSAGE_SELF) - before);
	report(faults_of(RUSAGE_CHILDREN));
}

static void *live_briefly(void *unused)
{
	touch((void *)2);
	usleep(2000);
	return NULL;
}

static void mode_churn(void)
{
	for (long i = 1; i < amount; i++)
		spawn(sleep_forever, 0);
	ready();
	for (long due = now(CLOCK_MONOTONIC);; due += MS / 2) {
		long early = due - now(CLOCK_MONOTONIC);

		if (early > 0)
			usleep(early / 1000);
		else if (early < -10 * MS)
			due -= early; /* No burst of thousands after a stall. */
		pthread_detach(spawn(live_briefly, 0));
	}
}

static void *sleep_once_counted(void *unused)
{
	pthread_barrier_wait(&barrier);
	return sleep_forever(NULL);
}

static void start_sleepers(void)
{
	pthread_barrier_init(&barrier, NULL, amount);
	for (long i = 1; i < amount; i++)
		spawn(sleep_once_counted, 0);
	pthread_barrier_wait(&barrier);
	ready();
}

static _Atomic int naps_ended;

static void *nap_then_touch(void *pages)
{
	usleep(200000);
	touch(pages);
	naps_ended++;
	return NULL;
}

static void *work_after_a_nap(void *number)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	/* The heir works only once its creator is long asleep again. */
	if ((long)number % 10 == 0)
		pthread_detach(spawn(nap_then_touch, 200));
	else if ((long)number % 10 == 1)
		for (int i = 0; i < 5; i++)
			nap_then_touch((void *)40);
	return sleep_forever(NULL);
}

static void mode_pool(void)
{
	pthread_barrier_init(&barrier, NULL, 101);
	for (long i = 0; i < 100; i++)
		spawn(work_after_a_nap, i);
	pthread_barrier_wait(&barrier);
	ready();
	wait_for_go();

	long before = faults_of(RUSAGE_SELF);

	pthread_barrier_wait(&barrier);
	while (naps_ended < 10 + 10 * 5)
		usleep(10000);
	report(faults_of(RUSAGE_SELF) - before);
	sleep_forever(NULL);
}

static void mode_loop(void)
{
#if defined(__aarch64__)
	asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(amount) : : "cc");
#elif defined(__x86_64__)
	asm volatile("1: dec %0; jnz 1b" : "+r"(amount) : : "cc");
#else
	must(false, "no loop for this architecture");
#endif
}

static void mode_briefs(void)
{
	struct rusage used;
	for (long left = amount; left; left--) {
		if (!fork()) {
			prctl(PR_SET_NAME, "brief");
			amount = atol(arguments[1]);
			mode_loop();
			_exit(0);
		}
		wait(NULL);
	}
	getrusage(RUSAGE_CHILDREN, &used);
	printf("%ld\n", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 * MS +
				(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000);
}

static void mode_pingpong(void)
{
	int there[2], back[2];
	long rounds = amount, turns = arguments[1] ? atol(arguments[1]) : 1;
	char ball = 0;
	must(!pipe(there) && !pipe(back), "pipe");
	bool serves = fork();
	long started = now(CLOCK_MONOTONIC);
	while (rounds--) {
		must(!serves || write(there[1], &ball, 1) == 1, "write");
		must(read(serves ? back[0] : there[0], &ball, 1) == 1, "read");
		amount = turns;
		mode_loop();
		must(serves || write(back[1], &ball, 1) == 1, "write");
	}
	if (serves)
		printf("%ld\n", now(CLOCK_MONOTONIC) - started);
}

static void mode_names(void)
{
	const char *names[] = { "a,\"b", "\033[31mred\n", "bad\xff\xfe", "=1+1", "x) (y" };

	for (size_t i = 0; i < COUNT(names); i++)
		pthread_setname_np(spawn(tick_forever, 0), names[i]);
	ready();
	sleep_forever(NULL);
}

static void *late_thread(void *unused)
{
	prctl(PR_SET_NAME, "late");
	report(gettid());
	wait_for_go();
	burn(amount);
	report(now(CLOCK_THREAD_CPUTIME_ID));
	wait_for_go();
	return NULL;
}

static void mode_late(void)
{
	ready();
	wait_for_go();
	pthread_join(spawn(late_thread, 0), NULL);
	sleep_forever(NULL);
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	ready();
	wait_for_go();
	touch((void *)amount);
	exit(0);
}

static void mode_headless(void)
{
	spawn(outlive, pthread_self());
	pthread_exit(NULL);
}

static void mode_hop(void)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		cpu_set_t only = { 0 };

		CPU_SET(cpu, &only);
		must(!sched_setaffinity(0, sizeof(only), &only), "sched_setaffinity");
		burn(amount);
	}
}

static void execute(void)
{
	execvp(arguments[0], arguments);
	must(false, arguments[0]);
}

static void mode_exec(void)
{
	ready();
	wait_for_go();
	execute();
}

static void *execute_later(void *unused)
{
	ready();
	wait_for_go();
	execute();
	return NULL;
}

static void mode_thread_exec(void)
{
	spawn(execute_later, 0);
	sleep_forever(NULL);
}

static void *touch_on_go(void *pages)
{
	report(gettid());
	wait_for_go();
	touch(pages);
	report((long)pages);
	wait_for_go();
	return NULL;
}

static pid_t reused_id;

/* Gives null if another id came out. */
static void *touch_under_reused_id(void *pages)
{
	if (reused_id && reused_id != gettid())
		return NULL;
	reused_id = gettid();
	touch_on_go(pages);
	return pages;
}

static void mode_reuse(void)
{
	ready();
	pthread_join(spawn(touch_under_reused_id, 1000), NULL);
	/* The id is free only a moment after the join. */
	for (void *done = NULL; !done;) {
		FILE *last_id = fopen("/proc/sys/kernel/ns_last_pid", "w");

		must(last_id && fprintf(last_id, "%d", reused_id - 1) && !fclose(last_id), "ns_last_pid");
		pthread_join(spawn(touch_under_reused_id, amount), &done);
	}
}

static void mode_orphan(void)
{
	pid_t parent = fork();

	must(parent >= 0, "fork");
	if (!parent) {
		pid_t main_process = getppid();

		if (!fork())
			while (!kill(main_process, 0)) {
				burn(5);
				touch((void *)10);
			}
		_exit(0);
	}
	wait(NULL);
	usleep(amount * 1000);
}

/* One thread burns beside the sleepers, and then reports how long it waited for a CPU. */
static void mode_straggler(void)
{
	long ran, waited;
	FILE *schedstat;

	start_sleepers();
	wait_for_go();
	burn(300);
	must((schedstat = fopen("/proc/thread-self/schedstat", "r")), "schedstat");
	must(fscanf(schedstat, "%ld %ld", &ran, &waited) == 2, "schedstat");
	report(waited);
	sleep_forever(NULL);
}

static void mode_crowd(void)
{
	usleep(100000);
	for (long i = 1; i < amount; i++)
		spawn(sleep_forever, 0);
	ready();
	wait_for_go();
}

static void mode_seccomp(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(rules), rules };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	must(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
	execute();
}

static void mode_on_go(void) { touch_on_go((void *)amount); }
static void mode_touch(void) { touch((void *)amount); }
static void mode_burn(void) { burn(amount); }
static void mode_shares(void) { for (long i = 0; i < amount; i++) share_out(200); }
static void mode_mixed(void) { for (long i = 0; i < amount; i++) { touch((void *)2000); sixty(100000); } }
static void mode_hot(void) { start_sleepers(); for (;;) share_out(40); }
static void mode_spin(void) { ready(); for (;;) burn(1000); }
static void mode_sleepers(void) { start_sleepers(); sleep_forever(NULL); }
static void mode_server(void) { start_sleepers(); tick_forever(NULL); }
static void mode_steady(void) { ready(); tick_forever(NULL); }

static const struct { const char *name; void (*run)(void); } modes[] = {
	/* To launch. They print nothing and exit. */
	{ "touch", mode_touch },	/* N page faults */
	{ "burn", mode_burn },		/* N ms of CPU time */
	{ "shares", mode_shares },	/* N times 200 ms: 60% in sixty, 30% in thirty, 10% in ten */
	{ "mixed", mode_mixed },	/* N times 2,000 page faults in touch, and 100 ms in sixty */
	{ "hop", mode_hop },		/* N ms of CPU time on CPU 0, then as much on CPU 1 */
	{ "loop", mode_loop },		/* a loop of two instructions, N times */
	{ "orphan", mode_orphan },	/* sleeps N ms, beside a busy worker whose parent has exited */
	{ "seccomp", mode_seccomp },	/* run COMMAND with perf_event_open refused, as Docker does */

	/* To launch. They report nanoseconds and exit. */
	{ "briefs", mode_briefs },	/* N processes in a row, each a loop of TURNS; their CPU time */
	{ "pingpong", mode_pingpong },	/* N round trips over pipes, with a loop of TURNS at each end */

	/* To attach to. They run until killed. */
	{ "spin", mode_spin },		/* one busy thread */
	{ "steady", mode_steady },	/* ten page faults every 10 ms */
	{ "sleepers", mode_sleepers },	/* N sleeping threads, the main one included */
	{ "server", mode_server },	/* the same, but the main one is steady */
	{ "hot", mode_hot },		/* the same, but the main one has those shares for ever */
	{ "churn", mode_churn },	/* 2,000 threads a second, each living 2 ms, beside N sleepers */
	{ "names", mode_names },	/* five steady threads with hostile names */

	/* To attach to. They wait for SIGUSR1. */
	{ "faults", mode_faults },	/* faults from old and short-lived threads and from an old and
					 * a new child; reports getrusage for itself, then children */
	{ "pool", mode_pool },		/* of 100 sleeping threads, some wake now and then and some start
					 * a thread; reports getrusage, and sleeps */
	{ "late", mode_late },		/* starts a thread, which reports its TID; at the next signal
					 * burns N ms and reports its CPU ns; at the next exits */
	{ "headless", mode_headless },	/* the main thread has exited; a worker makes N page faults */
	{ "exec", mode_exec },		/* becomes COMMAND */
	{ "thread-exec", mode_thread_exec },	/* the same, from a second thread */
	{ "on-go", mode_on_go },	/* makes N page faults and reports N; at the next signal exits */
	{ "reuse", mode_reuse },	/* a thread reports its TID and does as `on-go 1000`; then one
					 * with the same TID does as `on-go N` */
	{ "straggler", mode_straggler },	/* one of N threads burns 300 ms; reports its run delay */
	{ "crowd", mode_crowd },	/* grows to N sleeping threads before it is ready; then exits */
};

int main(int argc, char **argv)
{
	in_background = argc > 1 && !strcmp(argv[1], "-d");
	argv += 1 + in_background;
	if (in_background && fork())
		return 0;
	alarm(900); /* Should the test that started it be killed. */
	sigaddset(&go_signal, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_signal, NULL);
	for (size_t i = 0; argv[0] && i < COUNT(modes); i++)
		if (!strcmp(argv[0], modes[i].name)) {
			arguments = argv + 1;
			amount = argv[1] ? atol(argv[1]) : 1;
			modes[i].run();
			return 0;
		}
	fputs("workload: no such mode\n", stderr);
	return 2;
}
