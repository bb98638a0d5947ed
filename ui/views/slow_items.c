#include "ui/views/slow_items.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ui/widgets/labels.h"
#include "view/frames.h"
#include "view/holdups.h"
#include "view/outline.h"

/* They come first, because a busy host can make any number of stalls. */
#define MAX_LOCK_WAITS 20
#define LOCK_WAITS_ABOVE_STALLS 5
#define WIDE_SCREEN 100 /* a narrower one leaves a stall's thread to the details */
#define TIME_OF_DAY_WIDTH 11

static void add_item(slow_item_list *items, struct slow_item item)
{
	if (!items->count || vec_last(items)->kind != item.kind)
		vec_push(items, { .kind = item.kind, .is_heading = true });
	item.key = (item.key * 31 + item.node) * 4 + item.kind + 1;
	vec_push(items, item);
}

slow_item_list slow_items_of(const struct profile *profile)
{
	size_t most_waits =
		profile->holdups.stalls.count ? LOCK_WAITS_ABOVE_STALLS : MAX_LOCK_WAITS;
	slow_item_list items = { 0 };

	for (size_t i = 0; i < MIN(profile->holdups.main_lock_waits.count, most_waits); i++) {
		const struct blocker_row *wait = &profile->holdups.main_lock_waits.items[i];

		add_item(&items,
			 (struct slow_item){ .kind = SLOW_LOCK_WAIT,
					     .key = map_pair(wait->waiter, 0) + wait->lock,
					     .node = wait->holder ? wait->holder : wait->waiter,
					     .wait = wait });
	}
	vec_each(record, &profile->holdups.stalls.longest)
		add_item(&items, (struct slow_item){ .kind = SLOW_STALL,
						     .key = record->stall.start_ns,
						     .node = record->stall.node,
						     .stall = record });
	vec_each(call, &profile->holdups.slowest)
		if (!slow_call_is_stall(profile, call))
			add_item(&items, (struct slow_item){ .kind = SLOW_CALL,
							     .key = call->start_ns,
							     .node = call->node,
							     .call = call });
	return items;
}

void slow_items_draw_summary(const struct ui_context *context, struct pen pen)
{
	const struct profile *profile = context_profile(context);
	uint64_t stalls = profile->holdups.stalls.count, slow = profile_slow_calls(profile);

	if (stalls)
		pen_print(&pen, STRONG, "%" PRIu64 " stall%s.", stalls, stalls == 1 ? "" : "s");
	else
		pen_put(&pen, PLAIN, "No stalls.");
	if (profile->holdups.slowest.count)
		pen_print(&pen, PLAIN, " %" PRIu64 " traced call%s took %s or more.", slow,
			  slow == 1 ? "" : "s",
			  context_duration(context, context->history->run.slow_ns).text);
}

static int time_width(const struct ui_context *context)
{
	return field_width(fields_find(&(string_list){ 0 }, "total"), &(string_list){ 0 },
			   context->unit) +
	       1;
}

static void put_time(const struct ui_context *context, struct pen *pen, enum style style,
		     const char *mark, uint64_t ns)
{
	char *text = string_format("%s%s", mark, context_duration(context, ns).text);

	pen_put_right(pen, style, time_width(context), text);
	free(text);
}

static const struct function_info *info_of(const struct catalog *catalog, uint32_t node)
{
	return &catalog_function(catalog, catalog_node(catalog, node).function)->info;
}

static bool is_in_libc(const struct catalog *catalog, uint32_t node)
{
	const char *module = info_of(catalog, node)->module;

	return module && text_starts_with(module, "libc.so");
}

/* As much of a path's end as fits. What the C library does within itself says the least. */
static void put_path_end(struct pen *pen, const struct profile *profile, uint32_t node, int width)
{
	const struct catalog *catalog = &profile->history->catalog;
	const char *chain = canvas_glyphs(pen->canvas)->chain;

	while (is_in_libc(catalog, node) && is_in_libc(catalog, catalog_node(catalog, node).parent))
		node = catalog_node(catalog, node).parent;

	char *whole = outline_path(profile, node, chain);
	const char *end = whole;

	while (canvas_measure(pen->canvas, end) > width && strstr(end, chain))
		end = strstr(end, chain) + strlen(chain);
	if (canvas_measure(pen->canvas, end) <= width)
		pen_put(pen, PLAIN, end);
	else
		labels_put_name(pen, PLAIN, width,
				info_of(catalog, frames_shown_node(profile, node))->name);
	free(whole);
}

