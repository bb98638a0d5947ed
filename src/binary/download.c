#include "binary/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "binary/debug_file.h"

#define LIBRARY "libdebuginfod.so.1"
#define IMPORT(library, name) ((__typeof__(&(name)))dlsym(library, #name))

struct transfer {
	const struct module *module;
	download_progress *progress;
	void *context;
};

bool download_is_wanted(struct module *module)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	pthread_mutex_lock(&module->lock);

	bool lacks_names = !module->has_symbol_table && !module->runtime_table.size;

	pthread_mutex_unlock(&module->lock);
	return urls && *urls && lacks_names && module->build_id[0] && !module->in_memory;
}

static int on_progress(debuginfod_client *client, long done, long total)
{
	const struct transfer *transfer = IMPORT(RTLD_DEFAULT, debuginfod_get_user_data)(client);

	return !transfer->progress(transfer->context, transfer->module, done, total);
}

static int fetch(void *library, struct transfer *transfer)
{
	debuginfod_client *client = IMPORT(library, debuginfod_begin)();

	if (!client)
		return -ENOMEM;
	IMPORT(library, debuginfod_set_user_data)(client, transfer);
	IMPORT(library, debuginfod_set_progressfn)(client, on_progress);

	int fd = IMPORT(library, debuginfod_find_debuginfo)(
		client, (const unsigned char *)transfer->module->build_id, 0, NULL);

	IMPORT(library, debuginfod_end)(client);
	return fd;
}

int download_names(struct module *module, download_progress *progress, void *context,
		   struct error *error)
{
	struct transfer transfer = { .module = module, .progress = progress, .context = context };
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);

	if (!library)
		return error_set(error, ENOSYS,
				 "DEBUGINFOD_URLS is set, but " LIBRARY " is missing; install it");

	int fd = fetch(library, &transfer);

	dlclose(library);
	if (fd == -ETIME)
		return error_set(
			error, ETIME,
			"cannot download names for %s (the server is too slow); check %s, or "
			"give it more seconds in DEBUGINFOD_TIMEOUT",
			module->name, DEBUGINFOD_URLS_ENV_VAR);
	if (fd < 0)
		return error_set(error, -fd, "cannot download names for %s (%s); check %s",
				 module->name, strerror(-fd), DEBUGINFOD_URLS_ENV_VAR);
	if (!debug_file_matches(module, fd)) {
		close(fd);
		return error_set(error, EINVAL,
				 "the download for %s is from another build; check %s",
				 module->name, DEBUGINFOD_URLS_ENV_VAR);
	}
	module_add_debug_file(module, fd);
	return 0;
}

int download_names_soon(struct module *module, download_progress *progress, void *context,
			struct error *error)
{
	/* The library has no other way to be told. It takes a cancelled download for a missing
	 * file. */
	static const char *const limits[][2] = { { "DEBUGINFOD_TIMEOUT", "3" },
						 { "DEBUGINFOD_RETRY_LIMIT", "0" } };
	bool is_ours[ARRAY_SIZE(limits)];

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		is_ours[i] = !getenv(limits[i][0]);
		setenv(limits[i][0], limits[i][1], false);
	}

	int status = download_names(module, progress, context, error);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (is_ours[i])
			unsetenv(limits[i][0]);
	return status;
}
