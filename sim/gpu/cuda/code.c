/* Modules, libraries and kernel launches. Any bytes pass for code, and no kernel runs. */
#include <unistd.h>

#include "cuda/capture.h"
#include "cuda/context.h"
#include "machine/physical.h"

/* A module's handle is also that of its functions, and a library's that of its kernels. */
struct sim_module {
    struct sim_object object;
    const sim_module *library; /* of which this is the copy in one context, or NULL */
};

static const struct sim_kind module_kind = { sizeof(sim_module), NULL };

/* In any context, for NULL. */
static sim_module *copy_of(const sim_module *library, const sim_context *context)
{
    size_t cursor = 0;
    for (sim_module *each; (each = sim_object_next(&module_kind, &cursor));)
        if (each->library == library && (!context || each->object.owner == context))
            return each;
    return NULL;
}

static void finish_library(void *library)
{
    for (sim_module *copy; (copy = copy_of(library, NULL));)
        sim_object_end(copy);
}

static const struct sim_kind library_kind = { sizeof(sim_module), finish_library };

static sim_result check_file(const char *path)
{
    if (!path)
        return SIM_ERROR_INVALID_VALUE;
    return access(path, R_OK) == 0 ? SIM_SUCCESS : SIM_ERROR_FILE_NOT_FOUND;
}

static sim_result make_resident(sim_module *module)
{
    SIM_TRY(sim_device_take(module->object.device, sim_described()->module_bytes - module->object.bytes));
    module->object.bytes = sim_described()->module_bytes;
    return SIM_SUCCESS;
}

sim_result sim_cuda_module_load(sim_module **handle, const void *image)
{
    if (!handle || !image)
        return SIM_ERROR_INVALID_VALUE;
    sim_context *context = sim_current();
    const uint64_t bytes = sim_described()->lazy_loading ? 0 : sim_described()->module_bytes;
    sim_module *module = sim_object_new_holding(&module_kind, context, context->device, bytes);
    if (!module)
        return SIM_ERROR_OUT_OF_MEMORY;
    *handle = module;
    return SIM_SUCCESS;
}

sim_result sim_cuda_module_load_file(sim_module **module, const char *path)
{
    SIM_TRY(check_file(path));
    return sim_cuda_module_load(module, path);
}

sim_result sim_cuda_module_load_with_options(sim_module **module, const void *image, unsigned count,
                                             void *options, void **values)
{
    return count == 0 || (options && values) ? sim_cuda_module_load(module, image) : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_module_unload(sim_module *module)
{
    return sim_handle_destroy(&module_kind, module);
}

sim_result sim_cuda_function_load(void *function)
{
    return sim_object_find(&module_kind, function) ? make_resident(function) : SIM_ERROR_INVALID_HANDLE;
}

sim_result sim_cuda_module_function(void **function, sim_module *module, const char *name)
{
    SIM_TRY(function && name ? sim_cuda_function_load(module) : SIM_ERROR_INVALID_VALUE);
    *function = module;
    return SIM_SUCCESS;
}

sim_result sim_cuda_library_module(sim_module **module, sim_module *library)
{
    if (!module)
        return SIM_ERROR_INVALID_VALUE;
    if (!sim_object_find(&library_kind, library))
        return SIM_ERROR_INVALID_HANDLE;
    *module = copy_of(library, sim_current());
    if (!*module) {
        SIM_TRY(sim_cuda_module_load(module, library));
        (*module)->library = library;
    }
    return make_resident(*module);
}

sim_result sim_cuda_library_kernel(void **kernel, sim_module *library, const char *name)
{
    if (!kernel || !name)
        return SIM_ERROR_INVALID_VALUE;
    *kernel = sim_object_find(&library_kind, library);
    return *kernel ? SIM_SUCCESS : SIM_ERROR_INVALID_HANDLE;
}

sim_result sim_cuda_kernel_function(void **function, void *kernel)
{
    sim_module *module = NULL;
    SIM_TRY(function ? sim_cuda_library_module(&module, kernel) : SIM_ERROR_INVALID_VALUE);
    *function = module;
    return SIM_SUCCESS;
}

/* Goes into a context when that asks for it; unless loading is lazy, into the current one at once. */
sim_result sim_cuda_library_load(sim_module **handle, const void *image, void *jit_options, void **jit_values,
                                 unsigned jit_count, void *options, void **values, unsigned count)
{
    if (!handle || !image || (jit_count > 0 && !(jit_options && jit_values)) ||
        (count > 0 && !(options && values)))
        return SIM_ERROR_INVALID_VALUE;
    sim_module *library = sim_object_new(&library_kind, NULL), *copy = NULL;
    const bool at_once = sim_current() && !sim_described()->lazy_loading;
    const sim_result result = at_once ? sim_cuda_library_module(&copy, library) : SIM_SUCCESS;
    if (result == SIM_SUCCESS)
        *handle = library;
    else
        sim_object_end(library);
    return result;
}

sim_result sim_cuda_library_load_file(sim_module **library, const char *path, void *jit_options,
                                      void **jit_values, unsigned jit_count, void *options, void **values,
                                      unsigned count)
{
    SIM_TRY(check_file(path));
    return sim_cuda_library_load(library, path, jit_options, jit_values, jit_count, options, values, count);
}

sim_result sim_cuda_library_unload(sim_module *library)
{
    return sim_handle_destroy(&library_kind, library);
}

sim_result sim_cuda_launch(TESS_UNUSED void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z,
                           TESS_UNUSED unsigned shared_bytes, sim_stream *stream, void **arguments,
                           void **extra)
{
    if (!grid_x || !grid_y || !grid_z || !block_x || !block_y || !block_z || (arguments && extra))
        return SIM_ERROR_INVALID_VALUE;
    SIM_TRY(sim_stream_use(&stream));
    if (stream->capture)
        return sim_capture_add(stream, &(sim_node_parameters){ .type = SIM_GRAPH_NODE_TYPE_KERNEL });
    sim_physical_note_launch(sim_device_card(stream->context->device));
    return SIM_SUCCESS;
}
