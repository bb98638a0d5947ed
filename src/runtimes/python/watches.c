#include "runtimes/python/watches.h"

#include "runtimes/python/bytecode.h"

#define OBJECT_LENGTH 16      /* in an object of variable size */
#define BYTES_TEXT 32	      /* in a bytes object */
#define CODE_BYTECODE_OBJECT 48 /* up to 3.10: in a code object */
#define LONGEST_BYTECODE (1 << 20)
#define IMMORTAL_COUNT (1U << 31) /* from 3.12 */

#define IS_IMMORTAL "its code is built into the interpreter, and so has no count of references to watch"
#define IS_UNREADABLE "its bytecode cannot be read"
#define IS_REWRITTEN "the JIT, a debugger or a coverage tool has rewritten its bytecode"
#define HAS_MANY_RETURNS "it can return in more places than there are debug registers"

static void add_watch(struct watch_plan *plan, const struct python_memory *memory,
		      const struct python_code_head *head, struct script_watch watch)
{
	watch.code = head->address;
	watch.code_type = memory->types.code;
	plan->watches[plan->count++] = watch;
}

/*
 * From 3.11 the watch is on the second instruction, a RESUME. The first can be read before the
 * thread's state shows the frame.
 *
 * Up to 3.10 a frame's position counts from -1, and is moved on at about the time that its
 * instruction is read. Where a loop reads the first again, the watch is on the pointer to the
 * bytecode, which is read each time that the frame is resumed.
 */
static struct script_watch find_start(const struct python_build *build,
				      const struct python_code_head *head,
				      const struct python_body *body, uint64_t bytecode)
{
	struct script_watch watch = { bytecode + body->start, .role = PYTHON_WATCHES_START };

	if (build->minor > 10) {
		watch.detail = watch.address;
		watch.address += PYTHON_UNIT_SIZE;
	}
	if (body->repeats_start) {
		watch.address = head->address + CODE_BYTECODE_OBJECT;
		watch.detail = UINT64_MAX;
	}
	return watch;
}

static void watch_bytecode(struct watch_plan *plan, const struct python_memory *memory,
			   const struct python_code_head *head)
{
	const struct python_build *build = memory->build;
	uint64_t address = head->address + build->code_bytecode;
	uint64_t size = python_word(head->bytes, OBJECT_LENGTH) * PYTHON_UNIT_SIZE;

	if (build->minor <= 10) {
		address = python_word(head->bytes, CODE_BYTECODE_OBJECT) + BYTES_TEXT;
		size = python_read_word(memory, address - BYTES_TEXT + OBJECT_LENGTH);
	}

	uint8_t *bytecode = memory_zeroed(size <= LONGEST_BYTECODE ? size + 1 : 1, 1);
	bool is_read =
		size <= LONGEST_BYTECODE && memory->read(memory->context, address, bytecode, size) == size;
	struct python_body body = python_find_body(build->minor, bytecode, is_read ? size : 0);

	if (!is_read || (build->minor > 10 && !body.start))
		plan->refusal = IS_UNREADABLE;
	else if (!body.is_understood)
		plan->why_untimed = IS_REWRITTEN;
	else if (body.returns.count >= SCRIPT_WATCHES)
		plan->why_untimed = HAS_MANY_RETURNS;
	if (!plan->refusal)
		add_watch(plan, memory, head, find_start(build, head, &body, address));
	for (size_t i = 0; !plan->refusal && !plan->why_untimed && i < body.returns.count; i++)
		add_watch(plan, memory, head,
			  (struct script_watch){ address + body.returns.items[i],
						 .role = PYTHON_WATCHES_RETURN });
	vec_free(&body.returns);
	free(bytecode);
}

struct watch_plan python_plan_watches(const struct python_memory *memory,
				      const struct python_code_head *head)
{
	uint32_t flags = python_half_word(head->bytes, memory->build->layout.code_flags);
	struct watch_plan plan = { .can_suspend = flags & PYTHON_CAN_SUSPEND,
				   .awaits = flags & PYTHON_IS_COROUTINE };

	if (plan.can_suspend)
		watch_bytecode(&plan, memory, head);
	else if (python_half_word(head->bytes, 0) >= IMMORTAL_COUNT)
		plan.refusal = IS_IMMORTAL;
	else
		add_watch(&plan, memory, head,
			  (struct script_watch){ head->address, .detail = memory->types.frame,
						 .role = PYTHON_WATCHES_REFERENCES,
						 .is_on_writes = true });
	return plan;
}
