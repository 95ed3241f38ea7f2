#include "base/metrics.h"

#include <inttypes.h>

#include "base/clock.h"

static const int64_t bounds[TESS_HISTOGRAM_BOUNDS] = {
    10,    25,    50,    100,    250,    500,     1000,     2000,     5000,
    10000, 20000, 50000, 100000, 250000, 1000000, 10000000, 60000000, 600000000,
};

void tess_metric_heading(struct tess_buffer *out, const char *name, const char *type, const char *help)
{
    tess_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void tess_metric_write(struct tess_buffer *out, const char *name, const char *type, const char *help,
                       double value)
{
    tess_metric_heading(out, name, type, help);
    tess_buffer_printf(out, "%s %.16g\n", name, value);
}

static void add_label_value(struct tess_buffer *out, const char *value)
{
    for (const char *c = value; *c; c++) {
        if (*c == '\n' || *c == '"' || *c == '\\')
            tess_buffer_printf(out, "\\%c", *c == '\n' ? 'n' : *c);
        else
            tess_buffer_add(out, c, 1);
    }
}

void tess_metric_labelled(struct tess_buffer *out, const char *name, const char *const *labels, size_t pairs,
                          double value)
{
    tess_buffer_printf(out, "%s{", name);
    for (size_t i = 0; i < pairs; i++) {
        tess_buffer_printf(out, "%s%s=\"", i ? "," : "", labels[2 * i]);
        add_label_value(out, labels[2 * i + 1]);
        tess_buffer_add_text(out, "\"");
    }
    tess_buffer_printf(out, "} %.16g\n", value);
}

void tess_metric_sample(struct tess_buffer *out, const char *name, const char *label, const char *label_value,
                        double value)
{
    tess_metric_labelled(out, name, (const char *[]){ label, label_value }, 1, value);
}

void tess_histogram_add(struct tess_histogram *histogram, int64_t duration)
{
    size_t bucket = 0;
    while (bucket < TESS_HISTOGRAM_BOUNDS && duration > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += duration;
}

void tess_histogram_write(struct tess_buffer *out, const char *name, const char *help,
                          const struct tess_histogram *histogram)
{
    tess_metric_heading(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < TESS_HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        tess_buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, (double)bounds[i] / TESS_SECOND,
                           count);
    }
    count += histogram->counts[TESS_HISTOGRAM_BOUNDS];
    tess_buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    tess_buffer_printf(out, "%s_sum %.6f\n", name, (double)histogram->sum / TESS_SECOND);
    tess_buffer_printf(out, "%s_count %" PRIu64 "\n", name, count);
}
