/* The library's version, and the rules by which its structures grow. docs/library.md has more.
 *
 * No public structure ever changes size or layout. One that may gain fields ends with HR_RESERVED room, which
 * they will take. Zero a structure before filling it, as any initialiser does. */
#ifndef HEADROOM_VERSION_H
#define HEADROOM_VERSION_H

#include <stdint.h>

/* major * 1000000 + minor * 1000 + patch */
#define HR_VERSION 1002000

#define HR_RESERVED(words) uint64_t reserved[words]

/* clang-format off */
#ifdef __cplusplus
#define HR_BEGIN_DECLS extern "C" {
#define HR_END_DECLS }
#else
#define HR_BEGIN_DECLS
#define HR_END_DECLS
#endif
/* clang-format on */

HR_BEGIN_DECLS

/* The HR_VERSION of the library that is running, which may be later than the one compiled against. */
unsigned hr_version(void);

HR_END_DECLS

#endif
