#include "live/script_search.h"

#include "analysis/describer.h"
#include "analysis/own_code.h"
#include "base/text.h"
#include "kernel/members.h"
#include "live/lookup.h"
#include "process/heap.h"
#include "runtimes/runtime.h"

#define CPU_SHARE 0.005 /* in the long run */
#define SAVINGS (400 * MILLISECOND)
#define REPEAT_GAP (500 * MILLISECOND)
#define SMALL_PROGRAM 100 /* own functions */
#define MOST_CODES 1000000
#define MOST_MATCHES 4096
#define PROCESSES_FOR_CHOICES 4

struct searched {
	struct process_layout *layout;
	uint64_t due; /* by clock_now() */
};

struct script_choice {
	struct process_id id;
	struct found_code code;
};

struct script_search {
	struct worker worker;
	struct script_search_parts parts;
	VEC(struct searched) processes;
	struct pattern_outcome *outcomes; /* by pattern */
	uint64_t paid_until; /* its share has paid for the searches so far by this time */
	VEC(struct script_choice) choices;
	bool has_warned;
};

struct reading {
	struct heap *heap;
	script_visitor *visit;
	void *context;
	const _Atomic bool *stops;
};

static size_t next_block(void *context, uint64_t *address, const uint64_t **words)
{
	const struct reading *reading = context;

	return reading->stops && *reading->stops ? 0 : heap_next(reading->heap, address, words);
}

static size_t read_heap(void *context, uint64_t address, void *to, size_t size)
{
	return heap_read(((const struct reading *)context)->heap, address, to, size);
}

static void pass_on(void *context, const struct function_info *info, uint64_t address,
		    bool is_function)
{
	const struct reading *reading = context;

	reading->visit(reading->context, info, address, is_function);
}

void script_search_visit(const struct process *process, const region_list *regions,
			 script_visitor *visit, void *context, const _Atomic bool *stops)
{
	each_runtime(runtime, runtimes) {
		struct reading reading = { runtime->search ? heap_open(process) : NULL, visit,
					   context, stops };

		if (!reading.heap)
			continue;
		runtime->search(
			&(struct code_search){ regions, &reading, next_block, read_heap, pass_on });
		heap_close(reading.heap);
	}
}

static void visit_process(struct script_search *search, const struct process_layout *layout,
			  script_visitor *visit, void *context)
{
	const region_list regions = process_layout_regions(layout);

	if (members_have(search->parts.kernel, (pid_t)layout->id.pid))
		script_search_visit(&(struct process){ .pid = (pid_t)layout->id.pid }, &regions,
				    visit, context, &search->worker.stopping);
}

struct findings {
	struct script_search *search;
	VEC(struct found_code) codes;
	size_t own;
	size_t matches;
};

static enum code_wish find_wish(struct findings *findings, const struct function_info *info)
{
	const struct selection *selection = findings->search->parts.selection;
	bool is_named = false, is_excluded = false;

	for (size_t i = 0; i < selection->patterns.count; i++) {
		if (!pattern_try_script(&selection->patterns.items[i], info,
					&findings->search->outcomes[i]))
			continue;
		*(selection->rules.items[i].kind == RULE_EXCLUDE ? &is_excluded : &is_named) = true;
	}
	if (is_excluded)
		return CODE_IS_ONLY_FOUND;
	if (is_named)
		return findings->matches++ < MOST_MATCHES ? CODE_IS_MATCHED : CODE_IS_ONLY_FOUND;
	/* Libraries make many functions from strings, which are in no file, and seldom run. */
	if (selection_has(selection, RULE_FUNCTION) || !info->file || info->file[0] == '<' ||
	    !(info->is_own || own_code_is_named(&selection->own, info)))
		return CODE_IS_ONLY_FOUND;
	findings->own++;
	return CODE_IS_OWN;
}

static void note_code(void *context, const struct function_info *info, uint64_t address,
		      bool is_function)
{
	struct findings *findings = context;

	if (findings->codes.count < MOST_CODES)
		vec_push(&findings->codes,
			 { describer_key(info), address,
			   is_function ? find_wish(findings, info) : CODE_IS_ONLY_FOUND });
}

static void send_codes(const struct script_search *search, struct process_id id, bool is_whole,
		       const struct found_code *codes, size_t count)
{
	size_t size = sizeof(struct found_codes) + count * sizeof(*codes);
	struct found_codes *found = memory_zeroed(1, size);

	*found = (struct found_codes){ id, is_whole, count };
	for (size_t i = 0; i < count; i++)
		found->codes[i] = codes[i];
	search->parts.on_codes(search->parts.context, found, size);
	free(found);
}

static bool awaits_matches(const struct script_search *search)
{
	const struct selection *selection = search->parts.selection;

	for (size_t i = 0; i < selection->rules.count; i++)
		if (!search->outcomes[i].has_matched &&
		    selection->rules.items[i].kind != RULE_EXCLUDE)
			return true;
	return false;
}

