#include "app/options.h"

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/frames.h"

#define FIRST_LONG_ONLY 256
#define MAX_HISTORY 1000000

struct option_row {
	char letter; /* 0 if it has none */
	const char *name;
	const char *argument; /* NULL for a switch */
	int (*apply)(struct options *options, const struct option_row *row, char *text,
		     struct error *error);
	size_t detail; /* for `apply`: a field's offset, or a rule's kind */
	const char *help;
};

#define FIELD(name) offsetof(struct options, name)

static void *field_of(struct options *options, const struct option_row *row)
{
	return (char *)options + row->detail;
}

static int set_flag(struct options *options, const struct option_row *row, char *text,
		    struct error *error)
{
	(void)text;
	(void)error;
	*(bool *)field_of(options, row) = true;
	return 0;
}

static int set_text(struct options *options, const struct option_row *row, char *text,
		    struct error *error)
{
	const char **field = field_of(options, row);

	if (!*text)
		return error_set(error, EINVAL, "it is empty; give a %s", row->argument);
	if (*field && field != &options->sort_key && strcmp(*field, text) != 0)
		vec_push(&options->warnings,
			 string_format("--%s takes one %s, so '%s' is ignored; leave it out",
				       row->name, row->argument, *field));
	*field = text;
	return 0;
}

static int set_time(struct options *options, const struct option_row *row, char *text,
		    struct error *error)
{
	uint64_t *field = field_of(options, row);

	if (!units_parse_duration(text, field))
		return error_set(
			error, EINVAL,
			"that is not a time; write one like 250us, 10ms, 1.5s, 2min or 1h30m, "
			"with a unit on each part and the largest first");
	if (field == &options->delay_ns && *field < 10 * MILLISECOND)
		return error_set(error, EINVAL, "that is too short; the least is 10ms");
	if ((field == &options->duration_ns || field == &options->rotate_ns) && !*field)
		return error_set(error, EINVAL,
				 "that is no time at all; leave it out for no limit");
	return 0;
}

static int set_count(struct options *options, const struct option_row *row, char *text,
		     struct error *error)
{
	uint64_t *field = field_of(options, row);
	unsigned long long most = field == &options->history ? MAX_HISTORY : UINT32_MAX;

	*field = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (*field < 1 || *field > most)
		return error_set(error, EINVAL, "give a whole number from 1 to %llu", most);
	return 0;
}

static int set_budget(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	double percent = 0;
	const char *end = units_parse_decimal(text, &percent);

	(void)row;
	if (strcasecmp(text, "off") != 0 &&
	    (!end || (*end && strcmp(end, "%") != 0) || percent <= 0 || percent > 100))
		return error_set(error, EINVAL,
				 "give a percentage above 0 and up to 100, or 'off'");
	options->budget = percent / 100;
	return 0;
}

static int set_unit(struct options *options, const struct option_row *row, char *text,
		    struct error *error)
{
	(void)row;
	for (options->unit = 0; options->unit < TIME_UNITS; options->unit++)
		if (strcasecmp(text, time_unit_names[options->unit]) == 0)
			return 0;
	return error_set(error, EINVAL, "no such unit; use auto, ns, us, ms, s or cycles");
}

static int set_sizing(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	(void)row;
	for (options->time = 0; options->time < SIZINGS; options->time++)
		if (strcasecmp(text, sizing_names[options->time]) == 0)
			return 0;
	return error_set(error, EINVAL, "no such kind of time; use wall, cpu or wait");
}

static int set_grouping(struct options *options, const struct option_row *row, char *text,
			struct error *error)
{
	(void)row;
	for (options->grouping = BY_PROGRAM; options->grouping < GROUPINGS; options->grouping++)
		if (strcasecmp(text, grouping_names[options->grouping]) == 0)
			return 0;
	return error_set(error, EINVAL, "no such division; use program, process or thread");
}

static int set_by_thread(struct options *options, const struct option_row *row, char *text,
			 struct error *error)
{
	(void)text;
	return set_grouping(options, row, "thread", error);
}

