#include "ui/widgets/flame.h"

#include <math.h>
#include <string.h>

struct layout {
	const struct browser *browser;
	const struct sorted_table *rows;
	struct map selected_path; /* a set of row indices */
	int width;
	double scale; /* cells a nanosecond */
	flame_box_list boxes;
};

static bool is_on_selected_path(const struct layout *layout, const struct row *row)
{
	return map_get(&layout->selected_path, sorted_index(layout->rows, row));
}

static void add_box(struct layout *layout, struct flame_box box)
{
	box.x = (int)MIN(lround(box.start), layout->width);
	box.width = (int)MIN(lround(box.start + box.extent), layout->width) - box.x;
	if (box.width < 1 && is_on_selected_path(layout, box.row)) {
		box.x = MIN(box.x, layout->width - 1);
		box.width = 1;
	}
	if (box.width > 0)
		vec_push(&layout->boxes, box);
}

static int compare_names(const void *first, const void *second)
{
	const struct row *a = ((const struct flame_box *)first)->row;
	const struct row *b = ((const struct flame_box *)second)->row;
	int order = strcmp(row_name(a), row_name(b));

	return order ? order : COMPARE(a->key, b->key);
}

static void add_children(struct layout *layout, const struct row *parent, uint32_t level,
			 double start)
{
	const struct sorted_table *rows = layout->rows;
	flame_box_list children = { 0 };

	for (uint32_t i = 0; i < parent->child_count; i++) {
		const struct row *row =
			sorted_row(rows, rows->table->children[parent->first_child + i]);
		double extent = (double)row_size(row, rows->profile) * layout->scale;

		if (is_on_selected_path(layout, row) ||
		    (extent >= 0.5 && !row->is_idle_group &&
		     browser_passes_filter(layout->browser, row)))
			vec_push(&children, { .row = row, .level = level, .extent = extent });
	}
	vec_sort(&children, compare_names);
	vec_each(child, &children) {
		child->start = start;
		start += child->extent;
		add_box(layout, *child);
	}
	vec_free(&children);
}

flame_box_list flame_lay_out(const struct browser *browser, int width)
{
	const struct sorted_table *rows = browser_rows(browser);
	const struct row *whole = sorted_row(rows, 0), *root = browser_root(browser);
	struct layout layout = { .browser = browser, .rows = rows, .width = width };

	if (!browser_selected(browser) || width < 1)
		return layout.boxes;
	for (const struct row *row = browser_selected(browser); row != whole;
	     row = sorted_row(rows, row->parent)) {
		map_put(&layout.selected_path, sorted_index(rows, row), 1);
		if (row->is_idle_group && root == whole)
			root = row;
	}

	uint64_t size =
		row_size(root, rows->profile) - (root == whole ? rows->profile->idle_ns : 0);

	layout.scale = width / (double)MAX(size, 1);
	if (root == whole)
		add_children(&layout, root, 0, 0);
	else
		add_box(&layout, (struct flame_box){ .row = root, .extent = width });
	for (size_t i = 0; i < layout.boxes.count; i++) {
		const struct flame_box box = layout.boxes.items[i];

		add_children(&layout, box.row, box.level + 1, box.start);
	}
	map_free(&layout.selected_path);
	return layout.boxes;
}
