#include <headroom/packing.h>

#include <math.h>

size_t hr_ramp_workers(const struct hr_ramp *ramp) {
    if (!ramp->has_started || ramp->workers == 0)
        return 1;
    double workers = (double)ramp->workers, threads = (double)ramp->threads, items = (double)ramp->items;
    double useful = INFINITY;
    if (ramp->item_sec > 0) {
        double done_meanwhile = round(ramp->delay_sec * workers * threads / ramp->item_sec);
        useful = ceil(fmax(items - done_meanwhile, 0) / threads);
    }
    double bound = fmin((double)ramp->most_workers, fmax(ceil(items / threads), workers));
    return (size_t)fmin(fmin(2 * workers, bound), fmax(useful, workers));
}

double hr_ramp_item_sec(size_t ended, double ended_mean_sec, const double *running_sec, size_t running) {
    double total_sec = (double)ended * ended_mean_sec, count = (double)ended;
    for (size_t i = 0; ended > 0 && i < running; i++) {
        if (running_sec[i] > ended_mean_sec) {
            total_sec += running_sec[i];
            count++;
        }
    }
    return ended > 0 ? total_sec / count : 0;
}
