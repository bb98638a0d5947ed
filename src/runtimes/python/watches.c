#include "runtimes/python/watches.h"

#include "runtimes/python/bytecode.h"

#define OBJECT_LENGTH 16 /* in an object of variable size */
#define LONGEST_BYTECODE (1 << 20)
#define IMMORTAL_COUNT (1U << 31) /* from 3.12 */

#define IS_IMMORTAL \
	"its code is built into the interpreter, and so has no count of references to watch"
#define IS_UNREADABLE "its bytecode cannot be read"
#define IS_REWRITTEN "the JIT, a debugger or a coverage tool has rewritten its bytecode"
#define HAS_MANY_RETURNS "it can return in more places than there are debug registers"

static struct script_watch aim(const struct python_memory *memory,
			       const struct python_code_head *head, struct script_watch watch)
{
	watch.code = head->address;
	watch.code_type = memory->types.code;
	return watch;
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
		watch.address = head->address + PYTHON_CODE_BYTECODE;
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
		address = python_word(head->bytes, PYTHON_CODE_BYTECODE) + PYTHON_BYTES_TEXT;
		size = python_read_word(memory, address - PYTHON_BYTES_TEXT + OBJECT_LENGTH);
	}

	uint8_t *bytecode = memory_zeroed(size <= LONGEST_BYTECODE ? size + 1 : 1, 1);
	bool is_read = size <= LONGEST_BYTECODE &&
		       memory->read(memory->context, address, bytecode, size) == size;
	struct python_body body = python_find_body(build->minor, bytecode, is_read ? size : 0);

	if (!is_read || (build->minor > 10 && !body.start))
		plan->refusal = IS_UNREADABLE;
	else if (!body.is_understood)
		plan->why_untimed = IS_REWRITTEN;
	else if (body.returns.count >= SCRIPT_WATCHES)
		plan->why_untimed = HAS_MANY_RETURNS;
	if (!plan->refusal)
		plan->watches[plan->count++] =
			aim(memory, head, find_start(build, head, &body, address));
	for (size_t i = 0; !plan->refusal && !plan->why_untimed && i < body.returns.count; i++)
		plan->watches[plan->count++] =
			aim(memory, head,
			    (struct script_watch){ address + body.returns.items[i],
						   .role = PYTHON_WATCHES_RETURN });
	vec_free(&body.returns);
	free(bytecode);
}

struct watch_plan python_plan_watches(const struct python_memory *memory,
				      const struct python_code_head *head)
{
	uint32_t flags = python_half_word(head->bytes, memory->build->layout.code_flags);
	bool is_immortal = python_half_word(head->bytes, 0) >= IMMORTAL_COUNT;
	struct script_watch references = aim(
		memory, head,
		(struct script_watch){ head->address, .detail = memory->types.frame,
				       .role = PYTHON_WATCHES_REFERENCES, .is_on_writes = true });
	struct watch_plan plan = { .kind = WATCH_BODY, .awaits = flags & PYTHON_IS_COROUTINE };

	if (!(flags & PYTHON_CAN_SUSPEND))
		return is_immortal ? (struct watch_plan){ .refusal = IS_IMMORTAL }
				   : (struct watch_plan){ .count = 1, .watches = { references } };
	watch_bytecode(&plan, memory, head);
	references.role = PYTHON_WATCHES_AWAITS;
	if (plan.awaits && !is_immortal && memory->build->layout.await_opcode)
		plan.awaited = references;
	return plan;
}
