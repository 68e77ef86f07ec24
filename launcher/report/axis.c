#include "report/axis.h"

#include "os/cleanup.h"
#include <math.h>
#include <time.h>

#define MOST_STEPS 5
#define FAR_APART 20
#define DAY_SEC 86400.0

/* The least round value that is at least `value`. */
static double round_up(enum hr_unit unit, double value) {
    static const double clock[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200};
    if (unit == HR_UNIT_BYTES)
        return exp2(ceil(log2(value)));
    for (size_t i = 0; unit == HR_UNIT_SECONDS && value > 0.5 && i < COUNT_OF(clock); i++)
        if (clock[i] >= value)
            return clock[i];
    double whole = unit == HR_UNIT_SECONDS && value > 1 ? DAY_SEC : 1;
    double decade = whole * pow(10, floor(log10(fmax(value / whole, whole > 1 ? 1 : 0)))),
           part = value / decade;
    return decade * (part <= 1 ? 1 : part <= 2 ? 2 : part <= 5 ? 5 : 10);
}

double size_round_up(double bytes) {
    static const double steps[] = {1, 1.2, 1.6, 2, 2.4, 3.2, 4, 4.8, 6, 8, 10};
    double unit = pow(1024, floor(log2(fmax(bytes, 1024)) / 10));
    unit *= pow(10, floor(log10(fmax(bytes / unit, 1))));
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * unit < bytes)
        i++;
    return steps[i] * unit;
}

struct axis axis_from_zero(enum hr_unit unit, double high) {
    double step = round_up(unit, fmax(high, unit == HR_UNIT_BYTES ? KIB : 0.001) / MOST_STEPS);
    struct axis axis = {unit, .count = 1};
    while ((axis.high < high || axis.count < 2) && axis.count < AXIS_MAX_TICKS) {
        axis.high = step * (double)axis.count;
        axis.ticks[axis.count++] = axis.high;
    }
    return axis;
}

struct axis axis_over(enum hr_unit unit, double low, double high) {
    if (!(high > FAR_APART * low))
        return axis_from_zero(unit, high);
    struct axis axis = {unit, true, low / 1.3, high * 1.3};
    double factor = pow(axis.high / axis.low, 1.0 / (MOST_STEPS + 1));
    for (double tick = round_up(unit, axis.low); tick <= axis.high && axis.count < AXIS_MAX_TICKS;) {
        axis.ticks[axis.count++] = tick;
        tick = round_up(unit, tick * factor);
    }
    return axis;
}

struct axis axis_of_dates(double low_sec, double high_sec, double origin_sec) {
    struct axis axis = {HR_UNIT_DATE, false, low_sec, fmax(high_sec, low_sec + 1)};
    double days = ceil((axis.high - low_sec) / DAY_SEC / MOST_STEPS),
           step = DAY_SEC * (days > 3 ? 7 * ceil(days / 7) : days);
    double first = origin_sec + ceil((low_sec - origin_sec) / step) * step;
    if (first > axis.high)
        axis.low = first -= step;
    for (; axis.count < AXIS_MAX_TICKS && first + step * (double)axis.count <= axis.high; axis.count++)
        axis.ticks[axis.count] = first + step * (double)axis.count;
    return axis;
}

double axis_share(const struct axis *axis, double value) {
    return axis->is_logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                : (value - axis->low) / (axis->high - axis->low);
}

struct phrase axis_label(const struct axis *axis, double value) {
    static const struct {
        enum hr_unit unit;
        double size;
        const char *suffix;
    } scales[] = {
        {HR_UNIT_BYTES, 0x1p40, " TiB"}, {HR_UNIT_BYTES, GIB, " GiB"},     {HR_UNIT_BYTES, MIB, " MiB"},
        {HR_UNIT_BYTES, KIB, " KiB"},    {HR_UNIT_SECONDS, DAY_SEC, " d"}, {HR_UNIT_SECONDS, 3600, " h"},
        {HR_UNIT_SECONDS, 60, " min"},   {HR_UNIT_SECONDS, 1, " s"},       {HR_UNIT_COUNT, 1e9, "G"},
        {HR_UNIT_COUNT, 1e6, "M"},       {HR_UNIT_COUNT, 1e3, "k"}};
    struct phrase label = {""};
    struct tm date;
    size_t i = 0;
    /* Noon, so that a change of the clocks leaves the day as it is. */
    if (axis->unit == HR_UNIT_DATE && localtime_r(&(time_t){(time_t)(value + DAY_SEC / 2)}, &date))
        strftime(label.text, sizeof label.text, axis->high - axis->low > 300 * DAY_SEC ? "%Y-%m-%d" : "%b %d",
                 &date);
    while (i < COUNT_OF(scales) && (scales[i].unit != axis->unit || value < scales[i].size))
        i++;
    if (axis->unit != HR_UNIT_DATE)
        TEXT_ADD(label.text, "%.4g%s", i < COUNT_OF(scales) ? value / scales[i].size : value,
                 i < COUNT_OF(scales)                         ? scales[i].suffix
                 : axis->unit == HR_UNIT_SECONDS && value > 0 ? " s"
                                                              : "");
    return label;
}
