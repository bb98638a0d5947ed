/* Listens in on a live run. tests.mk has the linker wrap each function that is TAPPED here. */
#include <err.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/ifunc.h"
#include "tape.h"

#define TAPPED(name)                                           \
	__typeof__(name) real_##name __asm__("__real_" #name); \
	__typeof__(name) tapped_##name __asm__("__wrap_" #name)

TAPPED(analysis_create);
TAPPED(analysis_feed);
TAPPED(analysis_close_interval);
TAPPED(history_create);
TAPPED(ifunc_resolve);
TAPPED(module_store_add_file);
TAPPED(process_read);

/* Held while modules change or the analysis runs, so that the tape has these in their order. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *tape; /* NULL while one is played */
static struct effects live;
static const struct module_store *modules;
static bool is_program[MAX_MODULES];
static _Thread_local bool is_resolving;

void recorder_start(FILE *file)
{
	tape = file;
}

static void put(enum item_type type, uint64_t detail, const void *data, size_t size)
{
	const struct item_head head = { type, detail, size };

	if (fwrite(&head, sizeof(head), 1, tape) != 1 ||
	    (size && fwrite(data, size, 1, tape) != 1) || fflush(tape) != 0)
		err(1, "cannot write the tape");
}

static void begin_turn(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; modules && i < module_store_count(modules); i++) {
		if (is_program[i] || !module_store_at(modules, i)->is_main)
			continue;
		is_program[i] = true;
		put(ITEM_PROGRAM, i, NULL, 0);
	}
}

static void end_turn(enum item_type type, uint64_t detail, const void *data, size_t size)
{
	put(type, detail, data, size);
	pthread_mutex_unlock(&lock);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	size_t got = live.read_memory(context, pid, address, to, size);

	put(ITEM_MEMORY, address, to, got);
	return got;
}

static bool take_site_loss(void *context, uint32_t site)
{
	bool has_lost = live.take_site_loss(context, site);

	if (has_lost)
		put(ITEM_LOSS, site, NULL, 0);
	return has_lost;
}

struct analysis *tapped_analysis_create(const struct analysis_options *options)
{
	struct analysis_options tapped = *options;

	if (tape) {
		live = options->effects;
		tapped.effects.read_memory = read_memory;
		tapped.effects.take_site_loss = take_site_loss;
		begin_turn();
		end_turn(ITEM_OPTIONS, 0, options, sizeof(*options));
	}
	return real_analysis_create(&tapped);
}

void tapped_analysis_feed(struct analysis *analysis, enum input_kind kind, const void *data,
			  size_t size)
{
	if (tape)
		begin_turn();
	real_analysis_feed(analysis, kind, data, size);
	if (tape)
		end_turn(ITEM_INPUT, kind, data, size);
}

struct interval *tapped_analysis_close_interval(struct analysis *analysis, uint64_t lost_events)
{
	if (tape)
		begin_turn();

	struct interval *interval = real_analysis_close_interval(analysis, lost_events);

	if (tape)
		end_turn(ITEM_CLOSE, lost_events, NULL, 0);
	return interval;
}

struct history *tapped_history_create(const struct run_info *info, size_t room)
{
	struct taped_run run = { .info = *info };

	if (tape) {
		snprintf(run.command, sizeof(run.command), "%s", info->command);
		snprintf(run.program, sizeof(run.program), "%s", info->program);
		snprintf(run.host, sizeof(run.host), "%s", info->host);
		begin_turn();
		end_turn(ITEM_RUN, 0, &run, sizeof(run));
	}
	return real_history_create(info, room);
}

static void put_module(const struct module *module)
{
	char *link = string_format("/proc/self/fd/%d", module->fd);
	struct taped_module taped = { .address = (uintptr_t)module };
	byte_list bytes = { 0 };
	uint8_t page[4096];

	snprintf(taped.path, sizeof(taped.path), "%s", module->path);
	if (!realpath(link, taped.file))
		taped.file[0] = 0;
	bytes_append(&bytes, &taped, sizeof(taped));
	for (ssize_t got; !*taped.file && (got = pread(module->fd, page, sizeof(page),
						       (off_t)(bytes.count - sizeof(taped)))) > 0;)
		bytes_append(&bytes, page, (size_t)got);
	put(ITEM_MODULE, 0, bytes.items, bytes.count);
	vec_free(&bytes);
	free(link);
}

const struct stored_file *tapped_module_store_add_file(struct module_store *store,
						       struct file_key key, int fd,
						       const char *path,
						       const struct module_options *options)
{
	pthread_mutex_lock(&lock);

	const struct stored_file *file = real_module_store_add_file(store, key, fd, path, options);

	modules = store;
	if (tape && file->module)
		put_module(file->module);
	pthread_mutex_unlock(&lock);
	return file;
}

bool tapped_ifunc_resolve(struct module *module, const struct process *process,
			  const region_list *regions)
{
	size_t number = 0;

	if (!tape)
		return real_ifunc_resolve(module, process, regions);
	begin_turn();
	is_resolving = true;

	bool has_changed = real_ifunc_resolve(module, process, regions);

	is_resolving = false;
	while (module_store_at(modules, number) != module)
		number++;
	end_turn(ITEM_IFUNCS, number, regions->items, regions->count * sizeof(*regions->items));
	return has_changed;
}

size_t tapped_process_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	if (!tape)
		return player_read_memory(address, to, size);

	size_t got = real_process_read(process, address, to, size);

	if (is_resolving)
		put(ITEM_MEMORY, address, to, got);
	return got;
}
