#include "recorder.h"

#include <unistd.h>

#include "base/bytes.h"
#include "outline.h"
#include "player.h"
#include "process/ifunc.h"
#include "tap.h"

TAPPED(analysis_create);
TAPPED(analysis_feed);
TAPPED(analysis_close_interval);
TAPPED(history_create);
TAPPED(ifunc_resolve);
TAPPED(kernel_symbols_are_hidden);
TAPPED(kernel_symbols_find);
TAPPED(module_add_debug_file);
TAPPED(module_store_add_file);
TAPPED(process_read);

/* Held while modules change or the analysis runs, so that the tape has these in their order. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_resolving;

static struct recorder {
	struct tape_writer *tape; /* NULL unless something is being taped */
	pid_t pid;		  /* a child that proftop forks must leave the tape alone */
	bool outlines;
	bool has_analysis;
	_Atomic bool has_run;
	struct effects effects; /* the real ones */
	const struct module_store *modules;
	bool is_program[MAX_MODULES];
	struct map kernel_symbols; /* the addresses whose names are on the tape */
} recorder;

void recorder_start(struct tape_writer *writer, char *const *words, size_t count, bool outlines)
{
	recorder = (struct recorder){ .tape = writer, .pid = getpid(), .outlines = outlines };
	for (size_t i = 0; i < count; i++)
		tape_put(writer, STEP_WORD, &words[i], sizeof(*words));
	if (outlines)
		outline_start(writer);
}

bool recorder_stop(void)
{
	outline_stop();
	map_free(&recorder.kernel_symbols);
	recorder.tape = NULL;
	return recorder.has_analysis;
}

static void begin_turn(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; recorder.modules && i < module_store_count(recorder.modules); i++) {
		struct module *module = module_store_at(recorder.modules, i);

		if (recorder.is_program[i] || !module->is_main)
			continue;
		recorder.is_program[i] = true;
		tape_put(recorder.tape, STEP_PROGRAM, &module, sizeof(module));
	}
}

static void end_turn(void)
{
	pthread_mutex_unlock(&lock);
}

static void put_memory(uint64_t address, const void *bytes, size_t size)
{
	tape_put_joined(recorder.tape, ANSWER_MEMORY, &(struct taped_memory){ address },
			offsetof(struct taped_memory, bytes), bytes, size);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	size_t got = recorder.effects.read_memory(context, pid, address, to, size);

	put_memory(address, to, got);
	return got;
}

static uint32_t take_site_loss(void *context, uint32_t site)
{
	const struct taped_loss loss = { site, recorder.effects.take_site_loss(context, site) };

	if (loss.records)
		tape_put(recorder.tape, ANSWER_SITE_LOSS, &loss, sizeof(loss));
	return (uint32_t)loss.records;
}

static void read_file(void *context, uint32_t pid, const struct file_request *request,
		      struct file_reading *reading)
{
	recorder.effects.read_file(context, pid, request, reading);
	tape_put_joined(recorder.tape, ANSWER_WRITTEN_FILE,
			&(struct taped_reading){ pid, *reading },
			offsetof(struct taped_reading, bytes), request->to, reading->size);
}

struct analysis *tapped_analysis_create(const struct analysis_options *options)
{
	if (!recorder.tape)
		return real_analysis_create(options);

	struct analysis_options tapped = *options;
	struct taped_options taped = { *options,
				       tapped_kernel_symbols_are_hidden(options->kernel_symbols) };

	taped.options.selection = NULL;
	taped.options.modules = NULL;
	taped.options.kernel_symbols = NULL;
	taped.options.effects =
		(struct effects){ .has_frame_readers = options->effects.has_frame_readers };
	begin_turn();
	tape_put(recorder.tape, STEP_OPTIONS, &taped, sizeof(taped));
	recorder.has_analysis = true;
	recorder.effects = options->effects;
	end_turn();
	tapped.effects.read_memory = read_memory;
	tapped.effects.take_site_loss = take_site_loss;
	tapped.effects.read_file = read_file;
	return real_analysis_create(&tapped);
}

/* An input is taped before it is fed, so that one that crashes the analysis is there. */
void tapped_analysis_feed(struct analysis *analysis, enum input_kind kind, const void *data,
			  size_t size)
{
	if (!recorder.tape) {
		real_analysis_feed(analysis, kind, data, size);
		return;
	}
	begin_turn();
	tape_put_input(recorder.tape, kind, data, size);
	outline_begin_turn();
	real_analysis_feed(analysis, kind, data, size);
	outline_end_turn();
	end_turn();
}

