/* One line per call path, with its self time in microseconds: what flame graph tools read. */
#include "report/report.h"

#include <inttypes.h>

#include "view/frames.h"

struct folder {
	FILE *out;
	const struct profile *profile;
	VEC(const struct row *) path;
	uint64_t written_ns;
};

static bool write_path(void *context, const struct row *row, size_t depth)
{
	struct folder *folder = context;
	uint64_t self_ns = row_self_size(row, folder->profile);
	/* Rounding is carried from line to line, so the lines add up to the whole. */
	uint64_t microseconds =
		(folder->written_ns + self_ns + 500) / 1000 - (folder->written_ns + 500) / 1000;

	folder->written_ns += self_ns;
	folder->path.count = depth;
	vec_push(&folder->path, row);
	if (!microseconds)
		return true;
	vec_each(frame, &folder->path) {
		if (frame > folder->path.items)
			fputc(';', folder->out);
		/* The format has no escapes, and a semicolon would start a frame. */
		for (const char *at = row_name(*frame); *at; at++)
			fputc(*at == ';' ? ':' : *at, folder->out);
		/* Flame graph tools colour a frame by these endings. */
		if ((*frame)->function && frames_are_added((*frame)->function))
			fputs(function_is_in(&(*frame)->function->info, KERNEL_LANGUAGE) ? "_[k]"
											 : "_[i]",
			      folder->out);
		if ((*frame)->kind == KIND_THREAD || row_shown_id(*frame))
			fprintf(folder->out, "-%d", row_shown_id(*frame));
	}
	fprintf(folder->out, " %" PRIu64 "\n", microseconds);
	return true;
}

void report_write_folded(const struct report *report)
{
	struct folder folder = { .out = report->out, .profile = report->profile };

	report_walk(report, &report->profile->tree, write_path, &folder);
	vec_free(&folder.path);
}
