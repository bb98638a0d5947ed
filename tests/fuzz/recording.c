/* A recording: it is refused, or every report and every view can be made from it. */
#include "fuzz.h"

#include "report/report.h"
#include "store/store.h"
#include "ui/ui.h"
#include "view/compare/baseline.h"

static void ignore_request(void *context, const struct ui_request *request)
{
	(void)context;
	(void)request;
}

static void use(const struct history *history, unsigned frames)
{
	static const char *const formats[] = { "text", "json",	"csv",	"folded",
					       "svg",  "pprof", "trace" };
	const struct report_options options = { .window.kind = WINDOW_ALL,
						.frames = frames,
						.ordering.field = fields_find(
							&history->run.counters, "total") };
	struct ui *ui = ui_create(history,
				  &(struct ui_settings){ .ordering = options.ordering,
							 .frames = frames,
							 .is_replay = true },
				  ignore_request, NULL);
	FILE *nowhere = fopen("/dev/null", "w");
	struct canvas canvas = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		report_write(format_named(formats[i]), history, &options, nowhere);
	for (const char *key = "Edjjj2345H1["; *key; key++) {
		canvas_resize(&canvas, 100, 30);
		ui_handle(ui, (struct input){ .key = (uint8_t)*key });
		ui_draw(ui, &canvas);
	}
	canvas_free(&canvas);
	ui_destroy(ui);
	fclose(nowhere);
}

/* SQLite wants a real path, to look for a journal beside it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[] = "/tmp/proftop-fuzz-XXXXXX";
	int fd = mkstemp(path);
	struct error error;

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();

	struct history *history = store_read(path, 0, &error);

	if (history && data[size - 1] % 2)
		baseline_attach(history, store_read(path, 1, &error), NULL, SIZE_BY_WALL, &error);
	if (history)
		use(history,
		    (data[size - 1] / 2 ^ FRAMES_KERNEL ^ FRAMES_INLINE) % (1 << FRAME_KINDS));
	history_destroy(history);
	unlink(path);
	close(fd);
	return 0;
}
