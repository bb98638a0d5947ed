#include "ui/dialogs/function_picker.h"

#include "base/text.h"
#include "ui/dialogs/menu.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/text_field.h"

#define MAX_MATCHES 500
#define MAX_MODULE_WIDTH 24

struct match {
	int score;
	uint32_t choice; /* its index */
};

struct function_picker {
	const struct ui_context *context;
	choice_list choices;
	bool has_choices;
	struct text_field query;
	VEC(struct match) matches; /* best first */
	struct choice pick;	   /* the function to go to; all zeroes for none */
};

struct function_picker *function_picker_create(const struct ui_context *context)
{
	struct function_picker *picker = NEW(struct function_picker);

	picker->context = context;
	return picker;
}

void function_picker_destroy(struct function_picker *picker)
{
	function_picker_forget_pick(picker);
	choice_list_free(&picker->choices);
	vec_free(&picker->matches);
	free(picker);
}

static int compare_matches(const void *first, const void *second)
{
	const struct match *a = first, *b = second;

	return a->score != b->score ? COMPARE(b->score, a->score) : COMPARE(a->choice, b->choice);
}

static void find_matches(struct function_picker *picker)
{
	const char *query = picker->query.text;

	picker->matches.count = 0;
	for (uint32_t i = 0; i < picker->choices.count && (*query || i < MAX_MATCHES); i++) {
		int score = text_fuzzy_score(query, picker->choices.items[i].name);

		if (score >= 0)
			vec_push(&picker->matches, { *query ? score : 0, i });
	}
	vec_sort(&picker->matches, compare_matches);
	picker->matches.count = MIN(picker->matches.count, MAX_MATCHES);
}

static const struct choice *matching_choice(const struct function_picker *picker, size_t index)
{
	return &picker->choices.items[picker->matches.items[index].choice];
}

static size_t count(void *owner)
{
	const struct function_picker *picker = owner;

	return picker->matches.count;
}

static void draw_item(void *owner, struct pen pen, size_t index)
{
	const struct choice *choice = matching_choice(owner, index);
	int module_width = MIN(canvas_measure(pen.canvas, choice->module), MAX_MODULE_WIDTH);

	labels_put_name(&pen, PLAIN, pen.end - pen.x - module_width - 2, choice->name);
	pen.x = pen.end - module_width;
	pen_put_fitted(&pen, FAINT, module_width, choice->module);
}

static bool choose(void *owner, size_t index)
{
	struct function_picker *picker = owner;
	const struct choice *choice = matching_choice(picker, index);
	char *text = string_format("Tracing %s", choice->name);

	function_picker_forget_pick(picker);
	picker->pick = (struct choice){ choice->function, string_copy(choice->name),
					string_copy(choice->module) };
	context_ask(picker->context, REQUEST_TRACE, choice->function);
	context_say(picker->context, text);
	free(text);
	return false;
}

static void draw_query(void *owner, struct pen pen)
{
	const struct function_picker *picker = owner;

	text_field_draw(&picker->query, &pen, "Name");
	if (!picker->has_choices)
		pen_put(&pen, FAINT, "  reading the names...");
	else if (!picker->matches.count)
		pen_put(&pen, FAINT, "  no function matches");
}

static bool edit_query(void *owner, uint32_t key)
{
	struct function_picker *picker = owner;

	if (!text_field_edit(&picker->query, key))
		return false;
	find_matches(picker);
	return true;
}

struct dialog *function_picker_open(struct function_picker *picker)
{
	static const struct menu_type type = { .title = "Trace a function: type part of its name",
					       .count = count,
					       .draw_item = draw_item,
					       .choose = choose,
					       .draw_query = draw_query,
					       .edit_query = edit_query };

	picker->query = (struct text_field){ 0 };
	find_matches(picker);
	/* Asked each time, because libraries come and go. */
	context_ask(picker->context, REQUEST_CHOICES, 0);
	return menu_open(&type, picker, 0);
}

void function_picker_give_choices(struct function_picker *picker, choice_list *choices)
{
	choice_list_free(&picker->choices);
	picker->choices = *choices;
	picker->has_choices = true;
	*choices = (choice_list){ 0 };
	find_matches(picker);
}

/* A script's function gets its ID only once it has been picked. */
static bool is_pick(const struct choice *pick, const struct function_info *info)
{
	return pick->function < FIRST_SCRIPT_CHOICE
		       ? info->id == pick->function
		       : id_is_scripts(info->id) && strcmp(info->name, pick->name) == 0 &&
				 strcmp(info->module ? info->module : "", pick->module) == 0;
}

static bool is_pick_traced(const struct function_picker *picker, const struct profile *profile)
{
	vec_each(function, &profile->history->catalog.changed)
		if (is_pick(&picker->pick, &(*function)->info) &&
		    profile_tracing(profile, (*function)->info.id).named)
			return true;
	return false;
}

void function_picker_go_to_pick(struct function_picker *picker)
{
	const struct profile *profile = context_profile(picker->context);
	const struct row *heaviest = NULL;

	if (!picker->pick.function || !is_pick_traced(picker, profile))
		return;
	vec_each(row, &profile->tree.rows)
		if (row->function && is_pick(&picker->pick, &row->function->info) &&
		    (!heaviest || row_total(row) > row_total(heaviest)))
			heaviest = row;
	if (heaviest) {
		browser_reveal(sheet_browser(picker->context->tree), heaviest);
		function_picker_forget_pick(picker);
	}
	context_say(picker->context, "");
}

void function_picker_forget_pick(struct function_picker *picker)
{
	free(picker->pick.name);
	free(picker->pick.module);
	picker->pick = (struct choice){ 0 };
}
