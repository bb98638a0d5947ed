#include "store/recording.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/output.h"
#include "base/text.h"
#include "store/claim.h"
#include "store/cutter.h"
#include "store/rotated_files.h"
#include "store/store.h"

/* Someone who queries a recording holds its lock. After this long the user is told. */
#define LOCK_PATIENCE (10 * SECOND)
#define LOCK_RETRY_PERIOD (5 * MILLISECOND)

struct recording {
	struct recording_options options;
	struct run_info run;
	struct sink *sink;
	/* `path`, `claim_fd` and `recorder` are of the file being written. */
	char *path;
	int claim_fd;		   /* -1 if there is none */
	struct recorder *recorder; /* NULL after a failure */
	struct cutter *cutter;	   /* NULL unless it rotates */
	struct source_finder finder;
	struct source_index sources;
	uint64_t next_file_ns;
	bool has_gap;
	_Atomic uint64_t closed_at; /* 0 while the run goes on */
};

static void warn(const struct recording *recording, const struct error *error)
{
	recording->options.warner.warn(recording->options.warner.context, error->message);
}

static int refuse_claimed(const char *path, struct error *error)
{
	return error_set(error, EBUSY,
			 "another proftop is recording to '%s'; stop that, or choose another name",
			 path);
}

static int check_replaceable(const char *path, struct error *error)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return 0;
	if (!S_ISREG(status.st_mode) || (status.st_size && !store_is_recording(path)))
		return error_set(error, EEXIST,
				 "'%s' exists and is not a recording, so it is left alone; choose "
				 "another name",
				 path);

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool is_claimed = fd >= 0 && claim_is_taken(fd);

	if (fd >= 0)
		close(fd);
	return is_claimed ? refuse_claimed(path, error) : 0;
}

static int check_rotated_files(const char *base, struct error *error)
{
	struct stat status;

	if (!*text_file_name(base) || (stat(base, &status) == 0 && S_ISDIR(status.st_mode)))
		return error_set(error, EISDIR,
				 "'%s' is a folder; give a name in it, such as run.db", base);
	return rotated_files_are_claimed(base) ? refuse_claimed(base, error) : 0;
}

struct recording *recording_prepare(const struct recording_options *options, struct error *error)
{
	char *path = options->rotate_ns
			     ? rotated_files_new_path(options->path, clock_read(CLOCK_REALTIME))
			     : string_copy(options->path);
	int status = options->rotate_ns ? check_rotated_files(options->path, error)
					: check_replaceable(path, error);
	struct output trial;

	if (!status)
		status = output_open(&trial, path, error);
	free(path);
	if (status)
		return NULL;
	output_discard(&trial);
	return memory_copy(&(struct recording){ .options = *options, .claim_fd = -1 },
			   sizeof(struct recording));
}

/* Intervals queue up meanwhile, so waiting loses nothing. Only the end of a run cannot wait. */
static int wait_for_lock(void *context, int tries)
{
	struct recording *recording = context;
	const struct timespec period = clock_timespec(LOCK_RETRY_PERIOD);
	uint64_t closed_at = recording->closed_at;
	struct error notice;

	if ((uint64_t)tries == LOCK_PATIENCE / LOCK_RETRY_PERIOD && !closed_at) {
		error_format(&notice,
			     "another program has locked '%s', so recording waits; end its query",
			     recording->path);
		warn(recording, &notice);
	}
	nanosleep(&period, NULL);
	return !closed_at || clock_now() < closed_at + LOCK_PATIENCE;
}

/* Closing any descriptor of a file drops SQLite's locks on it, so the claim goes last. */
static void close_file(struct recording *recording)
{
	recorder_close(recording->recorder);
	if (recording->claim_fd >= 0)
		close(recording->claim_fd);
	free(recording->path);
	recording->recorder = NULL;
	recording->claim_fd = -1;
	recording->path = NULL;
}

/* The file is whole, and claimed, from the moment that it has a name. Takes the path. */
static int open_file(struct recording *recording, char *path, uint64_t start_ns,
		     struct error *error)
{
	struct run_info run = recording->run;
	struct output output;
	int status = output_open(&output, path, error);
	int claim_fd = status ? -1 : fcntl(output.fd, F_DUPFD_CLOEXEC, 0);

	run.started_unix_ns += start_ns;
	if (!status) {
		claim_take(claim_fd);
		status = store_write_empty(output.stream, &run,
					   recording->cutter ? text_file_name(path) : NULL, error);
	}
	if (!status)
		status = output_commit(&output, error);
	output_discard(&output);
	close_file(recording);
	recording->path = path;
	recording->claim_fd = claim_fd;
	if (!status)
		recording->recorder = recorder_open(path, error);
	if (!recording->recorder)
		return status ? status : -EIO;
	recorder_wait_with(recording->recorder, wait_for_lock, recording);
	return 0;
}

