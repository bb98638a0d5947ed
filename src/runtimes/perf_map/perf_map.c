#include "runtimes/perf_map/perf_map.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/perf_map/entries.h"

/* A large map is read a piece at a time, so that the records keep moving. */
#define PIECE_SIZE (1 << 20)
#define LEAST_READING_GAP (5 * MILLISECOND)
#define GAP_WITHOUT_MAP (50 * MILLISECOND)
/* So much is read again each time, to see whether the file has been written anew. */
#define OVERLAP 256
#define NAMELESS_TIME_FOR_ADVICE (100 * MILLISECOND)

static const struct compiler {
	const char *module; /* how its name starts */
	const char *advice;
	const char *after_pid; /* if the advice goes on with the PID */
} compilers[] = {
	{ "libjvm.so", "start java with -XX:+PreserveFramePointer, and run: jcmd",
	  "Compiler.perfmap" },
	{ "node", "start node with --perf-basic-prof", NULL },
	{ "libnode.so", "start node with --perf-basic-prof", NULL },
	{ "libcoreclr.so", "start it with DOTNET_PerfMapEnabled=1", NULL },
	{ "beam", "start erl with +JPperf true", NULL },
	{ "libdnnl.so", "start it with ONEDNN_JIT_PROFILE=2", NULL },
	{ "libtorch_cpu.so", "start it with ONEDNN_JIT_PROFILE=2", NULL },
	{ "", "have its compiler write /tmp/perf-PID.map", NULL },
};

struct jit_process {
	struct perf_map map;
	struct perf_map_reading last;
	uint64_t offset; /* how much of the file is in the map */
	uint64_t overlap_hash;
	uint64_t nameless_ns;
};

struct jit {
	const struct effects *effects;
	struct script_names *names;
	struct map processes; /* those that have run generated code */
	struct map compilers; /* by PID, unless it is the last in the table */
	size_t room;
	char *piece;
	VEC(struct frame) frames;
	bool has_advised[ARRAY_SIZE(compilers)];
	bool has_refused[PERF_MAP_STATES];
};

struct jit *jit_create(const struct effects *effects, struct script_names *names)
{
	struct jit *jit = NEW(struct jit);

	*jit = (struct jit){ .effects = effects, .names = names, .room = JIT_NAMES_ROOM };
	return jit;
}

void jit_destroy(struct jit *jit)
{
	map_each(entry, &jit->processes)
		perf_map_clear(&((struct jit_process *)entry->pointer)->map);
	map_free_values(&jit->processes);
	map_free(&jit->compilers);
	vec_free(&jit->frames);
	free(jit->piece);
	free(jit);
}

static const struct compiler *find_compiler(const region_list *regions)
{
	for (size_t i = 0; i + 1 < ARRAY_SIZE(compilers); i++)
		vec_each(region, regions)
			if (region->module &&
			    text_starts_with(region->module->name, compilers[i].module))
				return &compilers[i];
	return NULL;
}

void jit_follow(struct jit *jit, uint32_t pid, const region_list *regions)
{
	struct jit_process *process = map_get_pointer(&jit->processes, pid);

	map_put_pointer(&jit->compilers, pid, find_compiler(regions));
	if (regions->count || !process)
		return;
	map_remove(&jit->processes, pid);
	perf_map_clear(&process->map);
	free(process);
}

static void start_over(struct jit_process *process)
{
	perf_map_clear(&process->map);
	process->offset = 0;
}

/* Returns false if the file is no longer the one that was being read. */
static bool read_piece(struct jit *jit, const struct record *record, struct jit_process *process)
{
	const struct perf_map_reading before = process->last, *now = &process->last;
	size_t again = MIN(process->offset, OVERLAP);

	process->last =
		(struct perf_map_reading){ .state = PERF_MAP_IS_MISSING, .time = record->time };
	jit->effects->read_perf_map(jit->effects->context, record->pid, process->offset - again,
				    jit->piece, PIECE_SIZE, &process->last);
	/* The names of a process that has exited, or has removed its map, still hold. */
	if (now->state == PERF_MAP_IS_MISSING)
		return true;
	if (again &&
	    (now->size < again || text_hash(jit->piece, again, 0) != process->overlap_hash ||
	     (before.state == PERF_MAP_IS_READ &&
	      (now->inode != before.inode ||
	       (now->written_at != before.written_at && now->file_size <= before.file_size)))))
		return false;
	perf_map_add(&process->map, jit->piece + again, now->size - again);
	process->offset += now->size - again;
	again = MIN(now->size, OVERLAP);
	process->overlap_hash = text_hash(jit->piece + now->size - again, again, 0);
	return true;
}

