#include "outline.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tap.h"

TAPPED(module_function_at);
TAPPED(module_store_find_id);

struct seen_module {
	struct module *module;
	uint32_t revision; /* of its names, as they are on the tape */
	id_list functions; /* the indexes of those that are on the tape */
};

static struct {
	struct tape_writer *tape;
	bool is_listening;    /* in a turn of the analysis, and not inside an answer to it */
	struct map modules;   /* by first ID, to struct seen_module */
	struct map functions; /* the IDs of those that are on the tape */
	struct map questions; /* the keys of those that are on the tape */
} writing;

static struct {
	struct map facts; /* by the question's key, to the struct item of its answer */
	size_t unanswered;
	bool has_outlines; /* a tape has these for all of its modules or for none */
} playing;

void outline_start(struct tape_writer *writer)
{
	writing.tape = writer;
}

void outline_stop(void)
{
	map_each(entry, &writing.modules)
		vec_free(&((struct seen_module *)entry->pointer)->functions);
	map_free_values(&writing.modules);
	map_free(&writing.functions);
	map_free(&writing.questions);
	writing.tape = NULL;
}

static uint32_t list_runtimes(const struct module *module)
{
	uint32_t bits = 0;

	for (size_t i = 0; runtimes[i]; i++)
		bits |= (uint32_t)module_holds(module, runtimes[i]) << i;
	return bits;
}

void outline_put(const struct module *module)
{
	const struct taped_outline outline = { .path = module->path,
					       .build_id = module->build_id,
					       .function_count = module->functions.count,
					       .dynamic = module->dynamic,
					       .runtimes = list_runtimes(module),
					       .runtime_notes = module->runtime_notes,
					       .is_library = module->is_library,
					       .runtime_table_size = module->runtime_table.size,
					       .in_memory = module->in_memory };

	tape_put_joined(writing.tape, STEP_OUTLINE, &outline,
			offsetof(struct taped_outline, segments), module->segments.items,
			module->segments.count * sizeof(struct segment));
}

static void put_function(struct module *module, uint32_t index)
{
	struct taped_function taped = { .module = module, .index = index };
	VEC(const char *) symbols = { 0 };

	memcpy(&taped.function, &module->functions.items[index], sizeof(taped.function));
	for (const struct alias *alias = taped.function.aliases; alias; alias = alias->next)
		vec_push(&symbols, alias->symbol);
	taped.function.aliases = NULL;
	tape_put(writing.tape, ANSWER_FUNCTION, &taped, sizeof(taped));
	while (symbols.count)
		tape_put(writing.tape, ANSWER_ALIAS,
			 &(struct taped_alias){ module, index, symbols.items[--symbols.count] },
			 sizeof(struct taped_alias));
	vec_free(&symbols);
}

static void see_function(struct seen_module *seen, uint32_t index)
{
	if (map_get(&writing.functions, seen->module->first_id + index))
		return;
	map_put(&writing.functions, seen->module->first_id + index, true);
	vec_push(&seen->functions, index);
	put_function(seen->module, index);
}

/* The analysis takes a module's extent from its first and last functions. */
static void see(const struct module *module, const struct function *function)
{
	if (!writing.is_listening || !module || !module->functions.count)
		return;

	struct seen_module *seen = map_get_pointer(&writing.modules, module->first_id);

	if (!seen) {
		seen = NEW(struct seen_module);
		*seen = (struct seen_module){ .module = (struct module *)module,
					      .revision = module->revision };
		map_put_pointer(&writing.modules, module->first_id, seen);
		see_function(seen, 0);
		see_function(seen, module->functions.count - 1);
	}
	if (function) {
		see_function(seen, module_function_index(module, function));
		see_function(seen, function->owner);
	}
}

void outline_begin_turn(void)
{
	if (!writing.tape)
		return;
	writing.is_listening = true;
	map_each(entry, &writing.modules) {
		struct seen_module *seen = entry->pointer;

		if (seen->revision == seen->module->revision)
			continue;
		seen->revision = seen->module->revision;
		for (size_t i = 0; i < seen->functions.count; i++) {
			put_function(seen->module, seen->functions.items[i]);
			see_function(seen,
				     seen->module->functions.items[seen->functions.items[i]].owner);
		}
	}
}

void outline_end_turn(void)
{
	if (writing.tape)
		writing.is_listening = false;
}

const struct function *tapped_module_function_at(const struct module *module, uint64_t address)
{
	const struct function *function = real_module_function_at(module, address);

	see(module, function);
	return function;
}

struct module *tapped_module_store_find_id(const struct module_store *store, uint32_t id,
					   const struct function **function)
{
	struct module *module = real_module_store_find_id(store, id, function);

	see(module, *function);
	return module;
}

