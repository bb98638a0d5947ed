#include "binary/module_files.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

/* By then no thread can still be about to use the descriptor. */
#define TIDIED_AFTER (10 * SECOND)

/* The descriptor's number stays, so that a thread which is about to use it meets no other file. */
static void replace_file(struct module *module, int fd)
{
	if (module->fd < 0) {
		module->fd = fd;
		return;
	}
	dup3(fd, module->fd, O_CLOEXEC);
	close(fd);
}

void module_let_go(struct module *module)
{
	int ends[2]; /* a pipe stands in for the file, because nobody else can write to that */

	if (pipe2(ends, O_CLOEXEC) != 0)
		return;
	close(ends[1]);
	pthread_mutex_lock(&module->lock);
	if (!module->file_note)
		module->file_note = file_note_take(module->fd);
	module->is_let_go = true;
	module->let_go_at = clock_now();
	replace_file(module, ends[0]);
	if (module->debug_fd >= 0) {
		free(module->debug_file_note);
		module->debug_file_note = file_note_take(module->debug_fd);
		close(module->debug_fd);
		module->debug_fd = -1;
	}
	pthread_mutex_unlock(&module->lock);
}

void module_tidy(struct module *module)
{
	if (module->fd < 0 || clock_now() < module->let_go_at + TIDIED_AFTER)
		return;
	pthread_mutex_lock(&module->cfi_lock);
	elf_cntl(module->elf, ELF_C_FDDONE);
	pthread_mutex_unlock(&module->cfi_lock);
	close(atomic_exchange(&module->fd, -1));
}

bool module_take_back(struct module *module, int fd)
{
	if (!module->is_let_go || !file_note_matches(module->file_note, fd))
		return false;
	replace_file(module, fd);
	module->is_let_go = false;
	return true;
}

int module_open_debug_source(struct module *module)
{
	int fd;

	pthread_mutex_lock(&module->lock);
	if (module->debug_fd >= 0)
		fd = fcntl(module->debug_fd, F_DUPFD_CLOEXEC, 0);
	else if (module->debug_file_note)
		fd = file_note_open(module->debug_file_note);
	else if (module->is_let_go)
		fd = file_note_open(module->file_note);
	else
		fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&module->lock);
	return fd;
}
