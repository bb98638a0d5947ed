#include "report/report_file.h"

#include <errno.h>

#include "base/system/output.h"
#include "store/store.h"

int report_file_check(const char *path, struct error *error)
{
	if (path && store_is_recording(path))
		return error_set(error, EEXIST,
				 "'%s' is a recording, so it is left alone; choose another name",
				 path);
	return 0;
}

int report_file_write(const char *path, const struct format *format, struct history *history,
		      const struct report_options *options, struct error *error)
{
	struct output output;
	int status = report_file_check(path, error);

	if (!status)
		status = output_open(&output, path, error);
	if (status)
		return status;
	report_find_sources(format, history, options);
	report_write(format, history, options, output.stream);
	return output_commit(&output, error);
}
