#include "os/resident.h"

#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static int shed_object(struct dl_phdr_info *object, size_t size, void *context) {
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    (void)size, (void)context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = (start + page_mask) & ~page_mask, end = (start + segment->p_filesz) & ~page_mask;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise((void *)first, end - first, MADV_DONTNEED); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

void resident_shed_code(void) {
    dl_iterate_phdr(shed_object, NULL);
}