static int add_frames(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	(void)row;
	for (const char *at = text;; at++) {
		size_t length = strcspn(at, ","), kind = 0;

		while (kind < FRAME_KINDS && (strlen(frame_kind_names[kind]) != length ||
					      strncasecmp(at, frame_kind_names[kind], length) != 0))
			kind++;
		if (kind == FRAME_KINDS)
			return error_set(
				error, EINVAL,
				"no such kind of frame; use kernel, inline or interpreter, "
				"with commas between");
		options->frames |= 1U << kind;
		at += length;
		if (!*at)
			return 0;
	}
}

static int set_moment(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	return moment_parse(field_of(options, row), text, error);
}

static int set_address(struct options *options, const struct option_row *row, char *text,
		       struct error *error)
{
	(void)row;
	if (options->listen.size)
		return error_set(error, EINVAL, "proftop listens on one address; leave one out");
	return address_parse(&options->listen, text, error);
}

static int set_format(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	(void)row;
	options->format = format_named(text);
	if (!options->format)
		return error_set(error, EINVAL, "no such format; use one of %s",
				 format_names().text);
	return 0;
}

static int add_report(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	if (!*text)
		return error_set(error, EINVAL, "it is empty; give a %s", row->argument);
	vec_push(&options->reports, { strcmp(text, "-") == 0 ? NULL : text, NULL });
	return 0;
}

static int add_processes(struct options *options, const struct option_row *row, char *text,
			 struct error *error)
{
	(void)row;
	if (!text[strspn(text, ", \t\r\n")])
		return error_set(error, EINVAL, "it is empty; give a PID");
	vec_push(&options->processes, text);
	return 0;
}

static int set_children(struct options *options, const struct option_row *row, char *text,
			struct error *error)
{
	(void)text;
	(void)error;
	options->children = row->detail;
	options->no_children = !row->detail;
	return 0;
}

static int add_rule(struct options *options, const struct option_row *row, char *text,
		    struct error *error)
{
	return selection_add(&options->selection, (enum rule_kind)row->detail, text, error);
}

static int add_own(struct options *options, const struct option_row *row, char *text,
		   struct error *error)
{
	struct pattern pattern;
	int status = pattern_parse(&pattern, text, error);

	(void)row;
	if (!status)
		vec_push(&options->selection.own, pattern);
	return status;
}

static int add_folder(struct options *options, const struct option_row *row, char *text,
		      struct error *error)
{
	DIR *folder = opendir(text);

	(void)row;
	if (!folder)
		return error_set(error, EINVAL, "cannot open it (%s); give a folder",
				 strerror(errno));
	closedir(folder);
	vec_push(&options->debug_dirs, text);
	return 0;
}

