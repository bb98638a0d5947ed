#include "runtimes/python/python.h"

#include "runtimes/python/codes.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/weave.h"

#define MAX_NOTED_CALLS 65536
#define MAX_NOTED_STATES 16384

/* A module that has an interpreter. */
struct interpreter {
	struct python_layout layout;
	bool is_readable;
};

struct python_process {
	const struct module *module;
	uint64_t bias;
	bool has_marks;
	bool has_rescanned;
	struct map tids;	  /* by thread state */
	struct map outside_calls; /* by a call's slot: the Python frames at its entry, plus one */
};

/* What has come ahead of a thread's next stack of one kind. */
struct python_thread {
	uint64_t sp; /* 0 once it has been used */
	VEC(struct python_item) items;
	bool is_whole;
	uint64_t gil; /* if it waits for that */
	uint64_t gil_holder;
};

struct python {
	const struct effects *effects;
	struct describer *describer;
	struct python_codes codes;
	struct map interpreters; /* by the module's address */
	struct map processes;
	struct map threads; /* by the kind of record and the thread's ID */
	VEC(struct python_frame) frames;
	frame_list woven;
};

struct python *python_create(const struct effects *effects, struct script_names *names)
{
	struct python *python = NEW(struct python);

	python->effects = effects;
	python->describer = names->describer;
	python->codes.names = names;
	return python;
}

static void free_process(struct python_process *process)
{
	map_free(&process->tids);
	map_free(&process->outside_calls);
	free(process);
}

void python_destroy(struct python *python)
{
	map_each(entry, &python->processes)
		free_process(entry->pointer);
	map_each(entry, &python->threads)
		vec_free(&((struct python_thread *)entry->pointer)->items);
	map_free(&python->processes);
	map_free_values(&python->threads);
	map_free_values(&python->interpreters);
	python_codes_free(&python->codes);
	vec_free(&python->frames);
	vec_free(&python->woven);
	free(python);
}

/* An extension can bring in a libpython beside the program's own, and that copy never runs. */
static const struct region *find_interpreter_region(const region_list *regions)
{
	const struct region *found = NULL;

	vec_each(region, regions)
		if (region->module && region->module->python.is_present &&
		    (!found || region->module->dynamic.is_program))
			found = region;
	return found;
}

static struct interpreter *find_interpreter(struct python *python, const struct module *module)
{
	struct interpreter *interpreter = map_get_pointer(&python->interpreters, (uintptr_t)module);

	if (interpreter)
		return interpreter;
	interpreter = NEW(struct interpreter);
	map_put_pointer(&python->interpreters, (uintptr_t)module, interpreter);

	char *warning = python_layout_find(module, &interpreter->layout);

	interpreter->is_readable = !warning;
	if (warning)
		python->effects->warn(python->effects->context, warning);
	free(warning);
	return interpreter;
}

static void start_process(struct python *python, uint32_t pid, const struct region *region)
{
	const struct effects *effects = python->effects;
	struct interpreter *interpreter = find_interpreter(python, region->module);
	struct python_layout layout = interpreter->layout;

	if (!interpreter->is_readable)
		return;
	layout.interpreters += region->bias;
	layout.gil += layout.gil ? region->bias : 0;
	if (!effects->set_python(effects->context, pid, &layout)) {
		interpreter->is_readable = false;
		effects->warn(effects->context,
			      "this kernel does not let Python frames be read, so only native ones "
			      "are shown; use Linux 6.1.36, 6.3.10 or later");
		return;
	}

	const struct python_process process = { .module = region->module,
						.bias = region->bias,
						.has_marks =
							layout.marking != PYTHON_MARKS_NOTHING };

	map_put_pointer(&python->processes, pid, memory_copy(&process, sizeof(process)));
	describer_add_interpreter(python->describer, region->module);
}

void python_follow(struct python *python, uint32_t pid, const region_list *regions)
{
	const struct region *region = find_interpreter_region(regions);
	struct python_process *process = map_get_pointer(&python->processes, pid);

	if (process && region && process->module == region->module && process->bias == region->bias)
		return;
	if (process) {
		python->effects->set_python(python->effects->context, pid, NULL);
		map_remove(&python->processes, pid);
		free_process(process);
	}
	if (region)
		start_process(python, pid, region);
}

static void note_thread_state(struct python *python, const struct python_frames_record *record)
{
	struct python_process *process = map_get_pointer(&python->processes, record->head.pid);

	if (!process || !record->thread_state)
		return;
	if (process->tids.count == MAX_NOTED_STATES)
		map_clear(&process->tids);
	map_put(&process->tids, record->thread_state, record->head.tid);
}

static void take_frames(struct python *python, const struct python_frames_record *record)
{
	uint64_t key = map_pair(record->stack_kind, record->head.tid);
	struct python_thread *thread = map_get_pointer(&python->threads, key);

	if (!thread) {
		thread = NEW(struct python_thread);
		map_put_pointer(&python->threads, key, thread);
	}
	if (record->is_first) {
		thread->sp = record->head.sp;
		thread->items.count = 0;
		thread->gil = record->gil;
		thread->gil_holder = record->gil_holder;
	}
	note_thread_state(python, record);
	thread->is_whole = record->is_whole;
	for (uint32_t i = 0; i < record->count; i++)
		vec_push(&thread->items, record->items[i]);
}

