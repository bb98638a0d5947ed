#include "ui/keys.h"

#include "model/stack.h"
#include "runtimes/runtime.h"
#include "ui/dialogs/column_menus.h"
#include "ui/dialogs/help.h"
#include "ui/dialogs/prompts.h"
#include "ui/widgets/hottest_path.h"
#include "view/frames.h"

#define DIGITS '1', '2', '3', '4', '5', '6', '7', '8', '9'
#define MAX_KEYS_PER_BINDING 9

struct keys {
	struct key_targets targets;
	struct text_field last_search;
};

/* One press of a key, as its action sees it. */
struct press {
	struct keys *keys;
	const struct ui_context *context;
	struct views *views;
	uint32_t key;
	long argument;	       /* from its binding */
	struct dialog *opened; /* set by an action that opens one */
};

struct binding {
	uint32_t keys[MAX_KEYS_PER_BINDING];
	const char *label; /* for the help; NULL if it shares the line above */
	const char *help;
	void (*act)(struct press *press);
	long argument;
};

static void move(struct press *press)
{
	views_move(press->views, MOVE_BY, press->argument);
}

static void page(struct press *press)
{
	long lines = MAX(views_area(press->views).height - 2, 1);

	views_move(press->views, MOVE_BY, press->argument * lines);
}

static void motion(struct press *press)
{
	views_move(press->views, (enum motion)press->argument, 0);
}

static void step_sort(struct press *press)
{
	views_move(press->views, MOVE_SORT, press->argument);
}

/* NULL, with a message, in a view that has no rows of functions. */
static struct sheet *need_sheet(const struct press *press)
{
	struct sheet *sheet = views_sheet(press->views);

	if (!sheet)
		context_say(press->context,
			    "That key works in the other views; press 1 for the tree.");
	return sheet;
}

static void set_all(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		browser_set_all(sheet_browser(sheet), press->argument);
}

static void invert(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		sheet_sort(sheet, browser_rows(sheet_browser(sheet))->ordering.field);
}

static void open_sort_menu(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		press->opened = column_menu_for_sorting(sheet);
}

static void open_column_menu(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		press->opened = column_menu_for_showing(sheet);
}

static void open_filter(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		press->opened = prompt_for_filter(sheet_browser(sheet));
}

static void open_search(struct press *press)
{
	struct sheet *sheet = need_sheet(press);

	if (sheet)
		press->opened = prompt_for_search(press->context, sheet_browser(sheet),
						  &press->keys->last_search);
}

static void search_again(struct press *press)
{
	const char *text = press->keys->last_search.text;

	if (!*text)
		open_search(press);
	else if (need_sheet(press) && !browser_search_next(views_browser(press->views), text,
							   (enum search_direction)press->argument))
		context_say(press->context, "No row matches.");
}

static void open_export(struct press *press)
{
	press->opened = prompt_for_export(press->context);
}

/* NULL, with a message, in a view that shows no tree. */
static struct browser *need_tree(const struct press *press)
{
	const struct sheet *sheet = views_sheet(press->views);

	if (sheet && sheet_is_tree(sheet))
		return sheet_browser(sheet);
	context_say(press->context, "That key works in a tree; press 1 for it.");
	return NULL;
}

static void zoom(struct press *press)
{
	struct browser *browser = need_tree(press);

	if (browser)
		browser_zoom_in(browser);
}

static void toggle_chain(struct press *press)
{
	struct browser *browser = need_tree(press);

	if (browser && !browser_unfold(browser) && !browser_fold(browser))
		context_say(press->context, "This row is not a chain of several functions.");
}

static void follow_hottest_path(struct press *press)
{
	struct browser *browser = need_tree(press);
	const struct row *end = browser ? hottest_path_end(browser) : NULL;

	if (end)
		browser_select(browser, end);
}

