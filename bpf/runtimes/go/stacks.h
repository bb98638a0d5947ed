/*
 * A Go thread leaves its goroutine's stack for one of its own, the system stack, to run C code,
 * the vDSO and parts of the runtime. This finds the goroutine, whose frames are the callers.
 */
#ifndef BPF_RUNTIMES_GO_STACKS_H
#define BPF_RUNTIMES_GO_STACKS_H

#include "bpf/arch/cpu.h"
#include "bpf/stack_place.h"

#ifdef __x86_64__
#include "x86_64.h"
#endif

/* Byte offsets in the runtime's `g` and `m`. The first word of an `m` is its system stack's `g`. */
#define G_THREAD 48
#define G_SAVED_SP 56
#define M_GOROUTINE 184
#define M_GOROUTINE_BEFORE_1_25 192
/* The running `g` is in a thread-local variable, at a place that the linker chose. */
#define SEARCHED_THREAD_LOCALS 48

/* A `g` starts with its stack's bounds. */
static __always_inline bool is_goroutine_stack(__u64 low, __u64 high, __u64 sp)
{
	return low <= sp && sp < high && high - low <= MAX_STACK_SIZE && !((low | high) & 7);
}

static __always_inline __u64 find_goroutine_top(__u64 g, __u64 sp, struct task_struct *task,
						const enum reading reading)
{
	__u64 bounds[2];

	return read_user(bounds, sizeof(bounds), g, task, reading) &&
			       is_goroutine_stack(bounds[0], bounds[1], sp)
		       ? bounds[1]
		       : 0;
}

/* The `m` of a `g`, if sp is on the system stack of that `m`. Otherwise 0. */
static __always_inline __u64 thread_on_system_stack(__u64 g, __u64 sp, struct task_struct *task,
						    const enum reading reading)
{
	__u64 thread = g && !(g & 7) ? read_word(g + G_THREAD, task, reading) : 0;
	__u64 system = thread ? read_word(thread, task, reading) : 0, bounds[2];

	if (!system || !read_user(bounds, sizeof(bounds), system, task, reading) ||
	    !is_goroutine_stack(bounds[0], bounds[1], sp))
		return 0;
	return read_word(system + G_THREAD, task, reading) == thread ? thread : 0;
}

static __always_inline __u64 goroutine_of(__u64 thread, struct task_struct *task,
					  const enum reading reading)
{
	__u64 g = read_word(thread + M_GOROUTINE, task, reading);

	if (g && read_word(g + G_THREAD, task, reading) == thread)
		return g;
	g = read_word(thread + M_GOROUTINE_BEFORE_1_25, task, reading);
	return g && read_word(g + G_THREAD, task, reading) == thread ? g : 0;
}

static __always_inline void find_left_goroutine(struct far_request *far, struct stack_place *place,
						__u64 old_sp, struct task_struct *task,
						const enum reading reading)
{
	__u64 running = place->fiber, thread = 0, locals = cpu_thread_pointer(task), bounds[2];

	/* C code can use the g's register for anything. */
	if (running)
		thread = thread_on_system_stack(running, place->sp, task, reading);
	for (__u64 i = 1; i <= SEARCHED_THREAD_LOCALS && !place->fiber && !thread; i++) {
		running = read_word(locals - i * sizeof(running), task, reading);
		thread = thread_on_system_stack(running, place->sp, task, reading);
	}

	__u64 g = thread ? goroutine_of(thread, task, reading) : 0;

	if (!g || !read_user(bounds, sizeof(bounds), g, task, reading))
		return;

	__u64 saved_sp = read_word(g + G_SAVED_SP, task, reading), start = saved_sp;
	__u64 system = read_word(thread, task, reading);

	/*
	 * For the vDSO only the stack is switched. The old sp is in a register, until that is
	 * pushed. A signal handler has a `g` of its own, which hides whether it has interrupted the
	 * vDSO.
	 */
	if (running != system) {
		place->top = read_word(system + 8, task, reading);
		start = bounds[1] - bounds[0] > FAR_COPY_MAX ? bounds[1] - FAR_COPY_MAX : bounds[0];
		if (old_sp < start && old_sp >= bounds[0])
			start = old_sp;
	}
	if (is_goroutine_stack(bounds[0], bounds[1], start))
		*far = (struct far_request){ start, bounds[1], g, saved_sp };
}

#endif