void python_take_record(struct python *python, const struct record *record)
{
	const struct python_frames_record *frames = (const struct python_frames_record *)record;
	const struct python_code_record *code = (const struct python_code_record *)record;
	size_t size = sizeof(*record) + record->stack_size;

	if (record->kind == RECORD_PYTHON_FRAMES && size >= sizeof(*frames) &&
	    size == sizeof(*frames) + frames->count * sizeof(*frames->items))
		take_frames(python, frames);
	if (record->kind == RECORD_PYTHON_CODE && size == sizeof(*code) &&
	    python_codes_add(&python->codes, code))
		python->effects->resend_python_names(python->effects->context);
}

void python_end_thread(struct python *python, uint32_t tid)
{
	static const enum record_kind kinds[] = { RECORD_ENTRY, RECORD_RUNNING, RECORD_BLOCKED };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct python_thread *thread =
			map_get_pointer(&python->threads, map_pair(kinds[i], tid));

		if (!thread)
			continue;
		map_remove(&python->threads, map_pair(kinds[i], tid));
		vec_free(&thread->items);
		free(thread);
	}
}

static bool is_interpreter(const void *describer, uint32_t function)
{
	return describer_is_interpreter(describer, function);
}

static uint32_t evaluator_of(const struct python_process *process)
{
	return process->module->first_id + process->module->python.evaluator;
}

static size_t count_inside(const struct python_process *process, const struct python_thread *thread,
			   const struct stack *stack)
{
	uint64_t outside = map_get(&process->outside_calls, stack->frames[stack->count - 1].slot);

	if (stack->end == STACK_AT_THREAD)
		return thread->items.count;
	if (thread->is_whole && stack->end == STACK_AT_OPEN_CALL && outside)
		return saturating_sub(thread->items.count, outside - 1);
	return PYTHON_COUNT_UNKNOWN;
}

static void note_entry(struct python_process *process, uint64_t slot, size_t outside)
{
	if (process->outside_calls.count == MAX_NOTED_CALLS)
		map_clear(&process->outside_calls);
	map_put(&process->outside_calls, slot, outside + 1);
}

/* A wait is copied only once, and that can be just before the kernel is told of the interpreter. */
static void check_for_early_wait(const struct python *python, struct python_process *process,
				 const struct stack *stack)
{
	for (size_t i = 0; i < stack->count && !process->has_rescanned; i++) {
		process->has_rescanned = stack->frames[i].function == evaluator_of(process);
		if (process->has_rescanned)
			python->effects->rescan_stacks(python->effects->context);
	}
}

void python_add_frames(struct python *python, const struct record *record, struct stack *stack)
{
	struct python_process *process = map_get_pointer(&python->processes, record->pid);
	struct python_thread *thread =
		map_get_pointer(&python->threads, map_pair(record->kind, record->tid));
	bool has_frames = thread && thread->sp == record->sp;
	bool is_entry = record->kind == RECORD_ENTRY;

	if (thread)
		thread->sp = 0;
	if (thread && !has_frames)
		thread->gil = 0;
	if (!process || !stack->count)
		return;
	if (is_entry && !process->has_marks)
		note_entry(process, stack->frames[0].slot, has_frames ? thread->items.count : 0);
	if (!has_frames && record->kind == RECORD_BLOCKED)
		check_for_early_wait(python, process, stack);
	if (!has_frames)
		return;
	python->frames.count = 0;
	vec_each(item, &thread->items)
		vec_push(&python->frames,
			 { python_codes_find(&python->codes, item->code), item->mark });
	python_weave(&(struct python_stack){ .frames = python->frames.items,
					     .count = python->frames.count,
					     .is_whole = thread->is_whole,
					     .has_marks = process->has_marks,
					     .inside = count_inside(process, thread, stack),
					     .is_at_entry = is_entry,
					     .waits_for_gil = thread->gil && !is_entry,
					     .evaluator = evaluator_of(process),
					     .is_interpreter = is_interpreter,
					     .context = python->describer },
		     stack, &python->woven);
}

void python_explain_wait(const struct python *python, const struct record *record,
			 struct wait_cause *cause)
{
	const struct python_process *process = map_get_pointer(&python->processes, record->pid);
	const struct python_thread *thread =
		map_get_pointer(&python->threads, map_pair(RECORD_BLOCKED, record->tid));

	if (!process || !thread || !thread->gil)
		return;

	uint32_t holder = (uint32_t)map_get(&process->tids, thread->gil_holder);

	/* A thread that has been made to give the GIL up waits until another has taken it. */
	*cause = (struct wait_cause){ .kind = WAIT_FOR_LOCK,
				      .lock = thread->gil,
				      .holder = holder == record->tid ? 0 : holder };
}
