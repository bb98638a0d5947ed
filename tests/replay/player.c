#include "player.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "app/options.h"
#include "binary/debug_file.h"
#include "binary/source_cache.h"
#include "outline.h"
#include "process/ifunc.h"
#include "recorder.h"
#include "tap.h"

#define DAMAGED_ONE_IN 5

TAPPED(debug_file_find);
TAPPED(module_open);

static struct player {
	const struct playing *playing; /* NULL unless a tape is being played */
	string_list words;	       /* borrowed */
	size_t first_taped_word;
	bool has_options;
	struct options options;
	struct module_store *modules;
	const struct item *outline; /* while its module is being added */
	bool has_outlines;
	bool hides_kernel_symbols;
	struct map kernel_symbols;
	VEC(struct item) answers; /* to what the present turn will ask */
	struct analysis *analysis;
	struct history *history;
	VEC(struct interval *) intervals; /* the first can end before the history is created */
} player;

bool player_is_playing(void)
{
	return player.playing;
}

/* Each is given once. Unless `key` is NULL, the answer starts with that number. */
static const struct item *take_answer(enum item_kind kind, const uint64_t *key)
{
	vec_each(answer, &player.answers) {
		if (answer->kind != kind || (key && *(const uint64_t *)answer->data != *key))
			continue;
		answer->kind = STEP_WORD;
		return answer;
	}
	return NULL;
}

/* Returns how many bytes there were, from an answer's flexible array. */
static size_t copy_bytes(const struct item *answer, size_t offset, void *to, size_t size)
{
	size = answer ? MIN(size, answer->size - offset) : 0;
	if (size)
		memcpy(to, (const uint8_t *)answer->data + offset, size);
	return size;
}

size_t player_read_memory(uint64_t address, void *to, size_t size)
{
	return copy_bytes(take_answer(ANSWER_MEMORY, &address),
			  offsetof(struct taped_memory, bytes), to, size);
}

bool player_hides_kernel_symbols(void)
{
	return player.hides_kernel_symbols;
}

const char *player_find_kernel_symbol(uint64_t address)
{
	return map_get_pointer(&player.kernel_symbols, address);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, void *to, size_t size)
{
	(void)context;
	(void)pid;
	return player_read_memory(address, to, size);
}

static uint32_t take_site_loss(void *context, uint32_t site)
{
	const struct item *answer = take_answer(ANSWER_SITE_LOSS, &(uint64_t){ site });

	(void)context;
	return answer ? (uint32_t)((const struct taped_loss *)answer->data)->records : 0;
}

static void read_file(void *context, uint32_t pid, const struct file_request *request,
		      struct file_reading *reading)
{
	const struct item *answer = take_answer(ANSWER_WRITTEN_FILE, &(uint64_t){ pid });

	(void)context;
	if (!answer)
		return;
	*reading = ((const struct taped_reading *)answer->data)->reading;
	reading->size = copy_bytes(answer, offsetof(struct taped_reading, bytes), request->to,
				   request->size);
}

static void ignore(void *context, const struct effect *effect)
{
	(void)context;
	(void)effect;
}

/* With --version, the parser leaves out its checks of the terminal, the outputs and the target. */
static void begin_words(char *const *more)
{
	static char *const first[] = { "proftop", "--version", "--sort", "total" };

	vec_assign(&player.words, first, ARRAY_SIZE(first));
	for (; more && *more; more++)
		vec_push(&player.words, *more);
	player.first_taped_word = player.words.count;
}

static void end_words(void)
{
	size_t count = player.words.count;
	struct error error;

	vec_push(&player.words, NULL);
	if (options_parse(&player.options, (int)count, player.words.items, &error))
		errx(1, "%s", error.message);
	player.has_options = true;
	if (player.playing->fixture)
		recorder_start(player.playing->fixture,
			       player.words.items + player.first_taped_word,
			       count - player.first_taped_word, true);
}

static void create_analysis(struct taped_options *taped)
{
	player.hides_kernel_symbols = taped->hides_kernel_symbols;
	taped->options.selection = &player.options.selection;
	taped->options.modules = player.modules;
	taped->options.effects = (struct effects){
		NULL,	     ignore,	take_site_loss,
		read_memory, read_file, taped->options.effects.has_frame_readers
	};
	taped->options.keeps_calls = false;
	player.analysis = analysis_create(&taped->options);
}

static void create_history(struct run_info *run)
{
	run->counters = player.options.selection.counters;
	run->phases = player.options.selection.phases;

	struct run_info copy = run_info_copy(run);

	player.history = history_create(&copy, 1);
}

/* An empty file if the turn has no such answer. */
static int open_answer(enum item_kind kind)
{
	const struct item *answer = take_answer(kind, NULL);
	int fd = memfd_create("module", MFD_CLOEXEC);

	if (fd < 0 || (answer && write(fd, answer->data, answer->size) != (ssize_t)answer->size))
		err(1, "cannot unpack a module");
	return fd;
}

int tapped_debug_file_find(const struct module *module, const struct module_options *options)
{
	if (!player.playing)
		return real_debug_file_find(module, options);
	vec_each(answer, &player.answers)
		if (answer->kind == ANSWER_DEBUG_FILE)
			return open_answer(ANSWER_DEBUG_FILE);
	return -1;
}

struct module *tapped_module_open(int fd, const char *path, const struct module_options *options)
{
	if (!player.outline)
		return real_module_open(fd, path, options);
	close(fd);
	return outline_make_module(player.outline);
}

