#include "report/trace.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"

#define UNKNOWN_PID 0

static char *quote(const char *text)
{
	json_t *string = json_string(text);
	char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	if (!quoted)
		memory_exhausted();
	json_decref(string);
	return quoted;
}

/* Names a thread or, for TID 0, a process, unless it has that name already. */
static void write_name(struct trace_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	uint64_t key = map_pair(pid, tid), hash = text_hash(name, strlen(name), 0) | 1;

	if (map_get(&writer->given_names, key) == hash)
		return;

	char *quoted = quote(name);

	fprintf(writer->out,
		"%s{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
		",\"args\":{\"name\":%s}}",
		writer->given_names.count ? ",\n" : "", tid ? "thread" : "process", pid,
		tid ? tid : pid, quoted);
	map_put(&writer->given_names, key, hash);
	free(quoted);
}

static uint32_t pid_of_thread(const struct history *history, const struct thread_info *thread)
{
	return (uint32_t)history_process(history, process_of_thread(thread)).pid;
}

/* For each interval, because the catalog of a long run forgets the threads that have ended. */
static void read_new_threads(struct trace_writer *writer)
{
	const struct history *history = writer->history;

	if (writer->known_intervals == history_end(history))
		return;
	writer->known_intervals = history_end(history);
	vec_each(process, &history->catalog.processes)
		if (process->pid && process->pid != history->run.pid)
			write_name(writer, (uint32_t)process->pid, 0,
				   history_process(history, process->number).command);
	map_clear(&writer->threads_by_tid);
	vec_each(thread, &history->catalog.threads)
		if (thread->tid)
			map_put_pointer(&writer->threads_by_tid, (uint32_t)thread->tid, thread);
	vec_each(thread, &history->catalog.threads)
		if (*thread->name &&
		    map_get_pointer(&writer->threads_by_tid, (uint32_t)thread->tid) == thread)
			write_name(writer, pid_of_thread(history, thread), (uint32_t)thread->tid,
				   thread->name);
}

/* A recorded call names only its thread, and the catalog lists only so many threads. */
static uint32_t find_pid(struct trace_writer *writer, const struct finished_call *call)
{
	const struct catalog *catalog = &writer->history->catalog;
	const struct thread_info *thread = map_get_pointer(&writer->threads_by_tid, call->tid);

	if (thread) {
		/* An earlier thread may have had the same ID. */
		for (const struct thread_info *older = thread;
		     thread->started_ns > call->end_ns && older > catalog->threads.items;)
			if ((uint32_t)(--older)->tid == call->tid)
				thread = older;
		return pid_of_thread(writer->history, thread);
	}
	if (catalog->processes.count <= 1)
		return (uint32_t)writer->history->run.pid;
	write_name(writer, UNKNOWN_PID, 0, "[other processes]");
	return UNKNOWN_PID;
}

void trace_begin(struct trace_writer *writer, const struct history *history, FILE *out)
{
	*writer = (struct trace_writer){ .out = out, .history = history };
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
	write_name(writer, (uint32_t)history->run.pid, 0, history->run.command);
}

void trace_add(struct trace_writer *writer, const struct finished_call *call)
{
	read_new_threads(writer);

	uint32_t pid = call->pid ? call->pid : find_pid(writer, call);
	char *name = map_get_pointer(&writer->names, call->function);
	uint64_t length = saturating_sub(call->end_ns, call->start_ns);
	uint32_t track = tracks_place(&writer->tracks, pid, call);

	if (!name) {
		name = quote(
			catalog_function(&writer->history->catalog, call->function)->info.name);
		map_put_pointer(&writer->names, call->function, name);
	}
	fprintf(writer->out,
		",\n{\"ph\":\"X\",\"name\":%s,\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
		",\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64
		",\"args\":{\"net_ns\":%" PRIu64,
		name, pid, track, call->start_ns / 1000, call->start_ns % 1000, length / 1000,
		length % 1000, call->net_ns);
	if (track != call->tid)
		fprintf(writer->out, ",\"thread\":%" PRIu32, call->tid);
	fputs("}}", writer->out);
}

void trace_end(struct trace_writer *writer)
{
	read_new_threads(writer);
	for (uint32_t i = 0; i < writer->tracks.extra.count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "fiber %" PRIu32, i + 1);
		write_name(writer, writer->tracks.extra.items[i], FIRST_EXTRA_TRACK + i, name);
	}
	fputs("\n]}\n", writer->out);
	tracks_free(&writer->tracks);
	map_free_values(&writer->names);
	map_free(&writer->threads_by_tid);
	map_free(&writer->given_names);
}

/* Of two that end together, the inner one comes first. */
static int compare_ends(const void *first, const void *second)
{
	const struct finished_call *a = first, *b = second;

	return a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns)
				      : COMPARE(b->start_ns, a->start_ns);
}

/* After the fact, only each interval's longest calls are left. */
void report_write_trace(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct interval *interval = NEW(struct interval);
	finished_list calls = { 0 };
	struct trace_writer writer;

	trace_begin(&writer, profile->history, report->out);
	for (uint64_t i = profile->span.first; i < profile->span.end; i++) {
		interval_unpack(history_interval(profile->history, i), interval);
		vec_each(call, &interval->slowest)
			vec_push(&calls, { .function = call->function,
					   .tid = (uint32_t)call->tid,
					   .start_ns = call->start_ns,
					   .end_ns = call->start_ns + call->duration_ns +
						     call->subtracted_ns,
					   .net_ns = call->duration_ns });
	}
	vec_sort(&calls, compare_ends);
	vec_each(call, &calls)
		trace_add(&writer, call);
	vec_free(&calls);
	trace_end(&writer);
	interval_destroy(interval);
}
