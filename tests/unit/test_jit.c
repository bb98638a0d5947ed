/* Which name the samples of generated code get, as a made-up perf map changes under them. */
#include "tests/unit/support/support.h"

#include "analysis/describer.h"
#include "analysis/effects.h"

extern const struct runtime perf_map_runtime;

#define PID 100
#define CODE_ADDRESS 0x1004
#define SAMPLE_NS MILLISECOND

struct compiler {
	const char *map; /* the file's text, or NULL */
	uint64_t written_at;
	uint64_t now;
	int warnings;
	struct effects effects;
	pattern_list own;
	struct runtime_host host;
	struct interval *interval;
	void *state;
};

static void read_map(void *context, uint32_t pid, const struct file_request *request,
		     struct file_reading *reading)
{
	const struct compiler *compiler = context;

	if (!compiler->map)
		return;
	*reading = (struct file_reading){ .state = FILE_IS_READ,
					  .inner_pid = pid,
					  .time = compiler->now,
					  .written_at = compiler->written_at,
					  .file_size = strlen(compiler->map) };
	reading->size = MIN(request->size, saturating_sub(reading->file_size, request->offset));
	memcpy(request->to, compiler->map + MIN(request->offset, reading->file_size),
	       reading->size);
}

static void count_warning(void *context, const struct effect *effect)
{
	assert_contains(effect->data, "JIT code has no names");
	((struct compiler *)context)->warnings++;
}

static void open_compiler(struct compiler *compiler)
{
	*compiler = (struct compiler){
		.now = SECOND,
		.effects = { .context = compiler, .read_file = read_map, .give = count_warning },
		.host = { describer_create(NULL, &compiler->own), &compiler->effects, NULL },
		.interval = NEW(struct interval),
	};
	compiler->state = perf_map_runtime.create(&compiler->host);
}

static void close_compiler(struct compiler *compiler)
{
	perf_map_runtime.destroy(compiler->state);
	describer_destroy(compiler->host.describer);
	interval_destroy(compiler->interval);
}

static void write_map(struct compiler *compiler, const char *text)
{
	compiler->map = text;
	compiler->written_at = compiler->now;
}

/* Takes so many samples in the code, and returns how many of them got the name. */
static int count_named(struct compiler *compiler, int samples, const char *name)
{
	int named = 0;

	for (int i = 0; i < samples; i++) {
		const struct record record = { .kind = RECORD_RUNNING,
					       .time = compiler->now += SAMPLE_NS,
					       .ip = CODE_ADDRESS,
					       .pid = PID,
					       .weight = SAMPLE_NS };
		const struct frame frame = { .function = GENERATED_CODE };
		struct stack stack = { .frames = &frame, .count = 1 };

		perf_map_runtime.edit_stack(compiler->state, &record, &stack);
		describer_hand_over(compiler->host.describer, compiler->interval);
		vec_each(info, &compiler->interval->functions)
			named += info->id == stack.frames->function && !strcmp(info->name, name);
	}
	return named;
}

TEST(an_address_that_is_used_again_has_its_new_name_within_5_ms)
{
	static const char *const later_maps[] = { "1000 10 first\n1000 10 other\n",
						  "1000 10 other\n" };

	for (size_t i = 0; i < ARRAY_SIZE(later_maps); i++) {
		struct compiler compiler;

		open_compiler(&compiler);
		write_map(&compiler, "1000 10 first\n");
		assert_int_equal(count_named(&compiler, 251, "first"), 251);
		write_map(&compiler, later_maps[i]);
		count_named(&compiler, 4, "other");
		assert_int_equal(count_named(&compiler, 250, "other"), 250);
		assert_int_equal(compiler.warnings, 0);
		close_compiler(&compiler);
	}
}

TEST(advice_comes_once_and_a_map_that_follows_it_is_used_within_50_ms)
{
	struct compiler compiler;

	open_compiler(&compiler);
	count_named(&compiler, 99, "first");
	assert_int_equal(compiler.warnings, 0);
	assert_int_equal(count_named(&compiler, 1000, "first"), 0);
	assert_int_equal(compiler.warnings, 1);
	write_map(&compiler, "1000 10 first\n");
	count_named(&compiler, 49, "first");
	assert_int_equal(count_named(&compiler, 250, "first"), 250);
	close_compiler(&compiler);
}
