/* A Python's heap, which starts sound and has any words overwritten, as it is searched and read. */
#include "fuzz.h"

#include <string.h>

#include "runtimes/python/awaits.h"
#include "runtimes/python/search.h"
#include "runtimes/python/watches.h"

#define HEAP_WORDS 256
#define CHANGE_SIZE 4 /* which word, a shift, and two bytes of value */

/* Addresses in the heap, and the types that its objects point to. */
enum {
	CODE = 64,
	NAME = 512,
	BYTECODE = 640,
	COROUTINE = 1024,
	FRAME_OBJECT = 1536,
	CODE_TYPE = 0x1001,
	FRAME_TYPE,
	STRING_TYPE,
	COROUTINE_TYPE
};

struct heap {
	uint64_t words[HEAP_WORDS];
	bool is_read;
	struct python_memory memory;
};

static size_t read_heap(void *context, uint64_t address, void *to, size_t size)
{
	const struct heap *heap = context;

	if (address >= sizeof(heap->words))
		return 0;
	size = MIN(size, sizeof(heap->words) - address);
	memcpy(to, (const char *)heap->words + address, size);
	return size;
}

static size_t next_block(void *context, uint64_t *address, const uint64_t **words)
{
	struct heap *heap = context;
	size_t size = heap->is_read ? 0 : sizeof(heap->words);

	heap->is_read = true;
	*address = 0;
	*words = heap->words;
	return size;
}

static void visit(void *context, const struct function_info *info, uint64_t address,
		  bool is_function)
{
	const struct heap *heap = context;
	struct python_code_head head;

	(void)is_function;
	if (!strlen(info->name) ||
	    (python_read_code(&heap->memory, address, &head) &&
	     python_plan_watches(&heap->memory, &head).count > SCRIPT_WATCHES))
		abort();
}

static void put(struct heap *heap, uint64_t address, uint64_t word)
{
	heap->words[address / sizeof(word)] |= word << 8 * (address % sizeof(word));
}

static void put_object(struct heap *heap, uint64_t address, uint64_t type, uint64_t length)
{
	put(heap, address, 1);
	put(heap, address + PYTHON_OBJECT_TYPE, type);
	put(heap, address + PYTHON_STRING_LENGTH, length);
}

/* It has a suspended coroutine that awaits itself. Returns the frame of that. */
static uint64_t make_heap(struct heap *heap, const struct python_build *build)
{
	static const uint64_t return_generator[] = { 9, 9, 9, 75, 75, 35, 34 };
	const struct python_layout *layout = &build->layout;
	uint64_t frame =
		build->minor <= 10 ? FRAME_OBJECT : COROUTINE + (build->minor == 11 ? 80 : 72);

	put_object(heap, CODE, CODE_TYPE, 8);
	put(heap, CODE + layout->code_flags, PYTHON_IS_COROUTINE | PYTHON_IS_FUNCTION);
	put(heap, CODE + layout->code_name, NAME);
	put(heap, CODE + layout->code_file, NAME);
	put(heap, CODE + build->code_bytecode, return_generator[build->minor - 8]);
	put_object(heap, NAME, STRING_TYPE, 4);
	put(heap, NAME + PYTHON_STRING_STATE, 0x64); /* compact ASCII */
	put(heap, NAME + layout->ascii_text, 0x656d616e);
	put_object(heap, COROUTINE, COROUTINE_TYPE, FRAME_OBJECT);
	put(heap, frame + layout->frame_code, CODE);
	if (build->minor > 10) {
		put(heap, frame - 5, 0xff);
		put(heap, frame + 64, build->minor < 14 ? 1 : frame + layout->frame_header + 8);
		put(heap, frame + layout->frame_header, COROUTINE);
		return frame;
	}
	put(heap, CODE + PYTHON_CODE_BYTECODE, BYTECODE);
	put_object(heap, BYTECODE, 0, 16);
	put_object(heap, frame, FRAME_TYPE, 0);
	put(heap, frame + 64, frame + 136);
	put(heap, frame + 72, frame + 136);
	put(heap, frame + 108, 0xff);
	put(heap, frame + 128, COROUTINE);
	return frame;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t minor = 8 + (size ? data[0] % 7 : 0);
	const struct python_build build = { { .code_flags = minor <= 10 ? 36 : 48,
					      .code_line = 40,
					      .code_file = 104,
					      .code_name = 112,
					      .ascii_text = 48,
					      .wide_text = 72,
					      .frame_code = 32,
					      .frame_header = 72 },
					    minor,
					    184 };
	struct heap heap = { .memory = { &build,
					 { CODE_TYPE, FRAME_TYPE, STRING_TYPE,
					   .coroutine = COROUTINE_TYPE },
					 read_heap,
					 &heap } };
	uint64_t frame = make_heap(&heap, &build);
	struct await_chain chain;

	for (size_t at = 1; at + CHANGE_SIZE <= size; at += CHANGE_SIZE)
		heap.words[data[at]] ^= (uint64_t)(data[at + 2] | data[at + 3] << 8)
					<< data[at + 1] % 64;
	python_search(&build, heap.memory.types,
		      &(struct code_search){ NULL, &heap, next_block, read_heap, visit });
	python_find_awaits(&heap.memory, frame, &chain);
	/* The sound heap's cycle is followed as far as any chain is. */
	if (size <= CHANGE_SIZE ? chain.count != MOST_AWAITS : chain.count > MOST_AWAITS)
		abort();
	return 0;
}
