/* Feeds a tape to an analysis of its own, with no kernel, no target and no clock. */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "app/options.h"
#include "binary/source_cache.h"
#include "process/ifunc.h"
#include "report/report_file.h"
#include "tape.h"

#define DAMAGED_ONE_IN 5

struct item {
	struct item_head head;
	void *data;
};

struct player {
	struct options options;
	enum damage damage;
	struct module_store *modules;
	struct kernel_symbols *kernel_symbols;
	struct map modules_by_address; /* as the recorder had them */
	struct analysis *analysis;
	struct history *history;
};

/* To what the next input will ask. Each is given once. */
static VEC(struct item) answers;

static struct item *take_answer(enum item_type type, uint64_t detail)
{
	vec_each(answer, &answers)
		if (answer->head.type == type && answer->head.detail == detail) {
			answer->head.detail = UINT64_MAX;
			return answer;
		}
	return NULL;
}

static void forget_answers(void)
{
	vec_each(answer, &answers)
		free(answer->data);
	vec_free(&answers);
}

size_t player_read_memory(uint64_t address, void *to, size_t size)
{
	const struct item *answer = take_answer(ITEM_MEMORY, address);

	if (!answer)
		return 0;
	size = MIN(size, answer->head.size);
	memcpy(to, answer->data, size);
	return size;
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	(void)context;
	(void)pid;
	return player_read_memory(address, to, size);
}

static bool take_site_loss(void *context, uint32_t site)
{
	(void)context;
	return take_answer(ITEM_LOSS, site);
}

/* On x86-64 it can stand for a function with any parameters. */
static bool succeed(void)
{
	return true;
}

/* Every effect that has no answers on the tape does nothing, including those still to be added. */
static struct effects make_effects(void)
{
	bool (*slots[sizeof(struct effects) / sizeof(void *)])(void);
	struct effects effects;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		slots[i] = succeed;
	memcpy(&effects, slots, sizeof(effects));
	effects.read_memory = read_memory;
	effects.take_site_loss = take_site_loss;
	return effects;
}

static void create_analysis(struct player *player, struct analysis_options *options)
{
	options->selection = &player->options.selection;
	options->modules = player->modules;
	options->kernel_symbols = player->kernel_symbols;
	options->effects = make_effects();
	options->keeps_calls = false;
	player->analysis = analysis_create(options);
}

static void create_history(struct player *player, struct taped_run *run)
{
	run->info.command = run->command;
	run->info.program = run->program;
	run->info.host = run->host;
	run->info.counters = player->options.selection.counters;
	run->info.phases = player->options.selection.phases;

	struct run_info copy = run_info_copy(&run->info);

	player->history = history_create(&copy, 1);
}

static void add_module(struct player *player, const struct item *item)
{
	const struct taped_module *taped = item->data;
	size_t size = item->head.size - sizeof(*taped);
	int fd = size ? memfd_create("module", 0) : open(taped->file, O_RDONLY);
	string_list warnings = { 0 };

	if (fd < 0 || (size && write(fd, taped + 1, size) != (ssize_t)size))
		err(1, "cannot open %s again", taped->path);

	const struct stored_file *file = module_store_add_file(
		player->modules, (struct file_key){ 0, taped->address }, fd, taped->path,
		&(struct module_options){ "/", &player->options.debug_dirs, &warnings });

	if (!file->module)
		errx(1, "%s has changed since the tape was made", taped->path);
	map_put_pointer(&player->modules_by_address, taped->address, file->module);
	string_list_free(&warnings);
}

/* Any word that was a module's address is taken for one, so no kind of input needs describing. */
static void relocate(const struct player *player, const struct item *item)
{
	void **words = item->data;

	for (size_t i = 0; i < item->head.size / sizeof(*words); i++) {
		void *module = map_get_pointer(&player->modules_by_address, (uintptr_t)words[i]);

		if (words[i] && module)
			words[i] = module;
	}
}

static size_t random_below(size_t limit)
{
	return (size_t)(drand48() * (double)limit);
}

