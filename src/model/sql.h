/* Statements that differ only in their literals, made alike. */
#ifndef MODEL_SQL_H
#define MODEL_SQL_H

/*
 * Puts ? for each number and quoted string, and one space for each run of spaces and comments. It
 * drops a last semicolon. The text never grows, so this works in place. It may be cut off anywhere.
 */
void sql_remove_literals(char *text);

#endif
