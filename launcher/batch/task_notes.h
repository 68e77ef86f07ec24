/* The options that a task may give for itself, in a comment at the end of its line:
 *
 *     bwa mem ref.fa a.fq > a.sam  # headroom: --cpus 8 --memory 6G */
#pragma once

#include "batch/tasks.h"

/* What follows the character, the escaped character or the whole quoted string at `at`. */
const char *task_notes_next_unquoted(const char *at);

/* Cuts the comment off a line, and returns what followed "headroom:", or an empty string. */
const char *task_notes_split(char *line);

/* Sets the task's limits, name and input. The last two point into `notes`, which is cut into words and
 * unquoted as the shell would. Nothing is expanded. */
int task_notes_apply(struct task *task, char *notes, struct error *error);