static const struct option_row rows[] = {
	{ 'p', "pid", "PID,...", add_processes, 0, "attach to these processes, by PID or by name" },
	{ 'c', "children", NULL, set_children, true,
	  "follow their descendants (default on the screen)" },
	{ 0, "no-children", NULL, set_children, false, "leave them out (default with -b)" },
	{ 0, "cgroup", "PATH", set_text, FIELD(cgroup), "attach to a cgroup or a systemd unit" },
	{ 'f', "func", "PATTERN", add_rule, RULE_FUNCTION,
	  "trace these functions, and choose no others" },
	{ 'x', "exclude", "PATTERN", add_rule, RULE_EXCLUDE,
	  "never put a probe in these functions" },
	{ 0, "own", "PATTERN", add_own, 0, "these functions, modules or folders are yours" },
	{ 'l', "list", NULL, set_flag, FIELD(list), "list the matching functions, and exit" },
	{ 0, "overhead", "PCT|off", set_budget, 0, "the most that profiling may cost (5)" },
	{ 'd', "delay", "TIME", set_time, FIELD(delay_ns), "the length of an interval (1s)" },
	{ 'T', "duration", "TIME", set_time, FIELD(duration_ns), "stop after this long" },
	{ 'n', "iterations", "N", set_count, FIELD(iterations), "stop after N intervals" },
	{ 's', "sort", "KEY", set_text, FIELD(sort_key),
	  "total, self, calls, p99, cpu, name, ... (total)" },
	{ 0, "by", "program|process|thread", set_grouping, 0, "one tree for each of those" },
	{ 'H', "threads", NULL, set_by_thread, 0, "the same as --by thread" },
	{ 0, "frames", "LIST", add_frames, 0, "show these too: kernel, inline, interpreter" },
	{ 0, "time", "wall|cpu|wait", set_sizing, 0, "what rows are sized by (wall)" },
	{ 'b', "batch", NULL, set_flag, FIELD(batch), "no screen: print a report at the end" },
	{ 'o', "output", "FILE", add_report, 0, "write a report to this file" },
	{ 0, "format", "NAME", set_format, 0, "the report's format (by FILE's ending, or text)" },
	{ 0, "op", "NAME=PATTERN", add_rule, RULE_GROUP, "count these functions as one operator" },
	{ 0, "phase", "NAME=PATTERN", add_rule, RULE_PHASE,
	  "count the time in these functions as a phase" },
	{ 0, "counter", "NAME=PATTERN:VALUE", add_rule, RULE_COUNTER,
	  "sum VALUE over these functions' calls" },
	{ 0, "split", "PATTERN:VALUE", add_rule, RULE_SPLIT, "give each VALUE its own row" },
	{ 0, "slow", "TIME", set_time, FIELD(slow_ns), "count calls this long as slow (10ms)" },
	{ 0, "history", "N", set_count, FIELD(history), "past intervals to keep (600)" },
	{ 0, "unit", "UNIT", set_unit, 0, "auto, ns, us, ms, s or cycles (auto)" },
	{ 'w', "write", "FILE", set_text, FIELD(write), "record the run to this file" },
	{ 0, "rotate", "TIME", set_time, FIELD(rotate_ns),
	  "with -w: start a new recording this often" },
	{ 0, "keep", "N", set_count, FIELD(keep), "with --rotate: keep the newest N recordings" },
	{ 0, "listen", "[HOST:]PORT", set_address, 0,
	  "serve Prometheus metrics and pprof profiles" },
	{ 'r', "read", "FILE", set_text, FIELD(read), "open a recording" },
	{ 0, "from", "MOMENT", set_moment, FIELD(part.from), "with -r: leave out what is earlier" },
	{ 0, "to", "MOMENT", set_moment, FIELD(part.to), "with -r: leave out what is later" },
	{ 0, "diff", "FILE", set_text, FIELD(diff),
	  "with -r: compare with this earlier recording" },
	{ 0, "diff-from", "MOMENT", set_moment, FIELD(diff_part.from),
	  "as --from, for the earlier recording" },
	{ 0, "diff-to", "MOMENT", set_moment, FIELD(diff_part.to),
	  "as --to, for the earlier recording" },
	{ 0, "per", "NAME", set_text, FIELD(per),
	  "compare per call or count of this, not per second" },
	{ 0, "debug-dir", "DIR", add_folder, 0, "one more place for separate debug files" },
	{ 'h', "help", NULL, set_flag, FIELD(help), "print this help" },
	{ 'V', "version", NULL, set_flag, FIELD(version), "print the version" },
};