static int waiter_width(const struct ui_context *context, const struct pen *pen)
{
	return (pen->end - time_width(context) - 4) / 2;
}

static void draw_heading(const struct ui_context *context, struct pen pen, enum slow_kind kind)
{
	int width = time_width(context);

	canvas_clear(pen.canvas, (struct area){ 0, pen.y, pen.end, 1 }, HEADING);
	if (kind == SLOW_STALL)
		pen_print(&pen, HEADING, "%*s%*s %*s%*s  TIME OF DAY%s  CAUSE", width, "STALL",
			  width, "CPU", width, "RUN QUEUE", width, "BLOCKED",
			  pen.end >= WIDE_SCREEN ? "  THREAD" : "");
	else if (kind == SLOW_LOCK_WAIT)
		pen_print(&pen, HEADING, "%*s  %-*s  WHILE IT WAS HELD BY", width, "WAITED",
			  waiter_width(context, &pen), "FOR A LOCK, IN");
	else
		pen_print(&pen, HEADING, "%*s%*s%*s  %-7s %10s %7s  TRACED CALL", width, "LENGTH",
			  width, "CPU", width, "WAIT", "MOSTLY", "AT", "THREAD");
}

static void draw_stall(const struct ui_context *context, struct pen pen, const struct stall *stall)
{
	const struct history *history = context->history;
	const uint64_t parts[] = { stall->cpu_ns, stall->runqueue_ns, stall_blocked_ns(stall) };

	put_time(context, &pen, STRONG, stall->is_estimated ? "~" : "", stall->duration_ns);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		pen.x += i == 1; /* its heading is wider */
		put_time(context, &pen, parts[i] * 3 > stall->duration_ns ? PLAIN : FAINT, "",
			 parts[i]);
	}
	pen_print(&pen, PLAIN, "  %*s", TIME_OF_DAY_WIDTH,
		  run_time_of_day(&history->run, stall->start_ns).text);
	if (pen.end >= WIDE_SCREEN)
		pen_print(&pen, PLAIN, " %7d",
			  catalog_thread(&history->catalog, stall->thread)->tid);
	pen.x += 2;
	put_path_end(&pen, context_profile(context), stall->node, pen.end - pen.x);
}

static void draw_lock_wait(const struct ui_context *context, struct pen pen,
			   const struct blocker_row *wait)
{
	const struct profile *profile = context_profile(context);
	int width = waiter_width(context, &pen);

	put_time(context, &pen, STRONG, "~", wait->wait_ns);
	pen.x += 2;

	int holder_x = pen.x + width + 2;

	put_path_end(&pen, profile, wait->waiter, width);
	pen.x = holder_x;
	if (wait->holder == ROOT_NODE)
		pen_put(&pen, FAINT, unknown_holder_text(wait).text);
	else
		put_path_end(&pen, profile, wait->holder, pen.end - pen.x);
}

static void draw_call(const struct ui_context *context, struct pen pen,
		      const struct slow_call *call)
{
	enum style style = call->duration_ns >= context->history->run.slow_ns ? STRONG : PLAIN;

	put_time(context, &pen, style, "", call->duration_ns);
	put_time(context, &pen, PLAIN, "", call->duration_ns - call->wait_ns);
	put_time(context, &pen, PLAIN, "", call->wait_ns);
	pen_print(&pen, PLAIN, "  %-7s %10s %7d  ",
		  call->wait_ns * 2 > call->duration_ns ? "waiting" : "CPU",
		  units_moment(call->start_ns).text, call->tid);
	labels_put_name(&pen, style, pen.end - pen.x,
			catalog_function(&context->history->catalog, call->function)->info.name);
}

void slow_item_draw(const struct ui_context *context, struct pen pen, const struct slow_item *item)
{
	if (item->is_heading)
		draw_heading(context, pen, item->kind);
	else if (item->kind == SLOW_STALL)
		draw_stall(context, pen, &item->stall->stall);
	else if (item->kind == SLOW_LOCK_WAIT)
		draw_lock_wait(context, pen, item->wait);
	else
		draw_call(context, pen, item->call);
}