/* Inputs give functions by their IDs, which follow from how many each module has. */
static void add_module(const char *path, uint64_t function_count)
{
	string_list warnings = { 0 };
	const struct stored_file *file = module_store_add_file(
		player.modules, (struct file_key){ .inode = module_store_count(player.modules) },
		open_answer(ANSWER_FILE), path, &(struct module_options){ .warnings = &warnings });

	if (!file->module || file->module->functions.count != function_count)
		errx(1,
		     "this build finds other functions in %s than the one that taped it; have that "
		     "one make a fixture of the tape",
		     path);
	string_list_free(&warnings);
}

static void add_outline(const struct item *item)
{
	const struct taped_outline *outline = item->data;

	player.has_outlines = true;
	player.outline = item;
	add_module(outline->path, outline->function_count);
	player.outline = NULL;
}

static void resolve_ifuncs(const struct item *item)
{
	struct taped_ifuncs *taped = item->data;
	size_t size = item->size - offsetof(struct taped_ifuncs, regions);

	ifunc_resolve(
		taped->module, &(struct process){ 0 },
		&(region_list){ .items = taped->regions, .count = size / sizeof(struct region) });
}

static size_t random_below(size_t limit)
{
	return (size_t)(drand48() * (double)limit);
}

static void feed_record(struct record *record, size_t size)
{
	enum damage damage = random_below(DAMAGED_ONE_IN) ? DAMAGE_NONE : player.playing->damage;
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
		analysis_feed(player.analysis, INPUT_RECORD, copy, size);
	free(copy);
}

static void play_step(const struct item *item)
{
	struct module *const *module = item->data;
	const struct taped_module *taped = item->data;

	if (item->kind == STEP_OPTIONS)
		create_analysis(item->data);
	else if (item->kind == STEP_RUN)
		create_history(item->data);
	else if (item->kind == STEP_MODULE)
		add_module(taped->path, taped->function_count);
	else if (item->kind == STEP_OUTLINE)
		add_outline(item);
	else if (item->kind == STEP_DEBUG_FILE)
		module_add_debug_file(*module, open_answer(ANSWER_DEBUG_FILE));
	else if (item->kind == STEP_PROGRAM)
		(*module)->is_main = true;
	else if (item->kind == STEP_IFUNCS)
		resolve_ifuncs(item);
	else if (item->kind == STEP_CLOSE && player.analysis)
		vec_push(&player.intervals,
			 analysis_close_interval(player.analysis, *(const uint64_t *)item->data));
	else
		errx(1, "the tape is damaged: its steps are out of order");
	if (!player.history)
		return;
	vec_each(interval, &player.intervals)
		history_add(player.history, *interval);
	vec_free(&player.intervals);
}

static void play_turn(const struct item *item)
{
	if (!item->is_input && item->kind == STEP_WORD && !player.has_options) {
		vec_push(&player.words, *(char **)item->data);
		return;
	}
	if (!player.has_options)
		end_words();
	if (!item->is_input || !player.analysis)
		play_step(item);
	else if (item->input == INPUT_RECORD)
		feed_record(item->data, item->size);
	else
		analysis_feed(player.analysis, item->input, item->data, item->size);
}

static void add_answer(struct item answer)
{
	const struct taped_kernel_symbol *symbol = answer.data;

	if (answer.kind == ANSWER_FUNCTION || answer.kind == ANSWER_ALIAS ||
	    answer.kind == ANSWER_FACT) {
		outline_learn(answer);
		return;
	}
	if (answer.kind == ANSWER_KERNEL_SYMBOL)
		map_put_pointer(&player.kernel_symbols, symbol->address, symbol->name);
	vec_push(&player.answers, answer);
}

static void play_all(struct tape_reader *tape)
{
	for (struct item item, answer; tape_take(tape, &item); free(item.data)) {
		while (tape_has_answer_next(tape) && tape_take(tape, &answer))
			add_answer(answer);
		play_turn(&item);
		vec_each(old, &player.answers)
			free(old->data);
		vec_free(&player.answers);
	}
}

static void write_report(const struct playing *playing)
{
	struct report_options report;
	struct error error;

	if (options_for_reports(&player.options, &player.history->run.counters, &report, &error))
		errx(1, "%s", error.message);
	if (!playing->omits_sources && !player.has_outlines)
		report.sources = source_cache_of_store(player.modules);
	report_find_sources(playing->format, player.history, &report);
	report_write(playing->format, player.history, &report, playing->report);
	source_cache_destroy(report.sources);
}

void player_run(const struct playing *playing)
{
	player = (struct player){ .playing = playing, .modules = module_store_create(runtimes) };

	struct tape_reader *tape = tape_reader_open(playing->tape, player.modules);

	begin_words(playing->words);
	play_all(tape);
	recorder_stop();
	if (!player.history || !history_end(player.history))
		errx(1, "%s ends before its run's first interval does", playing->tape);
	write_report(playing);

	size_t unanswered = outline_forget();

	if (unanswered && playing->damage == DAMAGE_NONE)
		warnx("%s cannot answer %zu questions about its modules; tape it again",
		      playing->tape, unanswered);
	history_destroy(player.history);
	analysis_destroy(player.analysis);
	module_store_destroy(player.modules);
	options_free(&player.options);
	map_free(&player.kernel_symbols);
	vec_free(&player.words);
	tape_reader_close(tape);
	player.playing = NULL;
}
