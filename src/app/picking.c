#include "app/picking.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "app/run.h"
#include "base/clock.h"
#include "base/system/signals.h"
#include "process/census.h"
#include "ui/dialogs/process_picker.h"
#include "ui/terminal/terminal.h"

/* CPU use needs two lists, so the second comes soon. */
#define FIRST_DELAY (300 * MILLISECOND)
#define DELAY (1500 * MILLISECOND)

struct picking {
	struct process_picker *picker;
	struct terminal *terminal;
	int signal_fd;
	uint64_t next_census_at;
	enum picker_result result;
};

static void take_census(struct picking *picking)
{
	process_choice_list census = census_take(true);

	process_picker_give(picking->picker, &census, clock_now());
	picking->next_census_at = clock_now() + (picking->next_census_at ? DELAY : FIRST_DELAY);
}

static void on_key(struct picking *picking, struct input input)
{
	picking->result = process_picker_handle(picking->picker, input);
	if (picking->result != PICKER_HAS_CHOICE)
		return;
	vec_each(process, process_picker_choice(picking->picker)) {
		if (census_is_alive(*process))
			continue;
		take_census(picking);
		process_picker_refuse(picking->picker, *process);
		picking->result = PICKER_STAYS;
	}
}

static void on_signal(struct picking *picking, int number)
{
	if (number == SIGTSTP) {
		terminal_suspend(picking->terminal);
		signals_stop_self();
	}
	terminal_resize(picking->terminal);
	if (number == SIGINT || number == SIGTERM || number == SIGHUP)
		picking->result = PICKER_IS_CANCELLED;
}

static void wait_for_user(struct picking *picking)
{
	struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				{ .fd = picking->signal_fd, .events = POLLIN } };

	poll(fds, ARRAY_SIZE(fds),
	     (int)(saturating_sub(picking->next_census_at, clock_now()) / MILLISECOND) + 1);
	if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		picking->result = PICKER_IS_CANCELLED;
	for (struct input input;
	     picking->result == PICKER_STAYS && terminal_read(picking->terminal, &input);)
		on_key(picking, input);
	for (struct received_signal signal; signals_take(picking->signal_fd, &signal);)
		on_signal(picking, signal.number);
}

/* Empty if the user left without a choice. */
static process_identity_list pick(bool follows_children)
{
	struct picking picking = { .picker = process_picker_create(follows_children),
				   .signal_fd = signals_open() };
	process_identity_list picked = { 0 };
	struct canvas canvas = { 0 };

	picking.terminal = terminal_open();
	while (picking.result == PICKER_STAYS) {
		if (clock_now() >= picking.next_census_at)
			take_census(&picking);
		terminal_fit(picking.terminal, &canvas);
		process_picker_draw(picking.picker, &canvas);
		terminal_show(picking.terminal, &canvas);
		wait_for_user(&picking);
	}
	terminal_close(picking.terminal);
	if (picking.result == PICKER_HAS_CHOICE)
		vec_each(process, process_picker_choice(picking.picker))
			vec_push(&picked, *process);
	process_picker_destroy(picking.picker);
	canvas_free(&canvas);
	close(picking.signal_fd);
	return picked;
}

int picking_run(const struct options *options, struct error *error)
{
	struct options chosen = *options;
	int status = terminal_check(error);

	if (status)
		return status;
	chosen.picked = pick(!options->no_children);
	vec_each(process, &chosen.picked)
		vec_push(&chosen.processes, string_format("%d", process->pid));
	if (chosen.picked.count)
		status = run_live(&chosen, error);
	string_list_free(&chosen.processes);
	vec_free(&chosen.picked);
	return status;
}
