/* Names the frames of generated code from each process's perf map, and says how to get one. */
#include "analysis/describer.h"
#include "analysis/effects.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtimes/perf_map/entries.h"

#define NAMES_ROOM (128 << 20) /* in bytes, for all processes together */
/* A large map is read a piece at a time, so that the records keep moving. */
#define PIECE_SIZE (1 << 20)
#define LEAST_READING_GAP (5 * MILLISECOND)
#define GAP_WITHOUT_MAP (50 * MILLISECOND)
/* So much is read again each time, to see whether the file has been written anew. */
#define OVERLAP 256
#define NAMELESS_TIME_FOR_ADVICE (100 * MILLISECOND)

static const struct compiler {
	const char *module;  /* how its name starts */
	const char *runtime; /* as reports name it; may be NULL */
	const char *advice;
	const char *after_pid; /* if the advice goes on with the PID */
} compilers[] = {
	{ "libjvm.so", "hotspot", "start java with -XX:+PreserveFramePointer, and run: jcmd",
	  "Compiler.perfmap" },
	{ "node", "v8", "start node with --perf-basic-prof", NULL },
	{ "libnode.so", "v8", "start node with --perf-basic-prof", NULL },
	{ "libcoreclr.so", NULL, "start it with DOTNET_PerfMapEnabled=1", NULL },
	{ "beam", NULL, "start erl with +JPperf true", NULL },
	{ "libdnnl.so", NULL, "start it with ONEDNN_JIT_PROFILE=2", NULL },
	{ "libtorch_cpu.so", NULL, "start it with ONEDNN_JIT_PROFILE=2", NULL },
	{ "", NULL, "have its compiler write /tmp/perf-PID.map", NULL },
};

struct jit_process {
	struct perf_map map;
	struct file_reading last;
	uint64_t offset; /* how much of the file is in the map */
	uint64_t overlap_hash;
	uint64_t nameless_ns;
};

struct jit {
	const struct effects *effects;
	struct describer *describer;
	struct map processes; /* those that have run generated code */
	struct map compilers; /* by PID, unless it is the last in the table */
	size_t room;
	char *piece;
	frame_list frames;
	bool has_advised[ARRAY_SIZE(compilers)];
	bool has_refused[FILE_STATES];
};

static void *create(const struct runtime_host *host)
{
	struct jit *jit = NEW(struct jit);

	*jit = (struct jit){ host->effects, host->describer, .room = NAMES_ROOM };
	return jit;
}

static void destroy(void *state)
{
	struct jit *jit = state;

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

static void follow(void *state, uint32_t pid, const region_list *regions)
{
	struct jit *jit = state;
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
	const struct file_reading before = process->last, *now = &process->last;
	size_t again = MIN(process->offset, OVERLAP);

	process->last = (struct file_reading){ .state = FILE_IS_MISSING, .time = record->time };
	jit->effects->read_file(jit->effects->context, record->pid,
				&(struct file_request){ "/tmp/perf-", ".map",
							process->offset - again, jit->piece,
							PIECE_SIZE },
				&process->last);
	/* The names of a process that has exited, or has removed its map, still hold. */
	if (now->state == FILE_IS_MISSING)
		return true;
	if (again &&
	    (now->size < again || text_hash(jit->piece, again, 0) != process->overlap_hash ||
	     (before.state == FILE_IS_READ &&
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
	uint64_t gap = process->last.state == FILE_IS_READ ? LEAST_READING_GAP : GAP_WITHOUT_MAP;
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

static uint32_t find_function(struct jit *jit, uint32_t pid, const struct jit_process *process,
			      uint64_t address)
{
	/* While there is more to read, a later line may have taken any address. */
	struct jit_code *code =
		process->last.size == PIECE_SIZE ? NULL : perf_map_find(&process->map, address);
	struct jit_name name;

	if (!code || describer_recall(jit->describer, code->ticket))
		return code ? code->ticket.id : GENERATED_CODE;
	perf_map_read_label(code->label, &name);
	const struct compiler *compiler = map_get_pointer(&jit->compilers, pid);
	char *signature = *name.signature ? name.signature : NULL;

	describer_name(jit->describer,
		       &(struct function_info){
			       .name = name.name,
			       .full_name = signature,
			       .symbol = signature,
			       .module = (char *)(*name.file ? text_file_name(name.file) : "[JIT]"),
			       .language = JIT_LANGUAGE,
			       .runtime = compiler ? (char *)compiler->runtime : NULL,
			       .is_own = name.is_own,
			       .file = *name.file ? name.file : NULL,
			       .line = name.line },
		       &code->ticket);
	return code->ticket.id ? code->ticket.id : GENERATED_CODE;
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
	static const char *const refusals[FILE_STATES] = {
		[FILE_IS_READ] = "has too many names for the 128 MiB that are kept, so some JIT "
				 "code has none; profile fewer processes, or restart this one",
		[FILE_IS_NO_PLAIN_FILE] = "is a link or a special file, so it is not used; "
					  "remove it, and have it written again",
		[FILE_IS_ANOTHER_USERS] = "belongs to another user, so it is not used; remove "
					  "it, and have it written again",
		[FILE_IS_TOO_LARGE] = "is over 1 GiB, so it is not used; restart the process",
	};
	enum file_state state = process->last.state;

	if (state == FILE_IS_MISSING)
		return advise(jit, pid, process);
	if (jit->has_refused[state] || (state == FILE_IS_READ && !process->map.is_full))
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
		effects_warn(jit->effects, warning);
	free(warning);
}

static void edit_stack(void *state, const struct record *record, struct stack *stack)
{
	struct jit *jit = state;
	uint64_t address = record->ip;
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
	vec_each(frame, &jit->frames) {
		if (frame->function == GENERATED_CODE)
			frame->function = find_function(jit, record->pid, process, address);
		if (frame->return_address)
			address = frame->return_address - 1;
	}
	stack->frames = jit->frames.items;
	if (record->kind == RECORD_RUNNING && stack->frames[0].function == GENERATED_CODE)
		count_nameless(jit, record, process);
}

/* The program of a compiler's own is not the user's, who wrote what it compiles. */
static void recognise(struct module *module)
{
	module->is_library |=
		strcmp(module->name, "node") == 0 || strcmp(module->name, "java") == 0 ||
		strcmp(module->name, "dotnet") == 0 || text_starts_with(module->name, "beam.");
}

const struct runtime perf_map_runtime = { .recognise = recognise,
					  .create = create,
					  .destroy = destroy,
					  .follow = follow,
					  .edit_stack = edit_stack };
