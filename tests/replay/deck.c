/* proftop with a tape deck; see README.md. The linker sends main() here. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/output.h"
#include "base/text.h"
#include "player.h"
#include "recorder.h"
#include "xz.h"

#define USAGE                                                                 \
	"usage:\n"                                                            \
	"  deck record TAPE PROFTOP_ARGUMENT...\n"                            \
	"  deck play|drop|drop_any|cut|junk TAPE REPORT [REPORT_OPTION...]\n" \
	"  deck fixture TAPE FIXTURE"

int proftop_main(int argc, char **argv) __asm__("__real_main");
int deck_main(int argc, char **argv) __asm__("__wrap_main");

static int create_file(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
}

/* A command that has no run, such as one that reads a recording, leaves no tape. */
static int record(int fd, const char *path, int argc, char **argv)
{
	struct tape_writer *writer = tape_writer_create(fd);

	recorder_start(writer, argv + 1, (size_t)argc - 1, false);

	int status = proftop_main(argc, argv);

	if (!recorder_stop())
		unlink(path);
	tape_writer_close(writer);
	return status;
}

/* It must do all as proftop would, so where it may not write it just makes no tape. */
static int stand_in(int argc, char **argv)
{
	char *folder = text_folder(argv[0]);
	char *path = string_format("%s/%020" PRIu64 ".tape", folder, clock_now());
	int fd = create_file(path);
	int status = fd < 0 ? proftop_main(argc, argv) : record(fd, path, argc, argv);

	free(path);
	free(folder);
	return status;
}

static int play(const char *tape, enum damage damage, const char *path, char *const *words)
{
	struct output output;
	struct error error;

	if (output_open(&output, strcmp(path, "-") == 0 ? NULL : path, &error))
		errx(1, "%s", error.message);
	player_run(&(struct playing){ .tape = tape,
				      .damage = damage,
				      .words = words,
				      .format = format_of_path(path),
				      .report = output.stream });
	if (output_commit(&output, &error))
		errx(1, "%s", error.message);
	return 0;
}

/* The caller frees the report. */
static char *play_to_memory(const char *tape, struct tape_writer *fixture)
{
	char *text = NULL;
	size_t size;
	FILE *report = open_memstream(&text, &size);

	if (!report)
		memory_exhausted();
	player_run(&(struct playing){ .tape = tape,
				      .words = (char *[]){ "--frames", "kernel,interpreter", NULL },
				      .format = format_named("json"),
				      .report = report,
				      .omits_sources = true,
				      .fixture = fixture });
	fclose(report);
	return text;
}

/* The fixture is written only once its draft has given the tape's own report. */
static int make_fixture(const char *tape, const char *path)
{
	FILE *draft = tmpfile();
	struct output output;
	struct error error;

	if (!draft)
		err(1, "cannot create a draft of %s", path);

	struct tape_writer *writer = tape_writer_create(dup(fileno(draft)));
	char *draft_path = string_format("/proc/self/fd/%d", fileno(draft));
	char *wanted = play_to_memory(tape, writer);

	tape_writer_close(writer);

	char *got = play_to_memory(draft_path, NULL);

	if (strcmp(got, wanted) != 0)
		errx(1,
		     "a fixture would give another report than the tape: the analysis learns "
		     "something of a module that outlines do not keep; see tests/replay/README.md");
	if (output_open(&output, path, &error))
		errx(1, "%s", error.message);
	if (fseek(draft, 0, SEEK_SET) != 0 || !xz_pack(draft, output.stream))
		err(1, "cannot write %s", path);
	if (output_commit(&output, &error))
		errx(1, "%s", error.message);
	fclose(draft);
	free(got);
	free(wanted);
	free(draft_path);
	return 0;
}

int deck_main(int argc, char **argv)
{
	static const char *const ways_to_play[] = { [DAMAGE_NONE] = "play",
						    [DAMAGE_DROP] = "drop",
						    [DAMAGE_DROP_ANY] = "drop_any",
						    [DAMAGE_CUT] = "cut",
						    [DAMAGE_JUNK] = "junk" };

	output_reserve_standard_streams();
	if (strcmp(text_file_name(argv[0]), "proftop") == 0)
		return stand_in(argc, argv);
	if (argc < 4)
		errx(2, USAGE);
	if (strcmp(argv[1], "record") == 0) {
		int fd = create_file(argv[2]);

		if (fd < 0)
			err(1, "cannot create %s", argv[2]);
		return record(fd, argv[2], argc - 2, argv + 2);
	}
	if (strcmp(argv[1], "fixture") == 0 && argc == 4)
		return make_fixture(argv[2], argv[3]);
	for (size_t damage = 0; damage < ARRAY_SIZE(ways_to_play); damage++)
		if (strcmp(argv[1], ways_to_play[damage]) == 0)
			return play(argv[2], (enum damage)damage, argv[3], argv + 4);
	errx(2, USAGE);
}
