#include "core/resources.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

static const char *const common_names[TESS_COMMON_RESOURCES] = {
    [TESS_CPU] = "cpu",
    [TESS_MEMORY] = "memory",
    [TESS_PODS] = "pods",
    [TESS_STORAGE] = "ephemeral-storage",
    [TESS_WHOLE_GPUS] = "nvidia.com/gpu",
};

const char *tess_resource_name(enum tess_resource resource)
{
    return common_names[resource];
}

static int common_index(const char *name)
{
    for (int i = 0; i < TESS_COMMON_RESOURCES; i++)
        if (strcmp(name, common_names[i]) == 0)
            return i;
    return -1;
}

struct tess_quantity_text tess_resource_text(const char *name, int64_t amount)
{
    int common = common_index(name);
    if (common == TESS_CPU)
        return tess_milli_text(amount);
    if (common == TESS_MEMORY || common == TESS_STORAGE || strstr(name, "hugepages-") == name)
        return tess_bytes_rounded(amount);
    struct tess_quantity_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, amount);
    return out;
}

static int compare_with_extended(const void *name, const void *extended)
{
    return strcmp(name, ((const struct tess_extended *)extended)->name);
}

static struct tess_extended *find_extended(const struct tess_resources *resources, const char *name)
{
    if (resources->extended_count == 0)
        return NULL;
    return bsearch(name, resources->extended, resources->extended_count, sizeof *resources->extended,
                   compare_with_extended);
}

int64_t tess_resources_get(const struct tess_resources *resources, const char *name)
{
    int common = common_index(name);
    if (common >= 0)
        return resources->common[common];
    const struct tess_extended *extended = find_extended(resources, name);
    return extended ? extended->amount : 0;
}

void tess_resources_set(struct tess_resources *resources, const char *name, int64_t amount)
{
    int common = common_index(name);
    struct tess_extended *extended = common < 0 ? find_extended(resources, name) : NULL;
    if (common >= 0) {
        resources->common[common] = amount;
    } else if (extended) {
        extended->amount = amount;
    } else if (amount != 0) {
        extended = TESS_APPEND(resources->extended, resources->extended_count);
        for (; extended > resources->extended && strcmp(extended[-1].name, name) > 0; extended--)
            extended[0] = extended[-1];
        *extended = (struct tess_extended){ tess_strdup(name), amount };
    }
}

static void combine(struct tess_resources *into, const struct tess_resources *other,
                    int64_t (*merge)(int64_t, int64_t))
{
    for (int i = 0; i < TESS_COMMON_RESOURCES; i++)
        into->common[i] = merge(into->common[i], other->common[i]);
    for (size_t i = 0; i < other->extended_count; i++) {
        const struct tess_extended *extended = &other->extended[i];
        tess_resources_set(into, extended->name,
                           merge(tess_resources_get(into, extended->name), extended->amount));
    }
}

static int64_t saturating_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static int64_t larger(int64_t a, int64_t b)
{
    return TESS_MAX(a, b);
}

void tess_resources_add(struct tess_resources *sum, const struct tess_resources *more)
{
    combine(sum, more, saturating_sum);
}

void tess_resources_raise(struct tess_resources *most, const struct tess_resources *other)
{
    combine(most, other, larger);
}

void tess_resources_add_key(const struct tess_resources *resources, struct tess_buffer *key)
{
    TESS_BUFFER_ADD_VALUE(key, resources->common);
    TESS_BUFFER_ADD_VALUE(key, resources->extended_count);
    for (size_t i = 0; i < resources->extended_count; i++) {
        tess_buffer_add_field(key, resources->extended[i].name);
        TESS_BUFFER_ADD_VALUE(key, resources->extended[i].amount);
    }
}

void tess_resources_free(struct tess_resources *resources)
{
    for (size_t i = 0; i < resources->extended_count; i++)
        free(resources->extended[i].name);
    free(resources->extended);
    *resources = (struct tess_resources){ 0 };
}
