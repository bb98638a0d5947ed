#include "app/list.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "app/console.h"
#include "app/scout.h"
#include "app/target.h"
#include "base/text.h"
#include "binary/download.h"
#include "binary/names.h"
#include "process/ifunc.h"

struct line {
	char *name;
	const char *reason;
};

struct listing {
	const struct selection *selection;
	bool *matched; /* by pattern */
	size_t printed;
};

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->name, ((const struct line *)b)->name);
}

static struct line make_line(struct module *module, const struct match *match)
{
	const struct function *function = &module->functions.items[match->function];
	char *raw = match->symbol != function->symbol && match->symbol
			    ? names_plain(match->symbol)
			    : names_of_function(module, function);
	struct line line = { .name = text_clean(raw) };
	struct plan plan;

	plan_function(&plan, module, function, &(struct plan_options){ 0 });
	line.reason = match->unresolved ? UNRESOLVED_IFUNC : plan.refusal;
	plan_free(&plan);
	free(raw);
	return line;
}

static void list_module(struct listing *listing, const pattern_list *patterns,
			struct module *module)
{
	const struct selection *selection = listing->selection;
	struct map excluded = { 0 }, wanted = { 0 };
	VEC(struct line) lines = { 0 };
	match_list matches = { 0 };
	char *module_name = text_clean(module->name);

	pattern_search(patterns, module, &matches);
	vec_each(match, &matches) {
		bool excludes = match->pattern < selection->rules.count &&
				selection->rules.items[match->pattern].kind == RULE_EXCLUDE;

		listing->matched[match->pattern] = true;
		if (excludes)
			map_put(&excluded, match->function, 1);
		else if (!map_get(&wanted, match->function) ||
			 match->symbol == module->functions.items[match->function].symbol)
			map_put_pointer(&wanted, match->function, match);
	}
	map_each(entry, &wanted)
		if (!map_get(&excluded, entry->key))
			vec_push(&lines, make_line(module, entry->pointer));
	vec_sort(&lines, compare_lines);
	vec_each(line, &lines) {
		printf("%-40s  %s%s%s\n", line->name, module_name,
		       line->reason ? "  cannot be traced: " : "",
		       line->reason ? line->reason : "");
		free(line->name);
	}
	listing->printed += lines.count;
	free(module_name);
	vec_free(&lines);
	vec_free(&matches);
	map_free(&excluded);
	map_free(&wanted);
}

static bool show_progress(void *context, const struct module *module, long done, long total)
{
	(void)context;
	if (isatty(STDERR_FILENO) && total > 0) {
		char *text = string_format("downloading names for %s: %ld%%", module->name,
					   done * 100 / total);

		console_progress(text);
		free(text);
	}
	return true;
}

static void add_late_names(const struct session *session, struct module *module)
{
	struct error error;
	int status = download_is_wanted(module)
			     ? download_names(module, show_progress, NULL, &error)
			     : -ENOENT;

	if (status != -ENOENT)
		console_progress("");
	if (status && status != -ENOENT)
		console_say("%s", error.message);
	ifunc_resolve(module, &session->process, space_regions(session->space));
}

static int list_space(const struct session *session, struct error *error)
{
	const struct selection *selection = &session->options->selection;
	struct listing listing = { selection,
				   memory_zeroed(selection->rules.count + 1, sizeof(bool)), 0 };
	pattern_list patterns = { 0 }; /* borrows the selection's */
	bool any_wanted = false;

	for (size_t i = 0; i < selection->rules.count; i++) {
		any_wanted |= selection->rules.items[i].kind != RULE_EXCLUDE;
		vec_push(&patterns, selection->patterns.items[i]);
	}
	if (!any_wanted)
		vec_push(&patterns, { .text = "*", .glob = "*" });
	for (size_t i = 0; i < space_module_count(session->space); i++) {
		add_late_names(session, space_module(session->space, i));
		list_module(&listing, &patterns, space_module(session->space, i));
	}
	for (size_t i = 0; i < selection->rules.count; i++) {
		char *text = listing.matched[i] ? NULL
						: scout_explain_no_match(session->space,
									 &patterns.items[i], "");

		if (text)
			console_say("%s", text);
		free(text);
	}
	vec_free(&patterns);
	free(listing.matched);
	if (fflush(stdout) != 0 && errno != EPIPE)
		return error_set(error, EIO, "cannot write the list (%s); check where it goes",
				 strerror(errno));
	return listing.printed
		       ? 0
		       : error_set(error, ENOENT, "no function to list; try a wider pattern");
}

/* A command is run only as far as its entry point, to learn its libraries, and then killed. */
static int find_target(struct session *session, const struct options *options, struct error *error)
{
	if (options->process) {
		session_init(session, options, false);
		return target_find(options->process, &session->process, error);
	}

	int status = session_open(session, options, false, error);

	return status ? status : target_launch(session, error);
}

int list_functions(const struct options *options, struct error *error)
{
	struct session session;
	int status = find_target(&session, options, error);

	if (!status) {
		target_load(&session);
		for (struct news *news; (news = mailbox_take(&session.news)); news_destroy(news))
			console_say("%s", news->text);
		if (space_module_count(session.space))
			status = list_space(&session, error);
		else
			status = error_set(
				error, EPERM,
				"cannot read the mappings of process %d; run proftop with sudo",
				session.process.pid);
	}
	session_close(&session);
	return status;
}
