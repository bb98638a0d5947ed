#include "history/source_index.h"

#include <string.h>

#include "base/text.h"

/* Past these, an instruction gets the line in its own function, and no inlined ones. */
#define MAX_INLINED_FUNCTIONS 200000
#define MAX_INLINED_CALLS 1000000

struct question {
	uint64_t offset;
	uint32_t function;
	uint32_t location; /* 0 if the function itself is asked about */
};

struct module_questions {
	struct module_info module;
	VEC(struct question) open;
	bool is_sorted;
	bool is_waiting;	      /* otherwise its questions have met the obstacle */
	const char *_Atomic obstacle; /* as of the last try */
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return text ? text_hash(text, strlen(text), seed) : seed;
}

/* Each instance of a generic function that has one name and one definition gets one row. */
static uint64_t hash_inlined(const struct function_info *info)
{
	return hash_text(info->name,
			 hash_text(info->file, map_pair(info->module_number, info->line)));
}

static uint64_t hash_call(const struct code_location *call)
{
	const uint32_t words[] = { call->function, call->inlined_at, call->line };

	return hash_text(call->file, text_hash((const char *)words, sizeof(words), 0));
}

static void note_module(struct source_index *index, const struct module_info *module)
{
	if (map_get_pointer(&index->modules, module->number))
		return;

	struct module_questions *questions = NEW(struct module_questions);

	questions->module = (struct module_info){ module->number, string_copy(module->name),
						  string_copy_if_any(module->path),
						  string_copy_if_any(module->build_id) };
	map_put_pointer(&index->modules, module->number, questions);
}

/* Anything new about a module makes all of it worth another try: names may have been downloaded. */
static void revive(struct source_index *index, struct module_questions *questions)
{
	if (!questions->is_waiting)
		index->waiting += questions->open.count;
	questions->is_waiting = true;
}

static void ask(struct source_index *index, struct module_questions *questions,
		struct question question)
{
	revive(index, questions);
	vec_push(&questions->open, question);
	questions->is_sorted = false;
	index->waiting++;
}

static void note_function(struct source_index *index, const struct function_info *info)
{
	struct module_questions *questions = map_get_pointer(&index->modules, info->module_number);
	struct function_info *kept = map_get_pointer(&index->functions, info->id);

	if (function_is_in(info, INLINE_LANGUAGE) && info->id >= FIRST_INLINE_ID) {
		map_put(&index->inlined, hash_inlined(info), info->id);
		index->inlined_used = MAX(index->inlined_used, info->id - FIRST_INLINE_ID + 1);
	}
	if (!questions || info->file || info->language ||
	    (info->kind != KIND_FUNCTION && info->kind != KIND_SPLIT))
		return;
	if (kept) {
		function_info_free(kept);
		revive(index, questions);
	} else {
		kept = NEW(struct function_info);
		map_put_pointer(&index->functions, info->id, kept);
		ask(index, questions, (struct question){ info->offset, info->id, 0 });
	}
	*kept = function_info_copy(info);
}

static void note_location(struct source_index *index, const struct code_location *location)
{
	struct module_questions *questions =
		map_get_pointer(&index->modules, location->module_number);

	if (location->number > LAST_INLINED_CALL / 2) {
		map_put(&index->calls, hash_call(location), location->number);
		index->calls_used =
			MAX(index->calls_used, LAST_INLINED_CALL - location->number + 1);
	} else if (questions && !location->file && !location->inlined_at) {
		ask(index, questions,
		    (struct question){ location->offset, location->function, location->number });
	}
}

void source_index_note(struct source_index *index, const struct interval *interval)
{
	vec_each(module, &interval->modules)
		note_module(index, module);
	vec_each(info, &interval->functions)
		note_function(index, info);
	vec_each(location, &interval->locations)
		note_location(index, location);
}

static uint32_t find_inlined(struct source_index *index, const struct module_info *module,
			     const struct source_frame *frame, struct interval *definitions)
{
	struct function_info info = { .kind = KIND_FUNCTION,
				      .name = frame->inlined_name,
				      .module = module->name,
				      .language = INLINE_LANGUAGE,
				      .module_number = module->number,
				      .file = frame->inlined_from.file,
				      .line = frame->inlined_from.line };

	info.id = (uint32_t)map_get(&index->inlined, hash_inlined(&info));
	if (info.id)
		return info.id;
	info.id = FIRST_INLINE_ID + index->inlined_used++;
	map_put(&index->inlined, hash_inlined(&info), info.id);
	vec_push(&definitions->functions, function_info_copy(&info));
	return info.id;
}

