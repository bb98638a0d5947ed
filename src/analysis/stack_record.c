#include "analysis/stack_record.h"

/* The next bytes of a record's data, or NULL if it has too few. */
static const void *take(struct stack_copy *rest, uint64_t size)
{
	const uint8_t *taken = rest->bytes;

	if (size > rest->size)
		return NULL;
	rest->bytes += size;
	rest->size -= size;
	return taken;
}

static void add_hinted(struct stack_copy *copy, const struct stack_extras *extras,
		       struct stack_patch *patches)
{
	const struct hinted_copy *hinted = (const struct hinted_copy *)(extras + 1);

	copy->patches = patches;
	for (size_t i = 0; i < extras->hinted_copies; i++)
		if (hinted[i].start)
			patches[copy->patch_count++] =
				(struct stack_patch){ hinted[i].start, hinted[i].bytes,
						      HINTED_COPY_SIZE };
}

/* Takes all that comes before the thread's present stack. False if the record is too short. */
static bool take_extras(struct stack_copy *copy, const struct record *record,
			struct patch_room *room)
{
	const struct stack_extras *extras = take(copy, sizeof(*extras));
	const struct interrupted_stack *interrupted = NULL;
	struct stack_copy *outer = copy;

	if (!extras || extras->hinted_copies > STACK_HINTS ||
	    !take(copy, extras->hinted_copies * sizeof(struct hinted_copy)))
		return false;
	copy->registers = (const uint64_t *)extras->registers;
	room->patches[0] =
		(struct stack_patch){ record->sp - RED_ZONE_SIZE, extras->red_zone, RED_ZONE_SIZE };
	copy->patches = room->patches;
	copy->patch_count = 1;
	if (record->marks & RECORD_IS_ON_SIGNAL_STACK) {
		interrupted = take(copy, sizeof(*interrupted));
		if (!interrupted)
			return false;
		room->interrupted = (struct stack_copy){ .sp = interrupted->start,
							 .fiber = interrupted->fiber,
							 .top = interrupted->top,
							 .size = interrupted->size };
		copy->interrupted = outer = &room->interrupted;
	}
	add_hinted(outer, extras, interrupted ? room->patches + 1 : room->patches);
	outer->far = (struct far_stack){ .start = extras->far_start,
					 .bytes = take(copy, extras->far_size),
					 .size = extras->far_size,
					 .fiber = extras->fiber,
					 .top = extras->left_top,
					 .saved_sp = extras->saved_sp };
	if (interrupted)
		outer->bytes = take(copy, interrupted->size);
	return outer->far.bytes && outer->bytes;
}

struct stack_copy stack_of_record(const struct record *record, struct patch_room *room)
{
	const struct stack_copy plain = { .ip = record->ip,
					  .sp = record->sp,
					  .bases = (const uint64_t *)record->bases,
					  .fiber = record->fiber,
					  .top = record->stack_top,
					  .bytes = (const uint8_t *)(record + 1),
					  .size = record->stack_size };
	struct stack_copy copy = plain;

	return record->has_extras && take_extras(&copy, record, room) ? copy : plain;
}
