/*
 * CPython. bpf/runtimes/python sends a thread's Python frames ahead of its stack, and here they are
 * woven into that. The interpreter's own functions stay in the paths, and views fold them away.
 */
#include "aggregate/wait_cause.h"
#include "analysis/effects.h"
#include "analysis/scripts/watching.h"
#include "base/text.h"
#include "runtimes/python/awaits.h"
#include "runtimes/python/codes.h"
#include "runtimes/python/generated.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/repairs.h"
#include "runtimes/python/search.h"
#include "runtimes/python/watches.h"

#include <fnmatch.h>

extern const struct runtime python_runtime;

/* A module that has an interpreter. */
struct interpreter {
	struct python_build build;
	uint32_t evaluator;
	bool is_readable;
};

struct python_process {
	uint32_t evaluator;
	uint32_t first_id; /* of the interpreter's module */
	uint64_t bias;
	bool has_marks;
	bool has_rescanned;
	uint32_t greenlet_ids[2]; /* the first and the last of that module's, or zeroes */
	struct map tids;	  /* by thread state */
	struct map outside_calls; /* by a call's frame address: the Python frames at its entry, plus
				     one */
	const struct module *module;
	const struct python_build *build;
	struct python_types types; /* all zeroes until they are needed */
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
	struct map interpreters; /* by the module's first ID */
	struct map processes;
	struct map threads; /* by the kind of record and the thread's ID */
	VEC(struct python_frame) frames;
	struct generated_rules generated;
	frame_list native;
	frame_list woven;
};

static void *create(const struct runtime_host *host)
{
	struct python *python = NEW(struct python);

	python->effects = host->effects;
	python->describer = python->codes.describer = host->describer;
	python->codes.watching = host->watching;
	return python;
}

static void free_process(struct python_process *process)
{
	map_free(&process->tids);
	map_free(&process->outside_calls);
	free(process);
}

static void destroy(void *state)
{
	struct python *python = state;

	map_each(entry, &python->processes)
		free_process(entry->pointer);
	map_each(entry, &python->threads)
		vec_free(&((struct python_thread *)entry->pointer)->items);
	map_free(&python->processes);
	map_free_values(&python->threads);
	map_free_values(&python->interpreters);
	python_codes_free(&python->codes);
	vec_free(&python->frames);
	generated_rules_free(&python->generated);
	vec_free(&python->native);
	vec_free(&python->woven);
	free(python);
}

/* An extension can bring in a libpython beside the program's own, and that copy never runs. */
static const struct region *find_interpreter_region(const region_list *regions)
{
	const struct region *found = NULL;

	vec_each(region, regions)
		if (region->module && module_holds(region->module, &python_runtime) &&
		    (!found || region->module->dynamic.is_program))
			found = region;
	return found;
}

static struct interpreter *find_interpreter(struct python *python, struct module *module)
{
	struct interpreter *interpreter = map_get_pointer(&python->interpreters, module->first_id);

	if (interpreter)
		return interpreter;
	interpreter = NEW(struct interpreter);
	map_put_pointer(&python->interpreters, module->first_id, interpreter);

	char *warning = python_layout_find(module, &interpreter->build);
	const struct function *evaluator = python_find_evaluator(module);

	if (!warning && !python->effects->has_frame_readers)
		warning = string_copy(
			"this kernel does not let Python frames be read, so only native "
			"ones are shown; use Linux 6.1.36, 6.3.10 or later");
	interpreter->is_readable = !warning && evaluator;
	if (evaluator)
		interpreter->evaluator =
			module->first_id + module_function_index(module, evaluator);
	if (warning)
		effects_warn(python->effects, warning);
	free(warning);
	return interpreter;
}

static bool is_any_function(const struct function *function)
{
	(void)function;
	return true;
}

/* Where it is linked into another program, only their names tell the interpreter's functions. */
static bool has_python_name(const struct function *function)
{
	const char *symbol = function ? function->symbol : NULL;

	return symbol && (text_starts_with(symbol, "Py") || text_starts_with(symbol, "_Py"));
}