static void search_process(struct script_search *search, struct searched *process)
{
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct findings findings = { .search = search };

	visit_process(search, process->layout, note_code, &findings);
	vec_each(code, &findings.codes)
		if (code->wish == CODE_IS_OWN && findings.own > SMALL_PROGRAM)
			code->wish = CODE_IS_ONLY_FOUND;
	if (findings.matches > MOST_MATCHES && !search->has_warned)
		events_tell(search->parts.events, EVENT_WARNING,
			    "the patterns match %zu functions of scripts, so all but %d are traced "
			    "only "
			    "once samples meet them; narrow the patterns with @FILE",
			    findings.matches, MOST_MATCHES);
	search->has_warned |= findings.matches > MOST_MATCHES;
	send_codes(search, process->layout->id, true, findings.codes.items, findings.codes.count);
	vec_free(&findings.codes);

	uint64_t rest =
		(uint64_t)((double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / CPU_SHARE);

	search->paid_until = MAX(search->paid_until, clock_now()) + rest;
	process->due = awaits_matches(search) ? clock_now() + MAX(rest, REPEAT_GAP) : UINT64_MAX;
}

static struct searched *find_next(const struct script_search *search)
{
	struct searched *next = NULL;

	vec_each(process, &search->processes)
		if (process->due != UINT64_MAX && (!next || process->due < next->due))
			next = process;
	return next;
}

static uint64_t routine(void *owner)
{
	struct script_search *search = owner;
	struct searched *next = find_next(search);

	if (!next)
		return HOUR;

	uint64_t due =
		MAX(next->due, saturating_sub(search->paid_until, (uint64_t)(SAVINGS / CPU_SHARE)));

	if (clock_now() >= due)
		search_process(search, next);
	return saturating_sub(due, clock_now());
}

void script_search_run_now(struct script_search *search, struct pattern_outcome *outcomes)
{
	size_t count = search->parts.selection->patterns.count;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		search->outcomes[i].has_matched = outcomes[i].has_matched;
	worker_run_jobs(&search->worker);
	vec_each(process, &search->processes)
		search_process(search, process);
	for (size_t i = 0; i < count; i++) {
		outcomes[i] = search->outcomes[i];
		search->outcomes[i].near = (struct near_names){ 0 };
	}
}

/* It takes the place of any earlier one with its PID, and those that have gone are forgotten. */
static void on_process(void *owner, const void *items, size_t count)
{
	struct script_search *search = owner;
	const struct process_layout *layout = items;
	size_t kept = 0;

	(void)count;
	vec_each(process, &search->processes) {
		uint32_t pid = process->layout->id.pid;

		if (pid != layout->id.pid && members_have(search->parts.kernel, (pid_t)pid))
			search->processes.items[kept++] = *process;
		else
			free(process->layout);
	}
	search->processes.count = kept;
	vec_push(&search->processes,
		 { memory_copy(layout, process_layout_size(layout->count)), clock_now() });
}

void script_search_post(struct script_search *search, struct process_id id,
			const region_list *regions)
{
	struct process_layout *layout = process_layout_make(id, regions);

	worker_post(&search->worker, on_process, layout, 1, process_layout_size(layout->count));
	free(layout);
}

struct offer {
	struct script_search *search;
	struct process_id id;
	struct map keys;
	choice_list choices;
};

static void offer_code(void *context, const struct function_info *info, uint64_t address,
		       bool is_function)
{
	struct offer *offer = context;
	uint64_t key = describer_key(info);

	if (!is_function || map_get(&offer->keys, key) || offer->keys.count >= MOST_CODES)
		return;
	map_put(&offer->keys, key, 1);
	vec_push(&offer->choices,
		 { FIRST_SCRIPT_CHOICE + (uint32_t)offer->search->choices.count,
		   text_clean(info->name), text_clean(info->module ? info->module : "") });
	vec_push(&offer->search->choices, { offer->id, { key, address, CODE_IS_PICKED } });
}

/* The newest processes come first, since a server's workers have more code than their master. */
static void on_choices(void *owner, const void *items, size_t count)
{
	struct script_search *search = owner;
	struct offer offer = { .search = search };

	(void)items;
	(void)count;
	search->choices.count = 0;
	for (size_t i = 0; i < MIN(search->processes.count, PROCESSES_FOR_CHOICES); i++) {
		const struct process_layout *layout = (vec_last(&search->processes) - i)->layout;

		offer.id = layout->id;
		visit_process(search, layout, offer_code, &offer);
	}
	map_free(&offer.keys);
	lookup_list_choices(search->parts.modules, &offer.choices, &search->worker.stopping);
	events_post(search->parts.events,
		    (struct event){ .kind = EVENT_CHOICES, .choices = offer.choices });
}

void script_search_post_choices(struct script_search *search)
{
	worker_post(&search->worker, on_choices, NULL, 0, 0);
}

static void on_pick(void *owner, const void *items, size_t count)
{
	struct script_search *search = owner;
	size_t index = *(const uint32_t *)items - FIRST_SCRIPT_CHOICE;

	if (index < search->choices.count)
		send_codes(search, search->choices.items[index].id, false,
			   &search->choices.items[index].code, count);
}

void script_search_post_pick(struct script_search *search, uint32_t choice)
{
	worker_post_one(&search->worker, on_pick, &choice);
}

struct script_search *script_search_create(const struct script_search_parts *parts)
{
	struct script_search *search = NEW(struct script_search);

	search->parts = *parts;
	search->outcomes =
		memory_zeroed(parts->selection->patterns.count, sizeof(struct pattern_outcome));
	worker_init(&search->worker, search, routine);
	return search;
}

void script_search_destroy(struct script_search *search)
{
	if (!search)
		return;
	worker_stop(&search->worker);
	worker_destroy(&search->worker);
	vec_each(process, &search->processes)
		free(process->layout);
	vec_free(&search->processes);
	vec_free(&search->choices);
	pattern_outcomes_free(search->outcomes, search->parts.selection->patterns.count);
	free(search);
}

struct worker *script_search_worker(struct script_search *search)
{
	return &search->worker;
}
