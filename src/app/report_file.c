#include "app/report_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "store/store.h"

int report_file_open(struct output *output, const char *path, struct error *error)
{
	struct stat status;

	*output = (struct output){ 0 };
	if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && store_is_recording(path))
		return error_set(error, EEXIST,
				 "'%s' is a recording, so it is left alone; choose another name",
				 path);
	return output_open(output, path, error);
}
