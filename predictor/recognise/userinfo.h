/* Finds the credentials that stand before an "@": in a URL, or in an address with no scheme. */
#pragma once

#include "recognise/words.h"

#define HR_MASK "***"

/* If credentials start at `at` in `word`, adds them masked and returns where to go on; else returns `at`.
 * Those of a URL start at its "://". `is_oracle` also takes "user/password@database". */
const char *hr_userinfo_mask(const char *word, const char *at, bool is_oracle, struct hr_text *out);

/* Whether a word starts as "scheme://user:password@" does. */
bool hr_userinfo_starts(const char *word);
