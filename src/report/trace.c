#include "report/trace.h"

#include <inttypes.h>
#include <jansson.h>

#include "report/report.h"

static char *quote(const char *text)
{
	json_t *string = json_string(text);
	char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	if (!quoted)
		memory_exhausted();
	json_decref(string);
	return quoted;
}

static void write_name(const struct trace_writer *writer, const char *kind, int32_t tid,
		       const char *name)
{
	char *quoted = quote(name);

	fprintf(writer->out,
		"{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":%s}}",
		kind, writer->history->run.pid, tid, quoted);
	free(quoted);
}

void trace_begin(struct trace_writer *writer, const struct history *history, FILE *out)
{
	*writer = (struct trace_writer){ .out = out, .history = history };
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
	write_name(writer, "process", history->run.pid, history->run.command);
}

void trace_add(struct trace_writer *writer, const struct finished_call *call)
{
	char *name = map_get_pointer(&writer->names, call->function);
	uint64_t length = saturating_sub(call->end_ns, call->start_ns);
	uint32_t track = tracks_place(&writer->tracks, call);

	if (!name) {
		name = quote(
			catalog_function(&writer->history->catalog, call->function)->info.name);
		map_put_pointer(&writer->names, call->function, name);
	}
	fprintf(writer->out,
		",\n{\"ph\":\"X\",\"name\":%s,\"pid\":%d,\"tid\":%" PRIu32 ",\"ts\":%" PRIu64
		".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64 ",\"args\":{\"net_ns\":%" PRIu64,
		name, writer->history->run.pid, track, call->start_ns / 1000, call->start_ns % 1000,
		length / 1000, length % 1000, call->net_ns);
	if (track != call->tid)
		fprintf(writer->out, ",\"thread\":%" PRIu32, call->tid);
	fputs("}}", writer->out);
}

void trace_end(struct trace_writer *writer)
{
	vec_each(thread, &writer->history->catalog.threads) {
		if (thread->tid && *thread->name) {
			fputs(",\n", writer->out);
			write_name(writer, "thread", thread->tid, thread->name);
		}
	}
	for (uint32_t i = 0; i < writer->tracks.extra; i++) {
		char name[32];

		snprintf(name, sizeof(name), "fiber %" PRIu32, i + 1);
		fputs(",\n", writer->out);
		write_name(writer, "thread", (int32_t)(FIRST_EXTRA_TRACK + i), name);
	}
	fputs("\n]}\n", writer->out);
	tracks_free(&writer->tracks);
	map_free_values(&writer->names);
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
	for (uint64_t i = profile->first; i < profile->end; i++) {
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