static void feed_record(struct player *player, struct record *record, size_t size)
{
	enum damage damage = random_below(DAMAGED_ONE_IN) ? DAMAGE_NONE : player->damage;
	uint64_t *stack = (uint64_t *)(record + 1);
	size_t words = record->stack_size / sizeof(*stack);
	bool is_frequent = record->kind == RECORD_ENTRY || record->kind == RECORD_EXIT ||
			   record->kind == RECORD_ARGUMENTS || record->kind == RECORD_RUNNING;

	if (damage == DAMAGE_CUT) {
		size_t cut = random_below(record->stack_size);

		record->stack_size -= (uint32_t)cut;
		size -= cut;
	}
	for (size_t i = 0; damage == DAMAGE_JUNK && i < words / 2; i++)
		stack[random_below(words)] = stack[random_below(words)];

	/* No larger than it says, so that a sanitizer sees a read past its end. */
	void *copy = memory_copy(record, size);

	if (damage != DAMAGE_DROP_ANY && !(damage == DAMAGE_DROP && is_frequent))
		analysis_feed(player->analysis, INPUT_RECORD, copy, size);
	free(copy);
}

static void play(struct player *player, const struct item *item)
{
	const struct item_head head = item->head;

	if (head.type == ITEM_OPTIONS) {
		create_analysis(player, item->data);
	} else if (head.type == ITEM_RUN) {
		create_history(player, item->data);
	} else if (head.type == ITEM_MODULE) {
		add_module(player, item);
	} else if (head.type == ITEM_PROGRAM) {
		module_store_at(player->modules, head.detail)->is_main = true;
	} else if (head.type == ITEM_IFUNCS) {
		relocate(player, item);
		ifunc_resolve(module_store_at(player->modules, head.detail), &(struct process){ 0 },
			      &(region_list){ .items = item->data,
					      .count = head.size / sizeof(struct region) });
	} else if (head.type == ITEM_CLOSE) {
		history_add(player->history,
			    analysis_close_interval(player->analysis, head.detail));
	} else if (head.detail == INPUT_RECORD) {
		feed_record(player, item->data, head.size);
	} else {
		relocate(player, item);
		analysis_feed(player->analysis, (enum input_kind)head.detail, item->data,
			      head.size);
	}
}

/* A tape that ends early plays up to its last whole item. */
static void play_all(struct player *player, FILE *tape)
{
	for (struct item item; fread(&item.head, sizeof(item.head), 1, tape) == 1;) {
		item.data = memory_zeroed(1, item.head.size + 1);
		vec_push(&answers, item);
		if (fread(item.data, 1, item.head.size, tape) != item.head.size)
			break;
		if (item.head.type == ITEM_MEMORY || item.head.type == ITEM_LOSS)
			continue;
		play(player, &item);
		forget_answers();
	}
	forget_answers();
}

static void write_reports(const struct player *player)
{
	const struct options *options = &player->options;
	struct report_options report;
	struct error error;

	if (options_for_reports(options, &player->history->run.counters, &report, &error))
		errx(2, "%s", error.message);
	report.sources = source_cache_of_store(player->modules);
	vec_each(file, &options->reports)
		if (report_file_write(file->path, file->format, player->history, &report, &error))
			errx(1, "%s", error.message);
	source_cache_destroy(report.sources);
}

int player_run(FILE *tape, enum damage damage, int argc, char **argv)
{
	struct player player = { .damage = damage,
				 .modules = module_store_create(),
				 .kernel_symbols = kernel_symbols_read(KERNEL_SYMBOLS_PATH) };
	struct error error;

	if (options_parse(&player.options, argc, argv, &error))
		errx(2, "%s", error.message);
	play_all(&player, tape);
	if (!player.history)
		errx(1, "the tape ends before its run begins");
	write_reports(&player);
	history_destroy(player.history);
	analysis_destroy(player.analysis);
	kernel_symbols_destroy(player.kernel_symbols);
	module_store_destroy(player.modules);
	map_free(&player.modules_by_address);
	options_free(&player.options);
	return 0;
}
