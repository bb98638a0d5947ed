#include "engine/stack_record.h"

static size_t list_patches(const struct record *record, const struct stack_extras *extras,
			   struct stack_patch *patches)
{
	const struct hinted_copy *hinted = (const struct hinted_copy *)(extras + 1);
	size_t count = 0;

	patches[count++] =
		(struct stack_patch){ record->sp - RED_ZONE_SIZE, extras->red_zone, RED_ZONE_SIZE };
	for (size_t i = 0; i < extras->hinted_copies; i++)
		if (hinted[i].start)
			patches[count++] = (struct stack_patch){ hinted[i].start, hinted[i].bytes,
								 HINTED_COPY_SIZE };
	return count;
}

struct stack_copy stack_of_record(const struct record *record, struct patch_room *room)
{
	const struct stack_extras *extras = (const struct stack_extras *)(record + 1);
	struct stack_copy copy = { .ip = record->ip,
				   .sp = record->sp,
				   .bp = record->bp,
				   .bx = record->bx,
				   .goroutine = record->goroutine,
				   .top = record->stack_top,
				   .bytes = (const uint8_t *)(record + 1),
				   .size = record->stack_size };

	if (!record->has_extras || copy.size < sizeof(*extras) ||
	    extras->hinted_copies > STACK_HINTS)
		return copy;

	size_t before_far = sizeof(*extras) + extras->hinted_copies * sizeof(struct hinted_copy);

	if (before_far > copy.size || extras->far_size > copy.size - before_far)
		return copy;
	copy.registers = (const uint64_t *)extras->registers;
	copy.far = (struct far_stack){ .start = extras->far_start,
				       .bytes = copy.bytes + before_far,
				       .size = extras->far_size,
				       .goroutine = extras->goroutine,
				       .top = extras->goroutine_top,
				       .saved_sp = extras->saved_sp };
	copy.bytes += before_far + extras->far_size;
	copy.size -= before_far + extras->far_size;
	copy.patches = room->patches;
	copy.patch_count = list_patches(record, extras, room->patches);
	return copy;
}