void options_print_help(FILE *out)
{
	fputs("Usage: proftop [OPTIONS]                 pick a process from a list\n"
	      "       proftop [OPTIONS] -p PID          attach to a running program\n"
	      "       proftop [OPTIONS] -- COMMAND ...  launch one\n"
	      "       proftop [OPTIONS] -r FILE         open a recording\n"
	      "Shows where a program's time goes, as a live call tree. Tracing needs root.\n\n",
	      out);
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		char letter[] = { '-', row->letter, ',', '\0' };
		int used = fprintf(out, "  %3s --%s %s", row->letter ? letter : "", row->name,
				   row->argument ? row->argument : "");

		fprintf(out, used > 30 ? "\n%*s%s\n" : "%*s%s\n", used > 30 ? 31 : 31 - used, "",
			row->help);
	}
	fputs("\nPATTERN  a glob, with an optional @MODULE: '*Command', 'cblas_*@libblas'\n"
	      "VALUE    arg1 to arg6 or ret, with /i32 or /u32 for an int; 1; str(argN+OFFSET)\n"
	      "TIME     250us, 10ms, 1.5s, 2min or 1h30m; a bare number is seconds\n"
	      "MOMENT   a TIME from the start, or a time of day: 14:05, 14:05:30\n\n"
	      "Figures: ~ is an estimate, > and < are bounds, and - is not known.\n"
	      "Use --overhead off only with -f: it can slow a server a hundredfold.\n"
	      "Press ? on the screen for the keys. The manual is proftop(1).\n",
	      out);
}

static int code_of(const struct option_row *row)
{
	return row->letter ? row->letter : FIRST_LONG_ONLY + (int)(row - rows);
}

static const struct option_row *row_of(int code)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (code_of(row) == code)
			return row;
	return NULL;
}

static int explain_misuse(int code, const char *word, struct error *error)
{
	const struct option_row *row = row_of(optopt);

	if (code == ':' && row)
		return error_set(error, EINVAL, "%s needs a value; write --%s %s", word, row->name,
				 row->argument);
	if (row)
		return error_set(error, EINVAL, "--%s takes no value; leave it out", row->name);
	if (optopt)
		return error_set(error, EINVAL, "there is no option -%c; see proftop --help",
				 optopt);
	for (row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (text_distance(word + 2, row->name) <= 2)
			return error_set(error, EINVAL, "there is no option %s; did you mean --%s?",
					 word, row->name);
	return error_set(error, EINVAL, "there is no option %s; see proftop --help", word);
}

static bool suits_recordings(const struct option_row *row)
{
	static const char *const names[] = { "read",   "diff",	    "sort",	 "threads", "batch",
					     "output", "format",    "history",	 "unit",    "time",
					     "from",   "to",	    "diff-from", "diff-to", "per",
					     "by",     "debug-dir", "frames" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(row->name, names[i]) == 0)
			return true;
	return false;
}

static int read_options(struct options *options, int argc, char **argv, struct error *error)
{
	struct option long_options[ARRAY_SIZE(rows) + 1] = { 0 };
	char letters[2 * ARRAY_SIZE(rows) + 3] = "+:", *next = letters + 2;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		long_options[i] =
			(struct option){ rows[i].name,
					 rows[i].argument ? required_argument : no_argument, NULL,
					 code_of(&rows[i]) };
		if (rows[i].letter)
			*next++ = rows[i].letter;
		if (rows[i].letter && rows[i].argument)
			*next++ = ':';
	}
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
		const struct option_row *row = row_of(code);
		struct error cause;

		if (!row)
			return explain_misuse(code, argv[optind - 1], error);
		if (!suits_recordings(row))
			options->live_option = row->name;
		options->history_is_given |=
			row->apply == set_count && row->detail == FIELD(history);
		if (row->apply(options, row, optarg, &cause))
			return error_set(error, EINVAL, "--%s '%.120s': %s", row->name, optarg,
					 cause.message);
	}
	options->command = optind < argc ? argv + optind : NULL;
	return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
	*options = (struct options){
		.budget = 0.05, .delay_ns = SECOND, .slow_ns = 10 * MILLISECOND, .history = 600
	};

	int status = read_options(options, argc, argv, error);

	return status || options->help || options->version ? status : options_check(options, error);
}

void options_free(struct options *options)
{
	selection_free(&options->selection);
	vec_free(&options->processes);
	vec_free(&options->debug_dirs);
	vec_free(&options->reports);
	string_list_free(&options->warnings);
}