/* Undoes one thing at each press. */
static void back(struct press *press)
{
	struct details *details = press->keys->targets.details;
	struct browser *browser = views_browser(press->views);

	if (details_are_open(details))
		details_toggle(details);
	else if (browser && browser_filter(browser))
		browser_set_filter(browser, "");
	else if (browser && browser_is_zoomed(browser))
		browser_zoom_out(browser);
	else if (views_back(press->views))
		return;
	else if (timeline_is_stepping(press->context->timeline))
		timeline_follow(press->context->timeline);
	else if (timeline_process(press->context->timeline))
		timeline_set_process(press->context->timeline, 0);
	else
		views_jump(press->views, JUMP_TO_TREE);
}

/* False, with a message, unless a process is being profiled now. */
static bool need_live_target(const struct ui_context *context)
{
	if (context->is_replay)
		context_say(context, "This is a recording, so it cannot be changed.");
	else if (status_get(context->status, STATUS_ENDING))
		context_say(context, "The process has exited, so these figures are final.");
	else
		return true;
	return false;
}

static void open_picker(struct press *press)
{
	if (need_live_target(press->context))
		press->opened = function_picker_open(press->keys->targets.picker);
}

static void set_traced(struct press *press)
{
	const struct function_record *function = views_selected(press->views);
	enum ui_request_kind request = (enum ui_request_kind)press->argument;

	if (!need_live_target(press->context))
		return;
	if (!function ||
	    (function->info.kind != KIND_FUNCTION && function->info.kind != KIND_SPLIT)) {
		context_say(press->context, "This row is not a function; move to one that is.");
		return;
	}
	if (frames_are_added(function)) {
		context_say(press->context,
			    "An inlined function or the kernel's cannot be traced.");
		return;
	}
	if (!runtimes_can_trace(&function->info)) {
		context_say(press->context,
			    "This function can only be sampled; trace a native one that it calls.");
		return;
	}

	char *text =
		string_format("%s %s", request == REQUEST_TRACE ? "Tracing" : "No longer tracing",
			      function->info.name);

	context_ask(press->context, request,
		    function->info.kind == KIND_SPLIT ? function->info.source : function->info.id);
	context_say(press->context, text);
	free(text);
}

static void toggle_details(struct press *press)
{
	details_toggle(press->keys->targets.details);
}

static void choose_view(struct press *press)
{
	views_choose(press->views, press->key - '1');
}

static void cycle_view(struct press *press)
{
	views_cycle(press->views, press->argument);
}

static void set_grouping(const struct ui_context *context, enum grouping grouping)
{
	browser_undo_open_all(sheet_browser(context->tree));
	timeline_set_grouping(context->timeline, grouping);
}

static void toggle_threads(struct press *press)
{
	bool are_apart = timeline_grouping(press->context->timeline) == BY_THREAD;

	set_grouping(press->context, are_apart ? ALL_MERGED : BY_THREAD);
}

static void cycle_grouping(struct press *press)
{
	static const char *const messages[GROUPINGS] = { "One tree for everything.",
							 "One tree for each program.",
							 "One tree for each process.",
							 "One tree for each thread." };
	enum grouping next = (timeline_grouping(press->context->timeline) + 1) % GROUPINGS;

	set_grouping(press->context, next);
	context_say(press->context, messages[next]);
}

static void cycle_sizing(struct press *press)
{
	static const char *const messages[SIZINGS] = {
		"Rows and boxes are sized by all their time, on the CPU or off it.",
		"Rows and boxes are sized by their time on the CPU.",
		"Rows and boxes are sized by their waiting: blocked, or ready to run."
	};
	const struct ui_context *context = press->context;
	enum sizing next = (timeline_sizing(context->timeline) + 1) % SIZINGS;

	if (context->history->baseline) {
		context_say(context, "A comparison keeps its kind of time; start it with --time.");
		return;
	}
	timeline_set_sizing(context->timeline, next);
	context_say(context, messages[next]);
}

