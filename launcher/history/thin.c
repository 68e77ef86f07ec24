#include "history/thin.h"

#include <math.h>

static struct hr_sample merge(const struct hr_sample *curve, size_t first, size_t end) {
    struct hr_sample merged = curve[end - 1];
    double cpu_sec = 0, known_sec = 0;
    for (size_t i = first; i < end; i++) {
        double span_sec = curve[i].t_sec - (i > 0 ? curve[i - 1].t_sec : 0);
        if (curve[i].need_bytes > merged.need_bytes)
            merged.need_bytes = curve[i].need_bytes;
        if (!isnan(curve[i].cpu_cores)) {
            cpu_sec += curve[i].cpu_cores * span_sec;
            known_sec += span_sec;
        }
    }
    if (end - first > 1 && known_sec > 0)
        merged.cpu_cores = cpu_sec / known_sec;
    return merged;
}

size_t thin_curve(const struct hr_sample *curve, size_t count, struct hr_sample *thinned, size_t most) {
    size_t kept = count < most ? count : most;
    for (size_t i = 1, first = 0; i <= kept; i++) {
        size_t end = i + (count - kept) * i * i / (kept * kept);
        thinned[i - 1] = merge(curve, first, end);
        first = end;
    }
    return kept;
}
