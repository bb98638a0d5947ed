#include "kernel/calibrate.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/median.h"

#define ROUNDS 15
#define STACK_BYTES 64
/* Measuring is worth its own cost only when the target's probes have cost several times as much. */
#define HITS_PER_MEASUREMENT (5ULL * ROUNDS * PROBE_CLASSES)
#define LONGEST_GAP (2 * SECOND)

/* One instruction of each class, in the order of enum probe_class. */
__asm__(".pushsection .text\n"
	".type calibration_emulated, @function\n"
	"calibration_emulated: push %rbx\n"
	"calibration_stepped: pop %rbx\n"
	"calibration_return: ret\n"
	".size calibration_emulated, . - calibration_emulated\n"
	".popsection");
void calibration_emulated(void) __attribute__((visibility("hidden")));

/* The first object is the program itself. Turns an address in it into a file offset. */
static int find_offset(struct dl_phdr_info *object, size_t size, void *context)
{
	uint64_t *value = context, address = *value - object->dlpi_addr;

	(void)size;
	for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
	     at++)
		if (at->p_type == PT_LOAD && address - at->p_vaddr < at->p_filesz)
			*value = address - at->p_vaddr + at->p_offset;
	return 1;
}

static int attach(struct calibration *calibration, int file_fd)
{
	size_t per_link = calibration->kernel->has_multi_links ? PROBE_CLASSES : 1;
	uint64_t first = (uintptr_t)calibration_emulated;
	uint64_t offsets[PROBE_CLASSES], cookies[PROBE_CLASSES];

	dl_iterate_phdr(find_offset, &first);
	for (uint32_t i = 0; i < PROBE_CLASSES; i++) {
		offsets[i] = first + i; /* each instruction is one byte */
		cookies[i] = COOKIE_CALIBRATE | COOKIE(i, i == PROBE_RETURN ? 0 : STACK_BYTES);
	}
	for (size_t i = 0; i < PROBE_CLASSES; i += per_link) {
		const struct link_request request = { file_fd, getpid(), offsets + i, cookies + i,
						      per_link };
		int fd = links_open(calibration->kernel, &request);

		if (fd < 0)
			return fd;
		vec_push(&calibration->links, fd);
	}
	return 0;
}

/* The gaps between five timestamps: before the call, at each probe, and after it. */
static bool measure(const struct calibration *calibration, struct probe_costs *costs)
{
	const volatile struct control *control = calibration->kernel->control;
	uint64_t gaps[PROBE_CLASSES + 1][ROUNDS], median[PROBE_CLASSES + 1];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t last = clock_now();

		calibration_emulated();

		uint64_t end = clock_now();

		for (int i = 0; i < PROBE_CLASSES; i++) {
			uint64_t time = control->calibration_time[i];

			if (time < last)
				return false;
			gaps[i][round] = saturating_sub(time - last, control->calibration_spent[i]);
			last = time;
		}
		gaps[PROBE_CLASSES][round] = saturating_sub(end, last);
	}
	for (int i = 0; i <= PROBE_CLASSES; i++)
		median[i] = median_of(gaps[i], ROUNDS);
	costs->before = (uint32_t)median[0];
	costs->after[PROBE_EMULATED] = (uint32_t)saturating_sub(median[1], median[0]);
	costs->after[PROBE_STEPPED] = (uint32_t)saturating_sub(median[2], median[0]);
	costs->after[PROBE_RETURN] = (uint32_t)median[3];
	return true;
}

int calibration_open(struct calibration *calibration, const struct kernel *kernel,
		     struct error *error)
{
	int file_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	*calibration = (struct calibration){ .kernel = kernel,
					     .opened_at = clock_now(),
					     .opened_at_tick = __builtin_ia32_rdtsc() };
	if (file_fd < 0)
		return error_set(error, ENOENT, "cannot open /proc/self/exe (%s); mount /proc",
				 strerror(errno));

	int status = attach(calibration, file_fd);

	close(file_fd);
	if (status)
		return error_set(error, -status, "cannot trace: %s", links_explain(status));
	if (!measure(calibration, &calibration->costs.probes))
		return error_set(error, ENOTSUP,
				 "probes do not fire, or their clock is not proftop's; run proftop "
				 "outside any sandbox or time namespace");
	return 0;
}

void calibration_close(struct calibration *calibration, struct link_closer *closer)
{
	vec_each(fd, &calibration->links)
		link_closer_close(closer, *fd);
	vec_free(&calibration->links);
}

static void blend(uint32_t *cost, uint32_t measured)
{
	*cost = (uint32_t)(((uint64_t)*cost * 3 + MIN(measured, *cost * 2ULL + 100)) / 4);
}

static bool refresh_probes(struct calibration *calibration)
{
	uint64_t time = clock_now(), hits = calibration->kernel->control->hits;
	struct probe_costs now;

	if (hits < calibration->measured_at_hits + HITS_PER_MEASUREMENT &&
	    time < calibration->measured_at + LONGEST_GAP)
		return false;
	calibration->measured_at = time;
	calibration->measured_at_hits = hits;
	if (!measure(calibration, &now))
		return false;
	blend(&calibration->costs.probes.before, now.before);
	for (int i = 0; i < PROBE_CLASSES; i++)
		blend(&calibration->costs.probes.after[i], now.after[i]);
	return true;
}

bool calibration_refresh(struct calibration *calibration)
{
	bool samples_are_due = calibration->sample_count && !calibration->samples_must_wait &&
			       clock_now() >= calibration->samples_due_at;

	if (samples_are_due)
		calibration_measure_samples(calibration);
	return refresh_probes(calibration) || samples_are_due;
}

uint64_t calibration_cpu_hz(const struct calibration *calibration)
{
	double ticks = (double)(__builtin_ia32_rdtsc() - calibration->opened_at_tick);
	double megahertz = ticks * MICROSECOND / (double)(clock_now() - calibration->opened_at);

	return (uint64_t)(megahertz + 0.5) * 1000000;
}