/* A compiler names its code before it runs it, so a reading serves every earlier record. */
static void catch_up(struct jit *jit, const struct record *record, struct jit_process *process)
{
	uint64_t gap =
		process->last.state == PERF_MAP_IS_READ ? LEAST_READING_GAP : GAP_WITHOUT_MAP;
	bool is_behind = process->last.size == PIECE_SIZE;

	if (record->time < process->last.time + (is_behind ? 0 : gap))
		return;
	if (!jit->piece)
		jit->piece = memory_zeroed(PIECE_SIZE, 1);
	if (read_piece(jit, record, process))
		return;
	start_over(process);
	read_piece(jit, record, process);
}

static uint32_t find_function(struct jit *jit, const struct jit_process *process, uint64_t address)
{
	/* While there is more to read, a later line may have taken any address. */
	struct jit_code *code =
		process->last.size == PIECE_SIZE ? NULL : perf_map_find(&process->map, address);
	struct jit_name name;

	if (!code || code->function)
		return code ? code->function : GENERATED_CODE;
	perf_map_read_label(code->label, &name);
	code->function = script_names_find(
		jit->names, &(struct script_function){
				    .language = LANGUAGE_JIT,
				    .name = name.name,
				    .full_name = *name.signature ? name.signature : NULL,
				    .module = *name.file ? text_file_name(name.file) : "[JIT]",
				    .file = *name.file ? name.file : NULL,
				    .line = name.line,
				    .is_interpreter = name.is_python_stub });
	return code->function;
}

static char *advise(struct jit *jit, uint32_t pid, const struct jit_process *process)
{
	const struct compiler *compiler = map_get_pointer(&jit->compilers, pid);
	size_t index = compiler ? (size_t)(compiler - compilers) : ARRAY_SIZE(compilers) - 1;

	if (jit->has_advised[index] || process->offset)
		return NULL;
	jit->has_advised[index] = true;
	compiler = &compilers[index];
	if (compiler->after_pid)
		return string_format("JIT code has no names; %s %u %s", compiler->advice, pid,
				     compiler->after_pid);
	return string_format("JIT code has no names; %s", compiler->advice);
}

/* Returns a warning that has not been given yet, or NULL. */
static char *explain_nameless(struct jit *jit, uint32_t pid, const struct jit_process *process)
{
	static const char *const refusals[PERF_MAP_STATES] = {
		[PERF_MAP_IS_READ] =
			"has too many names for the 128 MiB that are kept, so some JIT "
			"code has none; profile fewer processes, or restart this one",
		[PERF_MAP_IS_NO_PLAIN_FILE] = "is a link or a special file, so it is not used; "
					      "remove it, and have it written again",
		[PERF_MAP_IS_ANOTHER_USERS] = "belongs to another user, so it is not used; remove "
					      "it, and have it written again",
		[PERF_MAP_IS_TOO_LARGE] = "is over 1 GiB, so it is not used; restart the process",
	};
	enum perf_map_state state = process->last.state;

	if (state == PERF_MAP_IS_MISSING)
		return advise(jit, pid, process);
	if (jit->has_refused[state] || (state == PERF_MAP_IS_READ && !process->map.is_full))
		return NULL;
	jit->has_refused[state] = true;
	return string_format("/tmp/perf-%u.map of process %u %s", process->last.inner_pid, pid,
			     refusals[state]);
}

static void count_nameless(struct jit *jit, const struct record *record,
			   struct jit_process *process)
{
	process->nameless_ns += record->weight;
	if (process->nameless_ns < NAMELESS_TIME_FOR_ADVICE)
		return;

	char *warning = explain_nameless(jit, record->pid, process);

	if (warning)
		jit->effects->warn(jit->effects->context, warning);
	free(warning);
}

void jit_name_frames(struct jit *jit, const struct record *record, struct stack *stack)
{
	size_t first = 0;

	while (first < stack->count && stack->frames[first].function != GENERATED_CODE)
		first++;
	if (first == stack->count)
		return;

	struct jit_process *process = map_get_pointer(&jit->processes, record->pid);

	if (!process) {
		process = NEW(struct jit_process);
		process->map.room = &jit->room;
		map_put_pointer(&jit->processes, record->pid, process);
	}
	catch_up(jit, record, process);
	vec_assign(&jit->frames, stack->frames, stack->count);
	for (size_t i = first; i < stack->count; i++)
		if (stack->frames[i].function == GENERATED_CODE)
			jit->frames.items[i].function = find_function(
				jit, process,
				i ? stack->frames[i - 1].return_address - 1 : record->ip);
	stack->frames = jit->frames.items;
	if (record->kind == RECORD_RUNNING && stack->frames[0].function == GENERATED_CODE)
		count_nameless(jit, record, process);
}
