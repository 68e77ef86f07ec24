/* Replaces what its place or its prefix shows to be a password or token with "***". Other random words are
 * masked later, since they may be parts of the paths of input files that have yet to be measured. */
#pragma once

/* Returns a copy of `argv` in one block for free(), or NULL. */
char **hr_secrets_mask(char *const *argv);

/* The same for a shell line. */
char *hr_secrets_mask_line(const char *line);
