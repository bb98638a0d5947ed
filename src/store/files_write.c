/* An SQLite VFS that writes only to the database, and to journals that it has created itself. */
#include "store/files.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static sqlite3_vfs *system_vfs;
static sqlite3_vfs writing_vfs;

static bool remove_name(const char *path)
{
	return unlink(path) == 0 || errno == ENOENT;
}

/*
 * SQLite looks for a journal before every transaction, so one can turn up at any time. It deletes
 * a super-journal only after it has opened it.
 */
static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
		     int *granted)
{
	(void)vfs;
	file->pMethods = NULL;
	if (flags & (SQLITE_OPEN_SUPER_JOURNAL | SQLITE_OPEN_WAL))
		return SQLITE_CANTOPEN;
	if ((flags & SQLITE_OPEN_MAIN_JOURNAL) && (flags & SQLITE_OPEN_CREATE)) {
		/* What has the name now could be a link to another file. */
		if (!remove_name(path))
			return SQLITE_CANTOPEN;
		flags |= SQLITE_OPEN_EXCLUSIVE;
	} else if (flags & SQLITE_OPEN_MAIN_JOURNAL) {
		flags = (flags & ~SQLITE_OPEN_MAIN_JOURNAL) | OPEN_FOREIGN_JOURNAL;
	}
	return system_vfs->xOpen(system_vfs, path, file, flags, granted);
}

static void register_vfs(void)
{
	system_vfs = sqlite3_vfs_find(NULL);
	writing_vfs = *system_vfs;
	writing_vfs.zName = "proftop-write";
	writing_vfs.xOpen = open_file;
	sqlite3_vfs_register(&writing_vfs, false);
}

int files_open_to_write(const char *path, sqlite3 **database)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *plain = files_plain_path(path);

	pthread_once(&once, register_vfs);

	int status = sqlite3_open_v2(plain, database, SQLITE_OPEN_READWRITE, writing_vfs.zName);

	free(plain);
	if (status != SQLITE_OK)
		return status;

	/* SQLite would apply an older recording's journals to this one, at the first statement. */
	const char *name = sqlite3_db_filename(*database, "main");

	if (remove_name(sqlite3_filename_journal(name)) && remove_name(sqlite3_filename_wal(name)))
		return SQLITE_OK;
	return SQLITE_CANTOPEN;
}
