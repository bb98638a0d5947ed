/* An SQLite VFS that opens every file read-only, and keeps what SQLite writes in memory. */
#include "store/files.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"

#define BLOCK_SIZE 512 /* every page is a whole number of these */

struct overlay {
	sqlite3_file base;
	sqlite3_file *real; /* NULL for a file that reads as empty */
	struct map blocks;  /* those that were written, by number */
	sqlite3_int64 size; /* -1 while it is the real file's */
};

static sqlite3_vfs *system_vfs;
static sqlite3_vfs reading_vfs;

static int overlay_close(sqlite3_file *file)
{
	struct overlay *overlay = (struct overlay *)file;

	if (overlay->real && overlay->real->pMethods)
		overlay->real->pMethods->xClose(overlay->real);
	free(overlay->real);
	map_free_values(&overlay->blocks);
	file->pMethods = NULL;
	return SQLITE_OK;
}

static int overlay_size(sqlite3_file *file, sqlite3_int64 *size)
{
	struct overlay *overlay = (struct overlay *)file;

	*size = overlay->size;
	return *size < 0 ? overlay->real->pMethods->xFileSize(overlay->real, size) : SQLITE_OK;
}

static int overlay_read(sqlite3_file *file, void *out, int count, sqlite3_int64 offset)
{
	struct overlay *overlay = (struct overlay *)file;
	sqlite3_int64 end = offset + count;
	int status = SQLITE_IOERR_SHORT_READ;

	if (overlay->real)
		status = overlay->real->pMethods->xRead(overlay->real, out, count, offset);
	else
		memset(out, 0, (size_t)count);
	if (overlay->size < 0 || (status != SQLITE_OK && status != SQLITE_IOERR_SHORT_READ))
		return status;
	for (sqlite3_int64 at = offset, length; at < end; at += length) {
		const char *block = map_get_pointer(&overlay->blocks, (uint64_t)at / BLOCK_SIZE);
		char *to = (char *)out + (at - offset);

		length = MIN(BLOCK_SIZE - at % BLOCK_SIZE, end - at);
		if (at >= overlay->size)
			memset(to, 0, (size_t)length);
		else if (block)
			memcpy(to, block + at % BLOCK_SIZE, (size_t)length);
	}
	return end > overlay->size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

/* Whatever is not whole pages marks a journal as done with, and is never read back. */
static int overlay_write(sqlite3_file *file, const void *bytes, int count, sqlite3_int64 offset)
{
	struct overlay *overlay = (struct overlay *)file;
	sqlite3_int64 size;
	int status = overlay_size(file, &size);

	if (status != SQLITE_OK || offset % BLOCK_SIZE || count % BLOCK_SIZE)
		return status;
	for (int at = 0; at < count; at += BLOCK_SIZE) {
		uint64_t number = (uint64_t)(offset + at) / BLOCK_SIZE;

		free(map_get_pointer(&overlay->blocks, number));
		map_put_pointer(&overlay->blocks, number,
				memory_copy((const char *)bytes + at, BLOCK_SIZE));
	}
	overlay->size = MAX(size, offset + count);
	return SQLITE_OK;
}

static int overlay_truncate(sqlite3_file *file, sqlite3_int64 size)
{
	((struct overlay *)file)->size = size;
	return SQLITE_OK;
}

/* A shared lock keeps the real file still, which is all that private changes need. */
static int overlay_lock(sqlite3_file *file, int level)
{
	sqlite3_file *real = ((struct overlay *)file)->real;

	return real->pMethods->xLock(real, MIN(level, SQLITE_LOCK_SHARED));
}

static int overlay_unlock(sqlite3_file *file, int level)
{
	sqlite3_file *real = ((struct overlay *)file)->real;

	return real->pMethods->xUnlock(real, level);
}

/* This tells a running recorder's journal from a killed one's. */
static int overlay_has_writer(sqlite3_file *file, int *has_writer)
{
	sqlite3_file *real = ((struct overlay *)file)->real;

	return real->pMethods->xCheckReservedLock(real, has_writer);
}

static int overlay_sync(sqlite3_file *file, int flags)
{
	(void)file;
	(void)flags;
	return SQLITE_OK;
}

static int overlay_control(sqlite3_file *file, int operation, void *argument)
{
	(void)file;
	(void)operation;
	(void)argument;
	return SQLITE_NOTFOUND;
}

static int overlay_sector_size(sqlite3_file *file)
{
	(void)file;
	return BLOCK_SIZE;
}

static int overlay_characteristics(sqlite3_file *file)
{
	(void)file;
	return 0;
}

/* Version 1 has no shared memory, so there is never a -shm file. */
static const sqlite3_io_methods overlay_methods = {
	.iVersion = 1,
	.xClose = overlay_close,
	.xRead = overlay_read,
	.xWrite = overlay_write,
	.xTruncate = overlay_truncate,
	.xSync = overlay_sync,
	.xFileSize = overlay_size,
	.xLock = overlay_lock,
	.xUnlock = overlay_unlock,
	.xCheckReservedLock = overlay_has_writer,
	.xFileControl = overlay_control,
	.xSectorSize = overlay_sector_size,
	.xDeviceCharacteristics = overlay_characteristics,
};

/* Opening a pipe or a device could wait for ever. */
static bool has_content(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
		     int *granted)
{
	struct overlay *overlay = (struct overlay *)file;
	bool is_database = flags & SQLITE_OPEN_MAIN_DB;
	bool is_journal = flags & (SQLITE_OPEN_MAIN_JOURNAL | SQLITE_OPEN_WAL);

	(void)vfs;
	file->pMethods = NULL;
	if (!path) /* a temporary file */
		return SQLITE_CANTOPEN;
	*overlay = (struct overlay){ .base.pMethods = &overlay_methods };
	if (granted)
		*granted = flags;
	/* A super-journal is one of these, so the file that a journal names is never opened. */
	if (!is_database && !(is_journal && has_content(path)))
		return SQLITE_OK;
	overlay->real = memory_zeroed(1, (size_t)system_vfs->szOsFile);
	overlay->size = -1;
	flags = SQLITE_OPEN_READONLY | (is_database ? SQLITE_OPEN_MAIN_DB : OPEN_FOREIGN_JOURNAL);

	int status = system_vfs->xOpen(system_vfs, path, overlay->real, flags, NULL);

	if (status != SQLITE_OK)
		overlay_close(file);
	return status;
}

static int find_file(sqlite3_vfs *vfs, const char *path, int flags, int *exists)
{
	(void)vfs;
	(void)flags;
	*exists = has_content(path);
	return SQLITE_OK;
}

static int keep_file(sqlite3_vfs *vfs, const char *path, int syncs_folder)
{
	(void)vfs;
	(void)path;
	(void)syncs_folder;
	return SQLITE_OK;
}

static void register_vfs(void)
{
	system_vfs = sqlite3_vfs_find(NULL);
	reading_vfs = *system_vfs;
	reading_vfs.zName = "proftop-read";
	reading_vfs.szOsFile = sizeof(struct overlay);
	reading_vfs.xOpen = open_file;
	reading_vfs.xAccess = find_file;
	reading_vfs.xDelete = keep_file;
	sqlite3_vfs_register(&reading_vfs, false);
}

int files_open_to_read(const char *path, sqlite3 **database)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *plain = files_plain_path(path);

	pthread_once(&once, register_vfs);

	/* SQLite rolls back only a database that it takes to be writable. */
	int status = sqlite3_open_v2(plain, database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
				     reading_vfs.zName);

	free(plain);
	if (status != SQLITE_OK)
		return status;
	sqlite3_db_config(*database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/*
	 * In this mode SQLite keeps its lock, so it looks at a journal only once, and it can read a
	 * -wal file without shared memory.
	 */
	return sqlite3_exec(*database, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}
