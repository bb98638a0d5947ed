/* proftop with a tape deck. The linker sends main() here. */
#include <err.h>
#include <string.h>

#include "tape.h"

#define USAGE "usage: deck record|play|drop|drop_any|cut|junk TAPE PROFTOP_ARGUMENT..."

int proftop_main(int argc, char **argv) __asm__("__real_main");
int deck_main(int argc, char **argv) __asm__("__wrap_main");

int deck_main(int argc, char **argv)
{
	static const char *const ways_to_play[] = { [DAMAGE_NONE] = "play",
						    [DAMAGE_DROP] = "drop",
						    [DAMAGE_DROP_ANY] = "drop_any",
						    [DAMAGE_CUT] = "cut",
						    [DAMAGE_JUNK] = "junk" };

	if (argc < 3)
		errx(2, USAGE);

	bool records = strcmp(argv[1], "record") == 0;
	FILE *tape = fopen(argv[2], records ? "we" : "re");

	if (!tape)
		err(1, "cannot open %s", argv[2]);
	if (records) {
		recorder_start(tape);
		return proftop_main(argc - 2, argv + 2);
	}
	for (size_t damage = 0; damage < ARRAY_SIZE(ways_to_play); damage++)
		if (strcmp(argv[1], ways_to_play[damage]) == 0)
			return player_run(tape, (enum damage)damage, argc - 2, argv + 2);
	errx(2, USAGE);
}