static bool is_only_python(const struct module *module)
{
	return fnmatch("*python[0-9]*", module->name, 0) == 0 ||
	       strcmp(module->name, "python") == 0;
}

static void start_process(struct python *python, uint32_t pid, const struct region *region)
{
	struct interpreter *interpreter = find_interpreter(python, region->module);
	struct python_layout layout = interpreter->build.layout;
	struct frame_reader reader = { .kind = PYTHON_READER };
	const struct python_process process = { interpreter->evaluator,
						region->module->first_id,
						region->bias,
						.has_marks = layout.marking != PYTHON_MARKS_NOTHING,
						.module = region->module,
						.build = &interpreter->build };

	if (!interpreter->is_readable)
		return;
	layout.interpreters += region->bias;
	layout.gil += layout.gil ? region->bias : 0;
	memcpy(reader.settings, &layout, sizeof(layout));
	effects_give(python->effects, EFFECT_SET_READER, .process.pid = pid, .data = &reader);
	map_put_pointer(&python->processes, pid, memory_copy(&process, sizeof(process)));
	watching_set_runtime(python->codes.watching, pid,
			     (struct runtime_state){ &python_runtime, python });
	describer_add_interpreter(python->describer, region->module,
				  is_only_python(region->module) ? is_any_function
								 : has_python_name);
}

static bool is_greenlet(const struct module *module)
{
	return text_starts_with(module->name, "_greenlet.") ||
	       text_starts_with(module->name, "greenlet.");
}

static void find_greenlet(struct python_process *process, const region_list *regions)
{
	vec_each(region, regions) {
		if (!region->module || !is_greenlet(region->module))
			continue;
		process->greenlet_ids[0] = region->module->first_id;
		process->greenlet_ids[1] =
			region->module->first_id + (uint32_t)region->module->functions.count;
	}
}

static void follow(void *state, uint32_t pid, const region_list *regions)
{
	struct python *python = state;
	const struct region *region = find_interpreter_region(regions);
	struct python_process *process = map_get_pointer(&python->processes, pid);

	if (process && region && process->first_id == region->module->first_id &&
	    process->bias == region->bias)
		return find_greenlet(process, regions);
	if (process) {
		effects_give(python->effects, EFFECT_SET_READER, .process.pid = pid);
		watching_set_runtime(python->codes.watching, pid, (struct runtime_state){ 0 });
		map_remove(&python->processes, pid);
		free_process(process);
	}
	if (region)
		start_process(python, pid, region);
	if ((process = map_get_pointer(&python->processes, pid)))
		find_greenlet(process, regions);
}

