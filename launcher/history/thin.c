#include "history/thin.h"

#include <math.h>
#include <string.h>

/* Samples are first merged by position down to this many, which bounds the cost of choosing among them. */
#define MOST_CONSIDERED 256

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

/* What is lost by merging a sample into the next: the step between them, over a span of logarithmic time. */
static double merging_cost(const struct hr_sample *curve, size_t i, double peak_bytes) {
    const struct hr_sample *sample = &curve[i], *next = sample + 1;
    double need_step = fabs((double)next->need_bytes - (double)sample->need_bytes) / peak_bytes;
    double cpu_step = fabs(next->cpu_cores - sample->cpu_cores) / (next->cpu_cores + sample->cpu_cores + 1);
    double span = (next->t_sec - (i > 0 ? sample[-1].t_sec : 0)) / (next->t_sec + 1);
    return (need_step + (cpu_step > 0 ? cpu_step / 10 : 0) + 0.02) * span;
}

static void merge_cheapest(struct hr_sample *curve, size_t count, double peak_bytes) {
    size_t cheapest = 0;
    double least = INFINITY;
    for (size_t i = 0; i + 1 < count; i++) {
        double cost = merging_cost(curve, i, peak_bytes);
        if (cost < least) {
            least = cost;
            cheapest = i;
        }
    }
    curve[cheapest + 1] = merge(curve, cheapest, cheapest + 2);
    memmove(&curve[cheapest], &curve[cheapest + 1], (count - cheapest - 1) * sizeof *curve);
}

size_t thin_curve(const struct hr_sample *curve, size_t count, struct hr_sample *thinned, size_t most) {
    struct hr_sample kept[MOST_CONSIDERED];
    size_t kept_count = count < MOST_CONSIDERED ? count : MOST_CONSIDERED;
    double peak_bytes = 1;
    for (size_t i = 1, first = 0; i <= kept_count; i++) {
        size_t end = i + (count - kept_count) * i * i / (kept_count * kept_count);
        kept[i - 1] = merge(curve, first, end);
        peak_bytes = fmax(peak_bytes, (double)kept[i - 1].need_bytes);
        first = end;
    }
    for (; kept_count > most && kept_count > 1; kept_count--)
        merge_cheapest(kept, kept_count, peak_bytes);
    memcpy(thinned, kept, kept_count * sizeof *kept);
    return kept_count;
}