static void define(struct interval *definitions, struct code_location location)
{
	location.file = string_copy_if_any(location.file);
	vec_push(&definitions->locations, location);
}

/* An inlined call is shared by all its instructions, so it has no offset. */
static uint32_t find_call(struct source_index *index, struct code_location call,
			  struct interval *definitions)
{
	call.offset = 0;
	call.number = (uint32_t)map_get(&index->calls, hash_call(&call));
	if (call.number)
		return call.number;
	call.number = LAST_INLINED_CALL - index->calls_used++;
	map_put(&index->calls, hash_call(&call), call.number);
	define(definitions, call);
	return call.number;
}

static void answer_location(struct source_index *index, const struct module_info *module,
			    struct question question, const source_frame_list *frames,
			    struct interval *definitions)
{
	struct code_location location = { .number = question.location,
					  .module_number = module->number,
					  .offset = question.offset,
					  .function = question.function };

	vec_each(frame, frames) {
		if (frame->inlined_name && (index->inlined_used >= MAX_INLINED_FUNCTIONS ||
					    index->calls_used >= MAX_INLINED_CALLS))
			break;
		if (frame->inlined_name) {
			location.inlined_at = find_call(index, location, definitions);
			location.function = find_inlined(index, module, frame, definitions);
		}
		location.file = frame->at.file;
		location.line = frame->at.line;
	}
	if (location.file || location.inlined_at)
		define(definitions, location);
}

static void answer_function(struct source_index *index, uint32_t id,
			    const source_frame_list *frames, struct interval *definitions)
{
	struct function_info *info = map_get_pointer(&index->functions, id);

	if (frames->count && frames->items->at.file) {
		info->file = string_copy(frames->items->at.file);
		info->line = frames->items->at.line;
		vec_push(&definitions->functions, *info);
	} else {
		function_info_free(info);
	}
	free(info);
	map_remove(&index->functions, id);
}

/* In order of address, so that a unit is parsed once. Ties are settled so that runs agree. */
static int compare_questions(const void *first, const void *second)
{
	const struct question *a = first, *b = second;

	if (a->offset != b->offset)
		return COMPARE(b->offset, a->offset);
	return COMPARE(map_pair(a->location, a->function), map_pair(b->location, b->function));
}

static void answer_last(struct source_index *index, struct module_questions *questions,
			struct source_finder finder, struct interval *definitions)
{
	source_frame_list frames = { 0 };

	if (!questions->is_sorted)
		vec_sort(&questions->open, compare_questions);
	questions->is_sorted = true;

	const struct question question = *vec_last(&questions->open);

	questions->obstacle = finder.find(
		finder.context,
		(struct source_question){ &questions->module, question.offset, !question.location },
		&frames);
	if (questions->obstacle) {
		index->waiting -= questions->open.count;
		questions->is_waiting = false;
		return;
	}
	questions->open.count--;
	index->waiting--;
	if (question.location)
		answer_location(index, &questions->module, question, &frames, definitions);
	else
		answer_function(index, question.function, &frames, definitions);
	source_frames_clear(&frames);
	vec_free(&frames);
}

void source_index_find(struct source_index *index, struct source_finder finder, size_t most,
		       struct interval *definitions)
{
	map_each(entry, &index->modules) {
		struct module_questions *questions = entry->pointer;

		for (; finder.find && most && questions->is_waiting && questions->open.count;
		     most--)
			answer_last(index, questions, finder, definitions);
	}
}

const char *source_index_obstacle(const struct source_index *index, uint32_t module_number)
{
	const struct module_questions *questions = map_get_pointer(&index->modules, module_number);

	return questions ? questions->obstacle : NULL;
}

void source_index_free(struct source_index *index)
{
	map_each(entry, &index->modules) {
		struct module_questions *questions = entry->pointer;

		free(questions->module.name);
		free(questions->module.path);
		free(questions->module.build_id);
		vec_free(&questions->open);
	}
	map_each(entry, &index->functions)
		function_info_free(entry->pointer);
	map_free_values(&index->modules);
	map_free_values(&index->functions);
	map_free(&index->inlined);
	map_free(&index->calls);
}
