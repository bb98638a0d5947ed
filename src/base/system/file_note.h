/* What it takes to find a file again, and to know it for the same, without keeping it open. */
#ifndef BASE_SYSTEM_FILE_NOTE_H
#define BASE_SYSTEM_FILE_NOTE_H

#include <stdbool.h>
#include <stdint.h>

struct file_note;

/* Of an open file. The caller frees it. */
struct file_note *file_note_take(int fd);
/* file_stamp(), when the note was taken. */
uint64_t file_note_stamp(const struct file_note *note);
/* Whether this is that file, unchanged. Its inode's number is no proof: those are used again. */
bool file_note_matches(const struct file_note *note, int fd);
/* A new descriptor, or -1 if the note is NULL or the file is no longer at its path. */
int file_note_open(const struct file_note *note);

#endif
