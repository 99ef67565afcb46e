/*
 * Preloaded into pmcwatch, this makes a sound kernel's counters look broken.
 * FAULTS holds any of these words:
 *   no-inherit    new threads and children do not inherit events
 *   half-groups   a group's read gives half of each count
 *   half-singles  so does the read of an event that is in no group
 *   dead-sibling  the last member of a larger group stays at 0
 *   unscaled      an event claims to have run whenever it was enabled
 *   starved       some inherited hardware groups never get their turn
 *   no-guests     hardware events open only with exclude_guest, as on Apple's M1
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DESCRIPTORS 1024
#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

/* By descriptor. A size of 0 marks one that is no event. */
static struct perf_event_attr events[DESCRIPTORS];

static int has(const char *fault)
{
	return strstr(getenv("FAULTS"), fault) != NULL;
}

long syscall(long number, ...)
{
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	struct perf_event_attr *attr = number == SYS_perf_event_open ? (void *)words[0] : NULL;
	if (attr && has("no-inherit"))
		attr->inherit = attr->inherit_thread = 0;
	if (attr && has("no-guests") && attr->type != PERF_TYPE_SOFTWARE && !attr->exclude_guest) {
		errno = EOPNOTSUPP;
		return -1;
	}
	long fd = REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	if (attr && fd >= 0 && fd < DESCRIPTORS)
		memcpy(&events[fd], attr, PERF_ATTR_SIZE_VER0);
	return fd;
}

int close(int fd)
{
	if (fd >= 0 && fd < DESCRIPTORS)
		events[fd].size = 0;
	return REAL(close)(fd);
}

ssize_t read(int fd, void *buffer, size_t size)
{
	ssize_t length = REAL(read)(fd, buffer, size);
	if (length <= 0 || fd >= DESCRIPTORS || !events[fd].size)
		return length;

	/* The number of members or the only count, the two times, then a group's counts. */
	uint64_t *words = buffer, *enabled = words + 1, *running = words + 2;
	struct perf_event_attr *attr = &events[fd];
	int grouped = attr->read_format & PERF_FORMAT_GROUP;
	uint64_t members = grouped ? words[0] : 1, *counts = grouped ? words + 3 : words;

	if (has(grouped ? "half-groups" : "half-singles"))
		for (uint64_t i = 0; i < members; i++)
			counts[i] /= 2;
	if (has("dead-sibling") && members > 1)
		counts[members - 1] = 0;
	if (has("unscaled"))
		*running = *enabled;
	if (has("starved") && attr->inherit && !attr->pinned && attr->type != PERF_TYPE_SOFTWARE &&
	    members == 1 && fd % 4 == 0)
		*running = counts[0] = 0;
	return length;
}