static void note_thread_state(struct python *python, const struct python_frames_record *record)
{
	struct python_process *process = map_get_pointer(&python->processes, record->head.pid);

	if (!process || !record->thread_state)
		return;
	map_cache(&process->tids, record->thread_state, record->head.tid);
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

static void take_record(void *state, const struct record *record)
{
	struct python *python = state;
	const struct python_frames_record *frames = (const struct python_frames_record *)record;
	const struct python_code_record *code = (const struct python_code_record *)record;
	size_t size = sizeof(*record) + record->stack_size;

	if (record->kind == RECORD_SCRIPT_FRAMES && size >= sizeof(*frames) &&
	    size == sizeof(*frames) + frames->count * sizeof(*frames->items))
		take_frames(python, frames);
	if (record->kind == RECORD_SCRIPT_NAME && size == sizeof(*code) &&
	    python_codes_add(&python->codes, code))
		effects_give(python->effects, EFFECT_RESEND_NAMES);
}

static void end_thread(void *state, uint32_t tid)
{
	struct python *python = state;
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

static size_t count_inside(const struct python_process *process, const struct python_thread *thread,
			   const struct stack *stack)
{
	uint64_t outside =
		map_get(&process->outside_calls, stack->frames[stack->count - 1].address);

	if (stack->end == STACK_AT_THREAD)
		return thread->items.count;
	if (thread->is_whole && stack->end == STACK_AT_OPEN_CALL && outside)
		return saturating_sub(thread->items.count, outside - 1);
	return PYTHON_COUNT_UNKNOWN;
}

/* A wait is copied only once, and that can be just before the kernel is told of the interpreter. */
static void check_for_early_wait(const struct python *python, struct python_process *process,
				 const struct stack *stack)
{
	for (size_t i = 0; i < stack->count && !process->has_rescanned; i++) {
		process->has_rescanned = stack->frames[i].function == process->evaluator;
		if (process->has_rescanned)
			effects_give(python->effects, EFFECT_RESCAN_STACKS);
	}
}

static bool find_rule(void *state, struct generated_frame frame, struct frame_rule *rule)
{
	struct python *python = state;

	return map_get(&python->processes, frame.pid) &&
	       generated_rules_find(&python->generated, python->effects, frame, rule);
}

static bool is_native_entry(const struct record *record)
{
	return record->kind == RECORD_ENTRY && !(record->marks & RECORD_IS_SCRIPT_HIT);
}

/* Greenlets take turns at the same addresses, so each is known by its outermost Python frame. */
static void identify_greenlet(const struct python_stack *frames, const struct record *record,
			      struct stack *stack)
{
	if (!frames->count && (record->marks & RECORD_IS_SCRIPT_HIT))
		stack->top = record->script.frame;
	for (size_t i = 0; i < frames->count && frames->is_whole; i++)
		if (frames->frames[i].function && frames->frames[i].address)
			stack->top = frames->frames[i].address;
}

static void add_frames(struct python *python, const struct python_process *process,
		       const struct python_thread *thread, const struct record *record,
		       struct stack *stack)
{
	bool is_entry = is_native_entry(record);

	python->frames.count = 0;
	vec_each(item, &thread->items) {
		vec_push(&python->frames, python_codes_find(&python->codes, *item));
		/* Up to 3.10 it does not move during a call, and counts in smaller steps. */
		vec_last(&python->frames)->position *=
			process->has_marks ? 1 : SAME_INSTRUCTION + 1;
	}
	struct python_stack frames = { .frames = python->frames.items,
				       .count = python->frames.count,
				       .has_marks = process->has_marks,
				       .inside = count_inside(process, thread, stack),
				       .is_at_entry = is_entry,
				       .evaluator = process->evaluator,
				       .is_interpreter = is_interpreter,
				       .context = python->describer };
	bool is_in_greenlet = process->greenlet_ids[0] &&
			      python_end_at_greenlet(&frames, stack, process->greenlet_ids[0],
						     process->greenlet_ids[1]);

	if (is_in_greenlet)
		frames.inside = frames.count;
	if (thread->gil && !is_entry)
		frames.gil_wait = python_codes_row(&python->codes, PYTHON_GIL_WAIT);
	frames.is_whole = thread->is_whole && !python_is_cut_off(&frames, stack);
	if (thread->is_whole && !frames.is_whole)
		frames.inside = PYTHON_COUNT_UNKNOWN;
	python_drop_glue(&frames, stack, &python->native);
	python_group_awaiters(&frames, stack, python->frames.items);
	python_weave(&frames, stack, &python->woven);
	if (!is_in_greenlet)
		return;
	identify_greenlet(&frames, record, stack);
	vec_push(&python->woven, { .function = python_codes_row(&python->codes, PYTHON_GREENLET) });
	stack->frames = python->woven.items;
	stack->count++;
}

static void edit_stack(void *state, const struct record *record, struct stack *stack)
{
	struct python *python = state;
	struct python_process *process = map_get_pointer(&python->processes, record->pid);
	struct python_thread *thread =
		map_get_pointer(&python->threads, map_pair(record->kind, record->tid));
	bool has_frames = thread && thread->sp == record->sp;
	bool is_entry = is_native_entry(record);

	if (thread)
		thread->sp = 0;
	if (thread && !has_frames)
		thread->gil = 0;
	if (!process || !stack->count)
		return;
	if (is_entry && !process->has_marks)
		map_cache(&process->outside_calls, stack->frames[0].address,
			  (has_frames ? thread->items.count : 0) + 1);
	if (!has_frames && record->kind == RECORD_BLOCKED)
		check_for_early_wait(python, process, stack);
	if (has_frames)
		add_frames(python, process, thread, record, stack);
	else if (process->greenlet_ids[0])
		add_frames(python, process, &(struct python_thread){ .is_whole = true }, record,
			   stack);
}

static void explain_wait(void *state, const struct record *record, struct wait_cause *cause)
{
	const struct python *python = state;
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

static void search(const struct code_search *search)
{
	const struct region *region = find_interpreter_region(search->regions);
	struct python_build build = { 0 };
	char *warning = region ? python_layout_find(region->module, &build) : NULL;

	if (region && !warning)
		python_search(&build, python_types_find(region->module, region->bias), search);
	free(warning);
}

/* For a process that it knows. The reader must outlive the result. */
static struct python_memory memory_of(const struct python *python, struct memory_reader *reader)
{
	struct python_process *process = map_get_pointer(&python->processes, reader->pid);

	if (!process->types.code)
		process->types = python_types_find(process->module, process->bias);
	return (struct python_memory){ process->build, process->types, effects_read, reader };
}

static uint32_t plan_watches(void *state, struct script_code code, struct watch_plan *plan)
{
	struct python *python = state;
	struct memory_reader reader = { python->effects, code.pid };
	const struct python_memory memory = memory_of(python, &reader);
	struct python_code_head head;

	if (!python_read_code(&memory, code.address, &head))
		return NO_FUNCTION;
	*plan = python_plan_watches(&memory, &head);
	return python_codes_read(&python->codes, &memory, code.pid, &head);
}

static enum suspension find_await(void *state, uint32_t pid, uint64_t frame, frame_list *frames)
{
	struct python *python = state;
	struct memory_reader reader = { python->effects, pid };
	const struct python_memory memory = memory_of(python, &reader);
	struct await_chain chain;
	enum suspension found = python_find_awaits(&memory, frame, &chain);

	if (found == CALL_AWAITS)
		vec_push(frames, { .function = python_codes_row(&python->codes, PYTHON_AWAITING) });
	while (chain.count--)
		vec_push(frames, { .function = python_codes_read(&python->codes, &memory, pid,
								 &chain.codes[chain.count]) });
	return found;
}

static void recognise(struct module *module)
{
	/* Greenlets take turns at the same addresses, so a call that can switch cannot be followed.
	 */
	if (is_greenlet(module) || text_starts_with(module->name, "_gevent_c"))
		vec_each(function, &module->functions)
			function->flags |= FUNCTION_RESUMES_FIBER;
	if (!python_find_evaluator(module))
		return;
	module_add_runtime(module, &python_runtime);
	module->is_library |= is_only_python(module);
}

/* It has its file's name, or for a package its folder's. */
static char *module_of_file(const char *file)
{
	if (file[0] == '<')
		return NULL;
	const char *package_file = "/__init__.py";
	size_t left_out = text_ends_with(file, package_file) ? strlen(package_file) : 0;
	char *path = string_format("%.*s", (int)(strlen(file) - left_out), file);
	const char *name = text_file_name(path);
	char *module = string_format("%.*s", (int)strcspn(name, "."), name);

	free(path);
	return module;
}

const struct runtime python_runtime = {
	.name = PYTHON_RUNTIME,
	.language = PYTHON_LANGUAGE,
	.recognise = recognise,
	/* Queues and events are built on its locks, so those prove nothing. */
	.event_waits = (const char *const[]){ "PyThread_acquire_lock", NULL },
	.pattern_note = " (Python's functions match once their module is imported)",
	.create = create,
	.destroy = destroy,
	.follow = follow,
	.take_record = take_record,
	.end_thread = end_thread,
	.find_rule = find_rule,
	.edit_stack = edit_stack,
	.explain_wait = explain_wait,
	.search = search,
	.plan_watches = plan_watches,
	.find_await = find_await,
	.rows = python_rows,
	.module_of_file = module_of_file,
};