/* Returns the rows used. A path that is too long loses its start. */
static int draw_path(const struct ui_context *context, struct canvas *canvas, struct area area,
		     uint32_t node)
{
	const char *chain = canvas_glyphs(canvas)->chain;
	char *whole = outline_path(context_profile(context), node, chain);
	const char *end = whole;
	int room = (area.width - 2) * (4 * area.height - (area.height > 1)) / 4;

	while (canvas_measure(canvas, end) > room && strstr(end, chain))
		end = strstr(end, chain) + strlen(chain);

	char *text =
		string_format("%s%s", end == whole ? "" : canvas_glyphs(canvas)->ellipsis, end);
	int rows = canvas_wrap(canvas, (struct area){ 1, area.y, area.width - 2, area.height },
			       PLAIN, text);

	free(text);
	free(whole);
	return rows;
}

static struct area rows_of(struct area area, int first, int count)
{
	return (struct area){ area.x, area.y + first, area.width, MAX(count, 0) };
}

static void draw_call_details(const struct ui_context *context, struct canvas *canvas,
			      struct area area, const struct slow_call *call)
{
	uint64_t left = call->duration_ns;
	int row = 1;

	labels_put_rule(area_pen(canvas, area, 0), "Its path, and what ran inside");
	row += draw_path(context, canvas, rows_of(area, 1, (area.height - 1) / 2), call->node);
	vec_each(callee, &call->callees) {
		struct pen pen = area_pen(canvas, area, row++);

		put_time(context, &pen, PLAIN, callee->calls ? "" : "~", callee->total_ns);
		pen.x += 2;
		labels_put_name(
			&pen, PLAIN, pen.end - pen.x - 14,
			catalog_function(&context->history->catalog, callee->function)->info.name);
		if (callee->calls)
			pen_print(&pen, FAINT, "  %s call%s", units_count(callee->calls).text,
				  callee->calls == 1 ? "" : "s");
		left = saturating_sub(left, callee->total_ns);
	}

	struct pen pen = area_pen(canvas, area, row);

	if (!left)
		return;
	put_time(context, &pen, PLAIN, "", left);
	pen_put(&pen, FAINT, "  its own code, or not sampled");
}

char *stall_describe(const struct ui_context *context, const struct stall *stall)
{
	const struct history *history = context->history;
	const struct thread_info *thread = catalog_thread(&history->catalog, stall->thread);
	char *who = thread->tid ? string_format("%s %d", thread->name, thread->tid)
				: string_copy("A brief thread");
	char *text = string_format(
		"%s stalled for %s%s at %s, mostly %s", who, stall->is_estimated ? "~" : "",
		context_duration(context, stall->duration_ns).text,
		run_time_of_day(&history->run, stall->start_ns).text, stall_main_state(stall));

	free(who);
	return text;
}

static void draw_stall_details(const struct ui_context *context, struct canvas *canvas,
			       struct area area, const struct stall *stall)
{
	char *title = stall_describe(context, stall);

	labels_put_rule(area_pen(canvas, area, 0), title);
	draw_path(context, canvas, rows_of(area, 1, area.height - 1), stall->node);
	free(title);
}

static void draw_lock_details(const struct ui_context *context, struct canvas *canvas,
			      struct area area, const struct blocker_row *wait)
{
	int row = 1;

	labels_put_rule(area_pen(canvas, area, 0), "The waiter's path");
	row += draw_path(context, canvas, rows_of(area, 1, (area.height - 2) / 2), wait->waiter);
	labels_put_rule(area_pen(canvas, area, row++), "The holder's path");

	struct pen pen = area_pen(canvas, area, row);

	if (wait->holder == ROOT_NODE)
		pen_put(&pen, FAINT,
			" Only a glibc mutex and an interpreter's lock say who holds them.");
	else
		draw_path(context, canvas, rows_of(area, row, area.height - row), wait->holder);
}

void slow_item_draw_details(const struct ui_context *context, struct canvas *canvas,
			    struct area area, const struct slow_item *item)
{
	if (item->kind == SLOW_STALL)
		draw_stall_details(context, canvas, area, &item->stall->stall);
	else if (item->kind == SLOW_LOCK_WAIT)
		draw_lock_details(context, canvas, area, item->wait);
	else
		draw_call_details(context, canvas, area, item->call);
}
