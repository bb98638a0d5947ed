#include <errno.h>
#include <locale.h>

#include "app/live.h"
#include "app/picking.h"
#include "app/replay.h"
#include "app/run.h"
#include "base/system/console.h"
#include "base/system/output.h"

enum {
	EXIT_USAGE = 2
};

/* Returns an exit status, or a negative errno with the error filled. */
static int dispatch(const struct options *options, struct error *error)
{
	vec_each(warning, &options->warnings)
		console_say("%s", *warning);
	if (options->help)
		options_print_help(stdout);
	else if (options->version)
		puts("proftop " PROFTOP_VERSION);
	else if (options->read)
		return replay_run(options, error);
	else if (options->list)
		return live_list(options, error);
	else if (!options_have_target(options))
		return picking_run(options, error);
	else
		return run_live(options, error);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error;

	/* Only the character set: numbers in reports must not depend on the locale. */
	setlocale(LC_CTYPE, "");
	output_reserve_standard_streams();

	bool is_misuse = options_parse(&options, argc, argv, &error) != 0;
	int status = is_misuse ? -1 : dispatch(&options, &error);

	/* A recording's counters are known only once it is read, and --sort may name one. */
	is_misuse |= options.read && status == -EINVAL;
	options_free(&options);
	if (status >= 0)
		return status;
	console_say("%s", error.message);
	return is_misuse ? EXIT_USAGE : EXIT_FAILURE;
}