static void toggle_frames(struct press *press)
{
	struct timeline *timeline = press->context->timeline;
	unsigned frames = timeline_frames(timeline) ^ (unsigned)press->argument;
	const char *kind = press->argument == FRAMES_KERNEL   ? "The kernel's functions"
			   : press->argument == FRAMES_INLINE ? "Inlined functions"
							      : "The interpreter's own functions";
	char *text =
		string_format("%s are %s.", kind, frames & press->argument ? "shown" : "hidden");

	timeline_set_frames(timeline, frames);
	context_say(press->context, text);
	free(text);
}

static void toggle_named(struct press *press)
{
	const struct ui_context *context = press->context;

	if (!profile_has_named(context_profile(context))) {
		context_say(context, "No operator is named; -f, --op, a and t name them.");
		return;
	}
	*context->scope = *context->scope == SCOPE_ALL ? SCOPE_NAMED : SCOPE_ALL;
	context_show_operators(context);
}

static void cycle_window(struct press *press)
{
	timeline_cycle_window(press->context->timeline);
}

/* The first step back from a longer window shows its last interval. */
static void step(struct press *press)
{
	const struct ui_context *context = press->context;
	struct window window = timeline_window(context->timeline);
	uint64_t end = timeline_end(context->timeline), first = context->history->first;
	bool goes_forward = press->argument > 0;

	if (end <= first || (goes_forward && !window.end))
		context_say(context, "This is the newest there is; [ steps back.");
	else if (goes_forward)
		timeline_step_to(context->timeline, end + 1);
	else if (window.kind != WINDOW_INTERVAL)
		timeline_step_to(context->timeline, end);
	else if (end > first + 1)
		timeline_step_to(context->timeline, end - 1);
	else
		context_say_not_kept(context, "This is the oldest interval kept");
}

static void toggle_pause(struct press *press)
{
	const struct ui_context *context = press->context;
	struct timeline *timeline = context->timeline;

	if (timeline_is_stepping(timeline) || timeline_is_paused(timeline))
		timeline_follow(timeline);
	else if (need_live_target(context) && timeline_end(timeline) > context->history->first)
		timeline_pause(timeline);
}

static void reset(struct press *press)
{
	if (!need_live_target(press->context))
		return;
	timeline_follow(press->context->timeline);
	context_ask(press->context, REQUEST_RESET, NO_FUNCTION);
}

static void quit(struct press *press)
{
	context_ask(press->context, REQUEST_QUIT, NO_FUNCTION);
}

static void open_help(struct press *press);