static void prune(const struct recording *recording)
{
	struct error error;

	if (recording->options.keep && rotated_files_prune(recording->options.path, recording->path,
							   recording->options.keep, &error))
		warn(recording, &error);
}

static int open_next_file(struct recording *recording, uint64_t start_ns, struct error *error)
{
	char *path = rotated_files_new_path(recording->options.path,
					    recording->run.started_unix_ns + start_ns);
	int status = open_file(recording, path, start_ns, error);

	/* After a failure too, because that frees the space for the next try. */
	prune(recording);
	return status;
}

/* Not as the run goes, because reading debug information would take from the budget. */
static void store_sources(struct recording *recording)
{
	struct interval *definitions = NEW(struct interval);
	struct error error;

	source_index_find(&recording->sources, recording->finder, SIZE_MAX, definitions);
	if (recording->cutter)
		cutter_rewrite_definitions(recording->cutter, definitions);
	if (recording->recorder && !recorder_has_moved(recording->recorder) &&
	    (definitions->functions.count || definitions->locations.count) &&
	    recorder_define(recording->recorder, definitions, &error)) {
		recording->has_gap = true;
		warn(recording, &error);
	}
	interval_destroy(definitions);
}

/* A failure costs only the rest of one file, since the next may well succeed. */
static void add_and_rotate(struct recording *recording, struct interval *interval)
{
	uint64_t middle = interval->start_ns + interval->length_ns / 2;
	bool is_due = middle >= recording->next_file_ns;
	struct error error;
	int status = 0;

	if (is_due)
		recording->next_file_ns = clock_next_multiple(middle, recording->options.rotate_ns);
	/* Moving the newest file away is how a user saves an incident. */
	if (is_due || (recording->recorder && recorder_has_moved(recording->recorder))) {
		store_sources(recording);
		status = open_next_file(recording, interval->start_ns, &error);
		cutter_cut(recording->cutter);
	}
	source_index_note(&recording->sources, interval);
	cutter_rewrite(recording->cutter, interval);
	if (recording->recorder)
		status = recorder_add(recording->recorder, interval, &error);
	if (!status)
		return;
	/* It was moved just before this write, and that is no reason to wait for the next file. */
	if (recording->recorder && recorder_has_moved(recording->recorder))
		recording->next_file_ns = 0;
	recorder_close(recording->recorder);
	recording->recorder = NULL;
	recording->has_gap = true;
	warn(recording, &error);
}

static int take(void *owner, struct interval *interval, const finished_list *calls,
		struct error *error)
{
	struct recording *recording = owner;
	int status = 0;

	(void)calls;
	if (recording->cutter) {
		add_and_rotate(recording, interval);
	} else {
		source_index_note(&recording->sources, interval);
		status = recorder_add(recording->recorder, interval, error);
	}
	interval_destroy(interval);
	return status;
}

/* Of two runs that start together, only one gets the claim on the file that is in the way. */
static int replace_file(struct recording *recording, struct error *error)
{
	const char *path = recording->options.path;
	int status = check_replaceable(path, error);

	if (status)
		return status;

	int old = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat opened, named;

	if (old < 0 && errno == ENOENT)
		old = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (old >= 0 && !(claim_take(old) && fstat(old, &opened) == 0 && stat(path, &named) == 0 &&
			  opened.st_ino == named.st_ino))
		status = refuse_claimed(path, error);
	else
		status = open_file(recording, string_copy(path), 0, error);
	if (old >= 0)
		close(old);
	return status;
}

int recording_start(struct recording *recording, const struct run_info *run,
		    struct source_finder finder, struct error *error)
{
	recording->run = *run;
	recording->finder = finder;
	recording->next_file_ns = recording->options.rotate_ns;
	recording->cutter = recording->options.rotate_ns ? cutter_create() : NULL;

	int status = recording->cutter ? open_next_file(recording, 0, error)
				       : replace_file(recording, error);

	if (!status)
		recording->sink = sink_start(&(struct sink_options){
			.thread_name = "recorder",
			.subject = "the recording",
			.remedy = "end any long query on it, or record to a faster disk",
			.owner = recording,
			.take = take,
			.warner = recording->options.warner });
	return status;
}

struct sink *recording_sink(const struct recording *recording)
{
	return recording->sink;
}

bool recording_close(struct recording *recording)
{
	if (!recording)
		return true;
	recording->closed_at = clock_now();

	bool is_whole = sink_finish(recording->sink);

	if (is_whole)
		store_sources(recording);
	is_whole &= !recording->has_gap;
	close_file(recording);
	source_index_free(&recording->sources);
	cutter_destroy(recording->cutter);
	run_info_free(&recording->run);
	free(recording);
	return is_whole;
}
