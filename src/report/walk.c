/* The order in which every format visits rows. */
#include "report/report.h"

void report_walk(const struct report *report, struct table *table, row_visitor *visit,
		 void *context)
{
	VEC(struct {
		uint32_t row;
		uint32_t depth;
	}) pending = { 0 };

	vec_push(&pending, { 0, 0 });
	while (pending.count) {
		uint32_t index = vec_last(&pending)->row, depth = vec_last(&pending)->depth;
		const struct row *row = &table->rows.items[index];

		pending.count--;
		if (index && !visit(context, row, depth - 1))
			continue;

		const uint32_t *children = table_sorted_children(report->profile, table, index,
								 report->options->ordering);

		for (uint32_t i = row->child_count; i-- > 0;)
			vec_push(&pending, { children[i], depth + 1 });
	}
	vec_free(&pending);
}