static const struct binding bindings[] = {
	{ { INPUT_UP, 'k' }, "Up Down k j", "move", move, -1 },
	{ { INPUT_DOWN, 'j' }, NULL, NULL, move, 1 },
	{ { INPUT_WHEEL_UP }, NULL, NULL, move, -3 },
	{ { INPUT_WHEEL_DOWN }, NULL, NULL, move, 3 },
	{ { INPUT_PAGE_UP }, "PgUp PgDn", "move a page", page, -1 },
	{ { INPUT_PAGE_DOWN }, NULL, NULL, page, 1 },
	{ { INPUT_HOME }, "Home End", "first and last row", move, -ALL_THE_WAY },
	{ { INPUT_END }, NULL, NULL, move, ALL_THE_WAY },
	{ { INPUT_RIGHT, '+' }, "Right +", "expand and trace callees", motion, MOVE_INTO },
	{ { INPUT_LEFT, '-' }, "Left -", "collapse", motion, MOVE_OUT },
	{ { INPUT_ENTER }, "Enter", "toggle; so does a click", motion, MOVE_TOGGLE },
	{ { 'E' }, "E C", "expand or collapse all", set_all, true },
	{ { 'C' }, NULL, NULL, set_all, false },
	{ { 'o' }, "o", "open or fold a chain", toggle_chain, 0 },
	{ { 'p' }, "p", "follow the hottest path", follow_hottest_path, 0 },
	{ { '<', ',' }, "< >", "sort by the next column", step_sort, -1 },
	{ { '>', '.' }, NULL, NULL, step_sort, 1 },
	{ { 's' }, "s", "sort menu", open_sort_menu, 0 },
	{ { 'I' }, "I", "invert the order", invert, 0 },
	{ { '/' }, "/", "search, closed rows too", open_search, 0 },
	{ { 'n' }, "n N", "next and previous match", search_again, SEARCH_FORWARD },
	{ { 'N' }, NULL, NULL, search_again, SEARCH_BACKWARD },
	{ { '\\' }, "\\", "filter", open_filter, 0 },
	{ { 'z' }, "z", "zoom into this subtree", zoom, 0 },
	{ { INPUT_ESCAPE }, "Esc", "back, or cancel", back, 0 },
	{ { 'a' }, "a", "pick a function to trace", open_picker, 0 },
	{ { 't' }, "t", "trace this function", set_traced, REQUEST_TRACE },
	{ { 'x' }, "x", "stop tracing this one", set_traced, REQUEST_UNTRACE },
	{ { 'd' }, "d", "details, and why", toggle_details, 0 },
	{ { DIGITS }, "1 to 7", "choose a view", choose_view, 0 },
	{ { INPUT_TAB }, "Tab", "next view", cycle_view, 1 },
	{ { INPUT_BACK_TAB }, NULL, NULL, cycle_view, -1 },
	{ { 'b' }, "b", "by program/process/thread", cycle_grouping, 0 },
	{ { 'H' }, "H", "threads apart or merged", toggle_threads, 0 },
	{ { 'T' }, "T", "time: wall, CPU, waiting", cycle_sizing, 0 },
	{ { 'K' }, "K i y", "kernel/inline/interpreter", toggle_frames, FRAMES_KERNEL },
	{ { 'i' }, NULL, NULL, toggle_frames, FRAMES_INLINE },
	{ { 'y' }, NULL, NULL, toggle_frames, FRAMES_INTERPRETER },
	{ { 'A' }, "A", "named operators, or all", toggle_named, 0 },
	{ { 'f' }, "f", "choose columns", open_column_menu, 0 },
	{ { 'w' }, "w", "window: 10 s, all, newest", cycle_window, 0 },
	{ { '[' }, "[ ]", "step through the past", step, -1 },
	{ { ']' }, NULL, NULL, step, 1 },
	{ { 'Z', ' ' }, "Z Space", "pause the screen", toggle_pause, 0 },
	{ { 'r' }, "r", "reset all figures", reset, 0 },
	{ { 'e' }, "e", "export to a file", open_export, 0 },
	{ { '?', 'h', INPUT_F1 }, "? h F1", "this help", open_help, 0 },
	{ { 'q', INPUT_F10 }, "q F10", "quit", quit, 0 },
};

static void open_help(struct press *press)
{
	struct help_line lines[ARRAY_SIZE(bindings)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		if (bindings[i].label)
			lines[count++] = (struct help_line){ bindings[i].label, bindings[i].help };
	press->opened = help_open(lines, count);
}

struct keys *keys_create(struct key_targets targets)
{
	struct keys *keys = NEW(struct keys);

	keys->targets = targets;
	return keys;
}

void keys_destroy(struct keys *keys)
{
	free(keys);
}

static const struct binding *find_binding(uint32_t key)
{
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		for (size_t k = 0; k < MAX_KEYS_PER_BINDING && bindings[i].keys[k]; k++)
			if (bindings[i].keys[k] == key)
				return &bindings[i];
	return NULL;
}

struct dialog *keys_press(struct keys *keys, uint32_t key)
{
	const struct binding *binding = find_binding(key);

	if (!binding)
		return NULL;

	struct press press = { .keys = keys,
			       .context = keys->targets.context,
			       .views = keys->targets.views,
			       .key = key,
			       .argument = binding->argument };

	binding->act(&press);
	return press.opened;
}

void keys_list(id_list *list)
{
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		for (size_t k = 0; k < MAX_KEYS_PER_BINDING && bindings[i].keys[k]; k++)
			vec_push(list, bindings[i].keys[k]);
}