struct interval *tapped_analysis_close_interval(struct analysis *analysis, uint64_t lost_events)
{
	if (!recorder.tape)
		return real_analysis_close_interval(analysis, lost_events);
	begin_turn();
	tape_put(recorder.tape, STEP_CLOSE, &lost_events, sizeof(lost_events));
	outline_begin_turn();

	struct interval *interval = real_analysis_close_interval(analysis, lost_events);

	outline_end_turn();
	end_turn();
	return interval;
}

/* The run's own history is the first. Outputs make others from it. */
struct history *tapped_history_create(const struct run_info *info, size_t room)
{
	struct run_info taped = *info;

	if (recorder.tape && getpid() == recorder.pid &&
	    !atomic_exchange(&recorder.has_run, true)) {
		taped.counters = taped.phases = (string_list){ 0 };
		begin_turn();
		tape_put(recorder.tape, STEP_RUN, &taped, sizeof(taped));
		end_turn();
	}
	return real_history_create(info, room);
}

static void put_file(enum item_kind kind, int fd)
{
	byte_list bytes = { 0 };
	uint8_t piece[65536];

	for (ssize_t got; (got = pread(fd, piece, sizeof(piece), (off_t)bytes.count)) > 0;)
		bytes_append(&bytes, piece, (size_t)got);
	if (bytes.count)
		tape_put(recorder.tape, kind, bytes.items, bytes.count);
	vec_free(&bytes);
}

static void put_module(const struct module *module)
{
	const struct taped_module taped = { module->path, module->functions.count };

	tape_put(recorder.tape, STEP_MODULE, &taped, sizeof(taped));
	put_file(ANSWER_FILE, module->fd);
	put_file(ANSWER_DEBUG_FILE, module->debug_fd);
}

const struct stored_file *tapped_module_store_add_file(struct module_store *store,
						       struct file_key key, int fd,
						       const char *path,
						       const struct module_options *options)
{
	if (!recorder.tape)
		return real_module_store_add_file(store, key, fd, path, options);
	begin_turn();

	size_t count = module_store_count(store);
	const struct stored_file *file = real_module_store_add_file(store, key, fd, path, options);

	/* A module that takes its file back is on the tape already. */
	bool is_new = module_store_count(store) > count;

	recorder.modules = store;
	if (is_new && recorder.outlines)
		outline_put(file->module);
	else if (is_new)
		put_module(file->module);
	end_turn();
	return file;
}

void tapped_module_add_debug_file(struct module *module, int fd)
{
	if (!recorder.tape || recorder.outlines) {
		real_module_add_debug_file(module, fd);
		return;
	}
	begin_turn();
	tape_put(recorder.tape, STEP_DEBUG_FILE, &module, sizeof(module));
	put_file(ANSWER_DEBUG_FILE, fd);
	real_module_add_debug_file(module, fd);
	end_turn();
}

bool tapped_ifunc_resolve(struct module *module, const struct process *process,
			  const region_list *regions)
{
	if (!recorder.tape || recorder.outlines)
		return real_ifunc_resolve(module, process, regions);
	begin_turn();
	tape_put_joined(recorder.tape, STEP_IFUNCS, &(struct taped_ifuncs){ module },
			offsetof(struct taped_ifuncs, regions), regions->items,
			regions->count * sizeof(*regions->items));
	is_resolving = true;

	bool has_changed = real_ifunc_resolve(module, process, regions);

	is_resolving = false;
	end_turn();
	return has_changed;
}

size_t tapped_process_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	if (player_is_playing())
		return player_read_memory(address, to, size);

	size_t got = real_process_read(process, address, to, size);

	if (is_resolving)
		put_memory(address, to, got);
	return got;
}

bool tapped_kernel_symbols_are_hidden(const struct kernel_symbols *symbols)
{
	return player_is_playing() ? player_hides_kernel_symbols()
				   : real_kernel_symbols_are_hidden(symbols);
}

/* Only the analysis asks, so it is in a turn. */
const char *tapped_kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct taped_kernel_symbol found = {
		address, player_is_playing() ? player_find_kernel_symbol(address)
					     : real_kernel_symbols_find(symbols, address)
	};

	if (recorder.tape && found.name && !map_get(&recorder.kernel_symbols, address)) {
		map_put(&recorder.kernel_symbols, address, true);
		tape_put(recorder.tape, ANSWER_KERNEL_SYMBOL, &found, sizeof(found));
	}
	return found.name;
}
