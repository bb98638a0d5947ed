/* The sampling timers on a made-up host, whose system calls are those defined here. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/timers.h"
#include "live/sampler.h"
#include "tests/unit/support/support.h"

#define HOST_CPUS 256
#define MOST_DESCRIPTORS 1024
#define CAP 16000 /* interrupts a second */
#define TIMER_COST MICROSECOND

static struct {
	int usable_cpus;
	uint64_t periods_ns[MOST_DESCRIPTORS]; /* by descriptor */
	double peak_rate;
} host;

static double interrupt_rate(void)
{
	double rate = 0;

	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		if (host.periods_ns[fd] && fcntl(fd, F_GETFD) >= 0)
			rate += (double)SECOND / (double)host.periods_ns[fd];
	return rate;
}

static void set_period(int fd, uint64_t period_ns)
{
	assert_in_range(fd, 0, MOST_DESCRIPTORS - 1);
	host.periods_ns[fd] = period_ns;
	host.peak_rate = MAX(host.peak_rate, interrupt_rate());
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
	(void)pid;
	CPU_ZERO_S(size, set);
	for (int cpu = 0; cpu < host.usable_cpus; cpu++)
		CPU_SET_S(cpu, size, set);
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved */
long syscall(long number, ...)
{
	/* Like a timer that runs, it reads differently each time. */
	int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	va_list arguments;

	assert_int_equal(number, SYS_perf_event_open);
	va_start(arguments, number);
	set_period(fd, va_arg(arguments, struct perf_event_attr *)->sample_period);
	va_end(arguments);
	return fd;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	if (request == PERF_EVENT_IOC_PERIOD)
		set_period(fd, *va_arg(arguments, uint64_t *));
	va_end(arguments);
	return 0;
}

static void list_one_thread(void *context, id_list *tids)
{
	(void)context;
	vec_push(tids, 1);
}

static struct sampler *start_on(int cpus)
{
	static struct control control;
	static const struct kernel kernel = { .control = &control };
	struct sampler *sampler = sampler_create(&(struct sampler_options){
		.kernel = &kernel, .budget = 0.05, .list_threads = list_one_thread });

	memset(&host, 0, sizeof(host));
	host.usable_cpus = cpus;
	assert_int_equal(sampler_start_timers(sampler, TIMER_COST), 0);
	return sampler;
}

static void assert_near_the_cap_and_never_over(void)
{
	assert_in_range((uint64_t)host.peak_rate, 0, CAP);
	assert_in_range((uint64_t)interrupt_rate(), CAP * 3 / 4, CAP);
}

TEST(the_cap_on_interrupts_holds_from_the_start)
{
	struct sampler *sampler = start_on(HOST_CPUS);

	assert_near_the_cap_and_never_over();
	sampler_adjust(sampler, TIMER_COST, 1);
	assert_near_the_cap_and_never_over();
	sampler_destroy(sampler);
}

TEST(the_cap_holds_as_the_target_spreads_to_more_cpus)
{
	struct sampler *sampler = start_on(2);

	assert_in_range((uint64_t)interrupt_rate(), 1750, 2300);
	for (host.usable_cpus = 3; host.usable_cpus <= HOST_CPUS; host.usable_cpus += 11)
		sampler_note_cpu(sampler, 1, (uint32_t)host.usable_cpus - 1);
	assert_near_the_cap_and_never_over();
	sampler_destroy(sampler);
}

TEST(the_cap_holds_after_a_suspend)
{
	struct sampler *sampler = start_on(2);

	sampler_adjust(sampler, TIMER_COST, 1);
	sampler_stop_timers(sampler);
	host.usable_cpus = HOST_CPUS;
	assert_int_equal(sampler_start_timers(sampler, TIMER_COST), 0);
	assert_near_the_cap_and_never_over();
	sampler_destroy(sampler);
}

TEST(every_timer_slows_at_once_when_all_cpus_are_busy)
{
	struct sampler *sampler = start_on(HOST_CPUS);

	sampler_adjust(sampler, TIMER_COST, HOST_CPUS);
	assert_in_range((uint64_t)interrupt_rate(), 3500, 4600);
	sampler_destroy(sampler);
}

static uint64_t no_limit(size_t timers)
{
	return timers;
}

/* With one period, every sample would find such a program at the same point of its cycle. */
TEST(a_timer_cannot_keep_step_with_a_program_of_the_same_period)
{
	static struct control control;
	const struct kernel kernel = { .control = &control };
	struct timers *timers = timers_create(&kernel, MILLISECOND, no_limit);
	uint64_t time = 0, samples_by_tenth[10] = { 0 };

	memset(&host, 0, sizeof(host));
	host.usable_cpus = 1;
	assert_int_equal(timers_follow(timers, 1), 0);
	for (int sample = 0; sample < 40000; sample++) {
		if (sample % 40 == 0)
			timers_vary(timers, MILLISECOND);
		time += control.timer_periods[0];
		samples_by_tenth[time % MILLISECOND * 10 / MILLISECOND]++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(samples_by_tenth); i++)
		assert_in_range(samples_by_tenth[i], 3600, 4400);
	assert_in_range(time, 39500 * MILLISECOND, 40500 * MILLISECOND);
	timers_destroy(timers);
}
