#include "cycles.h"

#include "base/clock.h"

static void enter(struct program *program, int function, uint64_t self_ns)
{
	struct step *step = &program->next;

	step->stack[step->depth++] = (uint8_t)function;
	vec_push(&program->steps, *step);
	step->start_ns += self_ns;
	program->calls[function]++;
	for (int i = 0; i < step->depth; i++)
		program->total_ns[step->stack[i]] += (double)self_ns;
}

static void leave(struct program *program, int calls)
{
	program->next.depth -= calls;
}

void program_call(struct program *program, int function, uint64_t self_ns, int times)
{
	for (int i = 0; i < times; i++) {
		enter(program, function, self_ns);
		leave(program, 1);
	}
}

struct program make_server(int pipeline)
{
	struct program program = { 0 };

	enter(&program, 1, 5000);
	for (int client = 0; client < 40; client++) {
		enter(&program, 2, 300);
		program_call(&program, 3, 1200, 1);
		for (int command = 0; command < pipeline; command++) {
			enter(&program, 4, 40);
			for (int i = 0; i < 24; i++)
				program_call(&program, 10 + i, 24 / (1 + i % 3), 1 + i % 3);
			leave(&program, 1);
		}
		leave(&program, 1);
	}
	for (int client = 0; client < 40; client++) {
		enter(&program, 5, 200);
		program_call(&program, 6, 5500, 1);
		leave(&program, 1);
	}
	return program;
}

static struct program add_transaction(struct program program)
{
	for (int statement = 0; statement < 5; statement++) {
		enter(&program, 1, 2000);
		for (int stage = 0; stage < (statement % 4 ? 10 : 3); stage++) {
			for (int i = 0; i < 5; i++)
				enter(&program, 10 + 5 * stage + i, 400);
			program_call(&program, 2 + stage % 3, 150, 12);
			leave(&program, 5);
		}
		leave(&program, 1);
	}
	return program;
}

struct program make_database(void)
{
	return add_transaction((struct program){ 0 });
}

struct program make_backend(void)
{
	struct program program = { .next = { .stack = { 90, 91, 92, 93, 94, 95 }, .depth = 6 } };

	for (int transaction = 0; transaction < 4; transaction++)
		program = add_transaction(program);
	program_call(&program, 80, 100 * MICROSECOND, 1);
	return program;
}

struct program make_uneven(void)
{
	struct program program = { 0 };

	program_call(&program, 1, 4 * MICROSECOND, 1);
	program_call(&program, 2, 15 * MICROSECOND, 1);
	program_call(&program, 3, 100 * MICROSECOND, 1);
	return program;
}

struct program make_loops(void)
{
	struct program program = { 0 };

	for (int loop = 0; loop < 3; loop++) {
		for (int i = 0; i < 3; i++)
			enter(&program, 1 + 3 * loop + i, 500);
		for (int item = 0; item < 100; item++) {
			enter(&program, 20 + 10 * loop, 200);
			for (int i = 1; i <= 4; i++)
				program_call(&program, 20 + 10 * loop + i, 200 / i, i);
			leave(&program, 1);
		}
		leave(&program, 3);
	}
	return program;
}

struct program make_phases(uint64_t period_ns)
{
	struct program program = { 0 };

	for (int kind = 0; kind < 2; kind++) {
		while (program.next.start_ns < period_ns * (kind + 1) / 2) {
			enter(&program, 1 + kind, 1000);
			program_call(&program, 3 + kind, 50, 40);
			program_call(&program, 5 + kind, 500, 8);
			program_call(&program, 7, 5000, 2);
			leave(&program, 1);
		}
	}
	return program;
}

struct program make_deep_and_shallow(void)
{
	struct program program = { 0 };

	while (program.next.start_ns < 20 * MILLISECOND) {
		for (int level = 0; level < 12; level++)
			enter(&program, 10 + level, 300);
		program_call(&program, 1, 8 * MICROSECOND, 1);
		leave(&program, 12);
	}
	while (program.next.start_ns < 40 * MILLISECOND) {
		program_call(&program, 1, 40 * MICROSECOND, 1);
		program_call(&program, 2, 20 * MICROSECOND, 1);
	}
	return program;
}

static void add_request(struct program *program, int items, uint64_t item_ns)
{
	enter(program, 1, 200);
	program_call(program, 2, 5000, 1);
	program_call(program, 3, item_ns, items);
	leave(program, 1);
}

struct program make_dense_phase(void)
{
	struct program program = { 0 };

	while (program.next.start_ns < 90 * MILLISECOND)
		add_request(&program, 4, 5000);
	while (program.next.start_ns < 100 * MILLISECOND)
		add_request(&program, 400, 50);
	return program;
}

struct program make_heavy_tail(void)
{
	struct program program = { 0 };

	for (int request = 0; request < 500; request++)
		add_request(&program, request ? 5 : 20000, 100);
	return program;
}