struct module *outline_make_module(const struct item *outline)
{
	const struct taped_outline *taped = outline->data;
	struct module *module = NEW(struct module);

	playing.has_outlines = true;
	module->fd = module->debug_fd = -1;
	module->path = string_copy(taped->path);
	module->name = text_file_name(module->path);
	snprintf(module->build_id, sizeof(module->build_id), "%s", taped->build_id);
	module->dynamic = taped->dynamic;
	for (size_t i = 0; runtimes[i]; i++)
		if (taped->runtimes >> i & 1)
			module_add_runtime(module, runtimes[i]);
	module->runtime_notes = string_copy_if_any(taped->runtime_notes);
	module->is_library = taped->is_library;
	module->runtime_table.size = taped->runtime_table_size;
	module->in_memory = taped->in_memory;
	pthread_mutex_init(&module->lock, NULL);
	pthread_mutex_init(&module->cfi_lock, NULL);
	vec_assign(&module->segments, taped->segments,
		   (outline->size - offsetof(struct taped_outline, segments)) /
			   sizeof(struct segment));
	for (uint32_t i = 0; i < taped->function_count; i++)
		vec_push(&module->functions, { .owner = i });
	return module;
}

static struct function *find_function(const struct module *module, uint32_t index)
{
	if (!module || index >= module->functions.count)
		errx(1, "the tape is damaged: it has a function that its module lacks");
	return &module->functions.items[index];
}

static void learn_function(const struct taped_function *taped)
{
	struct function *function = find_function(taped->module, taped->index);

	for (struct alias *alias = function->aliases, *next; alias; alias = next) {
		next = alias->next;
		free(alias);
	}
	memcpy(function, &taped->function, sizeof(*function));
	taped->module->revision++;
	/* A function that is not known has no size, and only keeps the list ascending. */
	for (struct function *later = function + 1;
	     later <= vec_last(&taped->module->functions) && !later->size; later++)
		later->start = function->start + function->size;
}

static void learn_alias(const struct taped_alias *taped)
{
	struct function *function = find_function(taped->module, taped->index);

	function->aliases = memory_copy(&(struct alias){ taped->symbol, function->aliases },
					sizeof(struct alias));
}

static uint64_t key_of(struct question question)
{
	const uint64_t parts[] = { question.module->first_id, question.address, question.detail };

	return text_hash((const char *)parts, sizeof(parts),
			 text_hash(question.name, strlen(question.name), 0));
}

void outline_learn(struct item answer)
{
	const struct taped_fact *fact = answer.data;

	if (answer.kind == ANSWER_FACT) {
		map_put_pointer(&playing.facts, key_of(fact->question),
				memory_copy(&answer, sizeof(answer)));
		return;
	}
	if (answer.kind == ANSWER_FUNCTION)
		learn_function(answer.data);
	else
		learn_alias(answer.data);
	free(answer.data);
}

size_t outline_forget(void)
{
	size_t unanswered = playing.unanswered;

	map_each(entry, &playing.facts)
		free(((struct item *)entry->pointer)->data);
	map_free_values(&playing.facts);
	playing.unanswered = 0;
	playing.has_outlines = false;
	return unanswered;
}

struct asking outline_ask(struct question question)
{
	struct asking asking = { .needs_file = !playing.has_outlines,
				 .is_heard = writing.is_listening,
				 .fact.question = question };

	if (asking.is_heard)
		writing.is_listening = false;
	if (asking.needs_file)
		return asking;

	const struct item *known = map_get_pointer(&playing.facts, key_of(question));

	playing.unanswered += !known;
	if (known) {
		memcpy(&asking.fact, known->data, offsetof(struct taped_fact, bytes));
		asking.bytes = ((const struct taped_fact *)known->data)->bytes;
		asking.size = known->size - offsetof(struct taped_fact, bytes);
	}
	return asking;
}

void outline_answer(const struct asking *asking)
{
	const struct question question = asking->fact.question;

	if (!asking->is_heard)
		return;
	writing.is_listening = true;
	if (map_get(&writing.questions, key_of(question)))
		return;
	map_put(&writing.questions, key_of(question), true);
	see(question.module, outline_function(asking));
	tape_put_joined(writing.tape, ANSWER_FACT, &asking->fact,
			offsetof(struct taped_fact, bytes), asking->bytes, asking->size);
}

const struct function *outline_function(const struct asking *asking)
{
	const struct taped_fact *fact = &asking->fact;

	return fact->function ? find_function(fact->question.module, fact->function - 1) : NULL;
}
