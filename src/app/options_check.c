/* What the options mean together, once each has been read. */
#include "app/options.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/store.h"

static bool reports_to_standard_output(const struct options *options)
{
	vec_each(file, &options->reports)
		if (!file->path)
			return true;
	return options->format && !options->reports.count;
}

static int check_target(const struct options *options, struct error *error)
{
	const char *word = options->command ? options->command[0] : NULL;

	if (options->read && (word || options->live_option))
		return error_set(error, EINVAL,
				 "a recording holds what was chosen when it was made, so -r cannot "
				 "take %s%s; leave it out",
				 word ? "" : "--", word ? "a command" : options->live_option);
	if (options->diff && !options->read)
		return error_set(error, EINVAL,
				 "--diff compares two recordings; record with -w NEW, then use -r "
				 "NEW --diff %s",
				 options->diff);
	if (options->cgroup && (word || options->processes.count))
		return error_set(
			error, EINVAL,
			"--cgroup names the processes, so it cannot go with %s; leave one out",
			word ? "a command" : "-p");
	if (word && options->processes.count)
		return error_set(error, EINVAL,
				 "'%s' is left over; give -p PID or a command, and quote any "
				 "pattern with a *",
				 word);
	if (word && *word && !word[strspn(word, "0123456789")])
		return error_set(error, EINVAL, "'%s' is no command; to attach, write -p %s", word,
				 word);
	/* Where there would be a screen, the picker asks for one. */
	if (!options_have_target(options) &&
	    (options->list || !options_want_screen(options) || reports_to_standard_output(options)))
		return error_set(
			error, EINVAL,
			"nothing to profile; give -p PID, -- COMMAND or -r FILE, or see --help");
	return 0;
}

static bool is_same_inode(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* Neither need exist yet. */
static bool is_same_file(const char *a, const char *b)
{
	if (!a || !b)
		return false;

	char *a_folder = text_folder(a), *b_folder = text_folder(b);
	bool same = is_same_inode(a, b) || (strcmp(text_file_name(a), text_file_name(b)) == 0 &&
					    is_same_inode(a_folder, b_folder));

	free(a_folder);
	free(b_folder);
	return same;
}

static int check_report(struct options *options, struct report_file *file, struct error *error)
{
	const char *path = file->path;

	if (is_same_file(path, options->write) || is_same_file(path, options->read) ||
	    is_same_file(path, options->diff))
		return error_set(error, EINVAL,
				 "-o '%s' would overwrite the recording; choose another name",
				 path);
	for (const struct report_file *other = options->reports.items; other < file; other++)
		if (other->path == path || is_same_file(other->path, path))
			return error_set(error, EINVAL, "-o '%s' is given twice; leave one out",
					 path ? path : "-");
	if (!options->format && path && !format_suits_ending(path) && !store_is_recording(path))
		vec_push(&options->warnings,
			 string_format("the ending of '%s' names no format, so it gets text; give "
				       "--format, with one of %s",
				       path, format_names().text));
	file->format = options->format ? options->format : format_of_path(path ? path : "");
	options->batch |= !path;
	options->wants_calls |= file->format->streams_calls;
	if (file->format->is_binary && !path && isatty(STDOUT_FILENO))
		return error_set(error, EINVAL, "--format %s is binary; give -o FILE",
				 file->format->name);
	if (options->diff && !file->format->shows_changes)
		return error_set(error, EINVAL,
				 "--format %s cannot show a comparison; use text, json or svg",
				 file->format->name);
	if (options->command && !path && file->format != format_named("text"))
		return error_set(error, EINVAL,
				 "the command shares standard output, so --format %s needs -o FILE",
				 file->format->name);
	return 0;
}

static int check_reports(struct options *options, struct error *error)
{
	int status = 0;

	if (!options->reports.count && (options->format || !options_want_screen(options)))
		vec_push(&options->reports, { 0 });
	vec_each(file, &options->reports)
		status = status ? status : check_report(options, file, error);
	return status;
}

static int check_companions(const struct options *options, struct error *error)
{
	const struct {
		bool is_alone;
		const char *option;
		const char *companion;
	} pairs[] = {
		{ options->rotate_ns && !options->write, "--rotate", "-w FILE" },
		{ options->keep && !options->rotate_ns, "--keep", "--rotate TIME" },
		{ (options->part.from.kind || options->part.to.kind) && !options->read,
		  "--from or --to", "-r FILE" },
		{ (options->diff_part.from.kind || options->diff_part.to.kind) && !options->diff,
		  "--diff-from or --diff-to", "--diff FILE" },
		{ options->per && !options->diff, "--per", "--diff FILE" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (pairs[i].is_alone)
			return error_set(error, EINVAL, "%s does nothing alone; give %s too",
					 pairs[i].option, pairs[i].companion);
	if (options->rotate_ns && options->rotate_ns < options->delay_ns)
		return error_set(error, EINVAL,
				 "--rotate is shorter than an interval of %s; give a shorter -d",
				 units_duration(options->delay_ns).text);
	return 0;
}

int options_for_reports(const struct options *options, const string_list *counters,
			struct report_options *report, struct error *error)
{
	struct field field = fields_find(counters, options->sort_key);

	*report = (struct report_options){ .window.kind = WINDOW_ALL,
					   .ordering.field = field,
					   .unit = options->unit,
					   .grouping = options->grouping,
					   .frames = options->frames,
					   .time = options->time };
	if (field.measure && (options->diff || !(field.measure->uses & ONLY_DIFF)))
		return 0;
	return error_set(error, EINVAL,
			 "--sort '%.120s': no such key; use total, self, calls, mean, p50, p99, "
			 "max, cpu, wait, name or a counter's name",
			 options->sort_key);
}

int options_check(struct options *options, struct error *error)
{
	struct report_options report;
	int status = 0;

	if (!options->sort_key)
		options->sort_key = options->diff ? "change" : "total";
	if (!options->read)
		status = options_for_reports(options, &options->selection.counters, &report, error);
	if (!status)
		status = check_target(options, error);
	if (!status)
		status = check_companions(options, error);
	return status ? status : check_reports(options, error);
}

bool options_have_target(const struct options *options)
{
	return options->command || options->processes.count || options->cgroup || options->read;
}

bool options_want_screen(const struct options *options)
{
	return !options->batch && isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
}
